"""Q-learning as Kawamura et al. do it: hold an action until the cell changes, then update once."""

from typing import Any, NamedTuple

import numpy as np

from dynamatch.jit import routine
from dynamatch.learning.discounting import SPAN_FIELDS, backup, begin_span, extend_span
from dynamatch.learning.grid.cells import key_of
from dynamatch.learning.grid.table import BLANK, Table, best_level, find, value_of, visit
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
def _is_applied(state: State, stream: int, choice: np.ndarray) -> bool:
    same = True
    for head in range(len(choice)):
        same &= state.choices[stream, APPLIED, head] == choice[head]
    return same


@routine
def _any_best_level(state: State, row: int, head: int) -> int:
    """Ties break at random, which is most of the exploring in a table that starts at zero."""
    table = state.table
    best, highest = best_level(table, row, head)
    equals = 0
    for level in range(table.heads[head], table.heads[head + 1]):
        equals += table.values[row, level] == highest
    if equals > 1:
        for _ in range(below(state.random, equals)):
            best += 1
            while table.values[row, best] != highest:
                best += 1
    return best


@routine
def close_span(state: State, stream: int, heads: int, next_row: int, terminated: bool) -> None:
    """The paper's eq. 1, for the action that a stream has been holding."""
    table, status, span = state.table, state.status[0], state.streams[stream]
    next_value = value_of(table, next_row, heads)
    if status["fixed"]:
        target = backup(span["payment"], status["discount"], terminated, next_value)
    else:
        target = backup(span["reward"], span["discount"], terminated, next_value)
    for head in range(heads):
        row, level = span["row"], state.choices[stream, APPLIED, head]
        table.values[row, level] += status["learning_rate"] * (target - table.values[row, level])
    begin_span(span)


@routine
def release(state: State, stream: int) -> None:
    """Learn from the action that a stream is holding, and forget where it is."""
    span = state.streams[stream]
    if span["steps"] > 0:
        close_span(state, stream, state.choices.shape[2], span["row"], False)
    span["row"] = BLANK


@routine
def catch_up(state: State, stream: int, point: np.ndarray) -> None:
    """Allow for a jump since a stream's last step, as in a log with gaps or after an evaluation."""
    if state.streams[stream]["key"] != key_of(state.table.grid, point):
        release(state, stream)


@routine
def decide(state: State, stream: int, point: np.ndarray, choice: np.ndarray, advised: bool) -> None:
    """Fill `choice` with the action being held, or else choose epsilon-greedily. The stream has caught up."""
    table, span, proposed = state.table, state.streams[stream], state.choices[stream, PROPOSED]
    # An action that someone else chose, such as an interlock's stop, is not held.
    if span["steps"] == 0 or not _is_applied(state, stream, proposed):
        row = find(table, point) if span["row"] == BLANK else span["row"]
        exploring = uniform(state.random) < state.status[0]["exploration"]
        for head in range(len(choice)):
            first, end = int(table.heads[head]), int(table.heads[head + 1])
            choice[head] = proposed[head] = (
                first + below(state.random, end - first) if exploring else _any_best_level(state, row, head)
            )
    else:
        for head in range(len(choice)):
            choice[head] = proposed[head]


@routine
def absorb(
    state: State, stream: int, point: np.ndarray, choice: np.ndarray, arrival: np.ndarray, outcome: Any
) -> None:
    """Learn from one step, which need not use the action that was proposed. The stream has caught up."""
    table, status, span = state.table, state.status[0], state.streams[stream]
    if status["derived"]:
        status["time_constant"], status["derived"] = HORIZON * outcome["duration"], False
    status["steps"] += 1
    if span["steps"] > 0 and not _is_applied(state, stream, choice):
        close_span(state, stream, len(choice), span["row"], False)
    if span["row"] == BLANK:
        span["key"] = key_of(table.grid, point)
        span["row"] = visit(table, point, span["key"])
        begin_span(span)
    for head in range(len(choice)):
        state.choices[stream, APPLIED, head] = choice[head]
    extend_span(span, outcome["reward"], outcome["duration"], status["time_constant"])
    ended = outcome["terminated"] or outcome["truncated"]
    key = key_of(table.grid, arrival)
    if ended or key != span["key"] or span["steps"] >= status["max_hold"]:
        row = BLANK if outcome["terminated"] else visit(table, arrival, key)
        close_span(state, stream, len(choice), row, outcome["terminated"])
        span["key"], span["row"] = key, BLANK if ended else row
