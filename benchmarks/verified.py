"""How often a policy that `learn` verified against a target meets it on new episodes."""

import argparse
import time

import numpy as np

import dynamatch as dm
from benchmarks.returns import TARGETS


def report(label, env, target, seeds, episodes):
    """Learn once for each seed, and print a row."""
    returns, steps, seconds = [], [], []
    for seed in seeds:
        start = time.process_time()
        agent = dm.learn(env, target=target, seed=seed)
        if agent.run.stop == "target":
            seconds.append(time.process_time() - start)
            steps.append(agent.run.steps)
            returns.append(dm.evaluate(agent, env, episodes, seed).mean)
    print(
        f"{label:26}{target:6g}  {len(returns)} of {len(seeds)} verified, "
        f"{sum(each >= target for each in returns)} hold, worst {min(returns, default=np.nan):<8.4g}"
        f"median {np.median(steps):9,.0f} steps {np.median(seconds):6.2f} CPU s",
        flush=True,
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TARGETS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--episodes", type=int, default=200)
    options = parser.parse_args(arguments)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for name in options.tasks:
        report(name, name, TARGETS[name][1], seeds, options.episodes)


if __name__ == "__main__":
    main()
