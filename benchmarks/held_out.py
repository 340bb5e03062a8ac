"""Tasks that were kept out of all tuning, each against a simple rule written for it."""

import math

import numpy as np
from gymnasium import spaces

import dynamatch as dm
from benchmarks.returns import report

SEEDS = range(1000, 1005)
RAYS = 8


def sensors(count):
    return spaces.Box(-np.inf, np.inf, (count,), np.float64)


def reset_drone(state, rng):
    state[:] = rng.uniform(-1, 1), rng.uniform(-1, 1), rng.uniform(-0.3, 0.3), 0.0, 0.0, 0.0


def step_drone(state, action, rng):
    """A planar drone with two rotors must hover at the origin."""
    thrust = 9.8 * (1 + 0.25 * (action[0] + action[1]))
    state[3] -= 0.04 * thrust * math.sin(state[2])
    state[4] += 0.04 * (thrust * math.cos(state[2]) - 9.8)
    state[5] += 0.04 * 6 * (action[1] - action[0])
    state[:3] += 0.04 * state[3:]
    distance = math.hypot(state[0], state[1])
    return 1 - distance / 3, distance > 3 or abs(state[2]) > 1.2, 0.04


def drone_rule(x):
    lift, turn = -x[1] - 0.8 * x[4], 0.7 * x[0] + 0.7 * x[3] - 3 * x[2] - 0.7 * x[5]
    return np.clip([lift - turn, lift + turn], -1, 1)


def reset_tanks(state, rng):
    state[:] = rng.uniform(0, 1), rng.uniform(0, 1), rng.uniform(0.3, 0.9)


def step_tanks(state, action, rng):
    """A pump fills one tank, which drains into a second, whose level must meet a set point."""
    duration = rng.uniform(0.5, 3.0)
    passed, lost = 0.03 * math.sqrt(state[0]), 0.03 * math.sqrt(state[1])
    state[0] = min(2.0, max(0.0, state[0] + duration * (0.025 * action - passed)))
    state[1] = max(0.0, state[1] + duration * (passed - lost))
    return -abs(state[1] - state[2]) * duration, False, duration


def observe_tanks(state, out):
    out[:] = 1000 * state + 200  # Raw counts from a converter.


def tanks_rule(x):
    return 2 * int(2 * (x[2] - x[1]) + (x[2] - x[0]) > 0)


def reset_rover(state, rng):
    state[:] = -3.0, rng.uniform(-2, 2), rng.uniform(-3, 3), rng.uniform(-1, 1), rng.uniform(-1, 1)


def step_rover(state, action, rng):
    """A rover with two wheel speeds must get round a boulder to (3, 0)."""
    before, speed = math.hypot(3 - state[0], state[1]), 0.05 * (action[0] + action[1] - 1)
    state[2] += 0.15 * (action[1] - action[0])
    state[0] += speed * math.cos(state[2])
    state[1] += speed * math.sin(state[2])
    after, crashed = (
        math.hypot(3 - state[0], state[1]),
        math.hypot(state[0] - state[3], state[1] - state[4]) < 0.8,
    )
    return before - after - 0.01 + 5 * (after < 0.4) - 5 * crashed, crashed or after < 0.4, 0.1


def observe_rover(state, out):
    bearing = math.atan2(-state[1], 3 - state[0]) - state[2]
    out[0], out[1], out[2] = math.hypot(3 - state[0], state[1]), math.cos(bearing), math.sin(bearing)
    x, y = state[3] - state[0], state[4] - state[1]
    for ray in range(RAYS):
        angle = state[2] + 0.35 * (ray - (RAYS - 1) / 2)
        along = x * math.cos(angle) + y * math.sin(angle)
        chord = 0.8**2 - (x * x + y * y - along * along)
        out[3 + ray] = min(2.0, along - math.sqrt(chord)) if chord > 0 and along > 0 else 2.0


def rover_rule(x):
    if x[5:9].min() < 0.8:
        return np.array([2, 0] if x[3:7].sum() > x[7:].sum() else [0, 2])
    return np.array([2, 2] if x[1] > 0.95 else [1, 2] if x[2] > 0 else [2, 1])


def tasks():
    """Each task's env, its budget, and the rule."""
    two_rotors, wheels = spaces.Box(-1, 1, (2,)), spaces.MultiDiscrete([3, 3])
    tanks = dm.Simulator(
        reset_tanks, step_tanks, sensors(3), spaces.Discrete(3), 150, observe=observe_tanks, state_size=3
    )
    rover = dm.Simulator(
        reset_rover, step_rover, sensors(3 + RAYS), wheels, 200, observe=observe_rover, state_size=5
    )
    return {
        "drone, 6 sensors": (
            dm.Simulator(reset_drone, step_drone, sensors(6), two_rotors, 200),
            200_000,
            drone_rule,
        ),
        "tanks, 3 sensors": (tanks, 50_000, tanks_rule),
        "rover, 11 sensors": (rover, 200_000, rover_rule),
    }


def main():
    for label, (env, steps, rule) in tasks().items():
        env.action_space.seed(0)
        aimless = dm.evaluate(lambda observation, env=env: env.action_space.sample(), env, 300)
        ruled = dm.evaluate(rule, env, 300)
        print(f"{label}: random actions earn {aimless}, and the rule {ruled}")
        report(label, env, steps, ruled.mean, SEEDS)


if __name__ == "__main__":
    main()
