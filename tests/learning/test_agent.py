import math

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import dynamatch as dm
from tests.learning.tasks import LINE, PLANE, THREE, Corridor, Homing, run_loop

GOOD_HOMING = -5.0


def test_values_in_a_corridor_are_discounted_by_elapsed_time():
    agent = dm.learn(wrappers.TimeLimit(Corridor(), 50), steps=5000, time_constant=3.0)
    for cell in range(5):
        assert agent.act(10 + cell) == 4
        assert agent.value(10 + cell) == pytest.approx(
            math.exp(-sum(Corridor.durations[cell:]) / 3), rel=1e-3
        )


@pytest.mark.parametrize(
    ("terminated", "expected"), [(False, 2 / math.expm1(0.1)), (True, 2 * math.exp(-0.1))]
)
def test_only_termination_stops_the_bootstrap(terminated, expected):
    agent, rng = dm.Agent(LINE, THREE, time_constant=5.0), np.random.default_rng(0)
    for _ in range(3000):
        agent.observe(rng.random(1), rng.integers(3), 2.0, rng.random(1), terminated, True, 0.5)
    assert agent.value([0.5]) == pytest.approx(expected, rel=0.01)


def test_a_slow_reward_loses_to_a_smaller_quick_one():
    def choice(time_constant):
        agent = dm.Agent(spaces.Discrete(1), spaces.Discrete(2), time_constant=time_constant)
        for _ in range(50):
            agent.observe(0, 0, 1.0, 0, terminated=True, duration=0.1)
            agent.observe(0, 1, 2.0, 0, terminated=True, duration=3.0)
        return agent.act(0)

    assert (choice(1.0), choice(100.0)) == (0, 1)


def test_cart_pole_is_learned():
    agent = dm.learn("CartPole-v1", steps=25_000, seed=3)
    assert dm.evaluate(agent, "CartPole-v1", episodes=10).mean >= 475
    assert agent.evidence.episodes >= 2


def test_a_slippery_lake_is_crossed_nearly_as_often_as_is_possible():
    agent = dm.learn("FrozenLake-v1", steps=40_000)
    assert agent.cells == 16
    assert dm.evaluate(agent, "FrozenLake-v1", episodes=300).mean > 0.65  # Dynamic programming gives 0.74.


@pytest.mark.parametrize(
    "options",
    [
        {"gain": 1e-9},
        {"gain": -1e6, "offset": 1e12},
        {"pay": 1e-8},
        {"pay": 1e9},
        {"extra": lambda rng: [7.0, *rng.normal(0, 100, 3)]},
        {"rate": 10},
    ],
    ids=["tiny units", "huge offset", "tiny rewards", "huge rewards", "dead and noisy", "sampled faster"],
)
def test_scales_and_useless_sensors_do_not_matter(options):
    env = Homing(**options)
    agent = dm.learn(env, steps=4000 * env.rate, levels=3)
    assert dm.evaluate(agent, env, episodes=30).mean / env.pay > GOOD_HOMING
    assert agent.hold >= env.rate / 3


def test_a_sensor_that_looks_like_noise_is_used_if_it_matters():
    agent, rng = dm.Agent(PLANE, spaces.Discrete(2), time_constant=1.0), np.random.default_rng(0)
    observation = np.zeros(2)
    for step in range(3000):
        action = agent.explore(observation)
        following = np.array([math.sin(step / 10), rng.normal()])
        agent.observe(observation, action, float(action == (observation[1] > 0)), following)
        observation = following
    assert [agent.act([0.0, demand]) for demand in (-1.0, 1.0)] == [0, 1]


def test_each_dimension_of_a_box_action_is_learned():
    env = Homing(dimensions=3)
    agent = dm.learn(env, steps=12_000, levels=3)
    assert agent.act(np.zeros(3)) in env.action_space
    assert dm.evaluate(agent, env, episodes=30).mean > 3 * GOOD_HOMING


def test_dict_observations_and_multi_discrete_actions():
    observation_space = spaces.Dict(mode=spaces.Discrete(2), arm=spaces.Tuple([LINE, spaces.MultiBinary(2)]))
    action_space = spaces.MultiDiscrete([2, 3], start=[5, -1], seed=0)
    agent, rng = dm.Agent(observation_space, action_space), np.random.default_rng(0)

    def best(observation):
        return [5 + observation["mode"], 1 if observation["arm"][0][0] > 0 else -1]

    for _ in range(2000):
        observation = {"mode": rng.integers(2), "arm": (rng.normal(size=1), rng.integers(2, size=2))}
        action = action_space.sample()
        agent.observe(observation, action, np.sum(action == best(observation)), observation, terminated=True)
    for mode, position in (0, -1.0), (1, 1.0), (1, -1.0):
        observation = {"arm": ([position], [0, 1]), "mode": mode}
        assert agent.act(observation).tolist() == best(observation)
    assert sorted(agent.feature_names) == ["arm[0]", "arm[1][0]", "arm[1][1]", "mode"]


def test_the_same_seed_gives_the_same_result_and_another_does_not():
    values = [dm.learn(Homing(), steps=1500, seed=seed, levels=3).value([0.3]) for seed in (1, 1, 2)]
    assert values[0] == values[1] != values[2]


def test_acting_changes_nothing():
    quiet, asked = (dm.learn(Homing(), steps=1000, levels=3) for _ in range(2))
    for position in np.linspace(-1, 1, 20):
        asked.act([position])
    assert np.array_equal(run_loop(quiet, Homing(), 500), run_loop(asked, Homing(), 500))


