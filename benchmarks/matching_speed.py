"""The time of one ask and tell, against river's UCB, and whether it or memory grows with history."""

import time
import tracemalloc

import numpy as np
from river import bandit

import dynamatch as dm
from benchmarks.matching_problems import GRIDS

CALLS = 5000


def costs(options):
    """Mean costs and noise, as lists, so that looking one up takes next to no time."""
    rng = np.random.default_rng(0)
    return (np.linspace(-1, 1, options) ** 2).tolist(), rng.normal(0, 0.1, CALLS).tolist()


def time_river(options):
    policy, arms, (means, noises) = bandit.UCB(delta=0.1, seed=0), list(range(options)), costs(options)
    started = time.process_time()
    for noise in noises:
        arm = policy.pull(arms)
        policy.update(arm, -means[arm] - noise)
    return (time.process_time() - started) / CALLS


def time_matcher(matcher, context=None):
    """The mean CPU seconds per ask and tell, with every fit included."""
    noises = costs(1)[1]
    started = time.process_time()
    for noise in noises:
        trial = matcher.ask(context)
        horizon = trial.settings["horizon"]
        effort = trial.settings.get("iterations", 20)
        matcher.tell(
            trial, 8 / horizon + horizon / 40 + 5 / effort + noise, 1e-5 * horizon * effort * (1 + noise)
        )
    return (time.process_time() - started) / CALLS


def main():
    river = min(time_river(64) for _ in range(5))
    print(f"river UCB, 64 options: {river * 1e6:.1f} µs")
    cases = [
        ("64", None, None),
        ("8x8", None, None),
        ("8x8", 0.01, None),
        ("8x8", None, [0.5, 0.5]),
        ("8x8", 0.01, [0.5, 0.5]),
        ("8x8x8x8", 0.01, None),
    ]
    for grid, deadline, context in cases:
        ours = min(time_matcher(dm.Matcher(GRIDS[grid], deadline, seed=seed), context) for seed in range(5))
        print(f"Matcher {grid}, {deadline=}, {context=}: {ours * 1e6:.1f} µs, {river / ours:.1f}x quicker")

    matcher = dm.Matcher(GRIDS["8x8"], deadline=0.01, seed=0)
    times = [time_matcher(matcher) for _ in range(100)]
    growth = np.mean(times[-10:]) / np.mean(times[:10])
    print(f"Over {100 * CALLS:,} trials, the last tenth takes {growth:.2f} of the first's time")
    tracemalloc.start()
    held = []
    for _ in range(10):
        time_matcher(matcher)
        held.append(tracemalloc.get_traced_memory()[0])
    print(f"Memory grows by {held[-1] - held[0]:,} bytes over {9 * CALLS:,} more")


if __name__ == "__main__":
    main()
