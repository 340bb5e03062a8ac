"""Experience replay: sequences of past transitions, walked backwards so that a reward spreads at once."""

import math
from typing import Any, NamedTuple

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.learning.actions import allows
from dynamatch.learning.adaptive import equations
from dynamatch.learning.adaptive.muting import tally_muted
from dynamatch.learning.adaptive.refinement import tally, wants_samples
from dynamatch.learning.adaptive.state import State
from dynamatch.learning.adaptive.table import is_table, table_step
from dynamatch.learning.adaptive.values import adjust, best_level, evaluate, rows_of
from dynamatch.learning.discounting import backup
from dynamatch.learning.experience.buffer import oldest, slot_of, stored
from dynamatch.learning.experience.outliers import reward_of
from dynamatch.learning.experience.tuning import TUNING
from dynamatch.partition.trees import locate
from dynamatch.randomness import uniform

_LEAST_MARGIN = 1e-30  # Before any reward, it only has to break a tie.


class _Estimates(NamedTuple):
    """Q for the best action and for the one taken, each with the first half's share of it."""

    best: float
    best_half: float
    taken: float
    taken_half: float


@routine
def relocate(state: State, slot: int) -> None:
    """Follow an entry's cells down through any splits since they were found."""
    if state.lookup.nodes[slot] != state.size[0]:
        state.lookup.nodes[slot], cells = state.size[0], state.lookup.cells[slot]
        for tree in range(len(cells)):
            cells[tree] = locate(state.values.nodes, np.int64(cells[tree]), state.buffer.points[slot])


@routine
def _known_levels(state: State, slot: int) -> int:
    """The length of an entry's mask: 0 if it has none, or if that is not known."""
    known = False
    if state.buffer.entries[slot]["masked"]:
        for flag in state.buffer.masks[slot]:
            known |= flag
    return state.buffer.masks.shape[1] if known else 0


@routine
def _estimates(state: State, arrival: int, mask: np.ndarray) -> _Estimates:
    """At the point last evaluated, for the action that led on to `arrival`."""
    q = state.values.q
    best = best_half = taken = taken_half = 0.0
    for head in range(state.lookup.choices.shape[1]):
        level, applied = np.uint64(best_level(state.values, head, mask)), state.lookup.choices[arrival, head]
        best, best_half = best + q[0, level], best_half + q[1, level]
        taken, taken_half = taken + q[0, applied], taken_half + q[1, applied]
    return _Estimates(best, best_half, taken, taken_half)


@routine
def _aim_at_all(state: State) -> None:
    """Set the direction to the share of an update that every action gets."""
    for level in range(state.values.q.shape[1]):
        state.values.q[2, level] = state.recipe[0]["shared"] / state.lookup.choices.shape[1]


@routine
def _descend(state: State, slot: int, rows: Any, arrival: int, error: float, disagreement: float) -> None:
    """Move Q at an entry, for the action that led to `arrival`. Each half also moves towards the other."""
    values, recipe, cells, choices = state.values, state.recipe[0], state.lookup.cells, state.lookup.choices
    q, amounts, heads = values.q, values.amounts, choices.shape[1]
    own, shared = (1.0 - recipe["shared"]) / math.sqrt(heads), recipe["shared"] / heads
    for head in range(heads):
        q[2, choices[arrival, head]] = shared + own
    if is_table(state):
        amounts[0] = error * table_step(state, cells[slot, 0], choices[arrival, 0]) / math.sqrt(heads)
    else:
        step = recipe["step"] / len(rows)
        for tree in range(len(rows)):
            own_error = error - disagreement if 2 * tree < len(rows) else error + disagreement
            amounts[tree] = step * state.steps[cells[slot, tree], 0] * own_error
    adjust(values, rows, len(state.anovas), recipe["slope_step"])
    for head in range(heads):
        q[2, choices[arrival, head]] = shared


@routine
def _keep_margin(state: State, slot: int, arrival: int, mask: np.ndarray, imitation: float) -> None:
    """Push down the rivals of a demonstrated level or, without `imitation`, levels that a mask forbids.

    So the policy avoids them even where it is given no mask. A table leaves alone a level that it has tried.
    """
    values, recipe, q, sensors = state.values, state.recipe[0], state.values.q, len(state.anovas)
    rows = rows_of(values, state.lookup.cells[slot])
    evaluate(values, rows, state.buffer.points[slot], sensors)
    margin = max(recipe["margin"] * state.status[0]["typical_reward"], _LEAST_MARGIN)
    for head in range(len(values.heads) - 1):
        leader = (
            np.int64(state.lookup.choices[arrival, head]) if imitation else best_level(values, head, mask)
        )
        first, stop, total = values.heads[head], values.heads[head + 1], 0.0
        for level in range(first, stop):
            tried = is_table(state) and state.steps[state.lookup.cells[slot, 0], level] > 0.0
            rival = level != leader if imitation else not (tried or allows(mask, level))
            q[2, level] = equations.margin_violation(q[0, leader], q[0, level], margin) if rival else 0.0
            total += q[2, level] if imitation else 0.0
        for level in range(first, stop):
            q[2, level] -= total / (stop - first)  # Or else labels that conflict would sink all values.
    step = imitation * recipe["imitation_step"] if imitation else recipe["mask_step"]
    for tree in range(len(rows)):
        values.amounts[tree] = (
            1.0 if is_table(state) and not imitation else step / (len(rows) * (1.0 + sensors))
        )
    adjust(values, rows, sensors, 1.0)
    _aim_at_all(state)


