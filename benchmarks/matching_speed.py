"""The time of one ask and tell, against river's UCB, and whether it or memory grows with history."""

import math
import statistics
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


def time_river(options, calls=CALLS):
    policy, arms, (means, noises) = bandit.UCB(delta=0.1, seed=0), list(range(options)), costs(options)
    started = time.process_time()
    for noise in noises[:calls]:
        arm = policy.pull(arms)
        policy.update(arm, -means[arm] - noise)
    return (time.process_time() - started) / calls


def time_river_with_context(features, calls=200):
    policy, arms, (means, noises) = bandit.LinUCBDisjoint(seed=0), list(range(64)), costs(64)
    contexts = [dict(enumerate(row)) for row in np.random.default_rng(1).random((calls, features)).tolist()]
    started = time.process_time()
    for noise, context in zip(noises, contexts, strict=False):
        arm = policy.pull(arms, context=context)
        policy.update(arm, context, -means[arm] - noise)
    return (time.process_time() - started) / calls


def time_matcher(matcher, features=0):
    """The mean CPU seconds per ask and tell, with every fit included."""
    noises = costs(1)[1]
    contexts = np.random.default_rng(1).random((CALLS, features)).tolist() if features else [None] * CALLS
    started = time.process_time()
    for noise, context in zip(noises, contexts, strict=True):
        trial = matcher.ask(context)
        horizon = trial.settings["horizon"]
        effort = trial.settings.get("iterations", 20)
        reach = 2 + 12 * context[0] if context else 8  # The best horizon grows with the first feature.
        cost = reach / horizon + horizon / 40 + 5 / effort + noise
        matcher.tell(trial, cost, 1e-5 * horizon * effort * (1 + noise))
    return (time.process_time() - started) / CALLS


def main():
    rivers = {64: statistics.median(time_river(64) for _ in range(5)), 4096: time_river(4096, CALLS // 10)}
    print(", ".join(f"river UCB, {size:,} options: {each * 1e6:.1f} µs" for size, each in rivers.items()))
    for features in (2, 16):
        print(f"river LinUCB, 64 options, {features=}: {time_river_with_context(features) * 1e6:.0f} µs")
    cases = [("64", None, 0), ("8x8", None, 0), ("8x8", 0.01, 0), ("8x8", None, 2), ("8x8", 0.01, 2)]
    for grid, deadline, features in [*cases, ("8x8", 0.01, 16), ("8x8x8x8", 0.01, 0), ("8x8x8x8", 0.01, 2)]:
        matchers = [dm.Matcher(GRIDS[grid], deadline, seed=seed) for seed in range(5)]
        ours = statistics.median(time_matcher(matcher, features) for matcher in matchers)
        ratio = rivers[math.prod(map(len, GRIDS[grid].values()))] / ours
        print(f"Matcher {grid}, {deadline=}, {features=}: {ours * 1e6:.1f} µs, {ratio:.1f}x as quick as UCB")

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
