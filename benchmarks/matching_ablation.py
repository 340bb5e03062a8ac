"""Remove each of the Matcher's rules in turn, and show the change in regret with its standard error.

A rule is removed by a value in `Tuning` that gives it no effect. It earns its place if some column rises by
more than seed noise. `python -m benchmarks.matching_ablation "stale bonus"` runs only the rules named.
"""

import argparse
import functools
import math
from unittest import mock

import numpy as np

import dynamatch as dm
from benchmarks import matching, matching_functions, matching_ranges
from benchmarks.matching_problems import COUNTS, DRIFTS, TROUBLES, TUNED_ON, family, make, troubles
from dynamatch.matching.tuning import Tuning

FIRST_SEED = 8_000_000
NEVER = 1e12
RULES = {
    "optimism": {"optimism": 0},
    "less optimism once overspent": {"overspent": NEVER},
    "stale bonus": {"recheck": 0},
    "neighbour bonus": {"neighbour": 0},
    "cost of a miss": {"miss_cost": 0},
    "daring with misses to spare": {"most_daring": 0},
    "caution in debt": {"most_caution": 0},
    "guess at time": {"work_guess": 0},
    "guess at cost": {"edge_guess": 0},
    "local candidates": {"widest_move": 3},
    "fine candidates": {"finest_move": 1},
    "resolution": {"resolution": 0},
    "unit ignores blow-ups": {"blown_up": NEVER},
    "unit exceeds noise": {"least_scale": 0},
    "bending of costs": {"knee": 1e3, "ceiling": 2e3, "extreme": 1.5e3},
    "charge for failures": {"recurrence": math.inf, "control_after": NEVER},
    "control trials": {"control_rate": 2},
    "rough term": {"cost_rough": 0, "time_rough": 0},
    "fine term": {"cost_fine": 0},
    "trend of time": {"time_trend": 0},
    "drift": {"cost_drift": 0, "time_drift": 0},
    "wander": {"cost_wander": 0, "time_wander": 0},
    "learned weights": {"largest_step": 0},
    "change detection": {"alarm": NEVER},
    "own tails": {"pooled_ticks": NEVER},
}


def run_grid(problem, seed):
    return matching.regret(problem, matching.run_matcher(problem, seed))


def run_timed_grid(shape, seed):
    """Made as it is needed, since a small gain takes a thousand of these to show."""
    grid = ("8x8", "4x4x4", "64", "4x4x4 choices")[seed % 4]
    return run_grid(make(shape, grid, DRIFTS[seed % len(DRIFTS)], True, 2 * FIRST_SEED + seed), seed)


def run_ranges(function, seed):
    return function.regret(matching_ranges.run_matcher(function, seed)[0]).sum()


def run_context(_, seed):
    """The best of six horizons jumps at some speed."""
    rng, matcher, total = np.random.default_rng(seed), dm.Matcher({"horizon": range(6)}, seed=seed), 0.0
    ideals, edge = rng.permutation(6)[:2], rng.uniform(0.15, 0.85)
    for speed, other, noise in rng.random((800, 3)).tolist():
        trial = matcher.ask([speed, other])
        regret = abs(trial.settings["horizon"] - int(ideals[int(speed > edge)])) / 4
        matcher.tell(trial, regret + 0.3 * noise, 1e-3)
        total += regret
    return total


def run_table(costs, seed):
    """A grid with little noise, whose costs are given. A blow-up is charged a regret of 3."""
    rng, total = np.random.default_rng(seed), 0.0
    matcher = dm.Matcher({"row": range(len(costs)), "column": range(len(costs))}, seed=seed)
    for noise in rng.normal(0, 0.02, 1200).tolist():
        trial = matcher.ask()
        cost = costs[trial.settings["row"], trial.settings["column"]]
        matcher.tell(trial, cost + noise, 1e-3)
        total += min(cost - costs.min(), 3)
    return total


def at_a_cliff(rng):
    """A bowl whose bottom lies just past the edge of the settings that blow up."""
    rows, columns = np.ogrid[:8, :8]
    edge = rng.integers(1, 6)
    return ((rows - edge) ** 2 + (columns - rng.integers(8)) ** 2) / 16 + 1e3 * (rows <= edge)


def run_jitter(_, seed):
    """Each solver has its own jitter, and the cheapest has too much. Counts misses, and not regret."""
    rng, matcher = np.random.default_rng(seed), dm.Matcher({"solver": list("abc")}, deadline=1.5, seed=seed)
    for _ in range(200):
        trial = matcher.ask()
        rank = "abc".index(trial.settings["solver"])
        matcher.tell(trial, rank + rng.normal(0, 0.1), rng.lognormal(0, 0.05 if rank else 0.4, 10))
    return 100 * matcher.missed


def run_whole_cliff(_, seed):
    """A whole-number range whose best value is the last before the loop blows up."""
    rng, total = np.random.default_rng(seed), 0.0
    matcher, edge = dm.Matcher({"gain": dm.Range(1, 20, integer=True)}, seed=seed), rng.integers(5, 18)
    for noise in rng.normal(0, 0.02, 600).tolist():
        trial = matcher.ask()
        regret = 3 if (gain := trial.settings["gain"]) > edge else (edge - gain) / 8
        matcher.tell(trial, 1e3 if gain > edge else regret + noise, 1e-3)
        total += regret
    return total


