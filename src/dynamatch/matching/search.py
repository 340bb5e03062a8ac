"""The Matcher's three operations, as kernels that other compiled code can call too.

A setting is its number in the `Grid`. `context` is a float64 array with as many features as the state
was made for, which may be none. Between fits, a trial moves only its own setting's belief, which is quick.
A fit shares the news among all settings, and comes as soon as there is enough of it.
"""

import math

import numpy as np

from dynamatch.compiling import kernel, routine
from dynamatch.matching.changes import mark_change, watch
from dynamatch.matching.contexts import split_if_best_differs
from dynamatch.matching.evidence import TINY, context_effect, gather, squash
from dynamatch.matching.smoothing import noise_variance, smooth
from dynamatch.matching.stages import stage
from dynamatch.matching.state import (
    BOUND,
    COST,
    MEAN,
    PENDING,
    TIE_BREAK,
    TIME,
    VARIANCE,
    WANDER,
    State,
)
from dynamatch.matching.timing import fit_tails, note_ticks
from dynamatch.partition.trees import has_room, locate
from dynamatch.randomness import normal, uniform

_OPTIMISM = 2.0  # Standard deviations by which an uncertain cost is given the benefit of the doubt.
_FIT_EVERY = 100  # Trials that pay for one fit, in the long run.
_LARGEST = 1e290
OPT = 1.0
RISK = 0.3
NEWS = 0.5
PROBE = 0.3
PSD = 0.5
BG = 0.0


@kernel
def choose(state: State, context: np.ndarray) -> int:
    """The setting to try next: the one that could cost least, among those that the miss budget allows."""
    status = state.status[0]
    node = locate(state.partition.nodes, COST, context)
    beliefs, surface = state.beliefs[node], state.surfaces[node]
    timed = status["deadline"] < math.inf
    if status["trials"] == 0 and status["start"] >= 0 and (timed or not beliefs[PENDING, status["start"]]):
        chosen = status["start"]
    elif status["trials"] == 0 and timed:
        chosen = _quickest(state)
    else:
        # Only trying rivals all over a cell can show that one of them is better in a part of it.
        probing = len(context) and uniform(state.random) < max(
            0.02, PROBE / (1.0 + surface["trials"] / 150.0)
        )
        chosen = _cheapest(state, node, _headroom(state, context), PSD if probing else 0.0)
    # Other open trials should look elsewhere, as though this one had come back as expected.
    beliefs[PENDING, chosen] += 1.0
    _set_bound(state, node, chosen)
    status["open"] += 1
    return chosen


@kernel
def recommend(state: State, context: np.ndarray) -> tuple[int, bool]:
    """The best setting by what is known, and whether it meets the deadline. If none does, the quickest."""
    status, times = state.status[0], state.beliefs[TIME]
    timed = status["deadline"] < math.inf
    if status["trials"] == 0 and (timed or status["start"] >= 0):
        return status["start"] if status["start"] >= 0 else _quickest(state), True
    costs = state.beliefs[locate(state.partition.nodes, COST, context)]
    headroom, best, lowest = _headroom(state, context), -1, math.inf
    for setting in range(costs.shape[1]):
        slowest = times[MEAN, setting] + times[BOUND, setting] + 0.5 * math.sqrt(times[VARIANCE, setting])
        cost = costs[MEAN, setting] + math.sqrt(costs[VARIANCE, setting])
        if slowest <= headroom and cost < lowest:
            best, lowest = setting, cost
    if best >= 0:
        return best, True
    best = _quickest(state)
    return best, times[MEAN, best] + times[BOUND, best] <= headroom


