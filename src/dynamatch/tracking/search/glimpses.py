"""Look around when the target keeps returning but is seldom seen.

A fast cycle that is seen at a few of its phases is predicted perfectly at those, so only looking elsewhere
can reveal the rest. A slow or unreliable detector also gives glimpses, but of a target that moves little from
one to the next. That leaves the cycle seen at one phase alone, which shows as the very same sighting.
"""

import numpy as np

from dynamatch.jit import routine
from dynamatch.randomness import uniform
from dynamatch.tracking.arithmetic import constants
from dynamatch.tracking.forecasting.history import position_ago

TUNING = constants(
    returns=8,  # A trial lasts for so many returns of the target,
    backoff=1.3,  # and so many times longer after each bout of looking around.
    held=10,  # A run of sightings this long is no glimpse, and ends a trial or a bout.
    gone=40,  # Nor is a target that returns after more frames.
    leap=0.3,  # Of the view, between sightings.
    leaps=0.4,  # The share of sightings that must be leaps.
    bout=72,  # Frames,
    look=4,  # of which so many go to each spot,
    radius=1.0,  # within so many views of where the target has been.
)
_SAME_SPOT = 1e-9  # Of the view.

GLIMPSES = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("bouts", np.float64),  # Since the target was last held.
        ("left", np.int64),  # Frames of this bout.
        ("run", np.int64),  # Sightings in a row, or misses in a row if negative.
        ("gap", np.int64),  # The length of the last.
        # In this trial.
        ("sightings", np.int64),
        ("returns", np.int64),
        ("leaps", np.int64),
    ]
)


@routine
def is_looking_around(glimpses: np.void, seen: bool, moved: float) -> bool:
    """Count a frame. If it shows the target, that has `moved` so many views since it last was seen."""
    tuning, gap = glimpses["tuning"], -glimpses["run"] if seen and glimpses["run"] < 0 else 0
    if seen != (glimpses["run"] > 0):
        glimpses["run"] = 0
    glimpses["run"] += 1 if seen else -1
    steady = not -tuning["gone"] < glimpses["run"] < tuning["held"]
    if glimpses["left"]:
        glimpses["left"] = 0 if glimpses["run"] >= tuning["held"] else glimpses["left"] - 1
    elif seen:
        strobed = gap == glimpses["gap"] > 3 and moved < _SAME_SPOT and glimpses["bouts"] < 2
        glimpses["sightings"] += 1
        glimpses["leaps"] += moved > tuning["leap"] or strobed
        glimpses["returns"] += gap > 0
        glimpses["gap"] = gap
    due = glimpses["returns"] >= tuning["returns"] * tuning["backoff"] ** glimpses["bouts"]
    if due and glimpses["leaps"] >= tuning["leaps"] * glimpses["sightings"]:
        glimpses["left"] = int(tuning["bout"])
        glimpses["bouts"] += 1.0
    if due or steady:
        glimpses["sightings"] = glimpses["returns"] = glimpses["leaps"] = 0
    return glimpses["left"] > 0


@routine
def look_around(
    glimpses: np.void, forecaster: np.void, view: np.ndarray, random: np.ndarray, goal: np.ndarray
) -> None:
    """Every few frames, set `goal` to a random spot near somewhere that the target has been."""
    tuning = glimpses["tuning"]
    if glimpses["left"] % int(tuning["look"]) == 0:
        age = tuning["bout"] * uniform(random)
        for axis in range(2):
            place = forecaster["shift"][axis] + position_ago(forecaster["history"], age, axis)
            goal[axis] = place + tuning["radius"] * (2.0 * uniform(random) - 1.0) * view[axis]
