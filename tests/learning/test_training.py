import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from hypothesis import given
from hypothesis import strategies as st

import dynamatch as dm
from tests.learning.tasks import Corridor, Homing


@given(st.integers(1, 1500), st.sampled_from([None, -6.0, 0.0]))
def test_every_step_counts_against_the_budget(steps, target):
    env = Homing()
    agent = dm.learn(env, steps=steps, target=target, levels=3)
    assert agent.run.steps == env.taken <= steps


def test_a_verified_target_stops_early_and_holds_on_new_episodes():
    agent = dm.learn(Homing(), steps=100_000, target=-6.0, levels=3)
    assert agent.run.stop == "target"
    assert agent.run.steps < 10_000
    assert dm.evaluate(agent, Homing(), episodes=200, seed=9).mean > -6.0


def test_luck_does_not_verify_a_target():
    class Lottery(Homing):
        def step(self, action):
            return self.sense(), self.np_random.normal(), True, False, {}

    assert [
        dm.learn(Lottery(), steps=4000, target=0.3, seed=seed, levels=3).run.stop for seed in range(4)
    ] == ["steps"] * 4


def test_without_a_budget_it_stops_when_progress_does():
    agent = dm.learn(wrappers.TimeLimit(Corridor(), 50))
    assert (agent.run.stop, agent.evidence.mean) == ("converged", 1.0)


def test_the_quicker_of_two_equal_policies_is_kept():
    agent = dm.learn(wrappers.TimeLimit(Corridor(), 50), steps=3000)
    assert [agent.act(10 + cell) for cell in range(5)] == [4] * 5


def test_a_proven_policy_survives_learning_that_goes_wrong():
    agent = dm.learn(Homing(), steps=4000, levels=3)
    agent.core.state.values.table[:] *= -1
    agent.learn(Homing(), steps=1000)
    assert dm.evaluate(agent, Homing(), episodes=30).mean > -5


def test_an_endless_env_hangs_nothing():
    env = Homing(limit=10**12)
    agent = dm.learn(env, steps=3000, levels=3)
    assert env.taken <= 3000
    evaluation = dm.evaluate(agent, env, episodes=2)
    assert (evaluation.episodes, evaluation.cut_off) == (2, 2)


def test_evaluation_sums_whole_episodes():
    evaluation = dm.evaluate(lambda observation: np.zeros(1), Homing(), episodes=400, seed=1)
    # Standing still costs 30 |x| for x uniform on (-1, 1).
    assert evaluation.mean == pytest.approx(-15, abs=1.5)
    assert evaluation.stderr == pytest.approx(30 / np.sqrt(12 * 400), rel=0.1)
    other = dm.evaluate(lambda observation: np.zeros(1), Homing(), episodes=400, seed=2)
    assert not set(evaluation.returns) & set(other.returns)


def test_a_crash_in_the_env_leaves_a_checkpoint_and_a_usable_agent(tmp_path):
    class Fragile(Homing):
        def step(self, action):
            if self.taken == 700:
                raise RuntimeError("the motor stalled")
            return super().step(action)

    env = Fragile()
    agent = dm.Agent(env.observation_space, env.action_space, levels=3)
    with pytest.raises(RuntimeError, match="stalled"):
        agent.learn(env, steps=5000, checkpoint=tmp_path / "agent.npz")
    assert dm.load(tmp_path / "agent.npz").steps == 700
    assert agent.learn(Homing(), steps=3000).evidence.mean > -6


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ("MountainCart-v0", "MountainCar"),
        ("no_such_module:Env-v0", "no_such_module"),
        ("missing.py:Env", "no file missing.py"),
        (42, "expected an env"),
        (wrappers.TransformReward(Homing(), lambda reward: np.nan), "reward is nan"),
        (
            wrappers.TransformObservation(Homing(), lambda x: x, spaces.Box(0, 255, (64, 64, 3), np.uint8)),
            "image",
        ),
    ],
)
def test_a_bad_env_is_named(env, cause):
    with pytest.raises(dm.InputError, match=cause):
        dm.learn(env, steps=100)


def test_a_missing_extra_is_named():
    def needs_an_extra():
        raise gymnasium.error.DependencyNotInstalled("Box2D is not installed")

    gymnasium.register("NeedsAnExtra-v0", needs_an_extra)
    with pytest.raises(dm.InputError, match="Box2D"):
        dm.learn("NeedsAnExtra-v0")


@pytest.mark.parametrize("other", ["CartPole-v1", "MountainCarContinuous-v0"])
def test_an_agent_that_does_not_fit_is_refused(other):
    agent = dm.learn("MountainCar-v0", steps=10)
    with pytest.raises(dm.InputError, match="does not fit"):
        agent.learn(other, steps=10)
    with pytest.raises(dm.InputError, match="does not fit"):
        dm.evaluate(agent, other)


def test_raw_counts_are_learned_as_a_measurement_and_not_as_labels():
    counts = spaces.Box(0, 4095, (1,), np.uint16)
    env = wrappers.TransformObservation(Homing(), lambda x: (2047 + 1000 * x).astype(np.uint16), counts)
    assert dm.evaluate(dm.learn(env, steps=4000, levels=3), env, episodes=30).mean > -5
