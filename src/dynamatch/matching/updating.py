"""Learn from a trial. With `choosing`, this is the whole search.

`context` is a float64 array with as many features as the state was made for, which may be none. Between fits,
a trial moves only its own setting's belief, which is quick. A fit shares the news among all settings, and
comes as soon as there is enough of it.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from dynamatch.jit import inlined, kernel, routine, specialised
from dynamatch.matching.calling import quick
from dynamatch.matching.candidates import admit, describe, offer
from dynamatch.matching.changes import mark_change, watch
from dynamatch.matching.choosing import choose, recommend, set_bounds
from dynamatch.matching.contexts import review
from dynamatch.matching.evidence import TINY, context_effect, gather, squash
from dynamatch.matching.failures import charge_failures
from dynamatch.matching.knobs import Range
from dynamatch.matching.refining import Refiner
from dynamatch.matching.smoothing import smooth
from dynamatch.matching.space import Space
from dynamatch.matching.state import (
    COST,
    MEAN,
    NOISE,
    PENDING,
    SURCHARGE,
    TIME,
    VARIANCE,
    WANDER,
    State,
    new_state,
    with_context,
)
from dynamatch.matching.timing import fit_tails, note_ticks
from dynamatch.partition.trees import locate

_LARGEST_COST = 1e150  # Beyond this, sums could overflow.
_MOST_OPEN = 32  # Of trials that were asked for and never told, no more than this many are waited for.


@kernel
def record(state: State, setting: int, context: np.ndarray, cost: float, ticks: np.ndarray) -> int:
    """Take in one trial, and sort its `ticks`. Returns a bit for each of TIME and COST that is due a fit."""
    repeated = state.told[setting] > 0
    slot, due = remember(state, setting, context, cost, ticks), 0
    for row in range(TIME if state.status[0]["deadline"] < math.inf and len(ticks) else COST, COST + 1):
        reading = state.readings[row, slot]
        node = reading["surface"]
        value = reading["value"] - context_effect(state.slopes, node, context)
        # A surprise at the first try of a setting shows a wrong model, and not a change of costs.
        _observe(state, node, setting, value, repeated or row == TIME)
        surface = state.surfaces[node]
        worthwhile = (
            surface["unfitted"] > surface["patience"] or surface["news"] > state.tuning[0]["enough_news"]
        )
        due += (worthwhile and surface["credit"] >= 1.0) << row
    return due


def refit(state: State, context: np.ndarray, due: int, refine: Refiner | None) -> None:
    """Fit the surfaces that are due. Compiling this too would cost seconds to save microseconds."""
    if due >> COST:
        node = int(locate(state.partition.nodes, COST, context)) if len(context) else COST
        for cell in review(state, node) if len(context) else (node,):
            fit_cost(state, cell, context, refine)
    # New candidates need their times.
    if due & 1 << TIME or (refine and state.status[0]["deadline"] < math.inf):
        fit_time(state)


def settle(state: State, context: np.ndarray, refine: Refiner | None) -> None:
    """Fit a context's cell after many trials came at once, until its weights and its best have settled."""
    if state.status[0]["deadline"] < math.inf:
        fit_time(state)
    for _ in range(int(state.tuning[0]["settling_fits"])):
        refit(state, context, 1 << COST, refine)


def settle_time(state: State) -> None:
    """Model times that were only remembered. Each fit improves the weights by just one step."""
    for _ in range(int(state.tuning[0]["settling_fits"])):
        fit_time(state)


@cache
def rehearse(ranged: bool = False, timed: bool = False, features: int = 0) -> State:
    """Run one trial of a made-up search, which compiles what a real one will need."""
    space, numbers = Space({"any": Range(0, 1) if ranged else [0]}), np.ones(1)
    state, context = with_context(new_state(space, 0.5, 0), features), np.ones(features)
    state.status[0]["deadline"] = 1.0 if timed else math.inf
    describe(state, admit(state, numbers) if ranged else 0, 1)
    refit(state, context, record(state, 0, context, 1.0, numbers), Refiner(space, None) if ranged else None)
    return state


@cache
def entry_points(ranged: bool) -> tuple[Any, Any, Any]:
    """Compile the whole search by a rehearsal, and return the quick ways in to its three kernels.

    Those skip 2 µs of working out the arguments' types, so every caller must pass exactly these.
    """
    state, numbers = rehearse(ranged), np.ones(1)
    return (
        specialised(choose, state, numbers),
        specialised(record, state, 0, numbers, 1.0, numbers),
        specialised(recommend, state, numbers),
    )


def begin(state: State, refine: Refiner | None) -> None:
    """Say what may be tried first."""
    centre = offer(state, COST, gather(state, COST), np.zeros(0))
    if refine:
        refine(state, COST, centre)
    _update_bounds(state, COST)