def run_overruns(ranged, seed):
    """Time grows as a power of two counts, and more of each costs less. Sums the overruns, in deadlines."""
    rng, total = np.random.default_rng(seed), 0.0
    knob, powers = dm.Range(4, 48, integer=True) if ranged else COUNTS, rng.uniform(0.7, 2.5, 2)
    matcher, affordable = dm.Matcher({"a": knob, "b": knob}, deadline=1.0, seed=seed), rng.uniform(7, 20)
    for noise, jitter in rng.normal(0, 0.05, (100, 2)).tolist():
        trial = matcher.ask()
        counts = np.array(list(trial.settings.values()))
        seconds = np.prod((counts / affordable) ** powers) * math.exp(jitter)
        matcher.tell(trial, (4 / counts).sum() * (1 + noise), seconds)
        total += max(seconds - 1, 0)
    return total


def run_erratic(_, seed):
    """Times have no pattern, and the slower a setting, the less it costs. Counts misses, and not regret."""
    rng = np.random.default_rng(seed)
    matcher = dm.Matcher({"row": range(16), "column": range(16)}, deadline=1.0, seed=seed)
    log_times, quirks = rng.normal(0, 0.3, (16, 16)), rng.normal(0, 0.1, (16, 16))
    for noise, jitter in rng.normal(0, 0.08, (400, 2)).tolist():
        trial = matcher.ask()
        at = trial.settings["row"], trial.settings["column"]
        matcher.tell(trial, quirks[at] - log_times[at] + noise, math.exp(log_times[at] + jitter))
    return 100 * matcher.missed


def run_timed_ranges(_, seed):
    """Cost falls as time grows, so the best setting lies at the deadline. A miss costs 1."""
    rng, total = np.random.default_rng(seed), 0.0
    matcher, edge = dm.Matcher({"effort": dm.Range(1, 100, log=True)}, 1.0, seed=seed), rng.uniform(3, 60)
    for noise, jitter in rng.normal(0, 0.03, (200, 2)).tolist():
        trial = matcher.ask()
        load = trial.settings["effort"] / edge
        matcher.tell(trial, noise - math.log(load), load * math.exp(jitter))
        total += max(-math.log(load), 0) + (load * math.exp(jitter) > 1)
    return total


def run_precision(knobs, seed):
    """With no noise: how far the best of 100 trials is from the tip of a cone, in thousandths of a range."""
    names, tip = list("abc"[:knobs]), np.random.default_rng(seed).uniform(0.1, 0.9, knobs)
    matcher = dm.Matcher(dict.fromkeys(names, dm.Range(0, 1)), seed=seed)
    for _ in range(100):
        trial = matcher.ask()
        matcher.tell(trial, math.dist(trial.settings.values(), tip), 1e-3)
    return 1e3 * math.dist(matcher.best().values(), tip)


def run_flat(_, seed):
    """Settings that differ by less than the noise. Counts the trials that are reported as failed."""
    rng, matcher = np.random.default_rng(seed), dm.Matcher({"horizon": [5, 10, 20, 40]}, seed=seed)
    for noise in rng.normal(0, 1, 400).tolist():
        trial = matcher.ask()
        matcher.tell(trial, trial.settings["horizon"] / 200 + noise, 1e-3)
    return sum(result.failed for result in matcher.results())


def run_walk(problem, seed):
    """The level of all costs drifts as a random walk."""
    rng = np.random.default_rng(seed)
    level = np.cumsum(rng.normal(0, 0.02, (len(problem.costs), 1)), axis=0)
    return run_grid(problem._replace(costs=problem.costs + level), seed)


def suites(timed_runs):
    rng = np.random.default_rng(FIRST_SEED)
    timed = [TUNED_ON[run % len(TUNED_ON)] for run in range(timed_runs)]
    troubled = list(troubles(TUNED_ON, FIRST_SEED))
    steady = [
        make(shape, "8x8", "none", False, seed, trials=600)
        for seed, shape in enumerate(TUNED_ON * 6, FIRST_SEED)
    ]
    return {
        "grids": (run_grid, [problem for _, problem in family(TUNED_ON, FIRST_SEED, repeats=2)]),
        **({"timed grids": (run_timed_grid, timed)} if timed else {}),
        **{name: (run_grid, [problem for kind, problem in troubled if kind == name]) for name in TROUBLES},
        "cliff": (run_table, [at_a_cliff(rng) for _ in range(12)]),
        "no pattern": (run_table, [rng.random((20, 20)) for _ in range(4)]),
        "ranges": (run_ranges, matching_functions.family(matching_functions.TUNED_ON, FIRST_SEED)),
        "context": (run_context, [None] * 8),
        "% missed": (run_jitter, [None] * 4),
        "whole cliff": (run_whole_cliff, [None] * 24),
        "overruns": (run_overruns, [False, True] * 20),
        "% erratic": (run_erratic, [None] * 20),
        "at deadline": (run_timed_ranges, [None] * 24),
        "precision": (run_precision, [1, 2, 3] * 12),
        "false fails": (run_flat, [None] * 12),
        "level walk": (run_walk, steady),
    }


def measure(all_suites, changes):
    with mock.patch("dynamatch.matching.state.Tuning", functools.partial(Tuning, **changes)):
        return [np.array([run(each, seed) for seed, each in enumerate(cases)]) for run, cases in all_suites]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", help="by default, all of them")
    parser.add_argument("--timed-runs", type=int, default=0, help="further grids with a deadline")
    options = parser.parse_args()
    titles, all_suites = zip(*suites(options.timed_runs).items(), strict=True)
    whole = measure(all_suites, {})
    print(f"{'without':29}", *(f"{title:>11}" for title in titles))
    print(f"{'(regret with every rule)':29}", *(f"{each.mean():11.1f}" for each in whole))
    for name in options.rules or RULES:
        rises = [
            after - before for before, after in zip(whole, measure(all_suites, RULES[name]), strict=True)
        ]
        cells = (f"{rise.mean():+.1f}±{rise.std(ddof=1) / math.sqrt(len(rise)):.1f}" for rise in rises)
        print(f"{name:29}", *(f"{cell:>11}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
