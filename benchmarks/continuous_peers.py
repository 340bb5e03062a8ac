"""Steps and CPU time to a good continuous controller, against the SAC of RLtools and of Stable-Baselines3.

Each stops at the first check at which the greedy mean of 30 episodes meets the target. Checks and compiling
are timed on no side. Each peer has one thread and a process to itself, as RLtools' MKL clashes with PyTorch.
"""

import argparse
import importlib.util
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import gymnasium
import numpy as np

TARGETS = {"Pendulum-v1": -200, "InvertedPendulum-v5": 950}
EPISODES, CHECK_EVERY, MOST_STEPS = 30, 250, 30_000


def make(name):
    """RLtools gives actions from -1 to 1, so every learner gets that range."""
    return gymnasium.wrappers.RescaleAction(gymnasium.make(name), np.float32(-1), np.float32(1))


def start_dynamatch(name, seed):
    import dynamatch as dm

    env = make(name)
    agent, observation = dm.Agent(env.observation_space, env.action_space, seed=seed), env.reset(seed=seed)[0]

    def advance(steps):
        nonlocal observation
        for _ in range(steps):
            action = agent.explore(observation)
            arrival, reward, terminated, truncated, _ = env.step(action)
            agent.observe(observation, action, reward, arrival, terminated, truncated)
            observation = env.reset()[0] if terminated or truncated else arrival

    return advance, agent.act


def start_rltools(name, seed):
    from rltools import SAC

    def factory():
        env = make(name)
        env.reset(seed=seed)
        return env

    label = name.replace("-", "_")
    state = SAC(factory, enable_evaluation=False, STEP_LIMIT=MOST_STEPS, interface_name=label).State(seed)
    return lambda steps: [state.step() for _ in range(steps)], state.action


def start_stable_baselines(name, seed):
    import torch
    from stable_baselines3 import SAC

    torch.set_num_threads(1)
    model = SAC("MlpPolicy", make(name), learning_rate=1e-3, seed=seed, device="cpu")
    return (
        lambda steps: model.learn(steps, reset_num_timesteps=False),
        lambda observation: model.predict(observation, deterministic=True)[0],
    )


LEARNERS = {"dynamatch": start_dynamatch, "rltools": start_rltools, "sb3": start_stable_baselines}


def meets_target(act, name):
    """It gives up once even perfect episodes could not make up the shortfall."""
    env, best, shortfall = make(name), 1000 if TARGETS[name] > 0 else 0, 0.0
    for episode in range(EPISODES):
        observation, ended, shortfall = env.reset(seed=10_000 + episode)[0], False, shortfall + best
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(np.float32(act(observation)))
            shortfall, ended = shortfall - reward, terminated or truncated
        if shortfall > EPISODES * (best - TARGETS[name]):
            return False
    return True


def time_to_target(learner, name, seed):
    advance, act = LEARNERS[learner](name, seed)
    steps, seconds = 0, 0.0
    while steps < MOST_STEPS and not (steps and meets_target(act, name)):
        start = time.process_time()
        advance(CHECK_EVERY)
        steps, seconds = steps + CHECK_EVERY, seconds + time.process_time() - start
    return steps, seconds


def measure(learner, seeds):
    """Print a row for each task, and return the geometric means of the steps and of the seconds."""
    means = []
    for name in TARGETS:
        steps, seconds = zip(
            *(time_to_target(learner, name, 1000 + seed) for seed in range(seeds)), strict=True
        )
        means.append([statistics.geometric_mean(steps), statistics.geometric_mean(seconds)])
        print(
            f"{learner:10}{name:20}{means[-1][0]:7,.0f} steps{means[-1][1]:7.2f} CPU s  {steps}", flush=True
        )
    return np.exp(np.log(means).mean(axis=0))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    for learner, seeds in zip(LEARNERS, (5, 5, 1), strict=True):
        parser.add_argument(f"--{learner}", type=int, default=seeds, metavar="SEEDS")
    costs = {}
    for learner, seeds in vars(parser.parse_args(arguments)).items():
        if learner == "rltools" and not importlib.util.find_spec(learner):
            print("RLtools is not installed, so it is left out.")
        elif seeds:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                costs[learner] = process.submit(measure, learner, seeds).result()
    ours = costs.pop("dynamatch")
    for learner, cost in costs.items():
        steps, seconds = cost / ours
        print(f"{learner} takes {steps:.1f}x the steps and {seconds:.1f}x the CPU time")


if __name__ == "__main__":
    main()
