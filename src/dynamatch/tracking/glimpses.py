"""Look around when the target keeps returning but is seldom seen.

A fast cycle that is seen at a few of its phases is predicted perfectly at those, so only looking
elsewhere can reveal the rest. An unreliable detector also gives glimpses, but at irregular times and
near the centre of the view.
"""

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.randomness import uniform
from dynamatch.tracking.forecasting.history import position_ago
from dynamatch.tracking.head import in_view

_FIRST_TRIAL = 24.0  # Frames over which glimpses are counted before the first bout of looking around.
_BOUT = 72
_LOOK = 4  # Frames spent heading for one spot.
_RETURNS = 8
_HELD = 10  # A run of sightings this long, or of misses four times as long, is no glimpse.

GLIMPSES = np.dtype(
    [
        ("backoff", np.float64),  # The logarithm of how much longer the trial has grown.
        ("bout", np.int64),  # Frames left of looking around.
        ("discovered", np.int64),
        ("run", np.int64),  # Sightings in a row, or misses in a row if negative.
        ("gaps", np.int64, (2,)),  # The lengths of the last two.
        ("frames", np.int64),  # In this trial, as are the rest.
        ("sightings", np.int64),
        ("returns", np.int64),
        ("leaps", np.int64),
        ("regular", np.int64),
    ]
)


@routine
def is_looking_around(glimpses: np.void, head: np.void, seen: bool, moved_x: float, moved_y: float) -> bool:
    """Count this frame, in which the target, if seen, has moved so far since it last was."""
    leapt = seen and not in_view(head, 1.25 * moved_x, 1.25 * moved_y)
    gap = -glimpses["run"] if seen else 0
    run = glimpses["run"] = max(glimpses["run"], 0) + 1 if seen else min(glimpses["run"], 0) - 1
    if glimpses["bout"]:
        glimpses["bout"] = 0 if run >= _HELD else glimpses["bout"] - 1
        glimpses["discovered"] |= leapt
        if glimpses["bout"] == 0:
            glimpses["backoff"] += 0.3 if glimpses["discovered"] else 0.8
        return glimpses["bout"] > 0
    glimpses["frames"] += 1
    glimpses["sightings"] += seen
    if gap > 0:
        glimpses["returns"] += 1
        glimpses["leaps"] += leapt
        glimpses["regular"] += gap == glimpses["gaps"][1]
        glimpses["gaps"][0], glimpses["gaps"][1] = gap, glimpses["gaps"][0]
    due = glimpses["returns"] >= _RETURNS and glimpses["frames"] >= _FIRST_TRIAL * np.exp(glimpses["backoff"])
    if due and _is_chronic(glimpses):
        glimpses["bout"], glimpses["discovered"] = _BOUT, False
    if run >= _HELD:
        glimpses["backoff"] *= 0.99
    if due or not -4 * _HELD < run < _HELD:
        glimpses["frames"] = glimpses["sightings"] = glimpses["returns"] = 0
        glimpses["leaps"] = glimpses["regular"] = 0
    return glimpses["bout"] > 0


@inlined
def _is_chronic(glimpses: np.void) -> bool:
    share, returns = glimpses["sightings"] / glimpses["frames"], glimpses["returns"]
    regular = glimpses["regular"] >= 0.9 * (returns - 2)
    if glimpses["leaps"] >= 0.4 * returns:
        return share < (0.75 if regular else 0.55)
    return regular and share < 0.4


@routine
def look_around(
    glimpses: np.void,
    history: np.void,
    head: np.void,
    expected: tuple[float, float],
    random: np.ndarray,
    goal: np.ndarray,
) -> None:
    """Every few frames, set `goal` to a random spot near the forecast, or near where the target has been."""
    look, wait = divmod(glimpses["bout"], _LOOK)
    if wait == 0:
        place = expected if look % 2 else position_ago(history, _BOUT * uniform(random))
        for axis in range(2):
            goal[axis] = place[axis] + 1.3 * (2.0 * uniform(random) - 1.0) * head["view"][axis]
