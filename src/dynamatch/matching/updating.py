"""Learn from a trial. With `choosing`, this is the whole search.

A setting is its number in the `Grid`. `context` is a float64 array with as many features as the state
was made for, which may be none. Between fits, a trial moves only its own setting's belief, which is quick.
A fit shares the news among all settings, and comes as soon as there is enough of it.
"""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.matching.changes import mark_change, watch
from dynamatch.matching.choosing import set_bounds
from dynamatch.matching.contexts import review
from dynamatch.matching.evidence import TINY, context_effect, gather, squash
from dynamatch.matching.smoothing import noise_variance, smooth, trusted_noise
from dynamatch.matching.state import COST, MAX_CREDIT, MEAN, PENDING, TIME, TRIED, VARIANCE, WANDER, State
from dynamatch.matching.timing import fit_tails, note_ticks
from dynamatch.partition.trees import locate

_FIT_EVERY = 120  # Trials that pay for one fit, in the long run.
_ENOUGH_NEWS = 0.17  # The first trial of an unknown setting brings about 1.
_LARGEST_COST = 1e150  # Beyond this, sums could overflow.


def learn(state: State, setting: int, context: np.ndarray, cost: float, ticks: np.ndarray) -> None:
    """Take in one trial. `ticks` holds at least one time in seconds, and may be left sorted."""
    if record(state, setting, context, cost, ticks):
        refit(state, context)


@kernel
def record(state: State, setting: int, context: np.ndarray, cost: float, ticks: np.ndarray) -> bool:
    """The quick part of `learn`. Returns whether a `refit` is due."""
    slot = remember(state, setting, context, cost, ticks)
    due = False
    for row in range(TIME if state.status[0]["deadline"] < math.inf else COST, COST + 1):
        reading = state.readings[row, slot]
        node = reading["surface"]
        _observe(state, node, setting, reading["value"] - context_effect(state.slopes, node, context))
        due |= _is_due(state.surfaces[node])
    return due


def refit(state: State, context: np.ndarray) -> None:
    """Fit the surfaces that are due. Compiling this too would cost seconds to save microseconds."""
    node = _next_fit(state, context, -1)
    while node >= 0:
        for cell in review(state, node) if len(context) else (node,):
            evidence = gather(state, cell)
            smooth(state, cell, evidence.groups)
            if cell == TIME:
                fit_tails(state, evidence)
            node = _next_fit(state, context, cell)


@routine
def remember(state: State, setting: int, context: np.ndarray, cost: float, ticks: np.ndarray) -> int:
    """Write a trial into the rings, over the oldest, and return its slot."""
    status = state.status[0]
    slot = status["trials"] % len(state.trials)
    status["trials"] += 1
    status["open"] = max(0, min(status["open"], 32) - 2)  # Two, so that abandoned trials are forgotten.
    state.trials[slot]["setting"] = setting
    for feature in range(len(context)):
        state.contexts[slot, feature] = context[feature]
    log_time = note_ticks(state, slot, ticks)
    cost = min(max(cost, -_LARGEST_COST), _LARGEST_COST) if math.isfinite(cost) else math.inf
    for row in range(2):
        node = locate(state.partition.nodes, row, context)
        surface, reading = state.surfaces[node], state.readings[row, slot]
        reading["value"], reading["surface"], reading["wear"] = log_time if row == TIME else cost, node, 0.0
        reading["level"], reading["changes"] = surface["level"], surface["changes"]
    return slot


@inlined
def _observe(state: State, node: int, setting: int, reading: float) -> None:
    """Look for a change, and move one setting's belief by a Kalman step."""
    surface, beliefs = state.surfaces[node], state.beliefs[node]
    surface["trials"] += 1
    surface["unfitted"] += 1
    surface["steady"] += 1
    surface["credit"] = min(surface["credit"] + 1.0 / _FIT_EVERY, MAX_CREDIT)
    # A surprise at the first try of a setting shows that the model was wrong, not that costs have changed.
    telling = node == TIME or beliefs[TRIED, setting] > 0
    beliefs[TRIED, setting] = surface["trials"]
    if not surface["scale"]:
        return
    value = (reading - surface["level"] - surface["anchor"]) / surface["scale"]
    mean, variance = beliefs[MEAN, setting], beliefs[VARIANCE, setting]
    error = (value if node == TIME else squash(value)) - mean
    spread = variance + noise_variance(state.weights, node, mean)
    spread += state.weights[node, WANDER] * surface["unfitted"]
    onset = watch(state, node, error, spread) if telling and surface["scale"] > TINY else -1
    if onset >= 0:
        mark_change(state, node, onset, value - mean)
    surface["last_error"] = value - mean
    # Noise is judged at the lower of the two, so a setting that was bad and now does well is tried again.
    gain = variance / (variance + trusted_noise(state.weights, node, min(mean, value)))
    limit = 3.0 * math.sqrt(spread)
    beliefs[MEAN, setting] += gain * min(max(error, -limit), limit)
    beliefs[VARIANCE, setting] *= 1.0 - gain
    # Tiny corrections are no news, or a loop without noise would spend all its fits on them.
    surface["news"] += (
        gain**2 * variance / (variance + 1e-4) + 0.2 * (abs(error) > limit + 0.02) + (onset >= 0)
    )
    if node != TIME:
        beliefs[PENDING, setting] = max(0.0, beliefs[PENDING, setting] - 1.0)
        set_bounds(state, node, setting, setting + 1)


@inlined
def _is_due(surface: np.void) -> bool:
    """Whether it has learned enough since its last fit, and can afford another."""
    overdue = surface["unfitted"] > min(surface["trials"] // 4, 2 * _FIT_EVERY)
    return (overdue | (surface["news"] > _ENOUGH_NEWS)) & (surface["credit"] >= 1.0)


@kernel
def _next_fit(state: State, context: np.ndarray, fitted: int) -> int:
    """Finish with the surface that was just fitted, and return the next that is due. -1 stands for none."""
    if fitted >= 0:
        surface = state.surfaces[fitted]
        surface["unfitted"], surface["news"], surface["credit"] = 0, 0.0, surface["credit"] - 1.0
    if fitted >= COST:
        for setting in range(0 if state.status[0]["open"] else state.beliefs.shape[2]):
            state.beliefs[fitted, PENDING, setting] = 0.0
        set_bounds(state, fitted, 0, state.beliefs.shape[2])
    for row in range(2):
        node = locate(state.partition.nodes, row, context)
        if _is_due(state.surfaces[node]):
            return node
    return -1
