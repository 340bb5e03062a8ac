"""What the tree learner does with each step: record it, index it, replay, and go on with the survey."""

from dynamatch.jit import inlined, routine
from dynamatch.learning.actions import nearest_level
from dynamatch.learning.adaptive.refinement import refine
from dynamatch.learning.adaptive.replay import relocate, replay
from dynamatch.learning.adaptive.state import State
from dynamatch.learning.adaptive.table import is_table, isolate
from dynamatch.learning.adaptive.values import find
from dynamatch.learning.drivers.loops import Batch, copy
from dynamatch.learning.experience.buffer import slot_of, stored
from dynamatch.learning.experience.holding import probe
from dynamatch.learning.experience.recording import record


@routine
def _index(state: State, number: int) -> None:
    """Find a new entry's cells, and round its action to levels."""
    values, lookup, slot = state.values, state.lookup, slot_of(number)
    entry, point = state.buffer.entries[slot], state.buffer.points[slot, : len(state.anovas)]
    if number == 0:  # Frames start from the first point, until better is known.
        for tree in range(len(values.cells)):
            copy(point, values.table[tree])
    if is_table(state):
        isolate(state, point)
    find(values, point, lookup.cells[slot])
    lookup.nodes[slot], lookup.fresh[slot] = state.size[0], True
    if is_table(state) and entry["steps"] > 0:
        relocate(state, slot_of(entry["previous"]))
    for head in range(lookup.choices.shape[1]):
        level = nearest_level(values.levels, values.heads, head, state.buffer.actions[slot, head])
        lookup.choices[slot, head] = level
        if is_table(state) and entry["steps"] > 0:
            state.steps[lookup.cells[slot_of(entry["previous"]), 0], level] += 1.0


@routine
def _forget_cells(state: State) -> None:
    """A probe may have pulled an early glitch out of its cells, so replay must find them from the roots."""
    for slot in range(stored(state.buffer)):
        if state.buffer.entries[slot]["clipped"]:
            state.lookup.nodes[slot] = 0
            for tree in range(state.lookup.cells.shape[1]):
                state.lookup.cells[slot, tree] = tree


@inlined
def update(state: State, batch: Batch, stream: int) -> None:
    """Learn from one step, which need not use the action that was proposed."""
    indexed = state.buffer.status[0]["entries"]
    closed = record(state.buffer, batch, stream)
    for number in range(indexed, state.buffer.status[0]["entries"]):
        _index(state, number)
    if closed:
        probes = state.buffer.status[0]["probes"]
        state.values.offset[0] *= probe(state.buffer)
        if state.buffer.status[0]["probes"] != probes:
            _forget_cells(state)
        replay(state)
        if not is_table(state):
            refine(state)
