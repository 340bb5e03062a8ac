import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import dynamatch as dm


class Counted(gymnasium.Wrapper):
    steps = 0

    def step(self, action):
        self.steps += 1
        return super().step(action)


def test_finds_the_one_rule_that_the_task_needs(line, line_agent):
    small = dm.distill(line_agent, line, steps=150_000, feature_names=["x", "y"])
    assert small.leaves == 2
    (sensors, weights, threshold) = small.root.condition
    assert sensors == (1, 0)
    assert [*weights, threshold] == pytest.approx([1, 0.5, 0.25], abs=0.04)
    assert "if y + 0." in dm.export(small, "rules")
    assert small.evidence.episodes == small.agent_evidence.episodes > 50
    assert small.evidence.mean == pytest.approx(dm.evaluate(small, line, 300).mean, abs=0.3)
    assert small.agent_evidence.mean == pytest.approx(dm.evaluate(line_agent, line, 300).mean, abs=0.3)


def test_the_same_seed_gives_the_same_tree_and_leaves_the_agent_alone(line, line_agent, tmp_path):
    line_agent.save(tmp_path / "before.npz")
    trees = [dm.distill(line_agent, line, 3, seed=seed, steps=4000, terms=1) for seed in (1, 1, 2)]
    line_agent.save(tmp_path / "after.npz")
    assert trees[0].root == trees[1].root != trees[2].root
    assert "*" not in dm.export(trees[0], "rules")
    with np.load(tmp_path / "before.npz") as before, np.load(tmp_path / "after.npz") as after:
        assert all(np.array_equal(before[name], after[name]) for name in before)


@pytest.mark.parametrize(("steps", "leaves"), [(1, 2), (50, None), (3000, 2), (3000, None)])
def test_steps_is_a_cap(line, line_agent, steps, leaves):
    env = Counted(line)
    small = dm.distill(line_agent, env, leaves, steps=steps)
    assert small.steps == env.steps <= steps
    assert small.leaves <= 8
    assert dm.evaluate(small, line).mean > 18.5


@pytest.mark.parametrize("leaves", [2, None])
def test_imitates_stored_experience_with_no_env(line, line_agent, leaves):
    small = dm.distill(line_agent, None, leaves)
    assert (small.leaves, small.steps, small.evidence) == (2, 0, None)
    assert small.agreement > 0.95
    assert dm.evaluate(small, line).mean > 19.3


@pytest.mark.parametrize("online", [True, False])
def test_distils_a_grid(line, online):
    agent = dm.GridAgent(line.observation_space, line.action_space, 8, time_constant=0.3, exploration=0.5)
    agent.learn(line, 20_000)
    assert dm.evaluate(dm.distill(agent, line if online else None, 2, steps=20_000), line).mean > 19


def test_takes_a_vector_env_and_an_endless_one(line, line_agent):
    functions = line.functions["reset"], line.functions["step"]
    endless = dm.Simulator(*functions, line.observation_space, line.action_space)
    small = dm.distill(line_agent, endless, 2, steps=20_000)
    assert small.evidence.cut_off == small.evidence.episodes > 0
    vector = gymnasium.vector.SyncVectorEnv([lambda: line, lambda: gymnasium.wrappers.TimeLimit(endless, 20)])
    small = dm.distill(line_agent, vector, 2, steps=4000)
    assert small.steps <= 4000
    assert small.evidence.mean > 18.5


def test_a_leaf_sets_every_dimension_of_the_action():
    agent = dm.Agent(spaces.Box(-1, 1, (2,)), spaces.Box(-2, 2, (2,)), levels=2)
    for point in np.random.default_rng(0).uniform(-1, 1, (4000, 2)):
        action = agent.explore(point)
        agent.observe(point, action, np.sign(point) @ action, point, terminated=True)
    small = dm.distill(agent, leaves=4)
    for corner in ([1, 1], [1, -1], [-1, 1], [-1, -1]):
        assert small.act(np.multiply(corner, 0.6)).tolist() == [2 * each for each in corner]


def test_an_agent_that_knows_nothing_becomes_one_leaf(line):
    agent = dm.Agent(line.observation_space, line.action_space)
    assert dm.distill(agent, line, 4, steps=2000).leaves == 1
    with pytest.raises(dm.InputError, match="no stored experience"):
        dm.distill(agent, None, 4)