@kernel
def learn(state: State, setting: int, context: np.ndarray, cost: float, ticks: np.ndarray) -> None:
    """Take in one trial. `ticks` holds at least one time in seconds, and may be left sorted."""
    status = state.status[0]
    slot = status["trials"] % len(state.trials)
    status["trials"] += 1
    status["open"] = max(0, min(status["open"], 32) - 2)  # Two, so that abandoned trials are forgotten.
    state.trials[slot]["setting"] = setting
    for feature in range(len(context)):
        state.contexts[slot, feature] = context[feature]
    log_time = note_ticks(state, slot, ticks)
    cost = min(max(cost, -_LARGEST), _LARGEST) if math.isfinite(cost) else math.inf
    for row in range(2):
        node = locate(state.partition.nodes, row, context)
        surface, reading = state.surfaces[node], state.readings[row, slot]
        reading["value"], reading["surface"], reading["wear"] = log_time if row == TIME else cost, node, 0.0
        reading["level"], reading["changes"] = surface["level"], surface["changes"]
        if row == COST or status["deadline"] < math.inf:
            _observe(state, node, setting, reading["value"] - context_effect(state.slopes, node, context))
            overdue = surface["unfitted"] > min(surface["trials"] // 6, 2 * _FIT_EVERY)
            if (overdue or surface["news"] > NEWS) and surface["credit"] >= 1.0:
                _refit(state, node)


@routine
def _observe(state: State, node: int, setting: int, value: float) -> None:
    surface, beliefs = state.surfaces[node], state.beliefs[node]
    surface["trials"] += 1
    surface["unfitted"] += 1
    surface["credit"] = min(surface["credit"] + 1.0 / _FIT_EVERY, 60.0)
    if surface["scale"] > 0.0:
        value = (value - surface["level"] - surface["anchor"]) / surface["scale"]
        mean, variance = beliefs[MEAN, setting], beliefs[VARIANCE, setting]
        noise = noise_variance(state.weights, node, mean)
        error = (value if node == TIME else squash(value)) - mean
        spread = variance + noise + state.weights[node, WANDER] * surface["unfitted"] / 100.0
        onset = watch(state, node, error, spread) if surface["scale"] > TINY else -1
        if onset >= 0:
            mark_change(state, node, onset, value - mean)
            surface["news"] = math.inf
        surface["last_error"] = value - mean
        gain, limit = variance / (variance + noise), 3.0 * math.sqrt(spread)
        beliefs[MEAN, setting] += gain * min(max(error, -limit), limit)
        beliefs[VARIANCE, setting] *= 1.0 - gain
        surface["news"] += gain**2 + 0.3 * (abs(error) > limit)
        if node != TIME:
            beliefs[PENDING, setting] = max(0.0, beliefs[PENDING, setting] - 1.0)
            _set_bound(state, node, setting)


@stage
def _refit(state: State, node: int) -> None:
    surface = state.surfaces[node]
    surface["credit"] -= 1.0
    evidence = gather(state, node)
    if node != TIME and state.contexts.shape[1] and has_room(state.partition):
        if surface["trials"] >= surface["split_at"]:
            surface["split_at"] = surface["trials"] + min(12 + surface["trials"] // 8, 256)
            child = split_if_best_differs(state, node, evidence)
            if child:
                for cell in range(child, child + 2):
                    evidence = gather(state, cell)
                    state.surfaces[cell]["trials"] = len(evidence.members)
                    state.surfaces[cell]["split_at"], state.surfaces[cell]["credit"] = 0, 30.0
                    _fit(state, cell, evidence.groups)
                return
    _fit(state, node, evidence.groups)
    if node == TIME:
        fit_tails(state, evidence)


@stage
def _fit(state: State, node: int, groups: np.ndarray) -> None:
    state.surfaces[node]["unfitted"], state.surfaces[node]["news"] = 0, 0.0
    smooth(state, node, groups, 2 if state.surfaces[node]["trials"] < 30 else 1)
    if node != TIME:
        for setting in range(state.beliefs.shape[2]):
            if not state.status[0]["open"]:
                state.beliefs[node, PENDING, setting] = 0.0
            _set_bound(state, node, setting)


@routine
def _set_bound(state: State, node: int, setting: int) -> None:
    beliefs = state.beliefs[node]
    variance = beliefs[VARIANCE, setting]
    variance /= 1.0 + beliefs[PENDING, setting] * variance / max(
        noise_variance(state.weights, node, 0.0), 1e-8
    )
    beliefs[BOUND, setting] = beliefs[MEAN, setting] - _OPTIMISM * math.sqrt(variance)
    beliefs[BOUND, setting] += state.guesses[TIE_BREAK, setting] * math.sqrt(variance)


@routine
def _headroom(state: State, context: np.ndarray) -> float:
    """The deadline, in the unit of the time surface."""
    surface = state.surfaces[TIME]
    origin = surface["level"] + surface["anchor"] + context_effect(state.slopes, TIME, context)
    return math.log(state.status[0]["deadline"]) - origin


@routine
def _cheapest(state: State, node: int, headroom: float, jitter: float) -> int:
    status, costs, times = state.status[0], state.beliefs[node], state.beliefs[TIME]
    # With misses to spare, doubt about a setting's time is a reason to try it. In debt, it rules it out.
    spare = status["slack"] - status["open"] * 0.5
    daring = min(max(spare - 0.5, -2.0), OPT)
    stretch = 1.0 + min(max(-0.2 * spare, 0.0), 0.3)
    chosen, lowest = -1, math.inf
    for setting in range(costs.shape[1]):
        bound = costs[BOUND, setting]
        if jitter:
            bound += jitter * normal(state.random)
        if bound >= lowest:
            continue
        if headroom < math.inf:
            gap = headroom - times[MEAN, setting] - stretch * times[BOUND, setting]
            deviation = math.sqrt(times[VARIANCE, setting])
            if gap + daring * deviation < 0.0:
                continue
            bound += RISK * min(max(0.5 - 0.4 * (gap + times[BOUND, setting]) / deviation, 0.0), 1.0)
        if bound < lowest:
            chosen, lowest = setting, bound
    return chosen if chosen >= 0 else _quickest(state, 1.0)


@routine
def _quickest(state: State, optimism: float = 0.0) -> int:
    times, costs = state.beliefs[TIME], state.guesses[COST]
    chosen, lowest = 0, math.inf
    for setting in range(times.shape[1]):
        time = times[MEAN, setting] + times[BOUND, setting] - optimism * math.sqrt(times[VARIANCE, setting])
        if time + 1e-6 * costs[setting] < lowest:
            chosen, lowest = setting, time + 1e-6 * costs[setting]
    return chosen
