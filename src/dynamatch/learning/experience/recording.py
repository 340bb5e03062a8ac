"""From steps to stored transitions. Steps that hold one action are joined, and discounted by their time."""

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.learning.discounting import begin_span, extend_span
from dynamatch.learning.drivers.loops import Batch, copy, same
from dynamatch.learning.experience.buffer import Buffer, slot_of
from dynamatch.learning.experience.exploration import count_transition, note_variety
from dynamatch.learning.experience.outliers import note_reward, reward_of, winsorise
from dynamatch.learning.experience.tuning import TUNING

_INTERRUPTED, _STARTED, _COMPLETED = range(3)  # The entries that one step can make due.
_LEAST_LOSS = 1e-15  # 1 - discount can round to zero.


@routine
def _store(buffer: Buffer, stream: int, mask: np.ndarray, terminated: bool) -> None:
    """Store where a stream is, with the span that led there, which may have no steps."""
    status, span = buffer.status[0], buffer.streams.records[stream]
    slot = slot_of(status["entries"])
    entry = buffer.entries[slot]
    entry["reward"], entry["discount"], entry["terminated"] = span["reward"], span["discount"], terminated
    entry["payment"], entry["duration"], entry["steps"] = span["payment"], span["duration"], span["steps"]
    entry["previous"], entry["demonstrated"] = span["latest"], span["demonstrated"]
    entry["masked"] = len(mask) > 0 and not terminated
    copy(buffer.streams.points[stream], buffer.points[slot])
    copy(buffer.streams.applied[stream], buffer.actions[slot])
    copy(mask, buffer.masks[slot])
    winsorise(buffer, slot)
    if span["steps"] > 0:
        note_reward(status, span["reward"])
        # A value is an average of these, so it cannot lie outside them.
        forever = reward_of(status, entry) / (1.0 if terminated else max(1.0 - span["discount"], _LEAST_LOSS))
        status["least_value"] = min(status["least_value"], forever)
        status["greatest_value"] = max(status["greatest_value"], forever)
        count_transition(status)
    span["latest"] = status["entries"]
    status["entries"] += 1
    begin_span(span)


@inlined
def record(buffer: Buffer, batch: Batch, stream: int) -> bool:
    """Add a step, which need not follow on from the last. Return whether it completed a transition."""
    status, span, outcome = buffer.status[0], buffer.streams.records[stream], batch.outcomes[stream]
    point, action = batch.points[stream], batch.actions[stream]
    position, applied = buffer.streams.points[stream], buffer.streams.applied[stream]
    if status["steps"] == 0 and status["derived"]:
        status["time_constant"] = TUNING.horizon * outcome["duration"]
    note_variety(status, outcome)
    status["steps"] += 1
    ended = outcome["terminated"] or outcome["truncated"]
    follows = span["ongoing"] and same(position, point)
    closed, mask = False, batch.masks[stream]
    for entry in range(3):  # A loop keeps the compiled code to one copy of `_store`.
        if entry == _INTERRUPTED:
            due = span["steps"] > 0 and not (follows and same(applied, action))
        elif entry == _STARTED:
            due = not follows
            copy(point, position)
        else:
            copy(action, applied)
            copy(batch.arrivals[stream], position)
            extend_span(span, outcome["reward"], outcome["duration"], status["time_constant"])
            span["demonstrated"], mask = outcome["demonstrated"], batch.next_masks[stream]
            due = ended or span["steps"] >= status["hold"]
        if due:
            closed |= entry != _STARTED
            _store(buffer, stream, mask, entry == _COMPLETED and outcome["terminated"])
    span["ongoing"] = not ended
    span["elapsed"] = span["elapsed"] + 1 if follows else 1
    if ended:
        if not outcome["terminated"]:
            status["cutoff"] = max(status["cutoff"], span["elapsed"])
        span["committed"] = 0
        status["episodes"] += 1
    return closed


@routine
def record_mask(buffer: Buffer, batch: Batch, stream: int) -> None:
    """Fill in the mask of a stream's newest entry, which a user's own loop gives only when it is to act."""
    span, mask = buffer.streams.records[stream], batch.masks[stream]
    at_entry = span["ongoing"] and span["steps"] == 0 and len(mask) > 0
    if at_entry and same(buffer.streams.points[stream], batch.points[stream]):
        buffer.entries[slot_of(span["latest"])]["masked"] = True
        copy(mask, buffer.masks[slot_of(span["latest"])])
