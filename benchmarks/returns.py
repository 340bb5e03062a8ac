"""The returns that the tree learner reaches in a fixed budget, on 100 new episodes for each seed."""

import argparse
import time

import gymnasium
import numpy as np

import dynamatch as dm

# Steps, and the return to reach.
TARGETS = {
    "CartPole-v1": (25_000, 475),
    "MountainCar-v0": (60_000, -110),
    "Acrobot-v1": (50_000, -90),
    "Pendulum-v1": (20_000, -180),
    "MountainCarContinuous-v0": (25_000, 90),
    "LunarLander-v3": (250_000, 200),
}
# The best in RL Baselines3 Zoo's table, one run each. Its LunarLander is v2.
PUBLISHED = {
    "CartPole-v1": (50_000, 500),
    "MountainCar-v0": (120_000, -100.8),
    "Acrobot-v1": (100_000, -69.1),
    "Pendulum-v1": (20_000, -151),
    "MountainCarContinuous-v0": (50_000, 94.7),
    "LunarLander-v3": (1_000_000, 242),
}


def report(label, env, steps, goal, seeds, **options):
    """Learn once for each seed, and print a row."""
    returns, seconds = [], []
    for seed in seeds:
        start = time.process_time()
        agent = dm.learn(env, steps, seed=seed, **options)
        seconds.append(time.process_time() - start)
        returns.append(dm.evaluate(agent, env, 100, seed).mean)
    print(
        f"{label:26}{steps:>10,} steps  "
        f"{sum(each >= goal for each in returns):2} of {len(seeds)} reach {goal:<8.4g}"
        f"median {np.median(returns):<8.4g}worst {min(returns):<8.4g}{np.median(seconds):5.1f} CPU s",
        flush=True,
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TARGETS))
    parser.add_argument("--published", action="store_true", help="use the best published steps and returns")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args(arguments)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for name in options.tasks:
        levels = {"levels": 3} if isinstance(gymnasium.make(name).action_space, gymnasium.spaces.Box) else {}
        report(name, name, *(PUBLISHED if options.published else TARGETS)[name], seeds, **levels)


if __name__ == "__main__":
    main()
