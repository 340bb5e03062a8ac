import daqp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynamatch as dm
from dynamatch.control import qp
from dynamatch.jit import kernel
from tests.control.plants import PLANTS, run, started


def by_daqp(program):
    """The optimum, with a slack variable for each limited output."""
    plan, soft, tied = program.plan, program.penalties > 0, np.isfinite(program.reach)
    size, slacks = len(plan), int(soft.sum())
    hessian = np.diag(np.r_[np.zeros(size), program.penalties[soft]])
    hessian[:size, :size] = program.hessian
    moves = (np.eye(size, size + slacks) - np.eye(size, size + slacks, -1))[tied]
    rows = np.vstack([moves, np.c_[program.responses[soft], -np.eye(slacks)]])
    free = (program.outputs - program.responses @ plan)[soft]
    upper = np.r_[program.upper, program.reach[tied], program.ceilings[soft] - free]
    lower = np.r_[program.lower, -program.reach[tied], program.floors[soft] - free]
    linear = np.r_[program.gradient - program.hessian @ plan, np.zeros(slacks)]
    bounds = np.clip([upper, lower], -1e20, 1e20)
    answer, _, status, _ = daqp.solve(hessian, linear, rows, *bounds, primal_tol=1e-11, dual_tol=1e-13)
    assert status == 1
    return answer[:size]


def random_program(seed):
    rng = np.random.default_rng(seed)
    inputs, knots, rows = rng.integers(1, 4), rng.integers(2, 6), rng.integers(1, 9)
    program = qp.new_program(size := inputs * knots, rows)
    root = rng.normal(size=(size, size))
    program.hessian[:] = root @ root.T + 0.01 * np.eye(size)
    program.lower[:], program.upper[:] = -1, 1
    # Whole fractions of the range make rate limits and bounds meet at the same points.
    program.reach[:] = np.where(np.arange(size) % knots, rng.choice([0.25, 0.5, 1, np.inf], size), np.inf)
    program.responses[:] = rng.normal(size=(rows, size))
    program.floors[:], program.ceilings[:] = rng.choice([-np.inf, -0.1], rows), rng.choice([0.1, 2], rows)
    program.penalties[:] = rng.choice([1, 1000], rows)
    program.plan[:] = rng.normal(size=size)
    qp.make_feasible(program)
    program.gradient[:], program.outputs[:] = 20 * rng.normal(size=size), rng.normal(size=rows)
    return program


@kernel
def solve(program, iterations):
    return qp.solve(program, iterations)


@given(st.integers(0, 10**6))
def test_random_programs_have_daqps_answer(seed):
    program = random_program(seed)
    expected = by_daqp(program)
    assert solve(program, 500)
    assert program.plan == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 10**6), st.integers(0, 6))
def test_stopping_early_leaves_a_plan_within_the_limits(seed, iterations):
    program = random_program(seed)
    solve(program, iterations)
    assert np.abs(program.plan).max() <= 1 + 1e-9
    assert (np.abs(np.diff(program.plan)) <= program.reach[1:] + 1e-9).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("coupled", {}),
        ("coupled", {"rate_limits": [0.3, 1.0], "output_limits": [(-0.5, 0.5), (None, 0.8)]}),
        ("cells", {"rate_limits": [0.5]}),
    ],
)
def test_plans_in_closed_loop_equal_daqps(name, options):
    mpc = started(dm.MPC(*PLANTS[name], **options))
    program, limited = mpc._controller.program, []

    def control(time, measured):
        inputs = mpc.step(measured, np.full(len(measured), 2.0 * (-1) ** (time // 40)))
        assert program.plan == pytest.approx(by_daqp(program), abs=1e-6)
        limited.append(program.bounds.any() or program.ties.any())
        return inputs

    run(mpc.model, control, 120, load=0.3, noise=0.01)
    assert np.mean(limited) > 0.05
