"""What the descriptions of all policies share."""

from collections.abc import Sequence

import numpy as np

from dynamatch.description import Interface, Memory
from dynamatch.learning.actions import Levels
from dynamatch.learning.policy import Policy

EXAMPLES = 2000  # States on which an export is checked, at most.
_LEAST_EXAMPLES, _EXAMPLE_NUMBERS = 200, 16_000  # The check runs in Python, so large points get fewer.


def interface_of(policy: Policy, points: np.ndarray, names: Sequence[str] | None = None) -> Interface:
    """What a policy reads and gives, and what it does at an even sample of these (n, inputs) points."""
    sensors, actions = policy.sensors, policy.actions
    is_vector = not sensors.parts[0].path and len(sensors.parts[0].shape) == 1
    discrete = np.flatnonzero(sensors.discrete[: sensors.readings]).tolist()
    dtype, history, levels = actions.space.dtype, policy.history, []
    if isinstance(actions, Levels):
        levels = np.split(actions.levels.astype(dtype), actions.heads[1:-1])
    # A fault shows in a continuous action at once, and among levels only in close calls.
    count = min(
        EXAMPLES, max(_LEAST_EXAMPLES, _EXAMPLE_NUMBERS // sensors.size if levels else 0), len(points)
    )
    points = points[np.linspace(0, len(points), count, endpoint=False).astype(int)]
    return Interface(
        names=names or sensors.names[: sensors.readings],
        paths=None if is_vector else [part.path for part in sensors.parts],
        ranges={sensor: (int(sensors.low[sensor]), int(sensors.high[sensor])) for sensor in discrete},
        action_shape=actions.space.shape or (),
        action_bounds=np.array([actions.low, actions.high]).astype(dtype),
        is_box=actions.continuous,
        levels=levels,
        points=points,
        actions=policy.actions_at(points),
        memory=Memory(history.depth, history.rest, history.largest_change) if history else None,
    )


def ranks(scores: np.ndarray) -> np.ndarray:
    """Whole numbers in the same order as each row of scores, with ties going to the first.

    They choose alike under any mask, take a byte each, and lose nothing to single precision.
    """
    return scores.shape[1] - 1 - np.argsort(-scores, axis=1, kind="stable").argsort(axis=1)
