"""What the descriptions of all policies share."""

import itertools
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from dynamatch.description import Interface
from dynamatch.learning.policy import Policy
from dynamatch.learning.spaces import bounds

EXAMPLES = 2000  # States on which an export is checked.


def interface_of(policy: Policy, points: np.ndarray, names: Sequence[str] | None = None) -> Interface:
    """What a policy reads and gives, and what it does at an even sample of these (n, inputs) points."""
    sensors, actions = policy.sensors, policy.actions
    points = points[np.linspace(0, len(points), min(len(points), EXAMPLES), endpoint=False).astype(int)]
    is_vector = not sensors.parts[0].path and len(sensors.parts[0].shape) == 1
    discrete = np.flatnonzero(sensors.discrete).tolist()
    levels = actions.levels.astype(actions.space.dtype)
    return Interface(
        names=names or sensors.names,
        paths=None if is_vector else [part.path for part in sensors.parts],
        ranges={sensor: (int(sensors.low[sensor]), int(sensors.high[sensor])) for sensor in discrete},
        action_shape=actions.space.shape or (),
        action_bounds=bounds(actions.space).astype(actions.space.dtype),
        is_box=isinstance(actions.space, spaces.Box),
        levels=[levels[first:end] for first, end in itertools.pairwise(actions.heads)],
        points=points,
        actions=actions.levels[policy.choices(points)],
    )


def ranks(scores: np.ndarray) -> np.ndarray:
    """Whole numbers in the same order as each row of scores, with ties going to the first.

    They choose alike under any mask, take a byte each, and lose nothing to single precision.
    """
    return scores.shape[1] - 1 - np.argsort(-scores, axis=1, kind="stable").argsort(axis=1)
