import math

import numpy as np
import osqp
import pytest
from scipy import sparse

from dynamatch.tracking.planner import KNOTS, PLAN, Limits, lay_knots, solve


def planned(horizon, target, limits, iterations=100):
    plan = np.zeros(1, PLAN)[0]
    lay_knots(plan, horizon)
    times = plan["times"][: plan["knots"]]
    plan["targets"][: len(times)] = target(times)
    move = solve(plan, limits, iterations)
    return move, times, plan["path"][2 : 2 + len(times)]


def by_osqp(times, targets, limits):
    count, widths = len(times), np.diff(times, prepend=0)
    weights, one = (widths + np.append(widths[1:], 1)) / 2, np.eye(count)
    velocity = (one - np.eye(count, k=-1)) / widths[:, None]
    acceleration = np.diff(velocity, axis=0) / ((widths[1:] + widths[:-1]) / 2)[:, None]
    rows = [
        (velocity, -limits.speed, limits.speed),
        (velocity[:1], limits.least_move, limits.most_move),
        (acceleration, -limits.acceleration, limits.acceleration),
        (one, limits.lowest, limits.highest),
    ]
    lower, upper = (
        np.concatenate([np.broadcast_to(row[side], len(row[0])) for row in rows]) for side in (1, 2)
    )
    costs = sparse.diags(weights, format="csc")
    matrix, solver = sparse.csc_matrix(np.vstack([row[0] for row in rows])), osqp.OSQP()
    accuracy = {"eps_abs": 1e-8, "eps_rel": 1e-8, "max_iter": 200_000, "verbose": False}
    solver.setup(costs, -weights * targets, matrix, lower, upper, **accuracy)
    return solver.solve(raise_error=True).x


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_osqp(seed):
    random = np.random.default_rng(seed)
    acceleration = random.uniform(0.2, 1) if seed % 2 else math.inf
    room = random.uniform(4, 10) if seed % 3 else math.inf
    velocity, rate, shift = random.uniform(-1, 1), random.uniform(0.1, 1), random.normal(0, 3)
    first = max(velocity - acceleration, -1), min(velocity + acceleration, 1)
    limits = Limits(*first, 1.0, acceleration, -room, room)

    def target(times):
        return shift + 2 / rate * np.sin(rate * times)

    move, times, path = planned(random.choice([2, 5, 16, 64]), target, limits)
    expected = by_osqp(times, target(times), limits)
    assert path == pytest.approx(expected, abs=2e-3)
    assert move == pytest.approx(expected[0], abs=2e-3)


def test_sets_out_early_for_a_step_that_it_cannot_follow():
    # The least of z² + (z + 1 - 2)² is at z = 1/2.
    limits = Limits(-1, 1, 1, math.inf, -math.inf, math.inf)
    assert planned(2, lambda times: [0, 2], limits)[0] == pytest.approx(0.5, abs=1e-5)


@pytest.mark.parametrize("iterations", [0, 1, 2])
def test_a_plan_cut_short_still_gives_an_allowed_move(iterations):
    limits = Limits(0.2, 0.6, 1, 0.2, -math.inf, math.inf)
    assert 0.2 <= planned(16, lambda times: 9 * np.cos(times), limits, iterations)[0] <= 0.6


@pytest.mark.parametrize("horizon", [1, 2, 6, 7, 16, 64, 500, 100_000])
def test_knots_rise_from_one_frame_to_the_horizon(horizon):
    times = planned(horizon, np.zeros_like, Limits(-1, 1, 1, 1, -1, 1))[1]
    assert (times[0], times[-1]) == (1, horizon)
    assert len(times) <= KNOTS
    assert np.all(np.diff(times) >= 1)
