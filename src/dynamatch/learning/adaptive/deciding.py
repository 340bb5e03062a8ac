"""What the tree learner tries: its best level, or a random one in a burst, of those that a mask allows."""

import numpy as np

from dynamatch.jit import routine
from dynamatch.learning.actions import allows, nearest_level
from dynamatch.learning.adaptive.state import State
from dynamatch.learning.adaptive.table import is_table
from dynamatch.learning.adaptive.values import best_level, evaluate_at
from dynamatch.learning.drivers.loops import Batch, copy
from dynamatch.learning.experience.buffer import slot_of
from dynamatch.learning.experience.exploration import GREEDY, HELD, next_move
from dynamatch.learning.experience.recording import record_mask
from dynamatch.partition.trees import locate
from dynamatch.randomness import below


@routine
def _find_cells(state: State, stream: int, point: np.ndarray) -> None:
    """Find the cells that hold `point`. It is usually the stream's newest entry, whose cells are known."""
    slot = slot_of(state.buffer.streams.records[stream]["latest"])
    known = state.lookup.nodes[slot] == state.size[0]
    for sensor in range(len(point)):
        known &= state.buffer.points[slot, sensor] == point[sensor]
    for tree in range(len(state.values.cells)):
        start = state.lookup.cells[slot, tree] if known else tree
        state.values.cells[tree] = locate(state.values.nodes, np.int64(start), point)


@routine
def _draw_level(state: State, head: int, mask: np.ndarray, greedy: bool) -> int:
    """Any allowed level or, if `greedy`, any of the best. In a table, untried ones come first."""
    values = state.values
    chosen = best = best_level(values, head, mask)
    if greedy and state.buffer.status[0]["exploration"] == 0.0:
        return best
    equals = untried = 0
    for level in range(values.heads[head], values.heads[head + 1]):
        if not allows(mask, level):
            continue
        if greedy and is_table(state) and state.steps[values.cells[0], level] == 0.0:
            untried += 1
            chosen = level if below(state.random, untried) == 0 else chosen
        elif untried == 0 and (not greedy or values.q[0, level] == values.q[0, best]):
            equals += 1
            chosen = level if equals == 1 or below(state.random, equals) == 0 else chosen
    return chosen


@routine
def decide(state: State, batch: Batch, stream: int) -> None:
    """Fill in the stream's action."""
    values, buffer, point, mask = state.values, state.buffer, batch.points[stream], batch.masks[stream]
    proposed = buffer.streams.proposed[stream]
    if len(mask) > 0:
        record_mask(buffer, batch, stream)
        for head in range(len(proposed)):
            if not mask[nearest_level(values.levels, values.heads, head, proposed[head])]:
                buffer.streams.records[stream]["committed"] = 0
    move = next_move(buffer, stream, state.random)
    if move == GREEDY:
        _find_cells(state, stream, point)
        evaluate_at(values, point)
    if move != HELD:
        for head in range(len(proposed)):
            proposed[head] = values.levels[_draw_level(state, head, mask, move == GREEDY)]
    copy(proposed, batch.actions[stream])
