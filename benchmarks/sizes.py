"""The learner and all that follows it, through each way in, at the usual size and at ten times it."""

import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

import dynamatch as dm
from dynamatch.reports.learning import write_report

# Sensors, actions and steps: a small job, the usual one, and ten times each of its three sizes.
SIZES = {
    "discrete": [(4, 3, 2000), (4, 3, 20_000), (4, 3, 200_000), (40, 3, 20_000), (4, 30, 20_000)],
    "continuous": [(4, 1, 5000), (4, 1, 50_000), (40, 1, 5000), (4, 10, 5000)],
}
EPISODE, WIDTH, CALLS = 200, 16, 20_000


class Drift(gymnasium.Env):
    """A cheap env of any size: each action pushes the sensors, and the cost is their distance from 0."""

    def __init__(self, sensors, actions, continuous):
        self.observation_space = spaces.Box(-np.inf, np.inf, (sensors,), np.float64)
        self.action_space = spaces.Box(-1, 1, (actions,)) if continuous else spaces.Discrete(actions)
        self.continuous = continuous
        self.pushes = 0.1 * np.random.default_rng(0).normal(size=(actions, sensors))

    def push(self, action):
        return action @ self.pushes if self.continuous else self.pushes[action]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.age = self.np_random.normal(size=self.observation_space.shape), 0
        return self.position, {}

    def step(self, action):
        self.position, self.age = 0.99 * self.position + self.push(action), self.age + 1
        return self.position, -float(self.position @ self.position), False, self.age >= EPISODE, {}

    def simulator(self):
        pushes = self.pushes

        def reset(state, rng):
            for sensor in range(len(state)):
                state[sensor] = rng.normal()

        def step(state, action, rng):
            cost = 0.0
            for sensor in range(len(state)):
                state[sensor] = 0.99 * state[sensor] + pushes[action, sensor]
                cost += state[sensor] ** 2
            return -cost, False, 1.0

        def continuous_step(state, action, rng):
            cost = 0.0
            for sensor in range(len(state)):
                state[sensor] *= 0.99
                for actuator in range(len(action)):
                    state[sensor] += action[actuator] * pushes[actuator, sensor]
                cost += state[sensor] ** 2
            return -cost, False, 1.0

        chosen = continuous_step if self.continuous else step
        return dm.Simulator(reset, chosen, self.observation_space, self.action_space, EPISODE)


class Drifts(gymnasium.vector.VectorEnv):
    """Many at once, in NumPy."""

    def __init__(self, env):
        self.num_envs, self.push = WIDTH, env.push
        self.single_observation_space, self.single_action_space = env.observation_space, env.action_space
        self.observation_space = batch_space(env.observation_space, WIDTH)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.positions, self.age = self.np_random.normal(size=self.observation_space.shape), 0
        return self.positions, {}

    def step(self, actions):
        never = np.zeros(WIDTH, bool)
        if self.age == EPISODE:
            return self.reset()[0], np.zeros(WIDTH), never, never, {}
        self.positions, self.age = 0.99 * self.positions + self.push(actions), self.age + 1
        return self.positions, -(self.positions**2).sum(axis=1), never, never | (self.age == EPISODE), {}


def seconds(call, *arguments, **options):
    start = time.process_time()
    call(*arguments, **options)
    return time.process_time() - start


def bare_steps(env, steps):
    env.reset(seed=0)
    action = env.action_space.sample()
    for _ in range(steps):
        if any(env.step(action)[2:4]):
            env.reset()


def own_loop(env, steps):
    """The CPU microseconds of each call of `explore` and of `observe`."""
    agent, times = dm.Agent(env.observation_space, env.action_space), np.empty((steps, 2))
    observation = env.reset(seed=0)[0]
    for step in range(steps):
        start = time.thread_time()
        action = agent.explore(observation)
        times[step, 0] = time.thread_time() - start
        following, reward, terminated, truncated, _ = env.step(action)
        start = time.thread_time()
        agent.observe(observation, action, reward, following, terminated, truncated)
        times[step, 1] = time.thread_time() - start
        observation = env.reset()[0] if terminated or truncated else following
    return times * 1e6


def measure(kind, sensors, actions, steps, folder):
    """Each feature's CPU time, by its name."""
    env, file = Drift(sensors, actions, kind == "continuous"), folder / "agent.npz"
    agent, observation = dm.Agent(env.observation_space, env.action_space), env.reset(seed=0)[0]
    simulator, calls, trees = env.simulator(), own_loop(env, steps), []
    per_step = {
        "a bare step of the env": seconds(bare_steps, env, steps),
        "a step of learn, on an Env": seconds(agent.learn, env, steps),
        "with history=3": seconds(dm.learn, env, steps, history=3),
        f"on a VectorEnv of {WIDTH}": seconds(dm.learn, Drifts(env), steps),
        "on a Simulator": seconds(dm.learn, simulator, steps),
    }
    if not env.continuous:
        grid = dm.GridAgent(env.observation_space, env.action_space, bounds=(-3, 3))
        per_step["GridAgent, on a Simulator"] = seconds(grid.learn, simulator, steps)
    languages = ["c", "python"] if env.continuous else ["c", "python", "rules"]
    microseconds = {label: 1e6 * each / steps for label, each in per_step.items()} | {
        "explore, median": np.median(calls[:, 0]),
        "observe, median": np.median(calls[:, 1]),
        "observe, p99.9": np.percentile(calls[:, 1], 99.9),
        "act": 1e6 * seconds(list, map(agent.act, [observation] * CALLS)) / CALLS,
    }
    whole = {
        "evaluate, 100 episodes": seconds(dm.evaluate, agent, env),
        "save": seconds(agent.save, file),
        "load": seconds(dm.load, file),
        "distill to 8 leaves, on a Simulator": seconds(lambda: trees.append(dm.distill(agent, simulator, 8))),
        "distill, with no env": seconds(dm.distill, agent, None, 8),
        "export the tree as C": seconds(dm.export, trees[0], "c"),
        **{f"export the agent --to {to}": seconds(dm.export, agent, to) for to in languages},
        "report": seconds(write_report, folder / "page.html", agent, env),
    }
    return {f"{label}, µs": each for label, each in microseconds.items()} | {
        f"{label}, ms": 1e3 * each for label, each in whole.items()
    }


def print_table(kind):
    with tempfile.TemporaryDirectory() as folder:
        measure(kind, 1, 2, 1000, Path(folder))  # Loads the compiled code.
        columns = [measure(kind, *size, Path(folder)) for size in SIZES[kind]]
    for label, sizes in zip(
        ("sensors", f"{kind} actions", "steps"), zip(*SIZES[kind], strict=True), strict=True
    ):
        print(f"{label:40}{''.join(f'{size:10,}' for size in sizes)}")
    for label in columns[0]:
        print(
            f"{label:40}{''.join(f'{column[label]:10,.{int(column[label] < 100)}f}' for column in columns)}"
        )


if __name__ == "__main__":
    for kind in SIZES:
        print_table(kind)
