"""Where settings lie, which of them may be tried, and new ones to try along ranges.

Each cell keeps a few untried candidates, which are drawn afresh at each fit around its best setting, by
moving some of the knobs (DYCORS: Regis and Shoemaker, 2013) by steps of all sizes. So resolution is finest
where the cost is low. `max_step` makes that a trust region. A candidate that is told becomes a setting.
"""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.matching.calling import quick
from dynamatch.matching.choosing import give_bonuses, incumbent, neighbour_bonus, set_bounds
from dynamatch.matching.evidence import Evidence
from dynamatch.matching.state import (
    CANDIDATE,
    CANDIDATES,
    COST,
    MAX_CELLS,
    MEAN,
    NOISE,
    PENALTY,
    PENDING,
    SURCHARGE,
    TIME,
    VARIANCE,
    State,
)
from dynamatch.randomness import below, uniform

_INSIDE = 1.0 - 1e-9  # Keeps a step of the largest size within it after rounding.


@routine
def place_of(axis: np.void, value: float) -> float:
    """Numbers lie in [-1/2, 1/2]. Choices lie at least 1 apart, which counts as furthest."""
    low, high = axis["low"], axis["high"]
    if not axis["ordered"] or low == high:
        return value
    if axis["log"]:
        return (math.log(value) - math.log(low)) / (math.log(high) - math.log(low)) - 0.5
    return (value - low) / (high - low) - 0.5


@routine
def value_at(axis: np.void, place: float) -> float:
    """The value nearest to a place along an ordered knob."""
    low, high, share = axis["low"], axis["high"], place + 0.5
    if not 0.0 < share < 1.0:
        return low if share <= 0.0 else high
    value = low + share * (high - low)
    if axis["log"]:
        value = math.exp(math.log(low) + share * (math.log(high) - math.log(low)))
    return min(max(np.rint(value) if axis["integer"] else value, low), high)


@kernel
def describe(state: State, first: int, end: int) -> None:
    """Work out the geometry of some settings from their values, and forget all else about them."""
    tuning, knobs = state.tuning[0], len(state.axes)
    for setting in range(first, end):
        work = off_centre = 0.0
        for knob in range(knobs):
            axis, sizes, size = state.axes[knob], state.sizes[knob], 0.0
            place = place_of(axis, state.values[setting, knob])
            if axis["ordered"]:
                along = (place + 0.5) * (axis["points"] - 1)
                size = sizes[int(along)] + along % 1.0 * (sizes[int(along) + 1] - sizes[int(along)])
                work, off_centre = work + axis["count"] * size, off_centre + place**2 / knobs
            state.geometry[knob, setting], state.geometry[knobs + knob, setting] = place, size
        state.tie_breaks[setting] = tuning["tie_break"] * uniform(state.random)
        state.guesses[TIME, setting] = tuning["work_guess"] * work
        state.guesses[COST, setting] = tuning["edge_guess"] * off_centre
        for node in range(state.partition.size[0]):
            beliefs = state.beliefs[node]
            beliefs[MEAN, setting], beliefs[VARIANCE, setting] = state.guesses[min(node, COST), setting], 1.0
            beliefs[PENALTY, setting] = beliefs[PENDING, setting] = 0.0
            beliefs[SURCHARGE, setting] = math.inf
            set_bounds(state, node, setting, setting + 1)


@quick
@kernel
def admit(state: State, row: np.ndarray) -> int:
    """The number of the setting with these values, which is added if it is new. For ranges only."""
    status, candidate, oldest, kept = state.status[0], -1, -1, 0
    for setting in range(status["settings"]):
        knob = 0
        while knob < len(row) and state.values[setting, knob] == row[knob]:
            knob += 1
        if state.told[setting] == CANDIDATE:
            candidate = setting if knob == len(row) else candidate
        elif knob == len(row):
            return setting
        elif setting > 0:
            kept += 1
            oldest = setting if oldest < 0 or state.told[setting] < state.told[oldest] else oldest
    # Of more settings than there are remembered trials, no trial names the oldest.
    setting = oldest if kept + 1 >= len(state.told) - MAX_CELLS * CANDIDATES else status["settings"]
    status["settings"], state.told[setting] = max(status["settings"], setting + 1), 0
    for knob in range(len(row)):
        state.values[setting, knob] = row[knob]
    describe(state, setting, setting + 1)
    if candidate >= 0:
        state.tails[setting] = state.tails[candidate]
        for node in range(state.partition.size[0]):
            beliefs = state.beliefs[node]
            for belief in range(len(beliefs)):
                beliefs[belief, setting] = beliefs[belief, candidate]
            beliefs[SURCHARGE, setting] = 0.0 if beliefs[SURCHARGE, candidate] < math.inf else math.inf
            beliefs[SURCHARGE, candidate] = math.inf
            set_bounds(state, node, candidate, candidate + 1)
    return setting


