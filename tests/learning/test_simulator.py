"""A Simulator is the task that its functions and spaces describe, whether compiled or stepped from Python."""

import copy
import pickle
import random
import sys
import types

import gymnasium
import numba
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.random import normal

import dynamatch as dm
from dynamatch.learning.precision import precision_of, round_to
from tests.learning.tasks import PLANE, THREE

MASS = 1.0
GAINS = np.ones(1)
physics = types.ModuleType("physics")
exec("DRAG = 1.0\ndef drag(): return DRAG", vars(physics))


def _rest(state, rng):
    state[:] = 0.0


def _weight():
    return MASS


@numba.njit
def _jitted_weight():
    return _weight_of(1.0)


@numba.extending.register_jitable
def _weight_of(count):
    return count * MASS


def _show_globals(state, action, rng):
    def inner():
        return _weight()

    state[0], state[1], state[2], state[3], state[4] = (
        MASS,
        inner(),
        _jitted_weight(),
        physics.drag(),
        GAINS[0],
    )
    return 0.0, False, 1.0


def test_each_simulator_has_the_globals_of_the_moment_it_was_made(monkeypatch):
    simulators = []
    for value in 2.0, 10.0:
        monkeypatch.setattr(sys.modules[__name__], "MASS", value)
        GAINS[0] = physics.DRAG = value
        simulators.append(dm.Simulator(_rest, _show_globals, spaces.Box(0, 99, (5,)), THREE))
    assert [each.step(0)[0].tolist() for each in simulators] == [[2.0] * 5, [10.0] * 5]


def _scatter(state, rng):
    state[0], state[1] = np.random.uniform(-1, 1), 0.0


def _gust():
    return random.gauss(0.0, 0.1)


def _drift(state, action, rng):
    state[0] += 0.1 * (action - 1) + _gust()
    return -abs(state[0]), False, 1.0


def _read_noisily(state, out):
    out[0], out[1] = state[0], normal(0.0, 1.0)


@pytest.fixture(scope="module")
def noisy():
    return dm.Simulator(_scatter, _drift, PLANE, THREE, 20, observe=_read_noisily, state_size=2)


def test_the_seed_governs_the_global_generators_too(noisy):
    first, second = (dm.learn(noisy, steps=2000, seed=1) for _ in range(2))
    returns = dm.evaluate(first, noisy, 10).returns
    assert len(set(returns)) == 10
    assert dm.evaluate(second, noisy, 10).returns.tolist() == returns.tolist()
    assert dm.evaluate(first.act, noisy, 10).returns == pytest.approx(returns)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies_that_take_turns_keep_to_their_own_seeds(noisy, clone):
    envs = noisy, clone(noisy), clone(noisy)
    for env, seed in zip(envs, (5, 6, 5), strict=True):
        env.reset(seed=seed)
    readings = np.array([[env.step(1)[0] for env in envs] for _ in range(400)])
    assert (readings[:, 0] == readings[:, 2]).all()
    assert (readings[:, 0] != readings[:, 1]).all()
    assert np.std(np.diff(readings[:, 0, 0])) == pytest.approx(0.1, rel=0.15)
    assert np.std(readings[:, 0, 1]) == pytest.approx(1.0, rel=0.15)


def test_a_simulator_that_uses_only_rng_gets_numpys_own_numbers():
    def reset(state, rng):
        state[0], state[1] = np.abs(rng.random()), rng.random()

    def step(state, action, rng):
        return 0.0, False, 1.0

    observation, _ = dm.Simulator(reset, step, PLANE, THREE).reset(seed=7)
    assert observation.tolist() == np.random.default_rng(7).random(2).tolist()


OFFSET = 5.4e6  # Here a float32 moves in steps of a half.


def _start_far(state, rng):
    state[0], state[1], state[2] = OFFSET + rng.uniform(-2, 2), rng.uniform(-2, 2), rng.uniform(0, 3)


def _move_far(state, action, rng):
    state[0] += 0.1 * (action - 1)
    state[1] += 0.1 * (action - 1)
    return -abs(state[0] - OFFSET) - abs(state[1]), False, 1.0


def test_compiled_steps_read_what_the_space_can_hold():
    parts = spaces.Box(-1e9, 1e9, (1,), np.float32), spaces.Box(-99, 99, (1,), np.int32), spaces.Discrete(3)
    env = dm.Simulator(_start_far, _move_far, spaces.Tuple(parts), THREE, 30)
    agent = dm.learn(env, steps=5000)
    compiled, stepped = (dm.evaluate(agent, each, 20).returns for each in (env, gymnasium.Wrapper(env)))
    assert compiled == pytest.approx(stepped)
    env.state[:] = OFFSET + 0.3, -1.7, 2.9
    assert env.point().tolist() == [OFFSET + 0.5, -1.0, 2.0]
    env.state[1] = np.nan
    with pytest.raises(dm.InputError, match="NaN"):
        env.step(1)


@given(
    st.sampled_from([np.float16, np.float32, np.float64, np.int16, np.int64]),
    arrays(np.float64, 8, elements=st.floats(-30_000, 30_000) | st.floats(-1e-4, 1e-4)),
)
def test_rounding_is_numpys(dtype, numbers):
    expected = numbers.astype(dtype).tolist()
    assert round_to(precision_of(spaces.Box(0, 1, (8,), dtype)), numbers)
    assert numbers.tolist() == expected


@pytest.mark.parametrize(
    ("dtype", "ends"),
    [
        (np.uint8, [0, 255]),
        (np.float16, [-65504, 65504]),
        (bool, [0, 1]),
        (np.int64, [-(2**63), 2**63 - 1024]),
    ],
)
def test_a_reading_beyond_its_dtype_saturates(dtype, ends):
    numbers = np.array([-1e30, 1e30])
    round_to(precision_of(spaces.Box(0, 1, (2,), dtype)), numbers)
    assert numbers.astype(dtype).tolist() == ends


def test_a_global_generator_is_refused():
    generator = np.random.default_rng(0)

    def reset(state, rng):
        state[0] = generator.random()

    with pytest.raises(dm.InputError, match="cannot compile reset"):
        dm.Simulator(reset, _drift, PLANE, THREE)


def test_an_agent_reads_a_dict_by_its_keys_in_whatever_order():
    def make(order):
        def reset(state, rng):
            state[order[0]], state[order[1]] = rng.uniform(-1, 1), 5.0

        def step(state, action, rng):
            state[order[0]] += 0.1 * (action - 1)
            return -abs(state[order[0]]), False, 1.0

        parts = [(("place", "bias")[index], spaces.Box(-9, 9, (1,))) for index in order]
        return dm.Simulator(reset, step, spaces.Dict(parts), THREE, 20)

    usual, swapped = make((0, 1)), make((1, 0))
    agent = dm.learn(usual, steps=3000)
    assert dm.evaluate(agent, swapped, 5).returns == pytest.approx(dm.evaluate(agent, usual, 5).returns)


def test_a_state_that_is_assigned_keeps_its_precision():
    def step(state, action, rng):
        state[0] += 0.5
        return 0.0, False, 1.0

    env = dm.Simulator(_rest, step, PLANE, THREE)
    env.state = np.array([1, 2])
    assert env.step(0)[0].tolist() == [1.5, 2.0]
