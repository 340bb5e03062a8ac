"""Rest an axis while its target is still: a dead band with hysteresis, as wide as the detector is noisy.

At rest, the mean offset is far surer than any one sighting, so an axis trims its aim by that. A head with
steps or backlash can only come so close, so a dead zone grows towards the offsets that trims leave.
"""

import math

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.tracking.arithmetic import TINY, constants

TUNING = constants(
    noise_rate=0.03,  # For the mean size of a forecast's miss, which is the unit of the widths below.
    outlier=3.0,  # A miss counts for so many of those at most.
    smoothing=0.4,  # The share of the smoothed position that each sighting replaces.
    width=3.5,  # Of the band. A target is still while it keeps within half of that.
    widest=0.05,  # Of the view.
    settling=20,  # Sightings for which it must be still. A trim averages half as many at least,
    memory=400,  # and so many at most.
    significance=2.5,  # The mean offset past the dead zone that is worth a trim, in standard errors.
    adaptation=0.3,  # The share of the way to that offset by which each trim widens the dead zone.
)
_LEAST_NOISE = 1e-9  # Of the view, so that rounding wakes nothing.

REST = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("dead_band", np.float64),  # The user's, which is never trimmed. Zero is automatic.
        ("noise", np.float64),
        ("smoothed", np.float64),
        ("resting", np.int64),
        ("band", np.float64),
        ("anchor", np.float64),  # Where the target was when it last moved.
        ("count", np.float64),  # Sightings since then, or since the last trim has acted,
        ("mean", np.float64),  # and their mean.
        ("trim", np.float64),  # What is left to move while at rest.
        ("dead_zone", np.float64),  # An offset that trims have not been able to take away.
    ]
)


@inlined
def _is_off_centre(rest: np.void, camera: float) -> bool:
    tuning, excess = rest["tuning"], abs(rest["mean"] - camera) - rest["dead_zone"]
    enough = rest["count"] >= 0.5 * tuning["settling"]
    return enough and excess * math.sqrt(rest["count"]) > tuning["significance"] * rest["noise"]


@routine
def update_rest(
    rest: np.void, target: float, miss: float, sightings: int, camera: float, delay: float, view: float
) -> None:
    """Take in a sighting of the `target`, for an axis that its commands will bring to `camera`."""
    tuning = rest["tuning"]
    if sightings > 1:
        miss = (
            abs(miss) if sightings < tuning["settling"] else min(abs(miss), tuning["outlier"] * rest["noise"])
        )
        rest["noise"] += max(tuning["noise_rate"], 1.0 / (sightings - 1)) * (
            miss + _LEAST_NOISE * view - rest["noise"]
        )
    rest["smoothed"] += (tuning["smoothing"] if sightings > 1 else 1.0) * (target - rest["smoothed"])
    dead_band = rest["dead_band"] if rest["dead_band"] < 0.5 * view else 0.0  # A zoom may have overtaken it.
    band = max(dead_band, min(tuning["width"] * rest["noise"], tuning["widest"] * view))
    rest["count"] = min(rest["count"] + 1.0, tuning["memory"])
    rest["mean"] += (target - rest["mean"]) / max(rest["count"], 1.0)
    if rest["resting"]:
        band = max(band, min(rest["band"], tuning["widest"] * view))
        camera += rest["trim"]
        if min(abs(target - camera), abs(rest["smoothed"] - camera)) > band:
            rest["resting"], rest["trim"], rest["count"], rest["anchor"] = False, 0.0, 0.0, target
        elif dead_band == 0.0 and _is_off_centre(rest, camera):
            rest["dead_zone"] += tuning["adaptation"] * (abs(rest["mean"] - camera) - rest["dead_zone"])
            rest["trim"], rest["count"] = rest["trim"] + rest["mean"] - camera, -math.ceil(delay)
    elif abs(rest["smoothed"] - rest["anchor"]) > 0.5 * band + TINY:
        rest["anchor"], rest["count"] = rest["smoothed"], 0.0
    elif rest["count"] >= tuning["settling"] and abs(rest["mean"] - camera) < band:
        rest["resting"], rest["band"], rest["dead_zone"] = True, band, 0.0
        rest["trim"], rest["count"] = rest["mean"] - camera, -math.ceil(delay)
