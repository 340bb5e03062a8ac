import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import dynamatch as dm
from tests.learning.tasks import LINE, PLANE, THREE, reset_slider, step_slider


@pytest.fixture(scope="module")
def slider():
    return dm.Simulator(reset_slider, step_slider, PLANE, THREE, max_steps=50)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_simulator_is_a_gymnasium_env(slider):
    check_env(slider)
    slider.reset(seed=0)
    assert [slider.step(1)[3] for _ in range(50)] == [False] * 49 + [True]


def test_the_compiled_loop_plays_the_same_episodes_as_the_env(slider):
    agent = dm.learn(slider, steps=20_000)
    compiled, stepped = (dm.evaluate(agent, env, 20).returns for env in (slider, gymnasium.Wrapper(slider)))
    assert compiled == pytest.approx(stepped)
    assert compiled.mean() > -0.8  # Standing still earns -2.5.
    assert agent.time_constant == pytest.approx(50 * agent.hold * 0.1, rel=0.1)  # Its episodes are short.


def test_a_wrapper_is_never_bypassed(slider):
    doubled = gymnasium.wrappers.TransformReward(slider, lambda reward: 2 * reward)
    agent = dm.learn(slider, steps=100)
    assert dm.evaluate(agent, doubled, 3).returns == pytest.approx(2 * dm.evaluate(agent, slider, 3).returns)


def test_hidden_state_and_array_actions():
    def reset(state, rng):
        state[:] = 0.0, rng.uniform(-1, 1)

    def step(state, action, rng):
        state[0] += 0.1 * (action[0] - action[1])
        return -abs(state[1] - state[0]), False, 1

    def observe(state, out):
        out[0] = state[1] - state[0]

    env = dm.Simulator(reset, step, LINE, spaces.Box(0, 1, (2,)), 30, observe=observe, state_size=2)
    assert (
        dm.evaluate(dm.learn(env, steps=10_000, levels=3), env, 50).mean > -3.5
    )  # Standing still earns -15.


def _raises(state, action, rng):
    raise ZeroDivisionError


def _overruns(state, action, rng):
    return state[action + 2], False, 1.0


def _diverges(state, action, rng):
    state[0] = np.nan
    return 0.0, False, 1.0


def _takes_no_time(state, action, rng):
    return 0.0, False, 0.0


def _returns_too_little(state, action, rng):
    return 0.0, False


@pytest.mark.parametrize(
    ("step", "error", "cause"),
    [
        (_raises, ZeroDivisionError, None),
        (_overruns, IndexError, None),
        (_diverges, dm.InputError, "NaN"),
        (_takes_no_time, dm.InputError, "must be positive"),
        (_returns_too_little, dm.InputError, "reward, terminated, duration"),
    ],
)
def test_a_fault_in_the_users_function_comes_out(step, error, cause):
    with pytest.raises(error, match=cause):
        dm.learn(dm.Simulator(reset_slider, step, PLANE, THREE), steps=100)
