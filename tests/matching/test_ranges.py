"""Ranges, safe steps, past trials and a deadline that changes."""

import math

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import dynamatch as dm

KNOBS = {"gain": dm.Range(0.1, 10, log=True), "horizon": dm.Range(2, 60, integer=True)}
START = {"gain": 0.2, "horizon": 5}


def bowl(settings):
    return math.log10(settings["gain"] / 3) ** 2 + ((settings["horizon"] - 41) / 30) ** 2


def place(settings):
    return np.array([math.log10(settings["gain"]) / 2, settings["horizon"] / 58])


def drive(matcher, trials, cost=bowl, noise=0.01, seed=0):
    rng, tried = np.random.default_rng(seed), []
    for _ in range(trials):
        trial = matcher.ask()
        seconds = 1e-3 * trial.settings.get("horizon", 1) * rng.lognormal(0, 0.05)
        matcher.tell(trial, cost(trial.settings) + noise * rng.normal(), seconds)
        tried.append(trial.settings)
    return tried


@pytest.mark.parametrize("seed", range(3))
def test_finds_the_bottom_with_values_of_the_right_kind(seed):
    matcher = dm.Matcher(KNOBS, seed=seed)
    tried = drive(matcher, 150, seed=seed)
    assert bowl(matcher.best()) < 0.01
    assert matcher.best() in tried
    assert all(type(each["gain"]) is float and 0.1 <= each["gain"] <= 10 for each in tried)
    assert all(type(each["horizon"]) is int and 2 <= each["horizon"] <= 60 for each in tried)


def test_resolution_is_finest_where_the_cost_is_low():
    matcher = dm.Matcher({"x": dm.Range(-5, 5)}, seed=0)
    values = np.unique([each["x"] for each in drive(matcher, 200, lambda each: abs(each["x"] - 1.234), 1e-3)])
    assert matcher.best()["x"] == pytest.approx(1.234, abs=0.02)
    assert np.sum(abs(values - 1.234) < 0.5) > np.sum(abs(values - 1.234) > 2)


def test_a_best_value_at_the_end_of_a_range_is_reached():
    matcher = dm.Matcher({"x": dm.Range(0.3, 7, log=True)}, seed=0)
    drive(matcher, 40, lambda each: -each["x"])
    assert matcher.best() == {"x": 7.0}


def test_ranges_mix_with_lists_and_choices():
    def cost(each):
        return bowl(each) + 0.3 * (each["solver"] != "b") + 0.2 * abs(math.log2(each["iterations"] / 20))

    matcher = dm.Matcher({**KNOBS, "solver": list("abc"), "iterations": [80, 5, 20, 10]}, seed=0)
    drive(matcher, 200, cost)
    assert cost(matcher.best()) < 0.05


def test_ten_ranges():
    bottom = dict(zip("abcdefghij", np.linspace(0.1, 0.9, 10), strict=True))

    def cost(each):
        return sum((each[name] - value) ** 2 for name, value in bottom.items())

    matcher = dm.Matcher(dict.fromkeys(bottom, dm.Range(0, 1)), seed=0)
    drive(matcher, 300, cost)
    assert cost(matcher.best()) < 0.07  # The middle costs 0.65.


def test_follows_a_bottom_that_moves_and_outlives_its_memory():
    matcher = dm.Matcher({"x": dm.Range(0, 1)}, seed=0)
    for x in np.linspace(0, 0.5, 4300):
        matcher.add({"x": x}, (x - 0.2) ** 2)
    drive(matcher, 300, lambda each: (each["x"] - 0.8) ** 2, noise=0.002)
    assert matcher.best()["x"] == pytest.approx(0.8, abs=0.06)


def test_each_context_gets_its_own_value():
    matcher, rng = dm.Matcher({"x": dm.Range(0, 1)}, seed=0), np.random.default_rng(0)
    for fast in rng.integers(2, size=800):
        trial = matcher.ask([fast])
        matcher.tell(trial, (trial.settings["x"] - [0.2, 0.8][fast]) ** 2 + rng.normal(0, 0.01), 1e-3)
    assert [matcher.best([fast])["x"] for fast in (0, 1)] == pytest.approx([0.2, 0.8], abs=0.1)


