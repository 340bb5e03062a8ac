"""The target's recent path, about one entry per frame, with the gaps filled in."""

import numpy as np

from dynamatch.jit import routine

DEPTH = 1024

HISTORY = np.dtype(
    [
        ("entries", np.int64),  # Entry number n is in slot n % DEPTH, and the first is number 1.
        ("times", np.float64, (DEPTH,)),
        ("positions", np.float64, (DEPTH, 2)),
        ("seen", np.float64, (DEPTH,)),  # 1 for a sighting, and 0 for an estimate.
    ]
)


@routine
def append(history: np.void, time: float, x: float, y: float, seen: float) -> None:
    """Add the newest entry. Before the first, the target is taken to have rested there."""
    history["entries"] += 1
    for age in range(DEPTH if history["entries"] == 1 else 1):
        slot = (history["entries"] - age) % DEPTH
        history["times"][slot], history["seen"][slot] = time - age, 0.0 if age else seen
        history["positions"][slot, 0], history["positions"][slot, 1] = x, y


@routine
def position_ago(history: np.void, frames: float, axis: int) -> float:
    """Where the target was `frames` before the newest entry, by linear interpolation."""
    times, newest = history["times"], history["entries"]
    time = times[newest % DEPTH] - frames
    later = newest - (int(frames) if frames < DEPTH - 2 else DEPTH - 2)
    while later < newest and times[later % DEPTH] < time:
        later += 1
    while later > newest - DEPTH + 2 and times[(later - 1) % DEPTH] > time:
        later -= 1
    after, before = later % DEPTH, (later - 1) % DEPTH
    share = min((times[after] - time) / (times[after] - times[before]), 1.0)
    position = history["positions"][after, axis]
    return position + share * (history["positions"][before, axis] - position)
