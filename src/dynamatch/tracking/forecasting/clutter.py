"""Notice frequent false detections, and keep a scale of the misses that they cannot inflate.

A gate that is sized by RMS errors can be masked: each false detection that passes widens it for the next. The
median miss is safe from that (as in Hampel's identifier), but too tight for a target that darts about. So it
serves only in clutter, which shows in hindsight: a sighting leaps away, and a later one comes back.
"""

import math

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.arithmetic import TINY, constants, squared
from dynamatch.tracking.forecasting.forecaster import last_sighting, predict

TUNING = constants(
    medians=5.0,  # A miss of more than so many median misses is a leap.
    step=1.1,  # The factor by which each sighting moves the running median.
    spike=6.0,  # It was false if the ways out and back, squared, are each so many times the net move.
    kept=0.995,  # The share of the count of false ones that is remembered a sighting later,
    alarm=2.5,  # and the count past which there is clutter.
    beyond=4.0,  # A squared miss of so many times the largest false one is no part of that clutter.
)

CLUTTER = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("median", np.float64),  # Of the distances by which the forecast misses.
        ("count", np.float64),  # Of the leaps that have lately proved false,
        ("extent", np.float64),  # and the largest one's squared size.
        ("leap", np.float64),  # The squared size of the leap that is being judged, or zero,
        ("place", np.float64, (2,)),  # where it went,
        ("stride", np.float64),  # the squared move that was forecast instead,
        ("origin", np.float64, (2,)),  # and where and when the target was last admitted before it.
        ("time", np.float64),
    ]
)


@routine
def is_cluttered(clutter: np.void) -> bool:
    """Whether several leaps have lately proved false."""
    return clutter["count"] > clutter["tuning"]["alarm"]


@routine
def may_be_clutter(clutter: np.void, size: float) -> bool:
    """Whether a squared miss is like the false ones. A pixel's flicker casts no doubt on a kick."""
    return is_cluttered(clutter) and size < clutter["tuning"]["beyond"] * clutter["extent"]


@routine
def usual_radius(clutter: np.void) -> float:
    """The largest miss that is no leap."""
    return clutter["tuning"]["medians"] * clutter["median"]


@routine
def widen(clutter: np.void, miss: float) -> None:
    """Make room for a miss that has proved real, as the forecast will take a while to catch up."""
    clutter["median"] = max(clutter["median"], miss / clutter["tuning"]["medians"])


@routine
def note_sighting(
    clutter: np.void, forecaster: np.void, time: float, x: float, y: float, size: float, window: float
) -> None:
    """Take in a sighting whose squared miss is `size`. A spike lasts `window` frames at most."""
    tuning, origin, place, miss = clutter["tuning"], clutter["origin"], clutter["place"], math.sqrt(size)
    pending = clutter["leap"] > 0.0 and time - clutter["time"] <= window
    out, back = squared(place[0] - origin[0], place[1] - origin[1]), squared(x - place[0], y - place[1])
    clutter["count"] = tuning["kept"] * clutter["count"] + TINY
    clutter["extent"] = tuning["kept"] * clutter["extent"] + TINY
    # A bounce goes out and back too, but no faster than the target moves.
    net = max(squared(x - origin[0], y - origin[1]), clutter["stride"])
    if pending and tuning["spike"] * net < min(out, back, clutter["leap"]):
        clutter["extent"] = max(clutter["extent"], clutter["leap"])
        clutter["count"], clutter["leap"] = clutter["count"] + 1.0, 0.0
    elif not pending and miss > usual_radius(clutter) > 0.0:
        clutter["leap"], clutter["time"], place[0], place[1] = size, forecaster["time"], x, y
        origin[0], origin[1] = last_sighting(forecaster, 0), last_sighting(forecaster, 1)
        move_x, move_y = predict(forecaster, time, 0) - origin[0], predict(forecaster, time, 1) - origin[1]
        clutter["stride"] = squared(move_x, move_y)
    median = clutter["median"] if clutter["median"] else miss
    clutter["median"] = median * (tuning["step"] if miss > median else 1.0 / tuning["step"]) + TINY
