"""CPU time to a good controller, and the time of one action, against Stable-Baselines3's tuned PPO.

PPO has RL Baselines3 Zoo's settings and one thread. It stops at the first check whose 30 episodes meet the
target, and its checks are not timed. Our time includes all verifying.
"""

import argparse
import statistics
import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import dynamatch as dm

PPO_STEPS = 100_000
CHECK_EVERY = 4096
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


class Reached(Exception):
    """Ends PPO's run."""


def run_ppo(name, seed):
    """The CPU seconds to the target, or to PPO_STEPS if it is not reached, and the model."""
    target, count, normalise, settings = TASKS[name]
    start, checking, checked = time.process_time(), 0.0, 0
    envs = make_vec_env(name, count, seed)
    envs = VecNormalize(envs) if normalise else envs

    class Checked(PPO):
        def train(self):
            nonlocal checking, checked
            super().train()
            if self.num_timesteps >= checked + CHECK_EVERY:
                began, checked = time.process_time(), self.num_timesteps
                mean = greedy_return(self, envs.normalize_obs if normalise else np.asarray, name, seed)
                checking += time.process_time() - began
                if mean >= target:
                    raise Reached

    model = Checked("MlpPolicy", envs, seed=seed, device="cpu", **settings)
    try:
        model.learn(PPO_STEPS)
        print(f"  PPO missed the target on {name}, seed {seed}")
    except Reached:
        pass
    return time.process_time() - start - checking, model


def greedy_return(model, prepare, name, seed):
    envs = gymnasium.make_vec(name, 30, "sync")
    observations, totals, playing = envs.reset(seed=10_000 + seed)[0], np.zeros(30), np.ones(30, bool)
    while playing.any():
        actions = model.predict(prepare(observations), deterministic=True)[0]
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        totals += rewards * playing
        playing &= ~(terminated | truncated)
    return totals.mean()


def microseconds(call, count):
    start = time.process_time()
    for _ in range(count):
        call()
    return (time.process_time() - start) / count * 1e6


def compare(name, seeds, peer_seeds):
    """Print a row, and return how many times quicker we are."""
    target, ours, held = TASKS[name][0], [], 0
    for seed in seeds:
        start = time.process_time()
        agent = dm.learn(name, target=target, seed=seed)
        ours.append(time.process_time() - start)
        held += dm.evaluate(agent, name, 100, seed).mean >= target
    theirs, models = zip(*(run_ppo(name, seed) for seed in peer_seeds), strict=True)
    observation = gymnasium.make(name).reset(seed=0)[0]
    act = microseconds(lambda: agent.act(observation), 50_000)
    predict = microseconds(lambda: models[0].predict(observation, deterministic=True), 2000)
    ratio = statistics.median(theirs) / statistics.median(ours)
    print(
        f"{name:14}{statistics.median(ours):6.2f} s against {statistics.median(theirs):5.1f} s "
        f"({ratio:.1f}x); "
        f"{held} of {len(seeds)} hold on new episodes; "
        f"act {act:.1f} µs against {predict:.0f} ({predict / act:.0f}x)",
        flush=True,
    )
    return ratio


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peer-seeds", type=int, default=3)
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    # Loading compiled code, and PyTorch's first use, are timed on neither side.
    dm.learn("CartPole-v1", 500)
    PPO("MlpPolicy", "CartPole-v1", n_steps=64, device="cpu").learn(64)
    ratios = [compare(name, range(1000, 1000 + options.seeds), range(options.peer_seeds)) for name in TASKS]
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.1f}x less CPU time")


if __name__ == "__main__":
    main()
