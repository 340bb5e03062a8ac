"""Which setting to try next, and which to recommend, given the beliefs about cost and time.

Costs here are in the surface's unit, in which an ordinary setting costs 1 more than the best.
"""

import math

import numpy as np

from dynamatch.compiling import inlined, live_kernel, routine
from dynamatch.matching.evidence import context_effect
from dynamatch.matching.state import (
    BOUND,
    COST,
    MEAN,
    NOISE,
    PENDING,
    TIE_BREAK,
    TIME,
    TRIED,
    VARIANCE,
    State,
)
from dynamatch.partition.trees import locate
from dynamatch.randomness import normal, uniform

_OPTIMISM = 0.9  # Standard deviations by which any uncertain cost is given the benefit of the doubt.
_CURIOSITY = 0.25  # More of them, per log of trials, where one trial would settle the doubt.
_THOROUGHNESS = 5.0  # And more where it would not, shared among the settings: a small grid can afford it.
_MISS_COST = 0.7  # Between settings that both keep the miss rate, fewer misses are worth this much each.
_SCOUTING = 0.85  # Spent on rechecking each of a few settings, while the count of trials grows e-fold,
_STEADY_SCOUTING = 0.001  # and per trial for ever.
_PROBING = 0.3  # The share of a young cell's trials that go to rivals picked at random.


@live_kernel
def choose(state: State, context: np.ndarray) -> int:
    """The setting to try next: the one that could cost least, among those that the miss budget allows."""
    status = state.status[0]
    node = locate(state.partition.nodes, COST, context)
    pending = state.beliefs[node, PENDING]
    if status["trials"] == 0 and status["deadline"] < math.inf:
        chosen = status["start"] if status["start"] >= 0 else _quickest(state)
    elif status["trials"] == 0 and status["start"] >= 0 and not pending[status["start"]]:
        chosen = status["start"]
    else:
        chosen = _explore(state, node, context)
    # Other open trials should look elsewhere, as though this one had come back as expected.
    pending[chosen] += 1.0
    set_bounds(state, node, chosen, chosen + 1)
    status["open"] += 1
    return chosen


@live_kernel
def recommend(state: State, context: np.ndarray) -> tuple[int, bool]:
    """The best setting by what is known, and whether it meets the deadline. If none does, the quickest."""
    status, times = state.status[0], state.beliefs[TIME]
    if status["trials"] == 0 and (status["deadline"] < math.inf or status["start"] >= 0):
        return status["start"] if status["start"] >= 0 else _quickest(state), True
    costs = state.beliefs[locate(state.partition.nodes, COST, context)]
    headroom, best, lowest = _headroom(state, context), -1, math.inf
    for setting in range(costs.shape[1]):
        cost = costs[MEAN, setting] + math.sqrt(costs[VARIANCE, setting])
        if cost < lowest and _tail(times, setting, -0.5) <= headroom:
            best, lowest = setting, cost
    if best >= 0:
        return best, True
    best = _quickest(state)
    return best, _tail(times, best, 0.0) <= headroom


@routine
def set_bounds(state: State, node: int, first: int, end: int) -> None:
    """Work out how little each of a range of settings could plausibly cost."""
    beliefs, surface = state.beliefs[node], state.surfaces[node]
    noise = state.weights[node, NOISE] + 1e-9
    if_quick = 0.5 + _CURIOSITY * math.log(1.0 + surface["steady"])
    if_slow = _THOROUGHNESS * math.log(1.0 + surface["trials"]) / beliefs.shape[1]
    for setting in range(first, end):
        variance = beliefs[VARIANCE, setting]
        variance /= 1.0 + beliefs[PENDING, setting] * variance / noise
        settled = variance / (variance + noise)  # The share of the doubt that one trial would remove.
        optimism = _OPTIMISM + settled * math.sqrt(settled) * if_quick + (1.0 - settled) * if_slow
        optimism += state.guesses[TIE_BREAK, setting]
        beliefs[BOUND, setting] = beliefs[MEAN, setting] - optimism * math.sqrt(variance)


