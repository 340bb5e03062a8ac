"""The learner through each way in, at the usual size and at ten times it."""

import statistics
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

import dynamatch as dm
from benchmarks.simulators import simulator

SEEDS = range(1000, 1010)


class Drift(gymnasium.Env):
    """A cheap env of any size: each action pushes one sensor, and the cost is the distance from 0."""

    def __init__(self, sensors, actions):
        self.observation_space = spaces.Box(-np.inf, np.inf, (sensors,), np.float64)
        self.action_space = spaces.Discrete(actions)
        self.pushes = 0.1 * np.random.default_rng(0).normal(size=(actions, sensors))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.age = self.np_random.normal(size=self.observation_space.shape), 0
        return self.position, {}

    def step(self, action):
        self.position, self.age = 0.99 * self.position + self.pushes[action], self.age + 1
        return self.position, -float(self.position @ self.position), False, self.age >= 200, {}


def seconds(call, *arguments, **options):
    start = time.process_time()
    call(*arguments, **options)
    return time.process_time() - start


def bare_steps(env, steps):
    env.reset(seed=0)
    for step in range(steps):
        if any(env.step(step % 2)[2:4]):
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


def sizes(folder):
    print("µs: a step of learn (of the bare env); observe, median and p99.9; act; ms: save, load, export")
    for sensors, actions, steps in (4, 3, 20_000), (4, 3, 200_000), (40, 3, 20_000), (4, 30, 20_000):
        env, file = Drift(sensors, actions), folder / "agent.npz"
        agent, observation = dm.Agent(env.observation_space, env.action_space), env.reset(seed=0)[0]
        learning, bare = seconds(agent.learn, env, steps) / steps, seconds(bare_steps, env, 20_000) / 20_000
        median, tail = np.percentile(own_loop(env, steps)[:, 1], [50, 99.9])
        acting = seconds(list, map(agent.act, [observation] * 20_000)) / 20_000
        files = seconds(agent.save, file), seconds(dm.load, file), seconds(dm.export, agent, "c")
        print(
            f"{sensors:3} sensors{actions:3} actions{steps:8,} steps: "
            f"{learning * 1e6:5.1f} ({bare * 1e6:.1f});"
            f"{median:5.0f}{tail:5.0f};{acting * 1e6:5.1f};{''.join(f'{each * 1e3:6.0f}' for each in files)}",
            flush=True,
        )


def targets():
    print("CPU seconds to a verified target: median, worst, and how many of 10 hold on new episodes")
    for name, target in ("CartPole-v1", 475), ("MountainCar-v0", -110):
        compiled = simulator(name)
        ways = {"Env": name, "Simulator": compiled}
        if name == "CartPole-v1":
            ways["256 envs"] = gymnasium.make_vec(name, 256)
        for label, env in ways.items():
            dm.learn(env, 5000)
            agents = [
                dm.Agent(compiled.observation_space, compiled.action_space, seed=seed) for seed in SEEDS
            ]
            times = [seconds(agent.learn, env, target=target) for agent in agents]
            held = sum(dm.evaluate(agent, compiled, 100, seed=1).mean >= target for agent in agents)
            print(f"{name:16}{label:10}{statistics.median(times):7.3f}{max(times):7.3f}{held:4}")


def main():
    dm.export(dm.learn("CartPole-v1", 500), "c")
    targets()
    with tempfile.TemporaryDirectory() as folder:
        sizes(Path(folder))


if __name__ == "__main__":
    main()