def test_open_trials_keep_their_values_while_candidates_change():
    matcher = dm.Matcher(KNOBS, seed=0)
    early = [matcher.ask() for _ in range(4)]
    assert len({tuple(trial.settings.values()) for trial in early}) == 4
    drive(matcher, 20)
    for trial in early:
        matcher.tell(trial, bowl(trial.settings))
    assert all(trial.settings in [result.settings for result in matcher.results()] for trial in early)


@pytest.mark.parametrize("start", [None, {"gain": 0.123, "horizon": 7}])
def test_start_comes_first_and_allowed_is_obeyed(start):
    def allowed(each):
        return each["gain"] * each["horizon"] < 20  # The middle of the ranges gives 31.

    matcher = dm.Matcher(KNOBS, seed=0, start=start, allowed=allowed)
    tried = drive(matcher, 150)
    assert start is None or tried[0] == start
    assert all(map(allowed, tried))
    assert bowl(matcher.best()) < 0.6  # The best that is allowed costs 0.51.


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("deadline", [None, 0.05])
def test_no_trial_is_more_than_a_step_from_one_that_worked(seed, deadline):
    def cost(each):
        return math.nan if each["gain"] > 4 else bowl(each)

    matcher, worked = dm.Matcher(KNOBS, deadline, seed=seed, start=START, max_step=0.1), [place(START)]
    for each in drive(matcher, 150, cost, seed=seed):
        assert np.abs(place(each) - worked).max(axis=1).min() <= 0.1 + 1e-12
        worked += [place(each)] * math.isfinite(cost(each))
    assert bowl(matcher.best()) < 0.02


def test_open_trials_stay_near_the_start_until_something_has_worked():
    matcher = dm.Matcher(KNOBS, seed=0, start=START, max_step=0.1)
    tried = [matcher.ask().settings for _ in range(5)] + drive(matcher, 30, lambda _: math.nan)
    assert max(np.abs(place(each) - place(START)).max() for each in tried) <= 0.1 + 1e-12


def test_a_list_moves_by_one_value_at_a_time():
    matcher = dm.Matcher({"horizon": [5, 40, 10, 20, 80]}, seed=0, start={"horizon": 5}, max_step=0.1)
    tried = [each["horizon"] for each in drive(matcher, 30, lambda each: 1 / each["horizon"], 1e-4)]
    assert list(dict.fromkeys(tried)) == [5, 10, 20, 40, 80]


@pytest.mark.parametrize("knobs", [KNOBS, {"gain": np.geomspace(0.1, 10, 30), "horizon": range(2, 61)}])
def test_past_trials_count_however_many_came_later(knobs):
    matcher, rng = dm.Matcher(knobs, seed=0), np.random.default_rng(0)
    past = [
        {"gain": rng.choice(np.geomspace(0.1, 10, 30)), "horizon": rng.integers(2, 61)} for _ in range(400)
    ]
    for settings in past:
        matcher.add(settings, bowl(settings))
    assert matcher.trials == 400
    assert bowl(matcher.best()) < 0.02
    assert np.median([bowl(each) for each in drive(matcher, 10)]) < 0.05


def test_past_times_are_learned_and_their_misses_are_not_charged():
    matcher = dm.Matcher({"horizon": [5, 10, 20, 40]}, deadline=0.025, seed=0)
    for horizon in [5, 10, 20, 40] * 3:
        matcher.add({"horizon": horizon}, cost=1 / horizon, elapsed=1e-3 * horizon)
    matcher.add({"horizon": 40}, cost=1 / 40)
    assert (matcher.best(), matcher.missed) == ({"horizon": 20}, 0.0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (({"gain": 11, "horizon": 5}, 1.0), "gain to 11"),
        (({"gain": 1, "horizon": 5.5}, 1.0), "horizon to 5.5"),
        (({"gain": "1", "horizon": 5}, 1.0), "gain to '1'"),
        (({"gain": 1}, 1.0), "one value for each"),
        (({"gain": 1, "horizon": 13}, 1.0), "rejects"),
        ((START, "low"), "cost"),
        ((START, 1.0, -1.0), "elapsed"),
    ],
)
def test_a_bad_past_trial_is_refused(arguments, cause):
    matcher = dm.Matcher(KNOBS, allowed=lambda each: each["horizon"] != 13)
    with pytest.raises(dm.InputError, match=cause):
        matcher.add(*arguments)
    assert matcher.trials == 0


