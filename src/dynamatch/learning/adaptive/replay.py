"""Learning from memory: stretches of past transitions, replayed backwards."""

import math
from typing import Any

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.learning.adaptive.muting import witness
from dynamatch.learning.adaptive.refinement import tally, wants_samples
from dynamatch.learning.adaptive.state import GRADED, MEMORY, State
from dynamatch.learning.adaptive.table import is_table, table_step
from dynamatch.learning.adaptive.values import adjust, best_level, evaluate, rows_of
from dynamatch.learning.discounting import backup
from dynamatch.partition.trees import locate
from dynamatch.randomness import uniform

_ERROR_SMOOTHING = 0.001
_CENTRING, _FASTEST_CENTRING = 0.001, 0.1
_OPTIMISTIC_ENTRIES = 15_000
_MARGIN = 0.5  # In typical rewards. A margin in errors would feed on the errors that it causes.
_IMITATION_STEP = 0.3


@routine
def slot_of(number: int) -> Any:
    """Where an entry is in the ring. It is unsigned, which spares each use a test for a negative index."""
    return np.uint64(number & (MEMORY - 1))


@routine
def relocate(state: State, slot: int) -> None:
    """Follow an entry's cells down through any splits since they were found."""
    entry, cells = state.memory.entries[slot], state.memory.cells[slot]
    if entry["nodes"] != state.size[0]:
        entry["nodes"] = state.size[0]
        for tree in range(len(cells)):
            cells[tree] = locate(state.values.nodes, np.int64(cells[tree]), state.memory.points[slot])


@routine
def _update(state: State, slot: int, rows: Any, arrival: int, error: float, disagreement: float) -> None:
    """Move Q at an entry, for the action that led to `arrival`. Each half also moves towards the other."""
    values, recipe, cells, choices = state.values, state.recipe[0], state.memory.cells, state.memory.choices
    q, amounts, steps = values.q, values.amounts, state.steps
    sensors, heads = len(state.senses), choices.shape[1]
    own, shared = (1.0 - recipe["shared"]) / math.sqrt(heads), recipe["shared"] / heads
    for head in range(heads):
        q[2, choices[arrival, head]] = shared + own
    if is_table(state):
        amounts[0] = error * table_step(state, cells[slot, 0], choices[arrival, 0]) / math.sqrt(heads)
    else:
        step = recipe["step"] / len(rows)
        for tree in range(len(rows)):
            own_error = error - disagreement if 2 * tree < len(rows) else error + disagreement
            amounts[tree] = step * steps[cells[slot, tree], 0] * own_error
    adjust(values, rows, sensors, recipe["slope_step"])
    for head in range(heads):
        q[2, choices[arrival, head]] = shared


@routine
def _imitate(state: State, slot: int, arrival: int) -> None:
    """Push down any level that comes within a margin of the one that the baseline chose."""
    values, status, q, sensors = state.values, state.status[0], state.values.q, len(state.senses)
    rows = rows_of(values, state.memory.cells[slot])
    evaluate(values, rows, state.memory.points[slot], sensors)
    margin = max(_MARGIN * status["typical_reward"], 1e-30)
    for head in range(len(values.heads) - 1):
        advised = state.memory.choices[arrival, head]
        first, stop, total = values.heads[head], values.heads[head + 1], 0.0
        for level in range(first, stop):
            q[2, level] = 0.0 if level == advised else min(0.0, q[0, advised] - margin - q[0, level])
            total += q[2, level]
        for level in range(first, stop):
            q[2, level] -= total / (stop - first)  # Or else labels that conflict would sink all values.
    for tree in range(len(rows)):
        values.amounts[tree] = status["guidance"] * _IMITATION_STEP / (len(rows) * (1.0 + sensors))
    adjust(values, rows, sensors, 1.0)
    _aim_at_all(state)


@routine
def _aim_at_all(state: State) -> None:
    """Set the direction to the share of an update that every action gets."""
    for level in range(state.values.q.shape[1]):
        state.values.q[2, level] = state.recipe[0]["shared"] / state.memory.choices.shape[1]


@routine
def _is_centring(state: State) -> bool:
    """Whether one offset should learn what all values have in common.

    If episodes never terminate, that part is large and slow to learn, and cells that learn it at different
    speeds show slopes that are not there. But under a bare cost of living, those same slopes lead to
    unvisited states, so they are given time to find a goal.
    """
    status = state.status[0]
    searching = status["variety"] <= GRADED and status["entries"] < _OPTIMISTIC_ENTRIES
    return not (status["terminates"] or searching or is_table(state))


@routine
def _replay_stretch(state: State, number: int) -> int:
    """Walk back from an entry, with a lambda-return and advantage learning. Return the entries visited."""
    values, memory, status, recipe = state.values, state.memory, state.status[0], state.recipe[0]
    q, heads = values.q, memory.choices.shape[1]
    oldest = max(0, status["entries"] - MEMORY)
    offset, centring = values.offset[0], _is_centring(state)
    later, arrival, visited = 0.0, slot_of(0), 0
    while visited <= recipe["stretch"] and number >= oldest:
        slot = slot_of(number)
        relocate(state, slot)
        rows = rows_of(values, memory.cells[slot])
        evaluate(values, rows, memory.points[slot], len(state.senses))
        best = best_half = taken = taken_half = 0.0
        for head in range(heads):
            level, applied = np.uint64(best_level(values, head)), memory.choices[arrival, head]
            best, best_half = best + q[0, level], best_half + q[1, level]
            taken, taken_half = taken + q[0, applied], taken_half + q[1, applied]
        value = best - recipe["doubt"] * abs(2.0 * best_half - best)
        transition = memory.entries[arrival]
        if visited > 0 and transition["steps"] > 0:
            target = backup(transition["reward"], transition["discount"], transition["terminated"], later)
            error = target - offset - taken - recipe["advantage"] * (best - taken)
            value += recipe["trace"] * error - recipe["caution"] * (best - taken)
            if centring:
                values.offset[0] += error * min(_FASTEST_CENTRING, _CENTRING / (1.0 - transition["discount"]))
            status["typical_reward"] += _ERROR_SMOOTHING * (
                abs(transition["reward"]) - status["typical_reward"]
            )
            status["typical_error"] += _ERROR_SMOOTHING * (abs(error) - status["typical_error"])
            if not is_table(state):
                if wants_samples(state):
                    tally(state, slot, memory.choices[arrival, status["surveys"] % heads], error)
                if transition["fresh"]:
                    transition["fresh"] = False
                    witness(state, slot, memory.choices[arrival, status["surveys"] % heads], error)
            _update(state, slot, rows, arrival, error, 2.0 * taken_half - taken)
            if transition["advised"] and status["guidance"] > 0.0:
                _imitate(state, slot, arrival)
        later = min(status["greatest_value"], max(status["least_value"], value + offset))
        arrival, number = slot, memory.entries[slot]["previous"]
        visited += 1
    return visited


@inlined
def replay(state: State) -> None:
    """Make the updates that one new transition is due."""
    status, recipe = state.status[0], state.recipe[0]
    stored = min(status["entries"], MEMORY)
    status["owed"] += min(recipe["replay"], stored)
    if status["owed"] <= 0.0:
        return
    _aim_at_all(state)
    while status["owed"] > 0.0:
        span = stored * (0.1 if uniform(state.random) < recipe["recent"] else 1.0)
        status["owed"] -= _replay_stretch(state, status["entries"] - 1 - int(uniform(state.random) * span))