def test_scores_are_the_agents_own(line_agent):
    points = line_agent.core.visited()[:200]
    scores = line_agent.policy.scores(points)
    assert scores.argmax(axis=1).tolist() == [line_agent.act(point) for point in points]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"leaves": 0}, "leaves must be"),
        ({"leaves": 257}, "from 1 to 256"),
        ({"steps": -1}, "steps must be"),
        ({"terms": 0}, "terms must be"),
        ({"feature_names": ["a", "a"]}, "2 different names"),
        ({"env": "CartPole-v1"}, "does not fit"),
        ({"agent": 3}, "must be an agent"),
        ({"agent": print, "env": None}, "pass an env"),
    ],
)
def test_bad_arguments_are_named(line, line_agent, options, words):
    with pytest.raises(dm.InputError, match=words):
        dm.distill(**{"agent": line_agent, "env": line} | options)


def test_readings_too_large_for_single_precision_are_refused(line):
    agent = dm.Agent(line.observation_space, line.action_space)
    agent.observe([1e40, 0], 0, 1.0, [0, 0])
    with pytest.raises(dm.InputError, match="single precision"):
        dm.distill(agent, leaves=2)


class Store(gymnasium.Env):
    """Selling pays, but not from an empty shelf. Only the mask shows the stock."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(3)  # Wait, buy, sell.
    forbidden = 0

    def action_masks(self):
        return np.array([True, self.stock < 2, self.stock > 0])

    def reset(self, *, seed=None, options=None):
        self.stock = self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.forbidden += not self.action_masks()[action]
        self.stock, self.time = self.stock + (0, 1, -1)[action], self.time + 1
        return np.zeros(1, np.float32), (0.0, -1.0, 3.0)[action], False, self.time == 10, {}


def test_a_leaf_falls_back_on_what_the_mask_allows():
    env = Store()
    small = dm.distill(lambda observation, mask: 2 if mask[2] else 1, env, steps=5000)
    assert (small.root, small.evidence.mean, env.forbidden) == ((2, 1), 10, 0)


def test_a_tree_far_below_its_agent_says_so(line, line_agent):
    poor, good = (dm.distill(line_agent, line, leaves, steps=10_000) for leaves in (1, 2))
    assert (poor.falls_short, good.falls_short) == (True, False)
    assert "far below" in repr(poor)
    assert "far worse" in dm.export(poor, "c")


def start(state, rng):
    state[0], state[1] = rng.uniform(-1, 1), rng.uniform(-1, 1)


def scheduled(point):
    return [min(1.0, max(-1.0, 3 * point[1] if point[0] > 0.2 else 0.5 * point[0] - point[1]))]


def follow(state, action, rng):
    wanted = min(1.0, max(-1.0, 3 * state[1] if state[0] > 0.2 else 0.5 * state[0] - state[1]))
    start(state, rng)
    return 1 - abs(action[0] - wanted), False, 1.0


def test_a_gain_schedule_that_saturates_is_recovered():
    env = dm.Simulator(start, follow, spaces.Box(-1, 1, (2,)), spaces.Box(-1, 1, (1,)), max_steps=20)
    small = dm.distill(scheduled, env, steps=30_000)
    (sensors, weights, threshold), below, above = small.root
    assert (sensors, weights, threshold) == ((0,), (1,), pytest.approx(0.2, abs=0.01))
    assert [*above.gains[0], *above.offsets] == pytest.approx([0, 3, 0], abs=0.06)
    assert [*below.gains[0], *below.offsets] == pytest.approx([0.5, -1, 0], abs=0.03)
    assert small.agreement > 0.98


def stay_near(state, action, rng):
    """Action 1 pushes up and action 0 down. An episode ends at either wall."""
    state[0] += (0.1 if action else -0.1) + rng.uniform(-0.05, 0.05)
    return 1.0, abs(state[0]) > 2, 1.0


def test_it_stops_once_a_tree_never_fails():
    env = dm.Simulator(start, stay_near, spaces.Box(-3, 3, (2,)), spaces.Discrete(2), max_steps=100)
    small = dm.distill(dm.learn(env, 10_000), env, 2, steps=10**9)
    assert small.steps < 200_000
    assert small.evidence.episodes >= 40
    assert dm.evaluate(small, env, 1000).mean == 100
