"""MountainCar-v0 and CartPole-v1 as Simulators, for the benchmarks in which env steps must be cheap."""

import math

import numpy as np
from gymnasium import spaces

import dynamatch as dm


def reset_car(state, rng):
    state[0], state[1] = rng.uniform(-0.6, -0.4), 0.0


def step_car(state, action, rng):
    speed = min(max(state[1] + (action - 1) * 0.001 - 0.0025 * math.cos(3 * state[0]), -0.07), 0.07)
    state[0] = min(max(state[0] + speed, -1.2), 0.6)
    state[1] = 0.0 if state[0] == -1.2 and speed < 0 else speed
    return -1.0, state[0] >= 0.5 and speed >= 0, 1.0


def reset_pole(state, rng):
    for index in range(4):
        state[index] = rng.uniform(-0.05, 0.05)


def step_pole(state, action, rng):
    sine, cosine = math.sin(state[2]), math.cos(state[2])
    push = ((10.0 if action == 1 else -10.0) + 0.05 * state[3] ** 2 * sine) / 1.1
    spin = (9.8 * sine - cosine * push) / (0.5 * (4 / 3 - 0.1 * cosine**2 / 1.1))
    state[0] += 0.02 * state[1]
    state[1] += 0.02 * (push - 0.05 * spin * cosine / 1.1)
    state[2] += 0.02 * state[3]
    state[3] += 0.02 * spin
    return 1.0, abs(state[0]) > 2.4 or abs(state[2]) > math.radians(12), 1.0


# The functions, the grid's bounds, the number of actions, and the step limit.
TASKS = {
    "MountainCar-v0": (reset_car, step_car, [[-1.2, -0.07], [0.6, 0.07]], 3, 200),
    "CartPole-v1": (reset_pole, step_pole, [[-2.4, -3, -0.21, -3.5], [2.4, 3, 0.21, 3.5]], 2, 500),
}


def simulator(name):
    reset, step, bounds, actions, limit = TASKS[name]
    observations = spaces.Box(*np.array(bounds), dtype=np.float64)
    return dm.Simulator(reset, step, observations, spaces.Discrete(actions), max_steps=limit)
