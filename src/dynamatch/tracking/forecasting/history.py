"""The target's recent path, about one entry per frame, with the gaps filled in."""

import numpy as np

from dynamatch.jit import routine

DEPTH = 1024

# Each entry is stored twice, DEPTH apart, so that `newest + age` never has to wrap round.
HISTORY = np.dtype(
    [
        ("newest", np.int64),
        ("length", np.int64),
        ("times", np.float64, (2 * DEPTH,)),
        ("positions", np.float64, (2, 2 * DEPTH)),
        ("seen", np.int64, (2 * DEPTH,)),
    ]
)


@routine
def begin_history(history: np.void, time: float, x: float, y: float) -> None:
    """Take the target to have rested at (x, y) before `time`."""
    for age in range(DEPTH, 0, -1):
        append(history, time - age, x, y, False)
    history["length"] = 0


@routine
def append(history: np.void, time: float, x: float, y: float, seen: bool) -> None:
    """Add the newest entry, which is either a sighting or an estimate."""
    history["newest"] = (history["newest"] + DEPTH - 1) % DEPTH
    history["length"] = min(history["length"] + 1, DEPTH)
    for place in (history["newest"], history["newest"] + DEPTH):
        history["times"][place] = time
        history["positions"][0, place] = x
        history["positions"][1, place] = y
        history["seen"][place] = seen


@routine
def position_ago(history: np.void, frames: float) -> tuple[float, float]:
    """Where the target was `frames` before the newest entry, by linear interpolation."""
    times, positions, newest = history["times"], history["positions"], history["newest"]
    time = times[newest] - frames
    later = newest + min(int(frames), DEPTH - 2)
    while later > newest and times[later] < time:
        later -= 1
    while later < newest + DEPTH - 2 and times[later + 1] > time:
        later += 1
    share = min((times[later] - time) / (times[later] - times[later + 1]), 1.0)
    return (
        positions[0, later] + share * (positions[0, later + 1] - positions[0, later]),
        positions[1, later] + share * (positions[1, later + 1] - positions[1, later]),
    )
