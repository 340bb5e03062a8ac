"""The compiled statistics, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynamatch as dm
from dynamatch.matching.evidence import gather
from dynamatch.matching.smoothing import smooth
from dynamatch.matching.sorting import quantile
from dynamatch.matching.state import BROAD, COST, DRIFT, FINE, MEAN, NOISE, ROUGH, VARIANCE
from dynamatch.matching.tuning import Tuning


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=60), st.floats(0, 1))
def test_quantile_sorts_and_rounds_down(values, share):
    array = np.array(values)
    assert quantile(array, len(array), share) == sorted(values)[int(share * (len(values) - 1))]
    assert array.tolist() == sorted(values)


def test_the_posterior_is_that_of_a_gaussian_process():
    matcher, tuning, tried = dm.Matcher({"a": range(300)}, seed=0), Tuning(), [0, 40, 90, 150, 151, 220, 299]
    for value in tried:
        matcher.add({"a": value}, np.sin(value / 50))
    state = matcher._state
    state.weights[COST, [NOISE, ROUGH, FINE, BROAD]], state.weights[COST, DRIFT:] = [0.02, 0.1, 0.3, 0.5], 0.0
    groups = gather(state, COST).groups
    smooth(state, COST, groups)

    squares = (np.subtract.outer(np.arange(300), np.arange(300)) / 299) ** 2
    prior = tuning.level_variance + 0.5 / (1 + tuning.broad_decay * squares)
    prior += 0.1 / (1 + tuning.rough_decay * squares) ** 2 + 0.3 / (1 + tuning.fine_decay * squares) ** 2
    seen, guesses = groups["setting"], state.guesses[COST]
    gains = np.linalg.solve(prior[np.ix_(seen, seen)] + 0.02 * np.eye(len(seen)), prior[seen])
    mean, variance = (
        guesses + (groups["value"] - guesses[seen]) @ gains,
        np.diag(prior - prior[:, seen] @ gains),
    )
    np.testing.assert_allclose(state.beliefs[COST, [MEAN, VARIANCE]], [mean, variance], atol=1e-5)


def test_groups_average_all_but_the_outliers():
    matcher = dm.Matcher({"a": [0, 1]})
    for value, cost in [(0, 1.0), (1, 5.0), (0, 1.3), (0, 1e9), (1, 5.2), (0, 1.0)]:
        matcher.add({"a": value}, cost)
    groups = gather(matcher._state, COST).groups
    assert groups[["setting", "count", "kept"]].tolist() == [(0, 4, 3), (1, 2, 2)]
    np.testing.assert_allclose(groups["centre"], [1.1, 5.1])


def test_time_is_predicted_for_settings_never_timed():
    steps = [2, 4, 8, 16, 32, 64]
    matcher = dm.Matcher({"steps": steps}, deadline=1.0)
    for value in [2, 4, 16, 64] * 10:
        matcher.add({"steps": value}, value, 1e-4 * value**1.5)
    for value in (8, 32):
        matcher.add({"steps": value}, value)
    predicted = [result.seconds for result in matcher.results()]
    np.testing.assert_allclose(predicted, 1e-4 * np.array(steps) ** 1.5, rtol=0.1)


@pytest.mark.parametrize("ticks", [1, 7, 500])
def test_each_setting_learns_its_own_tail(ticks):
    matcher, rng = dm.Matcher({"a": [0, 1]}, deadline=100.0), np.random.default_rng(0)
    for value in [0, 1] * 1000:
        matcher.add({"a": value}, value, rng.lognormal(0.0, [0.1, 0.3][value], ticks))
    tails = np.log([result.seconds for result in matcher.results()])
    np.testing.assert_allclose(tails, [1.645 * 0.1, 1.645 * 0.3], rtol=0.2)
