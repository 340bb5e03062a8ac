import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import dynamatch as dm
from tests.learning.tasks import LINE, PLANE, THREE, reloaded


class Queue(gymnasium.Env):
    """Admit a job for 1, or serve one for 3. Serving none, or admitting a third, is forbidden."""

    observation_space = spaces.Discrete(3)
    action_space = spaces.Discrete(2, start=1)

    def allowed(self):
        return np.array([self.jobs < 2, self.jobs > 0])

    def info(self):
        return {"action_mask": self.allowed().astype(np.int8)}

    def reset(self, *, seed=None, options=None):
        self.jobs = self.age = 0
        return 0, self.info()

    def step(self, action):
        assert self.allowed()[action - 1]
        self.jobs, self.age = self.jobs + (1 if action == 1 else -1), self.age + 1
        return self.jobs, -1.0 if action == 1 else -3.0, False, self.age == 20, self.info()


class QueueWithMethod(Queue):
    action_masks = Queue.allowed

    def info(self):
        return {}


def vectors(kind):
    return [lambda mode=mode: SyncVectorEnv([kind] * 3, autoreset_mode=mode) for mode in AutoresetMode]


@pytest.mark.parametrize("learner", [dm.Agent, dm.GridAgent])
@pytest.mark.parametrize("make", [Queue, QueueWithMethod, *vectors(Queue), *vectors(QueueWithMethod)])
def test_a_forbidden_action_is_never_sent_and_is_avoided_without_a_mask(learner, make, tmp_path):
    agent = learner(Queue.observation_space, Queue.action_space, time_constant=5.0).learn(make(), 3000)
    assert dm.evaluate(agent, make(), 4).mean == -38  # 11 admitted and 9 served.
    assert [reloaded(agent, tmp_path).act(jobs) for jobs in range(3)] == [1, 1, 2]


@pytest.mark.parametrize("learner", [dm.Agent, dm.GridAgent])
def test_values_in_an_own_loop_count_only_allowed_actions(learner):
    env, agent = Queue(), learner(Queue.observation_space, Queue.action_space, time_constant=5.0)
    observation, _ = env.reset()
    for _ in range(4000):
        action = agent.explore(observation, mask=env.allowed())
        following, reward, _, truncated, _ = env.step(action)
        agent.observe(observation, action, reward, following, truncated=truncated)
        observation = env.reset()[0] if truncated else following
    step = np.exp(-1 / 5)  # When full, it serves and admits in turn.
    assert agent.value(2) == pytest.approx(-(3 * step + step**2) / (1 - step**2), rel=0.02)


def test_a_mask_that_the_observation_does_not_show_leaves_the_ranking_whole():
    agent, rng = dm.Agent(LINE, THREE), np.random.default_rng(0)
    for point in rng.random((3000, 1)):
        mask = np.arange(3) != rng.integers(3)
        action = agent.explore(point, mask)
        assert mask[action]
        agent.observe(point, action, [1.0, 3.0, 2.0][action], point, terminated=True)
    assert [agent.act([0.5], mask) for mask in ([1, 1, 1], [1, 0, 1], [1, 0, 0])] == [1, 2, 0]


def test_a_mask_that_the_readings_show_is_kept_to_without_being_given():
    agent, rng = dm.Agent(PLANE, THREE), np.random.default_rng(0)
    for point in rng.uniform(-1, 1, (4000, 2)):
        action = agent.explore(point, [True, point[0] > 0, point[1] > 0])
        agent.observe(point, action, [1.0, 3.0, 2.0][action], point, terminated=True)
    corners = [-0.6, -0.6], [-0.6, 0.6], [0.6, -0.6], [0.6, 0.6]
    assert [agent.act(corner) for corner in corners] == [0, 2, 1, 1]


def test_each_dimension_has_its_own_part_of_a_mask():
    agent = dm.Agent(PLANE, spaces.MultiDiscrete([2, 3]))
    for mask in [0, 1, 0, 0, 1], (np.array([0, 1]), np.array([0, 0, 1])):
        assert agent.act([0, 0], mask).tolist() == agent.explore([0, 0], mask).tolist() == [1, 2]


@pytest.mark.parametrize(("mask", "cause"), [([0, 0, 0], "allows no action"), ([1, 1], "needs 3 flags")])
def test_an_impossible_mask_is_named(mask, cause):
    with pytest.raises(dm.InputError, match=cause):
        dm.Agent(PLANE, THREE).act([0, 0], mask)
