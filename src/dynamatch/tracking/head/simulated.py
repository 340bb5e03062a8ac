"""The head that a replay drives: it follows its commands after a delay, through a first-order lag."""

import numpy as np

from dynamatch.jit import kernel, routine
from dynamatch.tracking.head.commands import commanded, in_force, in_view, lagged

SIMULATED = np.dtype(
    [
        ("delay", np.float64),
        ("lag", np.float64),
        ("time", np.float64),
        ("inputs", np.float64, (2,)),
        ("position", np.float64, (2,)),
    ]
)


def prepare_simulated(head: np.void, commands: np.void, delay: float, lag: float) -> None:
    """Put it at rest where the commands start."""
    head["delay"], head["lag"], head["time"] = delay, lag, -1.0
    head["inputs"] = head["position"] = commands["origins"][0]


@routine
def follow_commands(head: np.void, commands: np.void, time: float) -> None:
    """Move on to `time`."""
    then, inputs, position = time - head["delay"], head["inputs"], head["position"]
    number = in_force(commands, then, commands["issued"])
    for axis in range(2):
        before, inputs[axis] = inputs[axis], commanded(commands, number, then, axis)
        position[axis] = lagged(position[axis], before, inputs[axis], time - head["time"], head["lag"])
    head["time"] = time


@kernel(allocates=False)
def capture(
    heads: np.ndarray, queues: np.ndarray, time: float, targets: np.ndarray, path: np.ndarray, frame: int
) -> tuple[float, float, float, float]:
    """Move on to a frame, and fill in its row of `path`. Returns the offset or NaN, and the position."""
    head, commands = heads[0], queues[0]
    follow_commands(head, commands, time)
    path[frame, 0], path[frame, 1] = x, y = head["position"][0], head["position"][1]
    offset_x, offset_y = targets[frame, 0] - x, targets[frame, 1] - y
    return (offset_x, offset_y, x, y) if in_view(commands, offset_x, offset_y) else (np.nan, np.nan, x, y)