def fit_cost(state: State, cell: int, context: np.ndarray, refine: Refiner | None) -> None:
    """Bring all that a cell believes, and may try, up to date."""
    evidence = gather(state, cell)
    _restart_count(state, cell)
    centre = offer(state, cell, evidence, context)
    if refine:
        refine(state, cell, centre)
    charge_failures(state, cell, evidence)
    smooth(state, cell, evidence.fitted)
    _update_bounds(state, cell)


def fit_time(state: State) -> None:
    """Bring the time of each setting up to date."""
    if state.contexts.shape[1]:
        review(state, TIME)
    evidence = gather(state, TIME)
    if len(evidence.groups):
        _restart_count(state, TIME)
        smooth(state, TIME, evidence.fitted)
        fit_tails(state, evidence)


@routine
def remember(state: State, setting: int, context: np.ndarray, cost: float, ticks: np.ndarray) -> int:
    """Write a trial into the rings, over the oldest, and return its slot."""
    status = state.status[0]
    slot = status["trials"] % len(state.trials)
    status["trials"] += 1
    # Two are closed, so that abandoned trials are forgotten.
    status["open"] = max(0, min(status["open"], _MOST_OPEN) - 2)
    state.trials[slot]["setting"], state.told[setting] = setting, status["trials"]
    for feature in range(len(context)):
        state.contexts[slot, feature] = context[feature]
    log_time = note_ticks(state, slot, ticks)
    cost = min(max(cost, -_LARGEST_COST), _LARGEST_COST) if math.isfinite(cost) else math.inf
    for row in range(2):
        node = locate(state.partition.nodes, row, context)
        surface, reading = state.surfaces[node], state.readings[row, slot]
        reading["value"] = log_time if row == TIME else cost
        reading["surface"] = node if row == COST or len(ticks) else -1
        reading["level"], reading["changes"] = surface["level"], surface["changes"]
    return slot


@inlined
def _observe(state: State, node: int, setting: int, reading: float, watching: bool) -> None:
    """Look for a change, and move one setting's belief by a Kalman step."""
    surface, beliefs, tuning = state.surfaces[node], state.beliefs[node], state.tuning[0]
    surface["trials"] += 1
    surface["unfitted"] += 1
    earned = 1.0 / (tuning["range_fit_every"] if state.status[0]["ranged"] else tuning["fit_every"])
    surface["credit"] = min(surface["credit"] + earned, tuning["fit_burst"])
    if not surface["scale"]:
        return
    value = (reading - surface["level"] - surface["anchor"]) / surface["scale"]
    mean, variance = beliefs[MEAN, setting], beliefs[VARIANCE, setting]
    error, noise = (
        (value if node == TIME else squash(value, tuning)) - mean,
        state.weights[node, NOISE],
    )
    spread = variance + noise + state.weights[node, WANDER] * surface["unfitted"]
    onset = watch(state, node, error, spread) if watching and surface["scale"] > TINY else -1
    if onset >= 0:
        mark_change(state, node, onset, value - mean)
    surface["last_error"] = value - mean
    gain, limit = variance / (variance + noise), tuning["surprise"] * math.sqrt(spread)
    beliefs[MEAN, setting] += gain * min(max(error, -limit), limit)
    beliefs[VARIANCE, setting] *= 1.0 - gain
    # Tiny corrections are no news, or a loop without noise would spend all its fits on them.
    surface["news"] += gain**2 * variance / (variance + tuning["settled"]) + (onset >= 0)
    if node != TIME:
        if value - mean > tuning["outlier"] and mean < tuning["extreme"]:
            # A failure pays for a fit, and the more there have been, the less it pays.
            share = 1.0 / max(1.0, surface["failure_wait"])
            surface["news"] += 2.0 * share * tuning["enough_news"]
            surface["credit"] += share
        surface["spent"] += gain * max(mean, 0.0) - surface["spent"] / tuning["drift_trials"]
        beliefs[SURCHARGE, setting] = max(0.0, beliefs[SURCHARGE, setting])
        beliefs[PENDING, setting] = max(0.0, beliefs[PENDING, setting] - 1.0)
        set_bounds(state, node, setting, setting + 1)


@quick
@kernel
def _restart_count(state: State, node: int) -> None:
    surface, tuning = state.surfaces[node], state.tuning[0]
    surface["unfitted"], surface["news"], surface["credit"] = 0, 0.0, max(surface["credit"] - 1.0, 0.0)
    surface["patience"] = min(tuning["overdue"] * surface["trials"], 2.0 * tuning["fit_every"])


@quick
@kernel
def _update_bounds(state: State, cell: int) -> None:
    """Work out all of a cell's bounds. If no trial is open, those still pending were abandoned."""
    for setting in range(state.status[0]["settings"] if not state.status[0]["open"] else 0):
        state.beliefs[cell, PENDING, setting] = 0.0
    set_bounds(state, cell, 0, state.status[0]["settings"])
