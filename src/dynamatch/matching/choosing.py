"""Which setting to try next, and which to recommend, given the beliefs about cost and time.

The rule is GP-LCB (Srinivas, Krause, Kakade and Seeger, 2010) under a chance constraint on time: of the
settings that should keep the deadline, try the one with the lowest confidence bound on its cost. Old evidence
fades, which widens the bounds (Bogunovic, Scarlett and Cevher, 2016). A Gaussian process does not expect
cliffs or silent jumps, so a bound also gets a bonus for being stale, as in Dyna-Q+ (Sutton, 1990).
"""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.matching.evidence import context_effect
from dynamatch.matching.state import (
    BOUND,
    COST,
    MEAN,
    NOISE,
    PENALTY,
    PENDING,
    SURCHARGE,
    TIME,
    VARIANCE,
    State,
)
from dynamatch.partition.trees import locate
from dynamatch.randomness import normal, uniform

_JITTER = 1e-9  # Keeps a variance above zero.


@kernel
def choose(state: State, context: np.ndarray) -> int:
    """The setting to try next."""
    status = state.status[0]
    node = locate(state.partition.nodes, COST, context)
    untimed = status["deadline"] < math.inf and state.surfaces[TIME]["trials"] == 0
    if status["start"] >= 0 and (untimed or not status["started"]):
        chosen = status["start"]
    else:
        headroom = -math.inf if untimed else _headroom(state, context)
        chosen = _lowest_bound(state, node, headroom, len(context) > 0)
        if chosen < 0:
            chosen = _quickest(state, node, 0.0, False)
            if not untimed and _tail(state, chosen, 0.0) > headroom:
                chosen = _quickest(state, node, -state.tuning[0]["optimism"], False)
    # Other open trials should look elsewhere, as though this one had come back as expected.
    state.beliefs[node, PENDING, chosen] += 1.0
    set_bounds(state, node, chosen, chosen + 1)
    status["open"] += 1
    status["started"] = 1
    return chosen


@kernel
def recommend(state: State, context: np.ndarray) -> tuple[int, bool]:
    """The best setting by what is known, and whether it meets the deadline. If none does, the quickest."""
    status, node = state.status[0], locate(state.partition.nodes, COST, context)
    timed, best = state.surfaces[TIME]["trials"] > 0, incumbent(state, node, context)
    if status["trials"] == 0 or best < 0:
        if status["start"] >= 0:
            return status["start"], True
        if status["deadline"] < math.inf or best < 0:
            return _quickest(state, node, 0.0, False), True
    return best, not timed or _tail(state, best, 0.0) <= _headroom(state, context)


@routine
def incumbent(state: State, node: int, context: np.ndarray) -> int:
    """The setting whose cost is most surely low, of those that keep the deadline; or the quickest; or -1."""
    status, costs = state.status[0], state.beliefs[node]
    only_tried = status["ranged"] != 0 or status["max_step"] < math.inf
    headroom = _headroom(state, context) if state.surfaces[TIME]["trials"] else math.inf
    best, lowest = -1, math.inf
    for setting in range(status["settings"]):
        if _is_offered(state, node, setting, only_tried):
            cost = costs[MEAN, setting] + math.sqrt(costs[VARIANCE, setting]) + costs[PENALTY, setting]
            if cost < lowest and _tail(state, setting, state.tuning[0]["time_doubt"]) <= headroom:
                best, lowest = setting, cost
    return best if best >= 0 else _quickest(state, node, 0.0, only_tried)


@routine
def set_bounds(state: State, node: int, first: int, end: int) -> None:
    """Work out how little each of some settings could plausibly cost."""
    beliefs, noise = state.beliefs[node], state.weights[node, NOISE] + _JITTER
    # Without this, a large grid with no pattern would be explored for ever.
    tuning = state.tuning[0]
    usual = tuning["optimism"] / (1.0 + (state.surfaces[node]["spent"] / tuning["overspent"]) ** 2)
    for setting in range(first, end):
        variance = beliefs[VARIANCE, setting]
        variance /= 1.0 + beliefs[PENDING, setting] * variance / noise
        optimism = usual + state.tie_breaks[setting]
        charges = beliefs[PENALTY, setting] + beliefs[SURCHARGE, setting]
        beliefs[BOUND, setting] = beliefs[MEAN, setting] + charges - optimism * math.sqrt(variance)