@inlined
def _explore(state: State, node: int, context: np.ndarray) -> int:
    surface, headroom = state.surfaces[node], _headroom(state, context)
    # In a small grid every setting is checked again from time to time. A large one can only be sampled.
    settings = state.beliefs.shape[2]
    scouting = _SCOUTING * (min(settings - 1, 8) if settings <= 12 else 2) / (surface["trials"] + 120)
    surface["allowance"] = min(surface["allowance"] + _STEADY_SCOUTING + scouting, 1.0)
    # Only trying rivals all over a cell can show that one of them is better in a part of it.
    probing = len(context) > 0 and uniform(state.random) < max(0.02, _PROBING / (1 + surface["trials"] / 150))
    favourite = _cheapest(state, node, headroom, probing)
    if favourite < 0:
        return _escape(state, headroom)
    if surface["steady"] >= surface["revisit_at"] > 0:
        # What spoiled the former favourite may have passed, without a sign in the present one.
        surface["revisit_at"] = 30 + surface["steady"] * 3 // 2
        if _tail(state.beliefs[TIME], surface["former"], 0.0) <= headroom:
            return surface["former"]
    return _scout(state, node, headroom, favourite) if surface["allowance"] > 0.0 else favourite


@routine
def _cheapest(state: State, node: int, headroom: float, probing: bool) -> int:
    """The setting with the lowest bound among those that may fit, or -1."""
    status, costs, times = state.status[0], state.beliefs[node], state.beliefs[TIME]
    # With misses to spare, doubt about a setting's time is a reason to try it. In debt, it rules it out.
    spare = status["slack"] - 0.5 * status["open"]
    daring, caution = 0.8 * math.log(min(max(spare, 0.08), 4.0)), min(max(-0.2 * spare, 0.0), 0.3)
    chosen, lowest = -1, math.inf
    for setting in range(costs.shape[1]):
        bound = costs[BOUND, setting] + (0.5 * normal(state.random) if probing else 0.0)
        if bound < lowest and headroom < math.inf:
            if _tail(times, setting, daring) + caution * times[BOUND, setting] > headroom:
                continue
            spread = math.sqrt(2.0 * (times[VARIANCE, setting] + state.weights[TIME, NOISE]))
            margin = (headroom - times[MEAN, setting]) / spread
            bound += _MISS_COST * 0.5 * math.erfc(margin) if margin < 2.5 else 0.0
        if bound < lowest:
            chosen, lowest = setting, bound
    return chosen


@routine
def _scout(state: State, node: int, headroom: float, favourite: int) -> int:
    """The setting that teaches most for its cost. This guards against a model that is sure and wrong."""
    costs, times = state.beliefs[node], state.beliefs[TIME]
    daring = min(max(state.status[0]["slack"] - 1.5, -2.0), 1.0)
    chosen, highest, paid = favourite, 0.0, 0.5
    for setting in range(costs.shape[1]):
        price = math.sqrt(0.2 + max(costs[MEAN, setting] - costs[MEAN, favourite], 0.0))
        worth = costs[VARIANCE, setting] * (state.surfaces[node]["trials"] - costs[TRIED, setting]) / price**2
        if worth > highest and not costs[PENDING, setting] and _tail(times, setting, daring) <= headroom:
            chosen, highest, paid = setting, worth, price
    state.surfaces[node]["allowance"] -= paid
    return chosen


@routine
def _escape(state: State, headroom: float) -> int:
    """The quickest setting; or, if even that misses, the nearest in time of any that might be quicker."""
    times, quickest = state.beliefs[TIME], _quickest(state)
    chosen, lowest, to_beat = quickest, math.inf, _tail(times, quickest, 0.0)
    if to_beat > headroom:
        for setting in range(times.shape[1]):
            time = _tail(times, setting, 0.0)
            if setting != quickest and time < lowest and _tail(times, setting, 3.0) < to_beat - 0.1:
                chosen, lowest = setting, time
    return chosen


@routine
def _quickest(state: State) -> int:
    chosen, lowest = 0, math.inf
    for setting in range(state.beliefs.shape[2]):
        time = _tail(state.beliefs[TIME], setting, 0.0) + 1e-6 * state.guesses[COST, setting]
        if time < lowest:
            chosen, lowest = setting, time
    return chosen


@routine
def _tail(times: np.ndarray, setting: int, daring: float) -> float:
    """The log time that all but `miss_rate` of its ticks keep to, if it is `daring` deviations too high."""
    return times[MEAN, setting] + times[BOUND, setting] - daring * math.sqrt(times[VARIANCE, setting])


@inlined
def _headroom(state: State, context: np.ndarray) -> float:
    """The deadline, in the unit of the time surface."""
    surface = state.surfaces[TIME]
    origin = surface["level"] + surface["anchor"] + context_effect(state.slopes, TIME, context)
    return math.log(state.status[0]["deadline"]) - origin
