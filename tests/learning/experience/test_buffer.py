import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import dynamatch as dm
from dynamatch.learning.experience.exploration import burst_chance, burst_length
from dynamatch.learning.experience.outliers import fenced
from tests.learning.tasks import LINE, THREE, Homing

GROWTH = """
import resource
import numpy as np
import dynamatch as dm
from tests.learning.tasks import PLANE, THREE

agent, rng, sizes = dm.Agent(PLANE, THREE), np.random.default_rng(0), []
agent.core.arrange(1, 0.0)
for _ in range(2):
    for point in rng.random((150_000, 2)):
        agent.observe(point, agent.explore(point), point[0], point + 1, terminated=True)
    arrays = agent.snapshot().arrays
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, sum(each.nbytes for each in arrays.values()))
"""


@given(st.lists(st.floats(-1, 1, width=32), min_size=1, max_size=20))
def test_actions_are_kept_as_they_were_applied(actions):
    agent = dm.Agent(LINE, spaces.Box(-1, 1, (1,)), levels=2)
    for step, action in enumerate(actions):
        agent.observe([step], [action], 0.0, [step + 1])
    assert agent.snapshot().arrays["replay_actions"][1:, 0].tolist() == actions


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes there")
def test_neither_the_process_nor_its_file_grows_once_the_buffer_is_full(pytestconfig):
    lines = subprocess.check_output([sys.executable, "-c", GROWTH], cwd=pytestconfig.rootpath).splitlines()
    (memory, file), (later_memory, later_file) = ([int(word) for word in line.split()] for line in lines)
    # To keep the later steps would take over 20 MB.
    assert later_memory - memory < 4000 and later_file - file < 2e6


def test_a_fence_is_three_widths_out():
    assert [fenced(reading, 1.0, 3.0) for reading in (-9.0, 8.0, 1e9)] == [-5.0, 8.0, 9.0]
    assert fenced(1e9, 1.0, 1.0) == 1e9


def test_exploration_halves_and_then_levels_off():
    assert [burst_chance(0.5, age) for age in (0, 2000, 1e9)] == [0.5, 0.25, 0.03]
    assert [burst_length(draw) for draw in (0.0, 0.6, 0.7, 0.99)] == [1, 1, 2, 60]


def glitched(column, when, seed=0):
    env = Homing(dimensions=2, rate=4)
    agent = dm.Agent(env.observation_space, env.action_space, levels=3, seed=seed)
    observation, _ = env.reset(seed=seed)
    for step in range(16_000):
        action = agent.explore(observation)
        following, reward, _, truncated, info = env.step(action)
        numbers = np.append(following, reward)
        numbers[column] = -65535.0 if step in when else numbers[column]
        agent.observe(observation, action, numbers[2], numbers[:2], False, truncated, info["duration"])
        observation = env.reset()[0] if truncated else numbers[:2]
    return agent


@pytest.mark.parametrize(
    ("column", "when"),
    [(0, [0]), (0, [50]), (1, [15_000]), (1, range(500, 16_000, 500)), (2, [0]), (2, [50]), (2, [14_000])],
)
def test_a_glitch_of_a_sensor_or_reward_does_no_lasting_harm(column, when):
    agent = glitched(column, when)
    assert agent.hold > 1
    assert dm.evaluate(agent, Homing(dimensions=2, rate=4), 20).mean > -10  # Idling earns -30.
    assert -30 < agent.value([0.0, 0.0]) < 5


def test_a_rare_large_reward_counts_in_full_once_it_recurs():
    agent = dm.Agent(spaces.Discrete(2), THREE, time_constant=1.0)
    for step in range(2000):
        agent.observe(0, 0, 1.0, 1, truncated=True, duration=1e-9)
        if step % 500 == 0:
            agent.observe(0, 1, 1e4, 1, truncated=True, duration=1e-9)
    assert agent.value(0) == pytest.approx(1e4, rel=0.01)


@pytest.mark.parametrize("share", [lambda array: array, lambda array: array[:]], ids=["itself", "a view"])
def test_a_reused_observation_array_gives_the_same_agent(share):
    def run(reuse):
        env, shared = gymnasium.make("CartPole-v1"), np.zeros(4)
        agent = dm.Agent(env.observation_space, env.action_space)

        def sense(observation):
            shared[:] = observation
            return share(shared) if reuse else shared.copy()

        observation = sense(env.reset(seed=0)[0])
        for _ in range(500):
            action = agent.explore(observation)
            following, reward, terminated, truncated, _ = env.step(action)
            following = sense(following)
            agent.observe(observation, action, reward, following, terminated, truncated)
            observation = sense(env.reset()[0]) if terminated or truncated else following
        return agent.value(np.zeros(4))

    assert run(reuse=True) == run(reuse=False)
