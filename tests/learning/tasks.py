"""Small envs whose right answers can be worked out by hand."""

import gymnasium
import numpy as np
from gymnasium import spaces

import dynamatch as dm

LINE = spaces.Box(-np.inf, np.inf, (1,), np.float64)
PLANE = spaces.Box(-np.inf, np.inf, (2,), np.float64)
THREE = spaces.Discrete(3)


class Corridor(gymnasium.Env):
    """Walk from cell 0 to cell 5 for a reward of 1. Action 4 goes on, and action 3 goes back."""

    observation_space = spaces.Discrete(6, start=10)
    action_space = spaces.Discrete(2, start=3)
    durations = (0.5, 2.0, 0.1, 1.0, 0.4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return 10, {}

    def step(self, action):
        assert action in self.action_space
        duration = self.durations[self.cell]
        self.cell = max(0, self.cell + (1 if action == 4 else -1))
        return 10 + self.cell, float(self.cell == 5), self.cell == 5, False, {"duration": duration}


class Homing(gymnasium.Env):
    """Steer to 0, at a cost of the distance. For each coordinate, idling earns -15 and the best about -2."""

    def __init__(self, dimensions=1, gain=1.0, offset=0.0, pay=1.0, extra=lambda rng: [], limit=30, rate=1):
        self.dimensions, self.gain, self.offset, self.pay, self.extra = dimensions, gain, offset, pay, extra
        self.limit, self.rate = limit * rate, rate
        size = dimensions + len(extra(np.random.default_rng(0)))
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float64)
        self.action_space = spaces.Box(-1, 1, (dimensions,))
        self.taken = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.age = self.np_random.uniform(-1, 1, self.dimensions), 0
        return self.sense(), {}

    def sense(self):
        return np.append(self.position * self.gain + self.offset, self.extra(self.np_random))

    def step(self, action):
        self.position = np.clip(self.position + 0.1 * action / self.rate, -2, 2)
        self.age += 1
        self.taken += 1
        reward = -self.pay * np.abs(self.position).sum() / self.rate
        return self.sense(), reward, False, self.age >= self.limit, {"duration": 1 / self.rate}


def reset_slider(state, rng):
    state[0], state[1] = rng.uniform(-1, 1), 0.0


def drag(speed):
    return 0.5 * speed


def step_slider(state, action, rng):
    """A mass that is pushed towards 0, in steps of uneven length."""
    duration = rng.uniform(0.05, 0.15)
    state[1] += duration * (2.0 * (action - 1) - drag(state[1]))
    state[0] += duration * state[1]
    return -abs(state[0]) * duration, abs(state[0]) > 3, duration


def run_loop(agent, env, steps, seed=0):
    """A user's own loop. Return the actions taken."""
    observation, _ = env.reset(seed=seed)
    actions = []
    for _ in range(steps):
        actions.append(agent.explore(observation))
        following, reward, terminated, truncated, info = env.step(actions[-1])
        agent.observe(
            observation, actions[-1], reward, following, terminated, truncated, info.get("duration", 1)
        )
        observation = env.reset()[0] if terminated or truncated else following
    return actions


def reloaded(agent, folder):
    agent.save(folder / "agent")
    return dm.load(folder / "agent")
