import math

import numpy as np
import pytest

import dynamatch as dm

HORIZONS = {"horizon": [5, 10, 20, 40]}


def drive(matcher, trials, cost, elapsed=lambda horizon, context: 1e-3):
    rng = np.random.default_rng(0)
    for _ in range(trials):
        context = rng.random(2)
        trial = matcher.ask(context=context)
        horizon = trial.settings["horizon"]
        matcher.tell(trial, cost(horizon, context) + 0.1 * rng.normal(), elapsed(horizon, context))
    return matcher


def test_a_long_horizon_at_speed_and_a_short_one_at_rest():
    matcher = drive(
        dm.Matcher(HORIZONS, seed=0),
        800,
        lambda horizon, at: abs(math.log2(horizon / (40 if at[1] > 0.6 else 5))),
    )
    assert [matcher.best([0.5, speed])["horizon"] for speed in (0.0, 0.5, 0.7, 1.0)] == [5, 5, 40, 40]
    assert 2 <= matcher.cells <= 5
    assert "context[1] <= 0." in repr(matcher)
    assert "context[0]" not in repr(matcher)


def test_a_context_that_moves_only_the_level_and_size_of_costs_splits_nothing():
    def cost(horizon, context):
        return abs(math.log2(horizon / 10)) * (1 + 2 * context[0]) + 20 * context[1]

    matcher = drive(dm.Matcher(HORIZONS, seed=0), 1500, cost)
    assert matcher.cells == 1
    assert matcher.best([0.9, 0.9]) == {"horizon": 10}


def test_new_cells_start_from_their_parents_evidence():
    matcher, rng = dm.Matcher(HORIZONS, seed=0), np.random.default_rng(0)
    while matcher.cells == 1 and matcher.trials < 500:
        fast = rng.random() < 0.5
        trial = matcher.ask([fast])
        matcher.tell(trial, trial.settings["horizon"] * (-1 if fast else 1) + rng.normal())
    assert matcher.cells == 2
    assert matcher.best([0])["horizon"] < matcher.best([1])["horizon"]
    assert all(sum(result.trials for result in matcher.results([fast])) >= 5 for fast in (0, 1))


def test_time_that_depends_on_the_context_moves_the_choice():
    matcher = dm.Matcher(HORIZONS, deadline=0.05, seed=0)
    drive(matcher, 500, lambda horizon, _: 40 / horizon, lambda horizon, at: 1e-3 * horizon * 4 ** at[0])
    assert [matcher.best([load, 0.5])["horizon"] for load in (0.0, 0.4, 1.0)] == [40, 20, 10]
    assert matcher.missed <= 0.05


@pytest.mark.parametrize(
    "bad", [None, [1.0], [], [math.nan, 0], [math.inf, 0], ["a", "b"], [[1, 2]], [0] * 17]
)
def test_a_bad_context_is_refused_and_nothing_is_lost(bad):
    matcher = dm.Matcher(HORIZONS)
    trial = matcher.ask([1, 2])
    with pytest.raises(dm.InputError, match="context"):
        matcher.ask(bad)
    matcher.tell(trial, 1.0)
    assert matcher.ask([3, 4]).settings["horizon"] in HORIZONS["horizon"]


def test_a_setting_that_was_tried_only_on_the_wrong_side_of_a_cut_gets_another_chance():
    def finds_both(seed):
        rng, matcher = np.random.default_rng(seed), dm.Matcher({"horizon": [5, 10, 20, 40]}, seed=0)
        for speed in rng.uniform(0, 10, 400):
            trial = matcher.ask(context=[speed])
            cost = abs(np.log(trial.settings["horizon"] / (40 if speed > 4 else 5)))
            matcher.tell(trial, cost + rng.normal(0, 0.1))
        return [matcher.best(context=[speed])["horizon"] for speed in (1, 9)] == [5, 40]

    assert sum(map(finds_both, range(150))) >= 148