@routine
def _is_centring(state: State) -> bool:
    """Whether one offset should learn what all values have in common.

    If episodes never terminate, that part is large and slow to learn, and cells that learn it at different
    speeds show slopes that are not there. But under a bare cost of living, those same slopes lead to
    unvisited states, so they are given time to find a goal.
    """
    task = state.buffer.status[0]
    searching = task["variety"] <= TUNING.graded and task["entries"] < state.recipe[0]["uncentred_entries"]
    return not (task["terminates"] or searching or is_table(state))


@routine
def _gather_statistics(state: State, slot: int, arrival: int, reward: float, error: float) -> None:
    """Keep the running sizes, and give an error to the survey and to the test of muted sensors."""
    status, smoothing = state.status[0], state.recipe[0]["error_smoothing"]
    status["typical_reward"] += smoothing * (abs(reward) - status["typical_reward"])
    status["typical_error"] += smoothing * (abs(error) - status["typical_error"])
    if not is_table(state) and (wants_samples(state) or state.lookup.fresh[arrival]):
        level = state.lookup.choices[arrival, status["surveys"] % state.lookup.choices.shape[1]]
        if wants_samples(state):
            tally(state, slot, level, error)
        if state.lookup.fresh[arrival]:
            state.lookup.fresh[arrival] = False
            tally_muted(state, slot, level, error)


@routine
def replay_sequence(state: State, number: int) -> int:
    """Walk back from an entry, and learn from each transition. Return the entries visited."""
    values, buffer, task, recipe = state.values, state.buffer, state.buffer.status[0], state.recipe[0]
    first, offset, centring = oldest(buffer), values.offset[0], _is_centring(state)
    later, later_is_known, arrival, visited = 0.0, False, slot_of(0), 0
    while visited <= recipe["sequence"] and number >= first:
        slot, transition = slot_of(number), buffer.entries[arrival]
        relocate(state, slot)
        rows, mask = (
            rows_of(values, state.lookup.cells[slot]),
            buffer.masks[slot, : _known_levels(state, slot)],
        )
        evaluate(values, rows, buffer.points[slot], len(state.anovas))
        q = _estimates(state, arrival, mask)
        value = equations.pessimistic_value(q.best, q.best_half, recipe["ensemble_penalty"])
        if later_is_known and transition["steps"] > 0:
            reward, discount, gap = reward_of(task, transition), transition["discount"], q.best - q.taken
            target = backup(reward, discount, transition["terminated"], later) - offset
            clear_gap = recipe["clear_gap"] * state.status[0]["typical_error"]
            error = equations.advantage_error(target, q.taken, gap, recipe["advantage"], clear_gap)
            value = equations.lambda_return(value, error, gap, recipe["trace"], recipe["exploration_charge"])
            if centring:
                values.offset[0] += equations.centring_change(
                    error, discount, recipe["centring"], recipe["fastest_centring"]
                )
            _gather_statistics(state, slot, arrival, reward, error)
            _descend(state, slot, rows, arrival, error, equations.disagreement(q.taken, q.taken_half))
            imitation = task["imitation"] if transition["demonstrated"] else 0.0
            if imitation > 0.0 or len(mask) > 0:
                _keep_margin(state, slot, arrival, mask, imitation)
        later = equations.bounded_value(value + offset, task["least_value"], task["greatest_value"])
        later_is_known = len(mask) > 0 or not buffer.entries[slot]["masked"]
        arrival, number = slot, buffer.entries[slot]["previous"]
        visited += 1
    return visited


@inlined
def replay(state: State) -> None:
    """Make the updates that one new transition is due."""
    status, recipe, count = state.status[0], state.recipe[0], stored(state.buffer)
    status["pending"] += min(recipe["replay"], count)
    if status["pending"] <= 0.0:
        return
    _aim_at_all(state)
    newest = state.buffer.status[0]["entries"] - 1
    while status["pending"] > 0.0:
        span = count * (recipe["newest"] if uniform(state.random) < recipe["recent"] else 1.0)
        status["pending"] -= replay_sequence(state, newest - int(uniform(state.random) * span))
