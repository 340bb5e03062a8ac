import copy
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import dynamatch as dm
from dynamatch.errors import InputError
from tests.learning.tasks import LINE, Homing, run_loop

PUSH = spaces.Box(-1, 1, (1,))
GOOD = -3.3  # On Homing, where the best is about -2.2.


def practised(env, steps=1200, **options):
    agent = dm.Agent(env.observation_space, env.action_space, **options)
    run_loop(agent, env, steps)
    return agent


@pytest.fixture(scope="module")
def agent():
    return practised(Homing())


def test_it_settles_without_chatter(agent):
    result = dm.evaluate(agent, Homing(), 50)
    assert result.mean > GOOD and result.chatter < 0.03
    assert agent.act([0.8]) < -0.9 and agent.act([-0.8]) > 0.9


def test_it_prefers_the_smoother_of_two_equal_policies():
    class Noisy(Homing):
        def sense(self):
            return super().sense() + self.np_random.normal(0, 0.05, 1)

    env, agents = Noisy(limit=100), [dm.Agent(LINE, PUSH) for _ in range(2)]
    agents[1].core.state.tuning["smoothness"] = 0.0
    for agent in agents:
        run_loop(agent, env, 4000)
    usual, heedless = (dm.evaluate(agent, env, 20) for agent in agents)
    assert usual.chatter < 0.95 * heedless.chatter and usual.mean > heedless.mean - 0.5


def test_it_looks_ahead_only_through_a_model_that_predicts(agent):
    class Gusty(Homing):
        def step(self, action):
            self.position = self.np_random.uniform(-1, 1, 1)
            return super().step(action)

    assert agent.core.lookahead >= 2
    assert practised(Gusty()).core.lookahead <= 1


def test_units_and_dead_sensors_do_not_matter():
    env = Homing(gain=1e-3, offset=500.0, pay=1e9, extra=lambda rng: [42.0])
    assert dm.evaluate(practised(env), env, 50).mean > 1e9 * GOOD


@pytest.mark.parametrize("step", [100, 700])
def test_one_wild_reading_and_reward_do_no_lasting_harm(step):
    class Glitch(Homing):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return (observation + 1e12, -1e12, *rest) if self.taken == step else (observation, reward, *rest)

    assert dm.evaluate(practised(Glitch(), 1500), Homing(), 50).mean > GOOD


def test_values_are_discounted_by_time_and_episodes_of_one_step_are_learned():
    agent, rng = dm.Agent(LINE, spaces.Box(10, 20, (1,)), time_constant=2.0), np.random.default_rng(0)
    for point in rng.uniform(-1, 1, (1500, 1)):
        action = agent.explore(point)
        agent.observe(point, action, 100 - (action[0] - 15 - 3 * point[0]) ** 2, point, True, duration=3.0)
    assert agent.act([0.5]) == pytest.approx(16.5, abs=0.4)
    assert agent.value([0.5]) == pytest.approx(100 * np.exp(-1.5), rel=0.02)


def test_it_holds_actions_longer_where_steps_are_short():
    assert practised(Homing(rate=30), 600).hold > 1


def test_a_seed_gives_one_result_and_a_file_resumes_exactly(agent, tmp_path):
    agent.save(tmp_path / "agent.npz")
    twins = dm.load(tmp_path / "agent.npz"), copy.deepcopy(agent), practised(Homing())
    loaded, copied, again = (np.array(run_loop(each, Homing(), 150, seed=1)) for each in twins)
    assert np.array_equal(loaded, again) and np.array_equal(copied, again)
    assert twins[0].value([0.3]) == twins[2].value([0.3]) != agent.value([0.3])


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("actor_head", np.inf),
        ("model_mean_square_gradient_first", -1),
        ("input_gain", -1),
        ("model_steps", -1),
    ],
)
def test_a_file_with_impossible_numbers_is_refused(agent, name, number):
    saved = agent.snapshot()
    with pytest.raises(InputError, match=name):
        dm.Agent.restore(
            replace(saved, arrays={**saved.arrays, name: np.full_like(saved.arrays[name], number)})
        )


def test_it_imitates_a_baseline():
    agent = practised(Homing(), baseline=lambda x: np.clip(-0.5 * x, -1, 1))
    assert agent.policy.act([0.6]) == pytest.approx(-0.3, abs=0.1)


def reset_point(state, rng):
    state[0] = rng.uniform(-1, 1)


def step_point(state, action, rng):
    state[0] = min(2.0, max(-2.0, state[0] + 0.1 * action[0]))
    return -abs(state[0]), False, 1.0


@pytest.mark.parametrize(
    "make",
    [
        lambda: gymnasium.vector.SyncVectorEnv([Homing] * 4),
        lambda: dm.Simulator(reset_point, step_point, LINE, PUSH, max_steps=30),
    ],
    ids=["vector", "simulator"],
)
def test_it_learns_through_every_way_in_and_its_best_policy_is_saved(make):
    agent = dm.learn(make(), 2500)
    assert dm.evaluate(agent, Homing(), 50).mean > GOOD
    restored = copy.deepcopy(agent)
    assert (restored.act([0.02]), restored.value([0.02])) == (agent.act([0.02]), agent.value([0.02]))


def test_a_hundred_sensors_and_twenty_actuators():
    env, mixing = Homing(20, extra=lambda rng: np.zeros(80)), np.random.default_rng(0).normal(size=(80, 20))
    env.extra = lambda rng: mixing @ env.position + rng.normal(0, 0.1, 80)
    idle = dm.evaluate(lambda observation: np.zeros(20), env, 10).mean
    assert dm.evaluate(practised(env, 8000), env, 10).mean > 0.6 * idle


def test_a_box_needs_bounds_and_one_of_no_width_is_kept():
    with pytest.raises(InputError, match="no bounds"):
        dm.Agent(LINE, spaces.Box(-np.inf, np.inf, (1,)))
    agent = dm.Agent(LINE, spaces.Box(np.float32([0, 3]), np.float32([1, 3])))
    for point in np.random.default_rng(0).normal(size=(500, 1)):
        agent.observe(point, agent.explore(point), point[0], point / 2)
    assert agent.act([0.0])[1] == 3 and np.isfinite(agent.value([0.0]))


@pytest.mark.parametrize("before", [1e-25, 1e-60])
def test_rewards_that_leap_in_size_overflow_nothing(before):
    """A narrow bell pays next to nothing until the plant first comes near it."""
    agent, rng = dm.Agent(LINE, PUSH), np.random.default_rng(0)
    for step, point in enumerate(rng.uniform(-1, 1, (1800, 1))):
        action = agent.explore(point)
        reward = (before if step < 400 else 1.0) * np.exp(-((action[0] - point[0]) ** 2))
        agent.observe(point, action, reward, point, True)
    loaded = copy.deepcopy(agent)
    assert loaded.act([-0.5]) < -0.3 and loaded.act([0.5]) > 0.3
    assert loaded.value([0.5]) == pytest.approx(1.0, abs=0.25)


def test_with_no_exploration_it_tries_only_its_greedy_action():
    agent = practised(Homing(), 400, exploration=0, max_hold=1)
    for point in [-0.7], [0.1], [0.6]:
        assert agent.explore(point) == pytest.approx(agent.act(point), abs=1e-6)
