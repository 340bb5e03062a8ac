"""From steps to stored transitions. Steps that hold one action are joined, and discounted by their time."""

from typing import Any

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.learning.adaptive.exploration import grow_older, notice
from dynamatch.learning.adaptive.holding import probe
from dynamatch.learning.adaptive.refinement import refine
from dynamatch.learning.adaptive.replay import replay, slot_of
from dynamatch.learning.adaptive.state import State
from dynamatch.learning.adaptive.table import is_table, isolate
from dynamatch.learning.adaptive.values import find, same
from dynamatch.learning.discounting import begin_span, extend_span


@routine
def _store(state: State, stream: int, terminated: bool) -> None:
    """Store where a stream is, with the span that led there, which may have no steps."""
    status, memory, span = state.status[0], state.memory, state.streams.records[stream]
    point, choice = state.streams.points[stream], state.streams.choices[stream, 0]
    slot = slot_of(status["entries"])
    entry = memory.entries[slot]
    entry["reward"], entry["discount"], entry["terminated"] = span["reward"], span["discount"], terminated
    entry["payment"], entry["duration"], entry["steps"] = span["payment"], span["duration"], span["steps"]
    entry["previous"], entry["advised"], entry["fresh"] = span["latest"], span["advised"], True
    for sensor in range(len(point)):
        memory.points[slot, sensor] = point[sensor]
    for head in range(len(choice)):
        memory.choices[slot, head] = choice[head]
    if is_table(state):
        isolate(state, point)
    find(state.values, point, memory.cells[slot])
    entry["nodes"] = state.size[0]
    if span["steps"] > 0:
        # A value is an average of these, so it cannot lie outside them.
        forever = span["reward"] if terminated else span["reward"] / max(1.0 - span["discount"], 1e-15)
        status["least_value"] = min(status["least_value"], forever)
        status["greatest_value"] = max(status["greatest_value"], forever)
        if is_table(state):
            for level in choice:
                state.steps[memory.cells[slot_of(span["latest"]), 0], level] += 1.0
        grow_older(state)
    span["latest"] = status["entries"]
    status["entries"] += 1
    begin_span(span)


@routine
def _begin(state: State, point: np.ndarray, duration: float) -> None:
    """Take the scales that the very first step suggests, until better are known."""
    status = state.status[0]
    if status["derived"]:
        status["time_constant"] = state.recipe[0]["horizon"] * duration
    for tree in range(len(state.values.cells)):
        for sensor in range(len(point)):
            state.values.table[tree, sensor] = point[sensor]


@inlined
def absorb(
    state: State, stream: int, point: np.ndarray, choice: np.ndarray, arrival: np.ndarray, outcome: Any
) -> None:
    """Learn from one step, which need not follow on from the last or use the action that was proposed."""
    status, span = state.status[0], state.streams.records[stream]
    position, applied = state.streams.points[stream], state.streams.choices[stream, 0]
    if status["steps"] == 0:
        _begin(state, point, outcome["duration"])
    notice(state, outcome)
    status["steps"] += 1
    ended = outcome["terminated"] or outcome["truncated"]
    follows = span["ongoing"] and same(position, point)
    closed = False
    # Up to three entries are due: for an interrupted span, for a new start, and for this span. A loop keeps
    # the compiled code to one copy of `_store`.
    for stage in range(3):
        if stage == 0:
            due = span["steps"] > 0 and not (follows and same(applied, choice))
        elif stage == 1:
            due = not follows
            for sensor in range(len(point)):
                position[sensor] = point[sensor]
        else:
            for head in range(len(choice)):
                applied[head] = choice[head]
            for sensor in range(len(point)):
                position[sensor] = arrival[sensor]
            extend_span(span, outcome["reward"], outcome["duration"], status["time_constant"])
            due = ended or span["steps"] >= status["hold"]
        if due:
            closed |= stage != 1
            _store(state, stream, stage == 2 and outcome["terminated"])
    span["ongoing"] = not ended
    span["elapsed"] = span["elapsed"] + 1 if follows else 1
    if ended:
        if not outcome["terminated"]:
            status["cutoff"] = max(status["cutoff"], span["elapsed"])
        span["committed"] = 0
        status["episodes"] += 1
    if closed:
        probe(state)
        replay(state)
        if not is_table(state):
            refine(state)
