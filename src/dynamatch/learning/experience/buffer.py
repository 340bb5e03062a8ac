"""The replay buffer: the newest steps as they happened, with real actions, for any learner to use.

An entry is a point that was visited, with the transition that led to it. `previous` links the entries of one
stream, so the transition of entry n runs from the point of entry `previous` to its own.
"""

from typing import Any, NamedTuple

import numpy as np

from dynamatch.jit import routine
from dynamatch.jit.lanes import padded
from dynamatch.learning.discounting import SPAN_FIELDS
from dynamatch.learning.experience.tuning import TUNING
from dynamatch.learning.sensors import Sensors

CAPACITY = 1 << 16  # A power of two.

ENTRY = np.dtype(
    [
        ("reward", "f8"),  # Discounted to the start of the transition. Read it with `outliers.reward_of`.
        ("discount", "f8"),
        ("payment", "f8"),  # Undiscounted.
        ("duration", "f8"),
        ("previous", "i8"),  # The number of its stream's entry before it, or -1.
        ("steps", "u1"),  # 0 at the start of an episode, where no transition led to it.
        ("terminated", "?"),
        ("demonstrated", "?"),  # The action was the baseline's, or very near it.
        ("masked", "?"),  # Its row of `masks` applies. One that allows nothing is not known.
        ("clipped", "?"),  # A reading was an outlier.
    ],
    align=True,
)
STREAM = np.dtype(
    [
        *SPAN_FIELDS,
        ("latest", "i8"),  # The number of its newest entry, or -1.
        ("elapsed", "i8"),  # Steps in its episode.
        ("committed", "i8"),  # Steps for which the action being tried is still held.
        ("ongoing", "?"),  # It is inside an episode.
        ("demonstrated", "?"),
    ],
    align=True,
)
SIGNAL = np.dtype(
    [
        ("low", "f8"),  # The range of its readings, without outliers.
        ("high", "f8"),
        ("mean", "f8"),
        ("deviation", "f8"),
        ("pace", "f8"),  # Its move in a transition, over the ideal. 0 if it is dead or too quick to tell.
        ("muted", "?"),  # It reads like white noise.
        ("discrete", "?"),  # It names a state, so no value is an outlier.
    ],
    align=True,
)
STATUS = np.dtype(
    [
        ("steps", "i8"),
        ("entries", "i8"),  # Ever stored. Entry number n is at `slot_of(n)`.
        ("episodes", "i8"),
        ("largest_reward", "f8"),  # In magnitude, for a transition.
        ("second_reward", "f8"),
        ("least_value", "f8"),  # No value can lie outside these two, given the rewards seen.
        ("greatest_value", "f8"),
        ("exploration", "f8"),
        ("age", "f8"),  # In decisions; exploration fades with it.
        ("first_reward", "f8"),
        ("first_rate", "f8"),
        ("variety", "f8"),  # How far any outcome has been from the first, from 0 to 1.
        ("terminates", "?"),
        ("cutoff", "i8"),  # The most steps in an episode that was cut off; 0 if none was.
        ("imitation", "f8"),  # The weight of demonstrated actions: 1 with a baseline, falling to 0.
        ("decisions", "i8"),  # That it was asked for, so a log adds none.
        ("time_constant", "f8"),
        ("derived", "?"),  # The time constant is the learner's to set.
        ("hold", "i8"),
        ("max_hold", "i8"),
        ("longest_burst", "i8"),
        ("probes", "i8"),  # Left to make, to find the hold.
        ("probe_start", "i8"),
        ("tabular", "?"),  # States are labels: they have no pace, and a long horizon costs nothing.
    ],
    align=True,
)


class Streams(NamedTuple):
    """What is in progress in each env."""

    records: np.ndarray  # (n,) STREAM
    points: np.ndarray  # (n, sensors): where it is.
    applied: np.ndarray  # (n, actions): the action of the span in hand.
    proposed: np.ndarray  # (n, actions): the action that the learner is trying.


class Buffer(NamedTuple):
    """A ring of entries, and what they show of the task."""

    entries: np.ndarray  # (CAPACITY,) ENTRY
    points: np.ndarray  # (CAPACITY, padded sensors)
    actions: np.ndarray  # (CAPACITY, actions): the action that led there.
    masks: np.ndarray  # (CAPACITY, levels) bool: what may be done there.
    streams: Streams
    signals: np.ndarray  # (sensors,) SIGNAL
    status: np.ndarray  # (1,) STATUS


class Options(NamedTuple):
    """What a user sets."""

    time_constant: float | None = None
    exploration: float = 0.0
    max_hold: int = 1
    guided: bool = False  # There is a baseline.


def new_streams(count: int, sensors: int, actions: int) -> Streams:
    """Streams that have taken no step."""
    records = np.zeros(count, STREAM)
    records["latest"] = -1
    return Streams(records, np.zeros((count, sensors)), *np.zeros((2, count, actions)))


def new_buffer(
    sensors: Sensors, actions: int, levels: int, options: Options, tabular: bool = False
) -> Buffer:
    """An empty buffer. Its memory is only touched as it is used."""
    signals, record = np.zeros(sensors.size, SIGNAL), np.zeros(1, STATUS)
    signals["discrete"] = sensors.discrete | tabular
    status = record[0]
    status["derived"], status["tabular"] = options.time_constant is None, tabular
    status["time_constant"] = options.time_constant or TUNING.horizon
    status["exploration"], status["imitation"] = options.exploration, options.guided
    status["longest_burst"] = TUNING.longest_guided_burst if options.guided else TUNING.longest_burst
    status["hold"], status["max_hold"], status["probes"] = 1, options.max_hold, TUNING.probes
    return Buffer(
        np.zeros(CAPACITY, ENTRY),
        np.zeros((CAPACITY, padded(sensors.size))),
        np.zeros((CAPACITY, actions)),
        np.zeros((CAPACITY, levels), bool),
        new_streams(1, sensors.size, actions),
        signals,
        record,
    )


@routine
def slot_of(number: int) -> Any:
    """Where an entry is in the ring. It is unsigned, which spares each use a test for a negative index."""
    return np.uint64(number & (CAPACITY - 1))


@routine
def stored(buffer: Buffer) -> int:
    """How many entries the ring holds."""
    return min(buffer.status[0]["entries"], CAPACITY)


@routine
def oldest(buffer: Buffer) -> int:
    """The number of the oldest entry that has not been overwritten."""
    return max(0, buffer.status[0]["entries"] - CAPACITY)
