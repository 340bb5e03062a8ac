import errno

import gymnasium
import pytest
from gymnasium import wrappers
from gymnasium.vector import SyncVectorEnv

import dynamatch as dm
from dynamatch.learning import checkpoints
from tests.learning.tasks import Homing


class NoSeed(Homing):
    def reset(self):
        return super().reset()[0]


class NoInfo(Homing):
    def reset(self, **options):
        return super().reset(**options)[0]


class FourValues(Homing):
    def step(self, action):
        observation, reward, _, done, info = super().step(action)
        return observation, reward, done, info


@pytest.mark.parametrize("env", [NoSeed(), NoInfo(2), FourValues(), wrappers.TimeLimit(FourValues(), 9)])
def test_the_old_interface_of_gym_is_named(env):
    for use in (
        lambda: dm.learn(env, 100, levels=3),
        lambda: dm.evaluate(lambda observation: observation, env),
    ):
        with pytest.raises(dm.InputError, match=r"old interface.*terminated, truncated"):
            use()


@pytest.mark.parametrize(
    "make",
    [
        lambda: wrappers.TimeLimit(wrappers.NormalizeObservation(Homing()), 9),
        lambda: wrappers.NormalizeReward(Homing()),
        lambda: wrappers.vector.NormalizeObservation(gymnasium.make_vec("CartPole-v1", 2)),
        lambda: SyncVectorEnv([lambda: wrappers.NormalizeObservation(Homing())] * 2),
    ],
)
def test_running_statistics_are_refused(make):
    with pytest.raises(dm.InputError, match="take the wrapper off"):
        dm.learn(make(), 100)


def test_frozen_statistics_are_part_of_the_env():
    env = wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))
    env.update_running_mean = False
    assert dm.learn(env, 100).steps > 0


@pytest.fixture
def locked(monkeypatch):
    """Saves to a file called `agent` fail while the list holds something, and each takes one away."""
    failures, save = [], dm.Agent.save

    def save_unless_locked(agent, path):
        if str(path).endswith("agent") and failures and failures.pop():
            raise PermissionError(errno.EACCES, "Access is denied", path)
        save(agent, path)

    monkeypatch.setattr(dm.Agent, "save", save_unless_locked)
    monkeypatch.setattr(checkpoints, "_SECONDS", 0.0)
    monkeypatch.setattr(checkpoints, "_LAST_WAITS", (0.0,))
    return failures


def test_a_failed_checkpoint_does_not_end_the_run(locked, tmp_path):
    locked.append(True)
    with pytest.warns(UserWarning, match="checkpoint failed"):
        agent = dm.learn("CartPole-v1", 2000, checkpoint=tmp_path / "agent")
    assert dm.load(tmp_path / "agent").steps == agent.steps > 1000


@pytest.mark.filterwarnings("ignore:a checkpoint failed")
def test_an_agent_whose_file_stays_locked_is_saved_beside_it(locked, tmp_path):
    locked.extend([True] * 1000)
    with pytest.raises(PermissionError, match=r"saved to .*agent\.\d+\.npz"):
        dm.learn("CartPole-v1", 2000, checkpoint=tmp_path / "agent")
    assert dm.load(next(tmp_path.iterdir())).steps > 1000


def test_a_checkpoint_in_a_missing_folder_is_refused_before_any_learning(tmp_path):
    reports = []
    with pytest.raises(dm.InputError, match="cannot save a checkpoint"):
        dm.learn("CartPole-v1", 2000, checkpoint=tmp_path / "typo" / "agent", progress=reports.append)
    assert not reports
