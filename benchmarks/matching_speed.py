"""The time of one ask and tell, against river's UCB, and whether it or memory grows with history."""

import copy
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


def time_river(options):
    calls = CALLS if options < 1000 else CALLS // 10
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
    """The mean CPU seconds per ask and tell, with every fit included.

    A copy, which makes the same choices, works out the costs first, so that their time is left out.
    """
    contexts = np.random.default_rng(1).random((CALLS, features)).tolist() if features else [None] * CALLS
    twin, script = copy.deepcopy(matcher), []
    for noise, context in zip(costs(1)[1], contexts, strict=True):
        trial = twin.ask(context)
        horizon, effort = trial.settings["horizon"], trial.settings.get("iterations", 20)
        reach = 2 + 12 * context[0] if context else 8  # The best horizon grows with the first feature.
        cost, seconds = (
            reach / horizon + horizon / 40 + 5 / effort + noise,
            1e-5 * horizon * effort * (1 + noise),
        )
        twin.tell(trial, cost, seconds)
        script.append((context, cost, seconds))
    started = time.process_time()
    for context, cost, seconds in script:
        matcher.tell(matcher.ask(context), cost, seconds)
    spent = time.process_time() - started
    assert matcher.results() == twin.results()
    return spent / CALLS


def main():
    for features in (2, 16):
        print(f"river LinUCB, 64 options, {features=}: {time_river_with_context(features) * 1e6:.0f} µs")
    cases = [("64", None, 0), ("8x8", None, 0), ("8x8", 0.01, 0), ("8x8", None, 2), ("8x8", 0.01, 2)]
    for grid, deadline, features in [*cases, ("8x8", 0.01, 16), ("8x8x8x8", 0.01, 0), ("8x8x8x8", 0.01, 2)]:
        options = math.prod(map(len, GRIDS[grid].values()))
        pairs = [
            (time_matcher(dm.Matcher(GRIDS[grid], deadline, seed=seed), features), time_river(options))
            for seed in range(5)
        ]
        ours, river = map(statistics.median, zip(*pairs, strict=True))
        print(
            f"Matcher {grid}, {deadline=}, {features=}: {ours * 1e6:.1f} µs; "
            f"river UCB {river * 1e6:.1f} µs ({river / ours:.1f}x)"
        )

    matcher = dm.Matcher(GRIDS["8x8"], deadline=0.01, seed=0)
    times = [time_matcher(matcher) for _ in range(50)]
    growth = np.mean(times[-5:]) / np.mean(times[:5])
    print(f"Over {50 * CALLS:,} trials, the last tenth takes {growth:.2f} of the first's time")
    tracemalloc.start()
    held = []
    for _ in range(10):
        time_matcher(matcher)
        held.append(tracemalloc.get_traced_memory()[0])
    print(f"Memory grows by {held[-1] - held[0]:,} bytes over {9 * CALLS:,} more")


if __name__ == "__main__":
    main()
