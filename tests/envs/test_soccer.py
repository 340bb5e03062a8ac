import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import dynamatch as dm
from dynamatch.envs.soccer import SoccerEnv


def placed(robot, heading, ball, velocity=(0, 0)):
    env = SoccerEnv()
    env.reset(seed=0)
    env.state[:8] = *robot, math.cos(heading), math.sin(heading), *ball, *velocity
    return env


@pytest.mark.filterwarnings("error")
def test_passes_the_env_checker_and_renders():
    env = gymnasium.make("dynamatch/Soccer-v0", spread=1, render_mode="rgb_array").unwrapped
    check_env(env)
    first = env.render()
    env.step(0)
    assert first.dtype == np.uint8
    assert (env.render() != first).any()


def test_a_step_turns_and_then_moves():
    observation, reward, terminated, _, info = placed((-2, 1), 0, (-1, -1)).step(1)
    x, y = -2 + 0.04 * math.cos(0.08), 1 + 0.04 * math.sin(0.08)
    ball = [math.hypot(-1 - x, -1 - y), math.atan2(-1 - y, -1 - x) - 0.08]
    width = math.atan2(0.75 - y, -x) - math.atan2(-0.75 - y, -x)
    assert observation == pytest.approx([*ball, math.hypot(x, y), math.atan2(-y, -x) - 0.08, width])
    assert (reward, terminated, info) == (0, False, {"duration": 0.1})


def test_a_touch_pushes_the_ball_out_and_kicks_it():
    env = placed((-2.05, 0), 0, (-2 + 0.24, 0.18))  # After the move, the line to the ball is (0.8, 0.6).
    env.step(0)
    kick = 1.5 * 0.5 * 0.8
    assert env.state[4:8] == pytest.approx([-2 + 0.31 * 0.8, 0.31 * 0.6, kick * 0.8, kick * 0.6])


@pytest.mark.parametrize(
    ("robot", "heading", "ball", "velocity", "result"),
    [
        ((-2, 0), 0, (-0.05, 0.7), (1, 0), (1, True)),
        ((-2, 0), 0, (-0.15, 0.7), (1, 0), (0, False)),
        ((-2, 0), 0, (-0.05, -0.8), (1, 0), (0, True)),
        ((-2, 0), 0, (-1, 2.25), (0, 1), (0, True)),
        ((-2, 0), 0, (-4.05, 0), (-1, 0), (0, True)),
        ((-0.01, 0), 0, (-1, 0), (0, 0), (0, True)),
        ((-4.39, 0), math.pi, (-1, 0), (0, 0), (0, True)),
        ((-2, 2.5), math.pi / 2, (-1, 0), (0, 0), (0, False)),
        ((-2, 2.59), math.pi / 2, (-1, 0), (0, 0), (0, True)),
    ],
)
def test_how_a_trial_ends(robot, heading, ball, velocity, result):
    assert placed(robot, heading, ball, velocity).step(0)[1:3] == result


def test_circling_is_cut_off_after_a_minute():
    env = placed((-3, 0), 0, (-1, 0))
    assert [env.step(1)[3] for _ in range(600)] == [False] * 599 + [True]


@pytest.mark.parametrize("spread", [0.15, 1])
def test_starts_fill_their_regions(spread):
    env, starts = SoccerEnv(spread), []
    for seed in range(400):
        env.reset(seed=seed)
        starts.append([*env.state[:2], math.atan2(env.state[3], env.state[2]), *env.state[4:6]])
    shares = (np.array(starts) - [-2.4, 0, 0, -1.1, 0]) / [0.4, 0.8, math.pi / 2, 0.3, 0.5] / spread
    assert np.abs(shares).max() <= 1
    assert np.ptp(shares, axis=0).min() > 1.95


def test_compiled_episodes_are_those_of_the_python_interface():
    env = SoccerEnv()
    agent = dm.GridAgent(env.observation_space, env.action_space, learning_rate=0.85).learn(env, 30_000)
    compiled, stepped = (dm.evaluate(each, env, episodes=60).returns for each in (agent, agent.act))
    assert compiled.tolist() == stepped.tolist()
    assert 0 < compiled.mean() < 1


def test_mistakes_are_named():
    with pytest.raises(dm.InputError, match="spread"):
        SoccerEnv(spread=2)
    with pytest.raises(dm.InputError, match="straight"):
        placed((-2, 0), 0, (-1, 0)).step(3)
