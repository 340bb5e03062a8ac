"""CPU time to a good controller, and the time of one action, against Stable-Baselines3's tuned PPO.

PPO has RL Baselines3 Zoo's settings and one thread. It stops at the first check whose 30 episodes meet the
target, and its checks are not timed. We are timed twice: under that same rule, and for all of
`learn(target=)`, whose verifying plays many more episodes and is timed.
"""

import argparse
import contextlib
import statistics
import time
from typing import NamedTuple

import gymnasium
import numpy as np
import torch
from scipy.stats import bootstrap
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import dynamatch as dm

MOST_STEPS = 100_000
CHECK_EPISODES, NEW_EPISODES = 30, 100
# Steps between checks. PPO's is its batch on two of the tasks, and with ours each side has a few checks.
PPO_CHECKS, OUR_CHECKS = 4096, 1024
# The target, the number of envs, whether to normalise, and PPO's settings.
TASKS = {
    "CartPole-v1": (475, 8, False, {
        "n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20,
        "learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left,
    }),
    "Acrobot-v1": (-100, 16, True, {"n_steps": 256, "gae_lambda": 0.94, "gamma": 0.99, "n_epochs": 4}),
    "Pendulum-v1": (-200, 4, False, {
        "n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3, "use_sde": True, "sde_sample_freq": 4,
    }),
}  # fmt: skip


class Result(NamedTuple):
    seconds: float
    holds: bool  # The policy meets the target on new episodes.
    act: object


class Reached(Exception):
    """Ends a run."""


class Stopwatch:
    """CPU time, less that of checks."""

    def __init__(self, name, seed, every):
        self.name, self.seed, self.every, self.checked = name, seed, every, 0
        self.start = time.process_time()

    def check(self, steps, act):
        if steps >= self.checked + self.every:
            began, self.checked = time.process_time(), steps
            reached = meets_target(act, self.name, CHECK_EPISODES, self.seed)
            self.start += time.process_time() - began
            if reached:
                raise Reached

    def result(self, act, act_once):
        seconds = time.process_time() - self.start
        return Result(seconds, meets_target(act, self.name, NEW_EPISODES, -self.seed), act_once)


def meets_target(act, name, episodes, seed):
    """`act` takes a batch of observations."""
    envs = gymnasium.make_vec(name, episodes, "sync")
    observations = envs.reset(seed=10**8 + NEW_EPISODES * seed)[0]
    totals, playing = np.zeros(episodes), np.ones(episodes, bool)
    while playing.any():
        observations, rewards, terminated, truncated, _ = envs.step(act(observations))
        totals += rewards * playing
        playing &= ~(terminated | truncated)
    return totals.mean() >= TASKS[name][0]


def run_ppo(name, seed):
    _, count, normalise, settings = TASKS[name]
    watch, envs = Stopwatch(name, seed, PPO_CHECKS), make_vec_env(name, count, seed)
    envs = VecNormalize(envs) if normalise else envs

    def act(observations):
        seen = envs.normalize_obs(observations) if normalise else observations
        return model.predict(seen, deterministic=True)[0]

    class Checked(PPO):
        def train(self):
            super().train()
            watch.check(self.num_timesteps, act)

    model = Checked("MlpPolicy", envs, seed=seed, device="cpu", **settings)
    with contextlib.suppress(Reached):
        model.learn(MOST_STEPS)
    return watch.result(act, lambda observation: model.predict(observation, deterministic=True))


def batched(agent):
    return lambda observations: np.array([agent.act(each) for each in observations])


def run_checked(name, seed):
    watch, env = Stopwatch(name, seed, OUR_CHECKS), gymnasium.make(name)
    agent = dm.Agent(env.observation_space, env.action_space, seed=seed)
    with contextlib.suppress(Reached):
        agent.learn(env, MOST_STEPS, progress=lambda now: watch.check(now.steps, batched(agent)))
    return watch.result(batched(agent), agent.act)


def run_verified(name, seed):
    watch = Stopwatch(name, seed, None)
    agent = dm.learn(name, target=TASKS[name][0], seed=seed)
    return watch.result(batched(agent), agent.act)


RUNS = {"PPO": run_ppo, "same rule": run_checked, "verified": run_verified}


def microseconds(act, name, count):
    observation, start = gymnasium.make(name).reset(seed=0)[0], time.process_time()
    for _ in range(count):
        act(observation)
    return (time.process_time() - start) / count * 1e6


def speed_up(samples):
    """The geometric mean, over tasks, of PPO's median time over ours, with a 95% bootstrap interval.

    `samples` holds PPO's times and then ours, for each task in turn.
    """

    def ratio(*times, axis=-1):
        medians = np.array([np.median(each, axis=axis) for each in times])
        return np.exp(np.log(medians[::2] / medians[1::2]).mean(axis=0))

    low, high = bootstrap(samples, ratio, method="percentile").confidence_interval
    return f"{ratio(*samples):.1f}x ({low:.1f} to {high:.1f})"


def compare(name, seeds):
    """Print a task's rows, and return each run's times. Runs take turns, so that all meet the same load."""
    results = {label: [] for label in RUNS}
    for seed in seeds:
        for label, run in RUNS.items():
            results[label].append(run(name, seed))
    times = {label: [each.seconds for each in runs] for label, runs in results.items()}
    for label, runs in results.items():
        print(
            f"{name:13}{label:10}median {statistics.median(times[label]):5.2f} s, "
            f"worst {max(times[label]):5.2f} s; "
            f"{sum(each.holds for each in runs)} of {len(runs)} hold on new episodes"
            + ("" if label == "PPO" else f"; {speed_up([times['PPO'], times[label]])}"),
            flush=True,
        )
    act = microseconds(results["verified"][0].act, name, 50_000)
    predict = microseconds(results["PPO"][0].act, name, 2000)
    print(f"{name:13}act {act:.1f} µs against {predict:.0f} for predict ({predict / act:.0f}x)", flush=True)
    return times


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="on each side; at least 2")
    parser.add_argument("--first-seed", type=int, default=5000)
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    # Loading compiled code, and PyTorch's first use, are timed on neither side.
    for name in TASKS:
        dm.learn(name, 500)
    PPO("MlpPolicy", "CartPole-v1", n_steps=64, device="cpu").learn(64)
    tasks = [compare(name, range(options.first_seed, options.first_seed + options.seeds)) for name in TASKS]
    for label in list(RUNS)[1:]:
        samples = [times[side] for times in tasks for side in ("PPO", label)]
        print(f"Geometric mean, {label}: {speed_up(samples)} less CPU time")


if __name__ == "__main__":
    main()
