import copy
import pickle
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv

import dynamatch as dm
from dynamatch.learning.rounds import clearly_better
from tests.learning.tasks import LINE, PLANE, THREE, Homing, reloaded, run_loop


def gentle(observation):
    return -0.4 * observation + 0.1 * observation[::-1]


def deadbeat(observation):
    """Nothing does better on Homing."""
    return np.clip(-10 * observation, -1, 1)


def idle(observation):
    return np.zeros_like(observation)


class Counting:
    """A baseline with memory, which knows how far into an episode it is."""

    def __init__(self, env=None):
        self.env, self.age, self.calls = env, 0, 0

    def reset(self):
        self.age = 0

    def __call__(self, observation):
        assert self.age < 30 and (self.env is None or self.age == self.env.age)
        self.age, self.calls = self.age + 1, self.calls + 1
        return -0.3 * observation


def guided(steps, baseline=gentle, dimensions=2, **options):
    env = Homing(dimensions)
    agent = dm.Agent(env.observation_space, env.action_space, baseline=baseline, **{"levels": 7} | options)
    run_loop(agent, env, steps)
    return agent


def test_a_loaded_agent_asks_for_its_baseline_and_then_carries_on_exactly(tmp_path):
    agent = guided(2400, deadbeat)
    loaded = reloaded(reloaded(agent, tmp_path), tmp_path)
    assert loaded.follows_baseline
    for method in loaded.act, loaded.explore, lambda _: loaded.learn(Homing(dimensions=2), 100):
        with pytest.raises(dm.InputError, match=r"agent\.baseline = "):
            method(np.array([0.5, 0.0]))
    loaded.baseline = deadbeat
    ours, theirs = (run_loop(each, Homing(dimensions=2), 600, seed=1) for each in (agent, loaded))
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_keeps_the_baseline(clone):
    agent = guided(300)
    ours, theirs = (run_loop(each, Homing(dimensions=2), 300, seed=1) for each in (clone(agent), agent))
    assert np.array_equal(ours, theirs)


def test_a_baseline_with_memory_sees_every_step_and_is_reset_with_each_episode():
    env = Homing()
    baseline = Counting(env)
    agent = dm.Agent(env.observation_space, env.action_space, baseline=baseline, levels=7)
    run_loop(agent, env, 6000)
    assert baseline.calls == 6000
    agent.learn(env, 3000)
    dm.evaluate(baseline, env, 3)


def test_each_member_of_a_vector_env_has_a_baseline_of_its_own():
    envs = SyncVectorEnv([Homing] * 3)
    dm.learn(envs, 1500, baseline=Counting(), levels=7)
    together, alone = (dm.evaluate(Counting(), env, 6).returns for env in (envs, Homing()))
    assert together == pytest.approx(alone)


def test_a_baseline_that_cannot_be_copied_is_shared_unless_it_has_memory():
    class Locked:
        def __init__(self):
            self.lock = threading.Lock()

        def __call__(self, observation):
            return deadbeat(observation)

    envs, baseline = SyncVectorEnv([Homing] * 3), Locked()
    agent = dm.learn(envs, 1500, baseline=baseline, levels=7)
    assert dm.evaluate(agent, envs, 6).mean == pytest.approx(dm.evaluate(baseline, envs, 6).mean, abs=0.5)
    baseline.reset = lambda: None
    with pytest.raises(dm.InputError, match="cannot be copied"):
        agent.learn(envs, 100)


def test_a_baseline_is_held_to_the_mask():
    agent = dm.Agent(LINE, gymnasium.spaces.MultiDiscrete([2, 4]), baseline=lambda observation: [1, 3])
    for method in agent.act, agent.explore:
        assert method([0.0], [1, 1, 1, 1, 0, 0]).tolist() == [1, 1]


def test_a_bad_action_is_blamed_on_the_baseline():
    with pytest.raises(dm.InputError, match="the baseline gave"):
        guided(1, lambda observation: observation * np.nan)


def test_a_glitch_does_not_widen_the_range_that_the_baseline_guards():
    agent = dm.Agent(LINE, THREE, baseline=lambda observation: 1)
    readings = np.sin(np.arange(101.0))[:, None]
    readings[50] = 65535.0
    for step in range(100):
        agent.observe(readings[step], agent.explore(readings[step]), 0.0, readings[step + 1], step == 99)
    assert agent.supervisor.envelope.ravel() == pytest.approx([-1, 1], abs=0.01)


def test_a_log_does_not_put_an_untried_policy_in_place_of_one_that_beat_the_baseline():
    agent = dm.learn(Homing(), 12_000, baseline=idle, levels=3)
    best = agent.policy
    assert best is not agent.core.latest
    agent.supervisor.scores["own"].clear()
    for position in np.linspace(-1, 1, 12_000):
        agent.observe([position], [0.0], -abs(position), [position])
    assert agent.policy is best