def test_own_loop_learns_and_exploration_fades_with_no_episodes():
    env = Homing(limit=10**9)
    agent, strays = dm.Agent(env.observation_space, env.action_space, levels=3), []
    observation, _ = env.reset(seed=0)
    for _ in range(30_000):
        action = agent.explore(observation)
        strays.append(action[0] != agent.act(observation)[0])
        following, reward, *_ = env.step(action)
        agent.observe(observation, action, reward, following)
        observation = following
    assert np.mean(strays[-3000:]) < 0.5 * np.mean(strays[:3000])
    assert dm.evaluate(agent, Homing(), episodes=30).mean > GOOD_HOMING


def test_it_learns_from_a_log_of_actions_that_it_did_not_choose():
    env, rng = Homing(), np.random.default_rng(0)
    agent = dm.Agent(env.observation_space, env.action_space, levels=3)
    for position in rng.uniform(-1.2, 1.2, 6000):
        action = rng.uniform(-1, 1, 1)
        agent.observe([position], action, -abs(position + 0.1 * action[0]), position + 0.1 * action)
    assert dm.evaluate(agent, env, episodes=30).mean > GOOD_HOMING


def test_a_baseline_drives_from_the_start_and_is_copied():
    def baseline(observation):
        return int(observation[2] + 0.5 * observation[3] + 0.02 * observation[0] + 0.1 * observation[1] > 0)

    env = wrappers.RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))
    agent = dm.Agent(env.observation_space, env.action_space, baseline=baseline)
    assert [agent.act([0, 0, angle, 0]) for angle in (-0.1, 0.1)] == [0, 1]
    run_loop(agent, env, 2000)
    assert np.mean(env.return_queue) > 400
    assert dm.evaluate(agent.policy, "CartPole-v1", episodes=5).mean > 300


def test_a_box_baseline_drives_with_its_own_actions():
    env = Homing()
    agent = dm.Agent(env.observation_space, env.action_space, baseline=lambda x: -0.1 * x, exploration=0)
    assert agent.explore(np.array([0.5])) == agent.act(np.array([0.5])) == np.float32(-0.05)


def test_copying_a_baseline_keeps_values_true():
    env = Homing()
    agent = dm.Agent(
        env.observation_space, env.action_space, baseline=lambda x: np.clip(-10 * x, -1, 1), levels=7
    )
    run_loop(agent, env, 3000)
    assert agent.value([0.0]) - agent.value([0.8]) == pytest.approx(2.8, abs=1.5)  # 0.7 + 0.6 + ... + 0.1


def test_a_poor_baseline_is_improved_on():
    agent = dm.learn(Homing(), steps=20_000, baseline=lambda observation: [0.0], levels=3)
    assert dm.evaluate(agent, Homing(), episodes=30).mean > GOOD_HOMING


def test_hardware_options_bind_exploration():
    env = Homing()
    agent = dm.Agent(env.observation_space, env.action_space, levels=[-0.25, 0.5], max_hold=1, exploration=1)
    actions = np.ravel(run_loop(agent, env, 400))
    assert set(actions) == {-0.25, 0.5}
    assert np.mean(actions[1:] != actions[:-1]) > 0.4  # A fresh draw at each step; bursts give under 0.3.
    timid = dm.Agent(env.observation_space, env.action_space, exploration=0, max_hold=1, levels=3)
    run_loop(timid, env, 1000)
    assert all(timid.explore([x]) == timid.act([x]) for x in np.linspace(-1, 1, 50))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"observation": [np.nan, 0]}, r"NaN or infinite: x\[0\] is nan"),
        ({"next_observation": [0, np.inf]}, r"NaN or infinite: x\[1\] is inf"),
        ({"next_observation": [0, 0, 0]}, "shape"),
        ({"observation": "left"}, "does not fit"),
        ({"reward": np.nan}, "reward is nan"),
        ({"reward": None}, "reward must be one number"),
        ({"duration": 0}, "duration .* must be positive"),
        ({"duration": np.inf}, "duration is inf"),
        ({"action": 3}, "action 3 is not in"),
        ({"action": 0.5}, "action 0.5 is not in"),
    ],
)
def test_a_bad_step_is_refused_and_changes_nothing(change, cause):
    step = {"observation": [0, 1], "action": 1, "reward": 1, "next_observation": [1, 0]}
    spoiled, clean = dm.Agent(PLANE, THREE), dm.Agent(PLANE, THREE)
    with pytest.raises(dm.InputError, match=cause):
        spoiled.observe(**step | change)
    for agent in spoiled, clean:
        for _ in range(20):
            agent.observe(**step)
    assert spoiled.value([0, 1]) == clean.value([0, 1]) > 0


@pytest.mark.parametrize("method", ["act", "value", "explore"])
def test_a_bad_observation_is_refused(method):
    with pytest.raises(dm.InputError, match="NaN"):
        getattr(dm.Agent(PLANE, THREE), method)(np.array([0, np.nan]))
    with pytest.raises(dm.InputError, match="outside 0 to 2"):
        getattr(dm.Agent(THREE, THREE), method)(3)


@pytest.mark.parametrize(
    "options",
    [{"time_constant": 0}, {"exploration": 2}, {"max_hold": 0}, {"seed": -1}, {"baseline": 3}, {"levels": 3}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(dm.InputError, match=next(iter(options))):
        dm.Agent(PLANE, THREE, **options)
