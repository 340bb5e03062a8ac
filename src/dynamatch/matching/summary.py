"""What a Matcher has learned, as records and as a text table."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dynamatch.matching.evidence import TINY
from dynamatch.matching.knobs import Settings
from dynamatch.matching.space import Space
from dynamatch.matching.state import COST, MEAN, MEMORY, PENALTY, TIME, State
from dynamatch.partition.trees import locate

if TYPE_CHECKING:
    from dynamatch.matching.matcher import Matcher

_SHOWN = 10
_LARGEST_LOG = 700.0  # Of a finite float.


class Result(NamedTuple):
    """One setting's trials since the cost last changed; or all that are remembered, if it keeps failing.

    Attributes:
        settings: A value for each knob, by its name.
        trials: How many trials it has had.
        cost: Their median, in the unit that `tell` was given; or their mean, if it keeps failing. A cost that
            was not finite counts as infinite.
        seconds: With a deadline, the time that all but `miss_rate` of its ticks should keep to now. Without
            one, a typical tick's. NaN if no time is known.
        missed: The share of its ticks, from 0 to 1, that missed the deadline.
        failed: How many trials had a cost that was not finite, or far above the setting's usual one.
    """

    settings: Settings
    trials: int
    cost: float
    seconds: float
    missed: float
    failed: int


def results(space: Space, state: State, context: np.ndarray) -> list[Result]:
    """The settings tried in the cell that holds `context`, cheapest first."""
    count = min(state.status[0]["trials"], MEMORY)
    trials, times, costs = state.trials[:count], *state.readings[:, :count]
    cell = locate(state.partition.nodes, COST, context)
    surface, failing = state.surfaces[cell], state.beliefs[cell, PENALTY] > 0.0
    current = (costs["changes"] == surface["changes"]) | failing[trials["setting"]]
    current &= costs["surface"] == cell
    levelled = costs["value"] - costs["level"] - _context_effects(state, cell, state.contexts[:count])
    limit = state.tuning[0]["outlier"] * surface["scale"] if surface["scale"] > TINY else math.inf
    found = []
    for setting in np.unique(trials["setting"][current]):
        own = np.flatnonzero(current & (trials["setting"] == setting))
        finite = np.sort(levelled[own][np.isfinite(levelled[own])])
        failed = len(own) - (np.sum(finite <= finite[(len(finite) - 1) // 2] + limit) if len(finite) else 0)
        cost = (np.mean if failing[setting] and failed else np.median)(costs["value"][own])
        seconds = _seconds(state, setting, context, times["value"][own][trials["ticks"][own] > 0])
        missed = trials["misses"][own].sum() / max(trials["ticks"][own].sum(), 1)
        settings = space.decode(state.values[setting].tolist())
        found.append(Result(settings, len(own), float(cost), seconds, float(missed), int(failed)))
    return sorted(found, key=lambda result: result.cost)


def _seconds(state: State, setting: int, context: np.ndarray, log_times: np.ndarray) -> float:
    """NaN if nothing is known, as when past trials were added without their times."""
    surface = state.surfaces[TIME]
    if surface["trials"] and state.status[0]["deadline"] < math.inf:
        origin = surface["level"] + surface["anchor"] + _context_effects(state, TIME, context)
        log_times = origin + state.beliefs[TIME, MEAN, [setting]] + state.tails[setting]
    return math.exp(min(np.median(log_times), _LARGEST_LOG)) if len(log_times) else math.nan


def _context_effects(state: State, node: int, contexts: np.ndarray) -> np.ndarray:
    slopes, centre = state.slopes[node].reshape(2, -1)
    return (contexts - centre) @ slopes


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


def overview(
    matcher: "Matcher", space: Space, state: State, context: np.ndarray, notes: list[str]
) -> list[str]:
    """The lines that a Matcher prints: a heading, any notes, and a table of its settings or its regions."""
    size = ", ".join(space.knobs) if space.ranged else f"{len(space.grid):,} settings"
    heading, deadline = f"Matcher of {size} after {matcher.trials:,} trials", matcher.deadline
    if deadline is not None:
        heading += f"; {matcher.missed:.1%} of ticks missed the deadline of {deadline * 1e3:.4g} ms"
    if not matcher.feasible:
        notes = ["No setting meets the deadline, so it takes the quickest.", *notes]
    if matcher.cells == 1:
        return [heading, *notes, *results_table(matcher.results(), matcher.best(), bool(deadline))]
    return [heading, *notes, *regions_table(state, context, matcher.best, matcher.results)]


def results_table(found: Sequence[Result], best: Settings, timed: bool) -> list[str]:
    """The best setting, marked with a star, and of the others those that failed most and were tried most."""
    failures = any(result.failed for result in found)
    shown = sorted(found, key=lambda each: (each.settings != best, each.failed < 2, -each.trials))[:_SHOWN]
    rows = [["", *best, "trials", *["failed"] * failures, "cost", "time (ms)", *["missed"] * timed]]
    for settings, trials, cost, seconds, missed, failed in sorted(shown, key=lambda result: result.cost):
        row = ["*" * (settings == best), *map(describe_value, settings.values()), str(trials)]
        row += [*[str(failed)] * failures, f"{cost:.5g}" if cost < math.inf else "failed"]
        rows.append([*row, f"{seconds * 1e3:.4g}" if seconds == seconds else "", *[f"{missed:.1%}"] * timed])
    more = [f"and {len(found) - len(shown)} more"] * (len(found) > len(shown))
    return aligned(rows) + more if found else []


def regions_table(
    state: State,
    context: np.ndarray,
    best: Callable[[np.ndarray], Settings],
    results: Callable[[np.ndarray], list[Result]],
) -> list[str]:
    """The best settings of each region, at its point nearest to `context`, and how often they have failed."""
    rows = [["best where", *best(context), "failed"]]
    for limits in regions(state):
        inside = np.clip(context, np.nextafter(limits[:, 0], math.inf), limits[:, 1])
        settings = best(inside)
        failed = "".join(
            f"{each.failed} of {each.trials}" for each in results(inside) if each.settings == settings
        )
        rows.append([describe_region(limits), *map(describe_value, settings.values()), failed])
    return aligned(rows)


def describe_value(value: object) -> str:
    """A knob's value, without the last digits of one from a range."""
    return str(float(f"{value:.6g}")) if isinstance(value, float) else str(value)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of right-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in rows]