@pytest.mark.parametrize("levels", [None, 7])
def test_a_better_baseline_is_kept_however_long_it_learns(levels):
    agent = dm.learn(Homing(), 3000, baseline=deadbeat, levels=levels).learn(Homing(), 9000)
    run_loop(agent, Homing(), 3000)
    assert dm.evaluate(agent, Homing(), 50).mean >= dm.evaluate(agent.supervisor.baseline, Homing(), 50).mean
    assert agent.baseline_evidence.mean == pytest.approx(-1.5, abs=3 * agent.baseline_evidence.stderr + 0.3)
    assert "baseline" in repr(agent) and repr(agent).count("return") == 2


def test_a_poor_baseline_is_beaten_in_learn_and_in_an_own_loop():
    for agent in dm.learn(Homing(), 12_000, baseline=idle, levels=3), guided(12_000, idle, 1, levels=3):
        assert not agent.follows_baseline
        assert dm.evaluate(agent, Homing(), 30).mean > -5
        assert agent.baseline_evidence.mean == pytest.approx(-15, abs=7)


def test_it_hands_back_when_its_own_policy_turns_bad():
    agent, env = guided(12_000, idle, 1, levels=3), Homing()
    reversed_motor = gymnasium.wrappers.TransformAction(env, np.negative, env.action_space)
    assert not agent.follows_baseline
    followed = []
    for seed in range(60):
        run_loop(agent, reversed_motor, 30, seed)
        followed.append(agent.follows_baseline)
    assert any(followed)


def test_replaying_a_log_does_not_use_up_the_baseline():
    agent, rng = guided(0, deadbeat, 1), np.random.default_rng(0)
    for position in rng.uniform(-1, 1, 15_000):
        agent.observe([position], [0.0], -abs(position), [position])
    assert agent.follows_baseline
    assert np.mean([agent.explore(np.array([0.5]))[0] == -1 for _ in range(100)]) > 0.9


def test_exploring_stays_within_a_level_of_the_baseline():
    actions = np.ravel(run_loop(guided(0, idle, 1), Homing(), 1900))
    assert np.abs(actions).max() == pytest.approx(1 / 3)
    saturated = np.ravel(run_loop(guided(0, np.ones_like, 1), Homing(), 1900))
    assert saturated.min() == pytest.approx(2 / 3)


def test_a_lead_must_be_beyond_luck():
    noisy = [0.0, 10.0] * 5  # Its mean is 5, with a standard error of 5/3, of which it needs about 2.3.
    assert not clearly_better([8.5] * 10, noisy)
    assert clearly_better([9.0] * 8, noisy)
    assert clearly_better([-100.0] * 20 + [9.0] * 8, noisy)  # It has learned since.
    assert not clearly_better([100.0] * 7, noisy)


def test_an_agent_that_follows_its_baseline_is_not_exported():
    with pytest.raises(dm.InputError, match="distill it"):
        dm.export(guided(100), "c")


def test_distilling_copies_the_baseline_while_the_agent_follows_it():
    agent = dm.Agent(PLANE, THREE, baseline=lambda x: 2 * int(x[0] + 100 * x[1] > 0))
    points = np.random.default_rng(0).normal(size=(1200, 2)) * (100, 1)
    for point in points[:1000]:
        agent.observe(point, agent.explore(point), 0.0, point, terminated=True)
    small = dm.distill(agent, leaves=2)
    assert np.mean([small.act(point) == agent.act(point) for point in points[1000:]]) > 0.97


def test_a_distilled_tree_is_compared_with_the_baseline_that_the_agent_follows():
    agent, env = guided(300), Homing(dimensions=2)
    small, baseline = dm.distill(agent, env, leaves=8, steps=20_000), dm.evaluate(agent, env, 300)
    assert small.agent_evidence.mean == pytest.approx(baseline.mean, abs=4 * small.agent_evidence.stderr)


def test_a_glitch_of_the_reward_does_not_lower_the_bar_for_trials():
    agent = guided(200, deadbeat, 1)
    agent.observe([0.5], agent.explore(np.array([0.5])), -65535.0, [0.4])
    run_loop(agent, Homing(), 200)
    assert agent.supervisor.record.lowest > -30


def test_the_act_method_of_a_users_object_brings_its_reset():
    class Acting(Counting):
        act = Counting.__call__

    assert dm.evaluate(Acting().act, Homing(), 3).episodes == 3  # Unless it is reset, it fails at 30 steps.
