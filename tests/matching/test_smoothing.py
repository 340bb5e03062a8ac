"""The compiled statistics, against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynamatch.matching import smoothing, updating
from dynamatch.matching.evidence import gather
from dynamatch.matching.knobs import Grid
from dynamatch.matching.sorting import quantile
from dynamatch.matching.state import BOUND, COST, MEAN, TIME, new_state

NO_CONTEXT = np.zeros(0)


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=60), st.floats(0, 1))
def test_quantile_sorts_and_rounds_down(values, share):
    array = np.array(values)
    assert quantile(array, len(array), share) == sorted(values)[int(share * (len(values) - 1))]
    assert array.tolist() == sorted(values)


def test_the_solver_agrees_with_numpy():
    rng = np.random.default_rng(0)
    root, targets = rng.normal(size=(6, 6)), rng.normal(size=6)
    covariance = root @ root.T + np.eye(6)
    precision, pulls = smoothing._solve(np.linalg.inv(np.linalg.cholesky(covariance)), targets)
    np.testing.assert_allclose(precision, np.tril(np.linalg.inv(covariance)))
    np.testing.assert_allclose(pulls, np.linalg.solve(covariance, targets))


def test_groups_average_all_but_the_outliers():
    state = new_state(Grid({"a": [0, 1]}), None, 0.05, -1, 0)
    for setting, cost in [(0, 1.0), (1, 5.0), (0, 1.3), (0, 1e9), (1, 5.2), (0, 1.0)]:
        updating.record(state, setting, NO_CONTEXT, cost, np.ones(1))
    groups = gather(state, COST).groups
    assert groups[["setting", "count", "kept", "bad"]].tolist() == [(0, 4, 3, 1), (1, 2, 2, 0)]
    np.testing.assert_allclose(groups["centre"], [1.1, 5.1])


def test_time_is_predicted_for_settings_never_tried():
    steps = [2, 4, 8, 16, 32, 64]
    state = new_state(Grid({"steps": steps}), 1.0, 0.05, -1, 0)
    for setting in [0, 1, 3, 5] * 10:
        updating.learn(state, setting, NO_CONTEXT, 0.0, np.array([1e-4 * steps[setting] ** 1.5]))
    predicted = np.exp(state.beliefs[TIME, MEAN] + state.surfaces[TIME]["anchor"])
    np.testing.assert_allclose(predicted, 1e-4 * np.array(steps) ** 1.5, rtol=0.1)


@pytest.mark.parametrize("ticks", [1, 7, 500])
def test_each_setting_learns_its_own_tail(ticks):
    state, rng = new_state(Grid({"a": [0, 1]}), 100.0, 0.05, -1, 0), np.random.default_rng(0)
    for setting in [0, 1] * 1000:
        updating.learn(state, setting, NO_CONTEXT, 0.0, rng.lognormal(0.0, [0.1, 0.3][setting], ticks))
    np.testing.assert_allclose(state.beliefs[TIME, BOUND], [1.645 * 0.1, 1.645 * 0.3], rtol=0.2)
