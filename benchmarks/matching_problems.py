"""A family of simulated loops with known best settings, on which to measure regret."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

TRIALS = 1200
COUNTS = [4, 6, 8, 12, 16, 24, 32, 48]
GRIDS = {
    "4": {"horizon": [5, 10, 20, 40]},
    "8x8": {"horizon": COUNTS, "iterations": [5, 10, 15, 25, 40, 60, 100, 150]},
    "4x4x4": {"horizon": [5, 10, 20, 40], "iterations": [10, 20, 40, 80], "samples": [1, 2, 3, 4]},
    "64": {"horizon": list(range(2, 66))},
    "4x4x4 choices": {"horizon": [5, 10, 20, 40], "iterations": [10, 20, 40, 80], "solver": list("abcd")},
    "8x8x8x8": dict.fromkeys(["horizon", "iterations", "samples", "depth"], COUNTS),
}
DRIFTS = ("none", "level", "load", "switch", "gradual")
TROUBLES = ("noise", "spikes", "new scale", "unstable", "blow-ups", "repaired")


def returns_diminish(places, rng):
    """More effort helps less and less, and too long a horizon hurts a little."""
    rates, sizes = rng.uniform(2, 5, places.shape[1]), rng.uniform(0.5, 1.5, places.shape[1])
    return (sizes * np.exp(-rates * places)).sum(axis=1) + rng.uniform(0, 0.6) * places[:, 0] ** 2


def bowl(places, rng):
    knobs = places.shape[1]
    tilt = np.eye(knobs) + rng.normal(0, 0.3, (knobs, knobs))
    return (((places - rng.uniform(0, 1, knobs)) @ tilt) ** 2).sum(axis=1)


def decades(places, rng):
    """The worst settings cost some 30 times the best."""
    depth = bowl(places, rng)
    return np.exp(3.5 * (depth / depth.max()) ** 0.7)


def ripples(places, rng):
    """Several local minima."""
    waves = rng.normal(0, 4, (places.shape[1], 12))
    return np.cos(places @ waves + rng.uniform(0, 2 * math.pi, 12)).sum(axis=1)


def crease(places, rng):
    return (np.abs(places - rng.uniform(0, 1, places.shape[1])) * rng.uniform(0.3, 1, places.shape[1])).sum(1)


def cliff(places, rng):
    """The loop goes unstable below some effort, and is best just above it."""
    effort = places.mean(axis=1)
    return effort + 0.5 * bowl(places, rng) + 1.5 * (effort < rng.uniform(0.2, 0.45))


def rough(places, rng):
    """A bowl in which every setting has a quirk of its own."""
    depth = bowl(places, rng)
    return depth + rng.normal(0, 0.25 * depth.std(), len(depth))


def ridge(places, rng):
    """A longer horizon pays only if the effort grows with it."""
    shortfall = np.maximum(places[:, 0] - rng.uniform(0.5, 1) * places[:, -1], 0)
    return 1 / (1 + rng.uniform(2, 8) * places[:, 0]) + rng.uniform(1, 3) * shortfall**1.5


def weakest_link(places, rng):
    """Only the knob that is furthest from enough matters, and excess costs a little."""
    lack = rng.uniform(0.4, 1, places.shape[1]) - places
    return np.maximum(lack, 0).max(axis=1) + rng.uniform(0.05, 0.3) * np.maximum(-lack, 0).mean(axis=1)


def two_wells(places, rng):
    """A narrow well and a wide one, either of which may be the deeper."""
    gaps = (((places - rng.uniform(0, 1, places.shape[1])) ** 2).mean(axis=1) for _ in range(2))
    return -sum(rng.uniform(0.6, 1) / (1 + gap / width) for gap, width in zip(gaps, (0.02, 0.1), strict=True))


TUNED_ON = (returns_diminish, bowl, decades, ripples, crease, cliff, rough)
HELD_OUT = (ridge, weakest_link, two_wells)


class Problem(NamedTuple):
    """Arrays are (trials, settings). Costs are in units of their spread over the settings."""

    knobs: dict
    settings: list[tuple]
    deadline: float | None
    costs: np.ndarray  # What each setting would be seen to cost,
    times: np.ndarray  # and to take.
    least_missed: float  # The share of deadlines that even the quickest setting would miss.
    charged: np.ndarray  # The cost seen, plus the penalty if the deadline was missed.
    regrets: np.ndarray  # The expected charged cost, above the best within the miss rate. Never negative.


def make(shape, grid, drift, timed, seed, draw=0, trials=TRIALS):
    """A missed deadline is charged the gap between the best cost and the 90th percentile."""
    rng = np.random.default_rng(seed)
    luck = np.random.default_rng([seed, draw])  # Each draw is the same loop with other noise.
    knobs = GRIDS[grid]
    places = np.array(list(itertools.product(*(_places(values, rng) for values in knobs.values()))))
    first, second = (_standard(shape(places, rng)) for _ in range(2))
    progress = np.linspace(0, 1, trials)[:, None]
    middle = (progress > rng.uniform(0.25, 0.4)) & (progress < rng.uniform(0.65, 0.8))
    blend = {"switch": middle, "gradual": progress}.get(drift, 0 * progress)
    means = first + blend * (second + rng.uniform(-0.3, 0.3) - first)
    if drift == "level":  # The task grows harder and easier, alike for all settings.
        means = means + rng.uniform(0.1, 0.5) * np.sin(rng.uniform(3, 15) * progress + rng.uniform(0, 6))
    noise = luck.standard_t(rng.choice([4, 30]), (trials, 1)) * math.exp(rng.uniform(-3.5, -1.5))
    costs = means + noise * (1 + rng.choice([0, 2]) * np.abs(means))

    work = np.exp(places @ rng.uniform(1.2, 3.0, places.shape[1]))
    usual = 1e-3 * (work + rng.uniform(0, 3))
    deadline = float(np.quantile(usual, rng.uniform(0.55, 0.85))) if timed else math.inf
    usual = usual * (1 + (drift == "load") * middle * rng.uniform(0.5, 1.2))
    jitter = rng.uniform(0.04, 0.2)
    times = usual * np.exp(jitter * luck.normal(size=(trials, 1)))
    miss_chances = ndtr((np.log(usual) - math.log(deadline)) / jitter)
    expected = means + miss_chances
    within_rate = miss_chances <= np.maximum(0.05, miss_chances.min(axis=1, keepdims=True))
    return Problem(
        knobs,
        list(itertools.product(*knobs.values())),
        deadline if timed else None,
        costs,
        times,
        miss_chances.min(axis=1).mean(),
        costs + (times > deadline),
        np.maximum(expected - np.where(within_rate, expected, np.inf).min(axis=1, keepdims=True), 0),
    )


def family(shapes, first_seed, repeats=1, draw=0):
    """Yields (drift, problem) for each shape and drift, with and without a deadline, on 64 settings."""
    grids = itertools.cycle(["8x8", "4x4x4", "8x8", "64", "8x8", "4x4x4 choices", "8x8"])
    cases = itertools.product(range(repeats), shapes, DRIFTS, (True, False))
    for seed, (_, shape, drift, timed) in enumerate(cases, first_seed):
        yield drift, make(shape, next(grids), drift, timed or drift == "load", seed, draw)


def troubled(trouble, problem, seed):
    """A problem without a deadline, with one of `TROUBLES` added. A blow-up is charged a regret of 3."""
    rng, costs, regrets = np.random.default_rng(seed), problem.costs.copy(), problem.regrets.copy()
    chance, third = rng.random((len(costs), 1)), len(costs) // 3
    effort = np.log([settings[0] for settings in problem.settings])
    if trouble == "noise":
        costs += rng.normal(0, 0.5, chance.shape)
    elif trouble == "spikes":
        costs += np.where(chance < rng.uniform(0.01, 0.1), rng.choice([1e3, math.nan]), 0)
    elif trouble == "new scale":
        costs[third:] *= rng.choice([1e-3, 1e3])
    elif trouble == "repaired":  # A poor setting becomes the best, and nothing else changes.
        poor = np.argsort(regrets[0])[len(effort) // 2]
        gain = regrets[0, poor] + 0.5
        costs[third // 2 :, poor] -= gain
        regrets[third // 2 :] += 0.5
        regrets[third // 2 :, poor] = 0
    else:
        best = effort[regrets[0].argmin()]
        unsafe = effort >= best if best > np.median(effort) else effort <= best
        rate = 1.0 if trouble == "unstable" else 0.1
        costs += np.where(unsafe & (chance < rate), 1e3 * rng.lognormal(size=chance.shape), 0)
        regrets = np.where(unsafe, 3 * rate, np.maximum(regrets - regrets[0, ~unsafe].min(), 0))
    return problem._replace(costs=costs, charged=costs, regrets=regrets)


def troubles(shapes, first_seed, repeats=1):
    """Yields (trouble, problem) for each shape and trouble, on 4 settings and on 64."""
    cases = itertools.product(range(repeats), shapes, TROUBLES, ("4", "8x8"))
    for seed, (_, shape, trouble, grid) in enumerate(cases, first_seed):
        drift = "switch" if trouble == "new scale" else "none"
        yield trouble, troubled(trouble, make(shape, grid, drift, False, seed, trials=TRIALS // 2), seed)


def _places(values, rng):
    places = np.linspace(0, 1, len(values))
    return rng.permutation(places) if isinstance(values[0], str) else places


def _standard(costs):
    return (costs - costs.min()) / (np.quantile(costs, 0.9) - costs.min())