@quick
@kernel
def offer(state: State, node: int, evidence: Evidence, context: np.ndarray) -> int:
    """Say which of the known settings a cell may try, and return the one that steps start from, or -1."""
    status, surcharges = state.status[0], state.beliefs[node, SURCHARGE]
    for setting in range(status["settings"]):
        if state.told[setting] != CANDIDATE:
            surcharges[setting] = math.inf
    for group in evidence.fitted:
        if group["value"] <= state.tuning[0]["extreme"]:
            surcharges[group["setting"]] = 0.0
    centre = incumbent(state, node, context)
    centre = centre if centre >= 0 else status["start"]
    if status["ranged"]:
        surcharges[0] = 0.0 if centre <= 0 else surcharges[0]
        for group in evidence.fitted:
            if centre < 0 or _is_within_step(state, centre, group["setting"]):
                surcharges[group["setting"]] = 0.0
    else:
        for setting in range(status["settings"]):
            if centre < 0 or _is_within_step(state, centre, setting):
                surcharges[setting] = 0.0
    give_bonuses(state, node, evidence.groups, centre)
    return centre


@quick
@kernel
def propose(state: State, node: int, centre: int) -> int:
    """Draw a cell's candidates afresh, around a setting or anywhere for -1. Returns the first of them."""
    status, surface, tuning = state.status[0], state.surfaces[node], state.tuning[0]
    if not surface["candidates"]:
        surface["candidates"] = status["settings"]
        status["settings"] += CANDIDATES
    first, knobs = surface["candidates"], len(state.axes)
    widest = min(status["max_step"], tuning["widest_move"] / math.sqrt(knobs))
    for setting in range(first, first + CANDIDATES):
        # Squaring leaves most steps large. Small ones would find much the same.
        step = widest * tuning["finest_move"] ** (uniform(state.random) ** 2)
        certain = below(state.random, knobs)
        for knob in range(knobs):
            moves = knob == certain or knobs * uniform(state.random) < tuning["moved_knobs"] - 1.0
            state.values[setting, knob] = _draw(state, knob, centre, step * moves)
    describe(state, first, first + CANDIDATES)
    surcharge = tuning["resolution"] * math.sqrt(state.weights[node, NOISE])
    for setting in range(first, first + CANDIDATES):
        state.told[setting] = CANDIDATE
        if centre < 0 or _is_within_step(state, centre, setting):
            state.beliefs[node, SURCHARGE, setting] = surcharge
    if centre >= 0:
        _favour_neighbours(state, node, centre, first)
    return first


@routine
def _favour_neighbours(state: State, node: int, centre: int, first: int) -> None:
    """Give a bonus to each candidate whose whole numbers are one step from the centre's, and untried.

    It grows with the centre's own trials. A search that is still moving would otherwise go a step at a time.
    """
    untried = repeats = 0
    for setting in range(first, first + CANDIDATES):
        untried |= _whole_step(state, centre, setting)
    for setting in range(state.status[0]["settings"] if untried else 0):
        if state.told[setting] > 0:
            untried &= ~_whole_step(state, centre, setting)
    for slot in range(min(state.status[0]["trials"], len(state.trials)) if untried else 0):
        repeats += state.trials[slot]["setting"] == centre
    for setting in range(first, first + CANDIDATES if untried else 0):
        if untried & _whole_step(state, centre, setting):
            state.beliefs[node, SURCHARGE, setting] -= neighbour_bonus(state, repeats)


@routine(inline=False)
def _whole_step(state: State, centre: int, setting: int) -> int:
    """A bit for the knob and the direction, if just one whole number differs, and by one. Otherwise 0."""
    bit = 0
    for knob in range(len(state.axes)):
        gap = state.values[setting, knob] - state.values[centre, knob]
        if state.axes[knob]["integer"] and gap:
            if bit or abs(gap) > 1.0:
                return 0
            bit = 1 << (2 * knob + (gap > 0))
    return bit


@inlined
def _draw(state: State, knob: int, centre: int, step: float) -> float:
    """A value up to `step` from the centre's. A whole number may always move by one."""
    axis, chance = state.axes[knob], uniform(state.random)
    if centre >= 0 and step == 0.0:
        return state.values[centre, knob]
    if not axis["ordered"]:
        return np.floor(chance * axis["points"])
    if centre < 0:
        return value_at(axis, chance - 0.5)
    value = value_at(axis, state.geometry[knob, centre] + (2.0 * chance - 1.0) * step * _INSIDE)
    if axis["integer"] and value == state.values[centre, knob]:
        value = min(max(value + below(state.random, 3) - 1, axis["low"]), axis["high"])
    return value


@routine
def _is_within_step(state: State, centre: int, setting: int) -> bool:
    """Whether no ordered knob moves by more than `max_step`, or else by more than one whole step."""
    for knob in range(len(state.axes)):
        axis, gap = state.axes[knob], abs(state.geometry[knob, setting] - state.geometry[knob, centre])
        adjacent = axis["integer"] and abs(state.values[setting, knob] - state.values[centre, knob]) <= 1.0
        if axis["ordered"] and gap > state.status[0]["max_step"] and not adjacent:
            return False
    return True
