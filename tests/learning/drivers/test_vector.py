import math

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import dynamatch as dm
from tests.learning.tasks import Corridor, Homing

modes = pytest.mark.parametrize("mode", list(AutoresetMode))


@modes
def test_no_false_transition_is_learned_at_a_reset(mode):
    # Episodes are often cut off in mid-corridor, where a false step back to the start would spoil the values.
    envs = SyncVectorEnv([lambda: wrappers.TimeLimit(Corridor(), 7)] * 3, autoreset_mode=mode)
    agent = dm.learn(envs, steps=9000, time_constant=3.0)
    expected = [math.exp(-sum(Corridor.durations[cell:]) / 3) for cell in range(5)]
    assert [agent.value(10 + cell) for cell in range(5)] == pytest.approx(expected, rel=1e-3)


@modes
def test_a_vector_env_plays_the_same_episodes_as_one_env(mode):
    envs = SyncVectorEnv([Homing] * 4, autoreset_mode=mode)
    agent = dm.learn(envs, steps=5000, levels=3)
    assert sum(env.taken for env in envs.envs) <= agent.run.steps <= 5000
    together, alone = (dm.evaluate(agent, env, episodes=10, seed=5).returns for env in (envs, Homing()))
    assert together == pytest.approx(alone)
    assert together.mean() > -6


def test_a_native_vector_env_reaches_a_target():
    agent = dm.learn(gymnasium.make_vec("CartPole-v1", 64), steps=2_000_000, target=400)
    assert agent.run.stop == "target"
    assert dm.evaluate(agent, "CartPole-v1", episodes=10).mean > 350


def test_a_bad_reward_is_named():
    envs = SyncVectorEnv([Homing, lambda: wrappers.TransformReward(Homing(), lambda reward: np.inf)])
    with pytest.raises(dm.InputError, match="reward is inf"):
        dm.learn(envs, steps=100, levels=3)


@pytest.mark.parametrize("kind", ["sync", "async", "vector_entry_point"])
def test_episodes_run_to_the_limit_that_was_asked_for(kind):
    def balance(x):
        return int(x[2] + 0.5 * x[3] + 0.02 * x[0] + 0.1 * x[1] > 0)

    envs = gymnasium.make_vec("CartPole-v1", 2, kind, max_episode_steps=600)
    evaluation = dm.evaluate(balance, envs, 2)
    envs.close()
    assert (evaluation.mean, evaluation.cut_off) == (600, 0)


class Timed(Corridor):
    durations = (1, 2.5, 0.1, 1, 0.4)


@modes
@pytest.mark.parametrize("wrap", [lambda envs: envs, wrappers.vector.DictInfoToList])
def test_durations_arrive_whole_however_infos_are_gathered(mode, wrap):
    envs = wrap(SyncVectorEnv([lambda: wrappers.TimeLimit(Timed(), 50)] * 3, autoreset_mode=mode))
    assert dm.learn(envs, 6000, time_constant=3.0).value(10) == pytest.approx(math.exp(-5 / 3), rel=1e-3)