@pytest.mark.parametrize("horizon", [dm.Range(2, 60, integer=True), range(2, 61)])
@pytest.mark.parametrize("first", [None, 0.1])
def test_the_deadline_may_be_set_changed_and_lifted(horizon, first):
    matcher = dm.Matcher({"horizon": horizon}, first, seed=0)
    for deadline, least, most in [(first, 50, 60), (0.02, 14, 19), (0.04, 30, 38), (None, 50, 60)]:
        matcher.deadline = deadline
        tried = drive(matcher, 100, lambda each: -each["horizon"], noise=0.1)
        assert matcher.deadline == deadline
        assert least <= matcher.best()["horizon"] <= most
        assert sum(each["horizon"] > most + 1 for each in tried) <= 4
    with pytest.raises(dm.InputError, match="deadline"):
        matcher.deadline = -1
    assert matcher.deadline is None


@pytest.mark.parametrize("seed", range(5))
def test_keeps_the_miss_rate_at_the_edge_of_the_deadline(seed):
    matcher = dm.Matcher(KNOBS, deadline=0.025, seed=seed)
    drive(matcher, 200, seed=seed)
    assert matcher.missed <= 0.05
    assert 19 <= matcher.best()["horizon"] <= 23


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_step": 0}, "max_step"),
        ({"max_step": 20}, "share of each range"),
        ({"strategy": "paper"}, "only lists"),
        ({"allowed": lambda _: False}, "rejects all"),
        ({"start": {"gain": 0.01, "horizon": 5}}, "not in Range"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(dm.InputError, match=cause):
        dm.Matcher(KNOBS, **options)


@hypothesis.settings(phases=[hypothesis.Phase.generate])
@hypothesis.given(
    st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=2, unique=True).map(sorted),
    st.lists(st.tuples(st.floats(), st.floats(0, 1e300)), min_size=10, max_size=40),
    st.sampled_from([None, 1e-3]),
    st.sampled_from([None, 0.2]),
)
def test_any_numbers_keep_it_sound_and_in_range(ends, outcomes, deadline, max_step):
    matcher = dm.Matcher({"x": dm.Range(*ends), "mode": ["a", "b"]}, deadline, seed=0, max_step=max_step)
    for cost, elapsed in outcomes:
        trial = matcher.ask()
        assert ends[0] <= trial.settings["x"] <= ends[1]
        matcher.tell(trial, cost, elapsed)
    assert repr(dm.Matcher.restore(matcher.snapshot())) == repr(matcher)  # Restoring refuses NaN.


def test_a_whole_number_next_to_one_that_blows_up_is_found():
    for seed in range(12):
        matcher, edge = dm.Matcher({"gain": dm.Range(1, 20, integer=True)}, seed=seed), 5 + seed
        for noise in np.random.default_rng(seed).normal(0, 0.02, 400).tolist():
            trial = matcher.ask()
            gain = trial.settings["gain"]
            matcher.tell(trial, 1e3 if gain > edge else noise - gain / 8, 1e-3)
        assert matcher.best() == {"gain": edge}


def test_whole_numbers_too_large_for_a_float_are_costs_like_any_other():
    matcher = dm.Matcher({"gain": dm.Range(0, 1), "size": [1.0, 2.0]})
    for gain, cost in (0.1, 10**400), (0.5, -(10**400)), (0.9, 10**30):
        matcher.add({"gain": gain, "size": 1}, cost)
    matcher.tell(matcher.ask(), 10**400)
    assert [each.settings["gain"] for each in matcher.results() if each.cost < 1e100] == [0.5, 0.9]
    for settings in {"gain": 10**400, "size": 1}, {"gain": 0, "size": 10**400}:
        with pytest.raises(dm.InputError, match="which is not"):
            matcher.add(settings, 1.0)
