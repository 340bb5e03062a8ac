import itertools

import numpy as np
import pytest
from gymnasium import spaces

import dynamatch as dm


def reset(state, rng):
    state[0], state[1] = rng.uniform(-1, 1), rng.uniform(-1, 1)


def step(state, action, rng):
    """A new point at each step. Action 1 pays where x + 2y > 0.5, and action 0 pays elsewhere."""
    reward = 1.0 if action == (state[0] + 2 * state[1] > 0.5) else 0.0
    reset(state, rng)
    return reward, False, 1.0


@pytest.fixture(scope="session")
def line():
    """A task whose best controller is known: one slanted test, with a return of 20."""
    return dm.Simulator(reset, step, spaces.Box(-1, 1, (2,), np.float32), spaces.Discrete(2), max_steps=20)


@pytest.fixture(scope="session")
def line_agent(line):
    return dm.learn(line, 20_000, time_constant=1.0)


@pytest.fixture(scope="session")
def taught():
    """Teach an agent with a reward that depends on every sensor. Return it, and what it saw."""

    def teach(agent, steps=1500):
        sensors, actions = agent.policy.sensors, agent.policy.actions
        agent.observation_space.seed(0)
        seen = [agent.observation_space.sample() for _ in range(steps + 1)]
        for observation, arrival in itertools.pairwise(seen):
            action = agent.explore(observation)
            levels = np.array(actions.choices(np.array(actions.vector(action))))
            reward = np.sin(2 * sensors.point(observation).sum() + levels).sum()
            agent.observe(observation, action, reward, arrival, terminated=True)
        return agent, seen

    return teach
