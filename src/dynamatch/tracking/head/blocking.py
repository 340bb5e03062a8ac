"""A head that makes one relative move at a time, and is blind until it ends."""

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.arithmetic import clamp, constants
from dynamatch.tracking.head.commands import QUEUE

TUNING = constants(
    least_move=0.03,  # Of the view. A smaller move is not worth going blind for.
    damping=0.6,  # The share of the forecast move to follow, as a mistake cannot be mended for a while.
    settling=6,  # Sightings for which a target must be still, as they are few and a move is exact.
    latency=0.5,  # Seconds, to start from if there is no first guess.
    rate=0.3,  # The share of the learned latency that each move replaces.
    timeout=2.0,  # With no sighting, a move is over after its travel and so many latencies.
)

BLOCKING = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("latency", np.float64),  # The frames that a move takes, besides its travel at full speed.
        ("moving", np.int64),
        ("blinded", np.int64),  # Whether a frame has been missed since the move was sent.
        ("arrival", np.float64),  # When it would end with no latency.
        ("ended", np.float64),  # The latest frame in which it may have been moving.
    ]
)


def is_moving(blocking: np.void, time: float, seen: bool) -> bool:
    """Whether the last move is still under way. The sighting that ends one shows how long moves take."""
    tuning, late = blocking["tuning"], time - blocking["arrival"]
    longest = tuning["timeout"] * blocking["latency"] + 1.0
    if blocking["moving"]:
        blocking["blinded"] |= not seen or time - blocking["ended"] > 1.5
        over = seen and late >= (0.0 if blocking["blinded"] else blocking["latency"])
        blocking["moving"], blocking["ended"] = not over and late < longest, time
    if seen and blocking["blinded"] and not blocking["moving"]:
        blocking["latency"] += tuning["rate"] * (min(late, longest) - blocking["latency"])
        blocking["blinded"] = False
    return bool(blocking["moving"])


@routine
def send_move(blocking: np.void, commands: np.void, time: float, move: np.ndarray, drift: np.ndarray) -> bool:
    """Queue as much of `move` as the travel allows, if any. In the commanded path it is over at once."""
    last, slot, frames = commands["issued"] % QUEUE, (commands["issued"] + 1) % QUEUE, 0.0
    for axis in range(2):
        origin, travel = commands["origins"][last, axis], commands["travel"]
        move[axis] = (
            clamp(origin + drift[axis] + move[axis], travel[axis, 0], travel[axis, 1]) - origin - drift[axis]
        )
        commands["origins"][slot, axis], commands["velocities"][slot, axis] = origin + move[axis], 0.0
        frames = max(frames, abs(move[axis]) / commands["speed"][axis])
    if frames > 1e-9:
        commands["times"][slot] = time
        commands["issued"] += 1
        blocking["moving"], blocking["blinded"], blocking["arrival"] = True, False, time + frames
        blocking["ended"] = time
    return frames > 1e-9