@routine
def give_bonuses(state: State, node: int, groups: np.ndarray, best: int) -> None:
    """Lower the bounds of stale settings, and of the `best`'s neighbours that are untried since a change."""
    surface, tuning, surcharges = state.surfaces[node], state.tuning[0], state.beliefs[node, SURCHARGE]
    settings, age = state.status[0]["settings"], min(surface["trials"], len(state.trials))
    staleness = age / (age + tuning["recheck_trials"])
    share = tuning["recheck"] * min(1.0, tuning["few_settings"] / settings) ** 2
    # Where a fit cannot hold them all, repeating a setting teaches more than trying one much like it.
    novelty = tuning["resolution"] * math.sqrt(state.weights[node, NOISE]) * (settings > tuning["max_groups"])
    for setting in range(0 if state.status[0]["ranged"] else settings):
        steps = 0.0
        for knob in range(len(state.axes)):
            steps += abs(state.values[setting, knob] - state.values[max(best, 0), knob])
        if surcharges[setting] < math.inf:
            surcharges[setting] = novelty - max(
                staleness * share, neighbour_bonus(state, age) * (steps == 1.0)
            )
    for index in range(len(groups) - 1, -1, -1):
        group = groups[index]
        if group["changes"] == surface["changes"] and surcharges[group["setting"]] < math.inf:
            surcharges[group["setting"]] = -share * group["first_age"] / (age + tuning["recheck_trials"])


@routine
def neighbour_bonus(state: State, age: int) -> float:
    """For a setting one step from the best, which has gone untried for so many trials."""
    tuning = state.tuning[0]
    return tuning["neighbour"] / max(len(state.axes), 2) * age / (age + tuning["recheck_trials"])


@inlined
def _lowest_bound(state: State, node: int, headroom: float, contextual: bool) -> int:
    """The setting with the lowest bound among those that may keep the deadline, or -1."""
    status, tuning = state.status[0], state.tuning[0]
    # With misses to spare, doubt about a setting's time is a reason to try it. In debt, it rules it out.
    spare = status["slack"] - status["open"] / 2 - tuning["miss_reserve"]
    doubt = min(max(-spare, -tuning["most_daring"]), tuning["most_caution"])
    # Only trying rivals all over a cell can show that one of them is better in a part of it.
    share = tuning["probing"] / (1.0 + state.surfaces[node]["trials"] / tuning["probing_trials"])
    probing = contextual and uniform(state.random) < share
    bounds, chosen, lowest = state.beliefs[node, BOUND], -1, math.inf
    times, noise = state.beliefs[TIME], state.weights[TIME, NOISE]
    for setting in range(status["settings"]):
        bound = bounds[setting] + (tuning["perturbation"] * normal(state.random) if probing else 0.0)
        if bound < lowest and headroom < math.inf:
            if _tail(state, setting, doubt) > headroom:
                continue
            margin = (headroom - times[MEAN, setting]) / math.sqrt(2.0 * (times[VARIANCE, setting] + noise))
            bound += tuning["miss_cost"] * math.erfc(margin) / 2.0
        if bound < lowest:
            chosen, lowest = setting, bound
    return chosen


@routine
def _quickest(state: State, node: int, doubt: float, only_tried: bool) -> int:
    """Of those that tie, as they may before any trial, the one that is guessed to cost least."""
    chosen, lowest = -1, math.inf
    for setting in range(state.status[0]["settings"]):
        time = _tail(state, setting, doubt) + _JITTER * state.guesses[COST, setting]
        if time < lowest and _is_offered(state, node, setting, only_tried):
            chosen, lowest = setting, time
    return chosen if only_tried else max(chosen, 0)


@routine
def _is_offered(state: State, node: int, setting: int, only_tried: bool) -> bool:
    return state.beliefs[node, SURCHARGE, setting] < math.inf and (state.told[setting] > 0 or not only_tried)


@routine
def _tail(state: State, setting: int, doubt: float) -> float:
    """The log time that all but `miss_rate` of its ticks keep to, plus `doubt` deviations."""
    times = state.beliefs[TIME]
    return times[MEAN, setting] + state.tails[setting] + doubt * math.sqrt(times[VARIANCE, setting])


@routine
def _headroom(state: State, context: np.ndarray) -> float:
    """The deadline, in the unit of the time surface."""
    surface = state.surfaces[TIME]
    origin = surface["level"] + surface["anchor"] + context_effect(state.slopes, TIME, context)
    return math.log(state.status[0]["deadline"]) - origin
