"""What a Matcher has learned, as records and as a text table."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dynamatch.matching.knobs import Grid, Settings
from dynamatch.matching.state import BOUND, COST, MEAN, MEMORY, TIME, State
from dynamatch.partition.trees import locate

_SHOWN = 10


class Result(NamedTuple):
    """One setting's trials since the cost last changed."""

    settings: Settings
    trials: int
    cost: float  # The median. It is infinite if most trials failed.
    seconds: float  # With a deadline, what all but `miss_rate` of ticks should take now. Else a typical tick.
    missed: float  # The share of its ticks that missed the deadline.


def results(grid: Grid, state: State, context: np.ndarray) -> list[Result]:
    """The settings tried in the cell that holds `context`, cheapest first."""
    count = min(state.status[0]["trials"], MEMORY)
    trials, times, costs = state.trials[:count], *state.readings[:, :count]
    cell = locate(state.partition.nodes, COST, context)
    current = (costs["surface"] == cell) & (costs["changes"] == state.surfaces[cell]["changes"])
    surface, slopes = state.surfaces[TIME], state.slopes[TIME].reshape(2, -1)
    origin = surface["level"] + surface["anchor"] + slopes[0] @ (context - slopes[1])
    tails = origin + state.beliefs[TIME, MEAN] + state.beliefs[TIME, BOUND]
    found = []
    for setting in np.unique(trials["setting"][current]):
        own = current & (trials["setting"] == setting)
        log_time = tails[setting] if surface["trials"] else np.median(times["value"][own])
        missed = trials["misses"][own].sum() / trials["ticks"][own].sum()
        cost = float(np.median(costs["value"][own]))
        settings = dict(grid.settings[setting])
        found.append(Result(settings, int(own.sum()), cost, math.exp(min(log_time, 700.0)), float(missed)))
    return sorted(found, key=lambda result: result.cost)


def regions(state: State, node: int = COST, limits: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Each cell as a (features, 2) array of limits. A cell includes its upper limits."""
    if limits is None:
        limits = np.tile([-math.inf, math.inf], (state.contexts.shape[1], 1))
    threshold, feature, child = state.partition.nodes[node][["threshold", "feature", "child"]].tolist()
    if not child:
        yield limits
        return
    for side in range(2):
        narrowed = limits.copy()
        narrowed[feature, 1 - side] = threshold
        yield from regions(state, child + side, narrowed)


def describe_region(limits: np.ndarray) -> str:
    """Such as "0.5 < context[0] <= 2"."""
    return " and ".join(
        f"{low:.4g} < " * math.isfinite(low) + f"context[{feature}]" + f" <= {high:.4g}" * math.isfinite(high)
        for feature, (low, high) in enumerate(limits)
        if math.isfinite(low) or math.isfinite(high)
    )


def results_table(found: Sequence[Result], best: Settings, timed: bool) -> list[str]:
    """The best setting, marked with a star, and the most tried of the others."""
    shown = sorted(found, key=lambda result: (result.settings != best, -result.trials))[:_SHOWN]
    rows = [["", *best, "trials", "cost", "time (ms)", *["missed"] * timed]]
    for settings, trials, cost, seconds, missed in sorted(shown, key=lambda result: result.cost):
        measured = [str(trials), f"{cost:.5g}" if cost < math.inf else "failed", f"{seconds * 1e3:.4g}"]
        rows.append(["*" * (settings == best), *map(str, settings.values()), *measured])
        rows[-1] += [f"{missed:.1%}"] * timed
    more = [f"and {len(found) - len(shown)} more"] * (len(found) > len(shown))
    return aligned(rows) + more if found else []


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of right-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in rows]
