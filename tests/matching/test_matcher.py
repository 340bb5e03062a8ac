"""What a user of dm.Matcher sees, on loops whose best settings are known."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import dynamatch as dm
from dynamatch.matching import matcher as matcher_module
from dynamatch.matching import trial as trial_module

KNOBS = {"horizon": [4, 6, 8, 12, 16, 24, 32, 48], "iterations": [5, 10, 15, 25, 40, 60, 100, 150]}
GRID = [dict(zip(KNOBS, row, strict=True)) for row in itertools.product(*KNOBS.values())]
BOTTOM = {"horizon": 12, "iterations": 40}


def bowl(settings, bottom=BOTTOM):
    return sum(math.log2(settings[name] / bottom[name]) ** 2 for name in bottom) / 4


def effortful(settings):
    return 4 / settings["horizon"] + 5 / settings["iterations"]


def seconds(settings):
    return 2e-5 * settings["horizon"] * settings["iterations"]


def drive(matcher, trials, cost, elapsed=lambda settings, rng: 1e-3, seed=0):
    rng, tried = np.random.default_rng(seed), []
    for _ in range(trials):
        trial = matcher.ask()
        matcher.tell(trial, cost(trial.settings, rng), elapsed=elapsed(trial.settings, rng))
        tried.append(trial.settings)
    return tried


def noisy(cost, deviation=0.02):
    return lambda settings, rng: cost(settings) + deviation * rng.normal()


def cheapest_within(limit):
    return min(effortful(settings) for settings in GRID if seconds(settings) <= limit)


@pytest.mark.parametrize("seed", range(3))
def test_finds_the_bottom_without_trying_everything(seed):
    matcher = dm.Matcher(KNOBS, seed=seed)
    tried = drive(matcher, 150, noisy(bowl), seed=seed)
    assert matcher.best() == BOTTOM
    assert len({tuple(each.values()) for each in tried}) < 40


def test_4096_settings_take_a_few_dozen_trials():
    bottom = {"a": 6, "b": 12, "c": 32, "d": 16}
    matcher = dm.Matcher(dict.fromkeys(bottom, KNOBS["horizon"]), seed=0)
    drive(matcher, 120, noisy(lambda settings: bowl(settings, bottom)))
    assert bowl(matcher.best(), bottom) < 0.1


def test_choices_and_unsorted_numbers():
    matcher = dm.Matcher({"solver": ["a", None, ("b", 1), True], "horizon": [48, 4, 12, 24, 6]}, seed=0)
    drive(matcher, 100, noisy(lambda each: (each["solver"] != ("b", 1)) + bowl(each, {"horizon": 12})))
    assert matcher.best() == {"solver": ("b", 1), "horizon": 12}


@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-200, 0.0), (1e-9, 0.0), (1e9, -5e12), (1.0, 1e5), (1e120, 0.0)]
)
def test_scale_and_offset_change_no_choice(scale, offset):
    plain = drive(dm.Matcher(KNOBS, seed=1), 200, noisy(bowl))
    scaled = drive(dm.Matcher(KNOBS, seed=1), 200, lambda each, rng: scale * noisy(bowl)(each, rng) + offset)
    assert scaled == plain


@pytest.mark.parametrize("outliers", [(1e6,), (-1e3, 1e3), (math.nan, math.inf, -math.inf)])
def test_outliers_and_random_failures_do_not_derail_it(outliers):
    def cost(settings, rng):
        return rng.choice(outliers) if rng.random() < 0.08 else noisy(bowl)(settings, rng)

    matchers = [dm.Matcher(KNOBS, seed=seed) for seed in range(20)]
    costs = [
        np.mean(list(map(bowl, drive(each, 400, cost, seed=seed)))) for seed, each in enumerate(matchers)
    ]
    assert sum(matcher.best() == BOTTOM for matcher in matchers) >= 18
    assert np.mean(costs) < 0.2  # Trying at random would average 1. Most of this goes on control trials.


@pytest.mark.parametrize("from_the_start", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_finds_the_best_setting_at_the_edge_of_those_that_blow_up(from_the_start, seed):
    def cost(settings, rng):
        return noisy(bowl)(settings, rng) + (settings["horizon"] <= 12) * 1e3 * rng.lognormal()

    matcher = dm.Matcher(KNOBS, seed=seed)
    drive(matcher, 0 if from_the_start else 200, noisy(bowl), seed=seed)
    tried = drive(matcher, 300, cost, seed=seed)
    assert matcher.best() == {"horizon": 16, "iterations": 40}
    assert sum(each["horizon"] <= 12 for each in tried) < 20


@pytest.mark.parametrize("gain", [1e-3, 1e3])
def test_follows_a_new_task_whose_costs_are_on_another_scale(gain):
    matcher, bottom = dm.Matcher(KNOBS, seed=0), {"horizon": 32, "iterations": 10}
    drive(matcher, 200, noisy(lambda settings: 1 + bowl(settings)))
    drive(matcher, 150, noisy(lambda settings: gain * (1 + bowl(settings, bottom)), 0.02 * gain))
    assert bowl(matcher.best(), bottom) < 0.05  # The former best costs 1.5.


def test_a_large_grid_with_no_pattern_is_not_explored_for_ever():
    costs = np.random.default_rng(0).random((20, 20))
    matcher = dm.Matcher({"a": range(20), "b": range(20)}, seed=0)
    tried = drive(matcher, 1500, noisy(lambda settings: costs[settings["a"], settings["b"]]))
    assert np.mean([costs[each["a"], each["b"]] for each in tried[500:]]) < 0.12


def test_avoids_settings_that_fail_always_or_often():
    def cost(settings, rng):
        fails = settings["horizon"] < 12 or (settings["horizon"] == 12 and rng.random() < 0.5)
        return math.nan if fails else noisy(bowl)(settings, rng)

    matcher = dm.Matcher(KNOBS, seed=0)
    tried = drive(matcher, 400, cost)
    assert matcher.best()["horizon"] == 16
    assert np.mean([each["horizon"] <= 12 for each in tried[200:]]) < 0.1


@pytest.mark.parametrize(("ticks", "miss_rate"), [(1, 0.05), (40, 0.05), (40, 0.01)])
def test_keeps_the_miss_rate_when_some_ticks_spike(ticks, miss_rate):
    times = []

    def elapsed(settings, rng):
        times.extend(seconds(settings) * rng.lognormal(0, 0.03, ticks) * (1 + 2 * (rng.random(ticks) < 0.15)))
        return times[-ticks:]

    matcher = dm.Matcher(KNOBS, deadline=0.021, miss_rate=miss_rate, seed=0)
    drive(matcher, 400, noisy(effortful), elapsed)
    assert matcher.missed == np.mean(np.array(times) > 0.021) <= miss_rate
    assert seconds(matcher.best()) <= 0.007
    assert effortful(matcher.best()) <= cheapest_within(0.007) + 0.06


def test_follows_a_load_and_comes_back():
    matcher = dm.Matcher(KNOBS, deadline=0.021, seed=0)
    for load in (1, 3, 1):
        drive(
            matcher,
            150,
            noisy(effortful),
            lambda each, rng, load=load: load * seconds(each) * rng.lognormal(0, 0.02),
        )
        assert seconds(matcher.best()) * load <= 0.021
        assert effortful(matcher.best()) <= cheapest_within(0.021 / load) + 0.06
    assert matcher.missed <= 0.05


def test_takes_the_quickest_while_nothing_fits_and_says_so():
    matcher = dm.Matcher(KNOBS, deadline=0.02, seed=0)
    drive(matcher, 60, noisy(effortful), lambda settings, rng: 0.02 + 5 * seconds(settings))
    assert not matcher.feasible
    assert matcher.best() == {"horizon": 4, "iterations": 5}
    assert "No setting meets the deadline" in repr(matcher)
    drive(matcher, 150, noisy(effortful), lambda settings, rng: seconds(settings))
    assert matcher.feasible
    assert seconds(matcher.best()) > 0.01


def test_learns_that_a_larger_number_is_quicker():
    matcher = dm.Matcher({"stride": [1, 2, 4, 8, 16, 32]}, deadline=0.01, seed=0)
    drive(matcher, 150, lambda each, rng: each["stride"], lambda each, rng: 0.06 / each["stride"])
    assert matcher.best() == {"stride": 8}
    assert matcher.missed <= 0.05


def test_follows_a_change_of_task_and_comes_back():
    matcher = dm.Matcher(KNOBS, seed=0)
    for bottom in (BOTTOM, {"horizon": 32, "iterations": 10}, BOTTOM):
        drive(matcher, 200, noisy(lambda settings, bottom=bottom: bowl(settings, bottom)))
        assert matcher.best() == bottom


def test_an_early_bad_score_is_checked_again():
    matcher, costs = dm.Matcher({"mode": list("abcd")}, seed=0), {"a": 0.5, "b": 1.2, "c": 1.0, "d": 1.0}
    drive(matcher, 50, noisy(lambda settings: costs[settings["mode"]]))
    assert matcher.best() == {"mode": "a"}
    costs["b"] = 0.0
    drive(matcher, 550, noisy(lambda settings: costs[settings["mode"]]))
    assert matcher.best() == {"mode": "b"}


def test_a_setting_that_has_become_best_is_found_although_costs_used_to_be_far_noisier():
    def settled(settings, rng):
        return [400 * rng.lognormal(0, 0.5), 0.3, 6.0, 150 * rng.lognormal(0, 0.5)][settings["k"]]

    found = 0
    for seed in range(20):
        matcher = dm.Matcher({"k": range(4)}, seed=seed)
        drive(matcher, 30, lambda settings, rng: 350 * rng.lognormal(0, 0.7), seed=seed)
        drive(matcher, 600, settled, seed=seed)
        found += matcher.best() == {"k": 1}
    assert found >= 18


@pytest.mark.parametrize("deadline", [None, 0.02])
def test_start_comes_first_and_allowed_is_obeyed(deadline):
    start = {"horizon": 8, "iterations": 15}
    matcher = dm.Matcher(KNOBS, deadline, seed=0, start=start, allowed=lambda each: each["horizon"] != 12)
    assert matcher.best() == start
    tried = drive(matcher, 100, noisy(bowl))
    assert tried[0] == start
    assert all(each["horizon"] != 12 for each in tried)


def test_open_trials_differ_and_may_be_told_in_any_order():
    matcher, rng = dm.Matcher(KNOBS, seed=0), np.random.default_rng(0)
    for batch in range(30):
        trials = [matcher.ask() for _ in range(6)]
        assert batch > 1 or len({tuple(trial.settings.values()) for trial in trials}) >= 5
        for trial in reversed(trials):
            matcher.tell(trial, noisy(bowl)(trial.settings, rng))
    assert matcher.best() == BOTTOM


def test_threads_may_share_it():
    matcher = dm.Matcher(KNOBS, seed=0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: drive(matcher, 100, noisy(bowl), seed=seed), range(4)))
    assert matcher.trials == 400
    assert bowl(matcher.best()) < 0.1


def test_time_comes_from_elapsed_then_ticks_then_the_clock(monkeypatch):
    now = [0.0]
    for module in (matcher_module, trial_module):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])
    matcher = dm.Matcher({"only": [1]}, deadline=1.0)
    for ticks, elapsed, missed in [((), None, 1 / 1), ((0.5, 0.5, 2.0), None, 2 / 4), ((2.0,), 0.5, 2 / 5)]:
        trial = matcher.ask()
        now[0] += 10.0
        for duration in ticks:
            with trial.tick():
                now[0] += duration
        matcher.tell(trial, 1, elapsed)
        assert matcher.missed == missed


@pytest.mark.parametrize(
    ("cost", "elapsed", "cause"),
    [(None, 0.1, "cost"), ("1", 0.1, "cost"), ([1, 2], 0.1, "cost")]
    + [(1.0, bad, "elapsed") for bad in (-1.0, math.nan, math.inf, [], [[1.0]], [1.0, [2.0]], "0.1")],
)
def test_a_refused_tell_leaves_the_trial_open(cost, elapsed, cause):
    matcher = dm.Matcher(KNOBS, deadline=1.0)
    trial = matcher.ask()
    with pytest.raises(dm.InputError, match=cause):
        matcher.tell(trial, cost, elapsed)
    matcher.tell(trial, np.float32(1.0), np.array([1, 0]))
    assert matcher.trials == 1


def test_a_trial_is_told_once_and_to_its_own_matcher():
    matcher = dm.Matcher(KNOBS)
    trial = matcher.ask()
    for wrong in (trial.settings, dm.Matcher(KNOBS).ask()):
        with pytest.raises(dm.InputError, match="this matcher's ask"):
            matcher.tell(wrong, 1.0)
    matcher.tell(trial, 1.0)
    for again in (trial.tick, lambda: matcher.tell(trial, 1.0)):
        with pytest.raises(dm.InputError, match="told already"):
            again()


@pytest.mark.parametrize(
    "options",
    [
        {"deadline": 0},
        {"deadline": math.nan},
        {"miss_rate": 0},
        {"miss_rate": 5},
        {"seed": -1},
        {"strategy": "x"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(dm.InputError, match=next(iter(options))):
        dm.Matcher(KNOBS, **options)


@hypothesis.settings(phases=[hypothesis.Phase.generate])  # Shrinking a failure takes minutes.
@hypothesis.given(
    st.lists(st.tuples(st.floats(), st.floats(0, 1e300), st.floats(-1e49, 1e49)), min_size=20, max_size=80),
    st.sampled_from([None, 1e-3]),
    st.booleans(),
)
def test_any_numbers_leave_it_sound(tmp_path_factory, outcomes, deadline, contextual):
    matcher = dm.Matcher({"a": [1, 2, 3], "b": ["x", "y"]}, deadline, seed=0)
    for cost, elapsed, context in outcomes:
        matcher.tell(matcher.ask([context] if contextual else None), cost, elapsed)
    path = tmp_path_factory.getbasetemp() / "sound.npz"
    matcher.save(path)
    assert repr(dm.load(path)) == repr(matcher)  # Loading refuses a state that holds NaN.
