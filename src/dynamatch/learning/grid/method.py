"""Q-learning as Kawamura et al. do it: hold an action until the cell changes, then update once."""

from typing import NamedTuple

import numpy as np

from dynamatch.jit import routine
from dynamatch.learning.actions import allows, nearest_level
from dynamatch.learning.discounting import SPAN_FIELDS, backup, begin_span, extend_span
from dynamatch.learning.drivers.loops import Batch
from dynamatch.learning.grid.cells import key_of
from dynamatch.learning.grid.table import BLANK, FORBIDDEN, Table, best_level, find, value_of, visit
from dynamatch.randomness import below, uniform

HORIZON = 100  # T in steps, unless it is given.

STATUS = np.dtype(
    [
        ("steps", "i8"),
        ("time_constant", "f8"),
        ("derived", "?"),  # The time constant is to be set from the first step's duration.
        ("fixed", "?"),  # Each transition is discounted by `discount`, however long it took.
        ("discount", "f8"),
        ("learning_rate", "f8"),
        ("exploration", "f8"),
        ("max_hold", "i8"),
    ],
    align=True,
)
# The span of the action in hand, and the cell that it began in. Between episodes the row is BLANK.
STREAM = np.dtype([*SPAN_FIELDS, ("key", "u8"), ("row", "u4")], align=True)
APPLIED, PROPOSED = 0, 1


class State(NamedTuple):
    """The whole learner."""

    table: Table
    status: np.ndarray  # (1,) STATUS
    streams: np.ndarray  # (n,) STREAM
    choices: np.ndarray  # (n, 2, heads) uint16: each stream's APPLIED and PROPOSED action.
    random: np.ndarray


@routine
def _is_held(state: State, stream: int, mask: np.ndarray) -> bool:
    """An action that someone else chose, such as an interlock's stop, is not held."""
    held = state.streams[stream]["steps"] > 0
    for head in range(state.choices.shape[2]):
        proposed = state.choices[stream, PROPOSED, head]
        held &= state.choices[stream, APPLIED, head] == proposed and allows(mask, proposed)
    return held


@routine
def _draw_level(state: State, row: int, head: int, mask: np.ndarray, exploring: bool) -> int:
    """Any allowed level, or any of the best. Ties are most of the exploring in a table of zeros."""
    table = state.table
    level, highest = best_level(table, row, head, mask)
    least, equals = -np.inf if exploring else highest, 0
    for other in range(table.heads[head], table.heads[head + 1]):
        equals += table.values[row, other] >= least and allows(mask, other)
    if equals > 1:
        level, skipped = table.heads[head], below(state.random, equals)
        while skipped > 0 or not (table.values[row, level] >= least and allows(mask, level)):
            skipped -= table.values[row, level] >= least and allows(mask, level)
            level = np.uint32(level + 1)
    return level


@routine
def _note_mask(table: Table, row: int, mask: np.ndarray) -> None:
    """An action that was never tried here keeps its value of zero, which would tempt `act` without a mask."""
    for level in range(len(mask)):
        if table.values[row, level] == (FORBIDDEN if mask[level] else 0.0):
            table.values[row, level] = 0.0 if mask[level] else FORBIDDEN


@routine
def close_span(state: State, stream: int, heads: int, next_value: float, terminated: bool) -> None:
    """The paper's eq. 1, for the action that a stream has been holding."""
    table, status, span = state.table, state.status[0], state.streams[stream]
    if status["fixed"]:
        target = backup(span["payment"], status["discount"], terminated, next_value)
    else:
        target = backup(span["reward"], span["discount"], terminated, next_value)
    for head in range(heads):
        row, level = span["row"], state.choices[stream, APPLIED, head]
        old = table.values[row, level] if table.values[row, level] != FORBIDDEN else 0.0
        table.values[row, level] = old + status["learning_rate"] * (target - old)
    begin_span(span)


@routine
def release(state: State, stream: int, no_mask: np.ndarray) -> None:
    """Learn from the action that a stream is holding, and forget where it is."""
    span, heads = state.streams[stream], state.choices.shape[2]
    if span["steps"] > 0:
        close_span(state, stream, heads, value_of(state.table, span["row"], heads, no_mask), False)
    span["row"] = BLANK


@routine
def catch_up(state: State, batch: Batch, stream: int) -> None:
    """Allow for a jump since a stream's last step, as in a log with gaps or after an evaluation."""
    if state.streams[stream]["key"] != key_of(state.table.grid, batch.points[stream]):
        release(state, stream, batch.masks[stream, :0])


@routine
def decide(state: State, batch: Batch, stream: int) -> None:
    """Go on with the action being held, or else choose epsilon-greedily. The stream has caught up."""
    table, span, proposed = state.table, state.streams[stream], state.choices[stream, PROPOSED]
    mask, action = batch.masks[stream], batch.actions[stream]
    if not _is_held(state, stream, mask):
        row = find(table, batch.points[stream]) if span["row"] == BLANK else span["row"]
        exploring = uniform(state.random) < state.status[0]["exploration"]
        for head in range(len(action)):
            proposed[head] = _draw_level(state, row, head, mask, exploring)
    for head in range(len(action)):
        action[head] = table.levels[proposed[head]]


@routine
def _level_of(state: State, stream: int, head: int, value: float) -> int:
    """The level nearest to what was applied, which is usually the one proposed."""
    table, proposed = state.table, int(state.choices[stream, PROPOSED, head])
    exact = table.levels[np.uint64(proposed)] == value
    return proposed if exact else nearest_level(table.levels, table.heads, head, value)


@routine
def update(state: State, batch: Batch, stream: int) -> None:
    """Learn from one step, which need not use the action that was proposed. The stream has caught up."""
    table, status, span, applied = (
        state.table,
        state.status[0],
        state.streams[stream],
        state.choices[stream, APPLIED],
    )
    action, mask, outcome = batch.actions[stream], batch.masks[stream], batch.outcomes[stream]
    if status["derived"]:
        status["time_constant"], status["derived"] = HORIZON * outcome["duration"], False
    status["steps"] += 1
    for head in range(len(action)):
        level = _level_of(state, stream, head, action[head])
        if span["steps"] > 0 and applied[head] != level:
            close_span(state, stream, len(action), value_of(table, span["row"], len(action), mask), False)
        applied[head] = level
    if span["row"] == BLANK:
        span["key"] = key_of(table.grid, batch.points[stream])
        span["row"] = visit(table, batch.points[stream], span["key"])
        begin_span(span)
    _note_mask(table, span["row"], mask)
    extend_span(span, outcome["reward"], outcome["duration"], status["time_constant"])
    ended = outcome["terminated"] or outcome["truncated"]
    key = key_of(table.grid, batch.arrivals[stream])
    if ended or key != span["key"] or span["steps"] >= status["max_hold"]:
        row = BLANK if outcome["terminated"] else visit(table, batch.arrivals[stream], key)
        next_value = value_of(table, row, len(action), batch.next_masks[stream])
        close_span(state, stream, len(action), next_value, outcome["terminated"])
        span["key"], span["row"] = key, BLANK if ended else row
