"""The Matcher on ranges, against Optuna's TPE and GP samplers: summed regret, time a trial, and misses.

The GP sampler needs torch and takes seconds a run, so it runs on a few of the functions.
"""

import argparse
import math
import time

import numpy as np

import dynamatch as dm
from benchmarks.matching_functions import HELD_OUT, TRIALS, TUNED_ON, family

FIRST_SEED = 6_000_000  # The Matcher's constants were tuned on seeds far below.


def run_matcher(function, seed, seconds=lambda point: 1e-3, deadline=None):
    """The points tried, and the matcher."""
    matcher, points = dm.Matcher(dict.fromkeys(function.knobs, dm.Range(0, 1)), deadline, seed=seed), []
    for noise in function.noises:
        trial = matcher.ask()
        points.append(list(trial.settings.values()))
        matcher.tell(trial, function.regret(points[-1]) + noise, seconds(points[-1]))
    return points, matcher


def run_optuna(function, seed, sampler):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, points = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed)), []
    for noise in function.noises:
        trial = study.ask()
        points.append([trial.suggest_float(name, 0, 1) for name in function.knobs])
        study.tell(trial, function.regret(points[-1]) + noise)
    return points, study


def measure(run, functions, *options):
    """A row for each function: summed regret, and CPU seconds a trial without the function's own."""
    rows = []
    for seed, function in enumerate(functions):
        started = time.process_time()
        points, _ = run(function, seed, *options)
        ended = time.process_time()
        regret = sum(map(function.regret, points))
        rows.append((regret, (2 * ended - started - time.process_time()) / TRIALS))
    return np.array(rows)


def miss_share(function, seed):
    """Time grows along the knobs, and the deadline cuts through the ranges just past their middle."""
    rng = np.random.default_rng(seed)
    powers, jitter = rng.uniform(-1, 3, len(function.knobs)), rng.uniform(0.03, 0.2)

    def seconds(point):
        return 1e-3 * math.exp(powers @ (np.array(point) - 0.5) + jitter * rng.normal())

    return run_matcher(function, seed, seconds, deadline=1e-3 * math.exp(3 * jitter))[1].missed


def show(title, ours, theirs):
    (regret, seconds), (peer_regret, peer_seconds) = ours.mean(axis=0), theirs.mean(axis=0)
    print(
        f"{title:18} regret {regret:5.1f} against {peer_regret:5.1f} ({regret / peer_regret:.2f});"
        f" {seconds * 1e6:4.0f} µs against {peer_seconds * 1e6:6.0f} (1/{peer_seconds / seconds:.0f})",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gp-functions", type=int, default=4, help="held-out functions for the GP sampler")
    count = parser.parse_args().gp_functions
    dm.Matcher({"any": dm.Range(0, 1)}, deadline=1.0)  # Compiles.
    for title, shapes, repeats in (("Tuned on", TUNED_ON, 1), ("Held out", HELD_OUT, 2)):
        functions = family(shapes, FIRST_SEED, repeats)
        ours, theirs = measure(run_matcher, functions), measure(run_optuna, functions, "TPESampler")
        print(f"{title}: {len(functions)} functions, against TPE")
        for labels in (
            [f"{len(each.knobs)} ranges" for each in functions],
            [each.name for each in functions],
        ):
            for label in dict.fromkeys(labels):
                show(label, ours[np.array(labels) == label], theirs[np.array(labels) == label])
        show("all", ours, theirs)
        misses = [miss_share(function, seed) for seed, function in enumerate(functions)]
        print(f"With a deadline: {np.mean(misses):.1%} missed in the mean, and {max(misses):.1%} at worst")
    if count:
        few = slice(0, 5 * count, 5)  # Each has another shape and number of ranges.
        show("GP sampler", ours[few], measure(run_optuna, functions[few], "GPSampler"))
        show("TPE on the same", ours[few], theirs[few])


if __name__ == "__main__":
    main()
