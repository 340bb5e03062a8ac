"""Which setting to try next, and which to recommend, given the beliefs about cost and time.

Costs here are in the surface's unit, in which an ordinary setting costs 1 more than the best.
"""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.matching.evidence import context_effect
from dynamatch.matching.state import (
    BOUND,
    COST,
    MEAN,
    MEMORY,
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

_OPTIMISM = 1.15  # Standard deviations by which any uncertain cost is given the benefit of the doubt.
_CURIOSITY = 0.06  # More of them, per root of steady trials, where one trial would settle the doubt.
_THOROUGHNESS = 144.0  # And more where it would not, over the cube of the settings: only a few can afford it.
_MISS_COST = 1.3  # Between settings that both keep the miss rate, fewer misses are worth this much each.
_FEW = 12  # Up to this many settings, each is checked again from time to time. More can only be sampled.
# A cell has an allowance for exploring. It earns this much per rival while its count of trials grows e-fold,
_SCOUTING, _STEADY_SCOUTING = 0.8, 6e-4  # and this much per trial for ever.
_CHARGE = 0.4  # The share of an optimistic choice's cost that comes out of it, unless settings are few.
_DEEP_DEBT = 5.0  # The debt that halves optimism. Otherwise a large rough grid would be explored for ever.
_FORGIVEN = 0.003  # The share of a debt that lapses with each trial.
_PATIENCE = 100.0  # Steady trials before it tries a neighbour that is expected to cost 1 more.
_BEATEN, _RECENT = 8, 64  # A rival that beats so many of the favourite's, among so many trials, goes again.
_PROBING = 0.3  # The share of a young cell's trials that go to rivals picked at random.


@kernel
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


@kernel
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
    if_quick = 0.45 + _CURIOSITY * math.sqrt(min(surface["steady"], MEMORY))
    if_slow = _THOROUGHNESS * math.log(1.0 + surface["trials"]) / max(beliefs.shape[1], 4) ** 3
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
    settings = state.beliefs.shape[2]
    scouting = _SCOUTING * (min(settings - 1, 8) if settings <= _FEW else 1) / (surface["trials"] + 200)
    earned = _STEADY_SCOUTING + scouting - _FORGIVEN * min(surface["allowance"], 0.0)
    surface["allowance"] = min(surface["allowance"] + earned, 1.0)
    # Only trying rivals all over a cell can show that one of them is better in a part of it.
    probing = len(context) > 0 and uniform(state.random) < max(0.02, _PROBING / (1 + surface["trials"] / 150))
    favourite = _cheapest(state, node, headroom, probing)
    if favourite < 0:
        return _escape(state, headroom)
    if surface["steady"] >= surface["revisit_at"] > 0:
        # What spoiled the former favourite may have passed, without a sign in the present one.
        surface["revisit_at"] = 16 + surface["steady"] * 7 // 6
        if _tail(state.beliefs[TIME], surface["former"], 0.0) <= headroom:
            return surface["former"]
    rival = _latest_winner(state, node, favourite)
    rival = rival if rival >= 0 else _unknown_neighbour(state, node, favourite)
    if rival >= 0 and _tail(state.beliefs[TIME], rival, 0.0) <= headroom:
        return rival
    return _scout(state, node, headroom, favourite) if surface["allowance"] > 0.0 else favourite


@routine
def _cheapest(state: State, node: int, headroom: float, probing: bool) -> int:
    """The setting with the lowest bound among those that may fit, or -1."""
    status, surface = state.status[0], state.surfaces[node]
    costs, times = state.beliefs[node], state.beliefs[TIME]
    # With misses to spare, doubt about a setting's time is a reason to try it. In debt, it rules it out.
    spare = status["slack"] - 0.5 * status["open"]
    daring = 0.7 * math.log(min(max(2.4 * spare, 0.08), 3.0))
    caution = min(max(-0.2 * spare, 0.0), 0.3) - min(max(0.25 * (spare - 1.5), 0.0), 0.25)
    boldness = 1.0 / (1.0 + (min(surface["allowance"], 0.0) / _DEEP_DEBT) ** 2)
    chosen, lowest, least_mean = -1, math.inf, math.inf
    for setting in range(costs.shape[1]):
        mean = costs[MEAN, setting]
        bound = mean + boldness * (costs[BOUND, setting] - mean)
        bound += 0.5 * normal(state.random) if probing else 0.0
        if (bound < lowest or mean < least_mean) and headroom < math.inf:
            if _tail(times, setting, daring) + caution * times[BOUND, setting] > headroom:
                continue
            spread = math.sqrt(2.0 * (times[VARIANCE, setting] + state.weights[TIME, NOISE]))
            margin = (headroom - times[MEAN, setting]) / spread
            bound += _MISS_COST * 0.5 * math.erfc(margin) if margin < 2.5 else 0.0
        least_mean = min(least_mean, mean)
        if bound < lowest:
            chosen, lowest = setting, bound
    if chosen >= 0 and not probing and costs.shape[1] > _FEW:
        surface["allowance"] -= _CHARGE * max(costs[MEAN, chosen] - least_mean - 0.07, 0.0)
    return chosen


@routine
def _latest_winner(state: State, node: int, favourite: int) -> int:
    """The last trial's setting, if it beat all of the favourite's recent trials. Else -1.

    The model may take that for a fluke, if the setting used to be bad or all costs used to be noisy.
    """
    last, readings = state.status[0]["trials"] - 1, state.readings[COST]
    setting, to_beat, beaten = state.trials[last % MEMORY]["setting"], math.inf, 0
    if setting == favourite or state.beliefs[node, PENDING, setting]:
        return -1
    for trial in range(last, max(last - _RECENT, -1), -1):
        slot = trial % MEMORY
        if readings[slot]["surface"] != node:
            continue
        cost = readings[slot]["value"] - context_effect(state.slopes, node, state.contexts[slot])
        if trial == last:
            to_beat = cost
        elif state.trials[slot]["setting"] == favourite:
            if cost <= to_beat:
                return -1
            beaten += 1
    return setting if beaten >= _BEATEN else -1


@routine
def _unknown_neighbour(state: State, node: int, favourite: int) -> int:
    """Now and then, a setting one step from the favourite and untried since the last change. Else -1.

    The best setting often lies at the edge of a cliff, which a smooth model spreads over it.
    """
    surface, costs, places = state.surfaces[node], state.beliefs[node], state.geometry
    turn, knobs = surface["trials"] // 4, len(places) // 2
    if surface["trials"] % 4 or costs[TRIED, favourite] < surface["trials"]:
        return -1
    along, side, nearest, least = turn // 2 % knobs, 1 - turn % 2 * 2, favourite, math.inf
    for setting in range(costs.shape[1]):
        step = side * (places[along, setting] - places[along, favourite])
        if 0.0 < step < least:
            differences = 0
            for knob in range(knobs):
                differences += places[knob, setting] != places[knob, favourite]
            nearest, least = (setting, step) if differences == 1 else (nearest, least)
    unknown = costs[TRIED, nearest] <= surface["trials"] - surface["steady"] and not costs[PENDING, nearest]
    affordable = _PATIENCE * (costs[MEAN, nearest] - costs[MEAN, favourite]) < surface["steady"]
    return nearest if unknown and affordable else -1


@routine
def _scout(state: State, node: int, headroom: float, favourite: int) -> int:
    """The setting that teaches most for its cost. This guards against a model that is sure and wrong."""
    costs, times, places = state.beliefs[node], state.beliefs[TIME], state.geometry
    daring = min(max(state.status[0]["slack"] - 0.3, -2.0), 0.7)
    chosen, highest, paid = favourite, 0.0, 0.5
    for setting in range(costs.shape[1]):
        price = math.sqrt(0.13 + max(costs[MEAN, setting] - costs[MEAN, favourite], 0.0))
        staleness = (state.surfaces[node]["trials"] - costs[TRIED, setting]) / (costs[TRIED, setting] + 28.0)
        # A best setting that drifts, or that had an unlucky start, is most often next to the favourite.
        apart = 0.0
        for knob in range(len(places) // 2):
            apart += min(abs(places[knob, setting] - places[knob, favourite]), 0.6)
        nearness = 1.0 + 3.3 / (1.0 + (apart / 0.37) ** 4)
        worth = math.sqrt(costs[VARIANCE, setting]) * staleness * nearness / price**3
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
