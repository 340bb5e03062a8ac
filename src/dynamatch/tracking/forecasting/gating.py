"""Tell false detections from sudden moves, by a validation gate and a tentative track.

A sighting far from the forecast starts a tentative track, and is held back. It is dropped if the target shows
up where it was expected. It is believed at once if it moves on the same way, as after a kick, and as a jump
if it lasts. If the target then vanishes, it is looked for where that track was heading.

In clutter, the gate is narrower, and a tentative track needs more sightings to confirm it.
"""

import math

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.arithmetic import TINY, constants, squared
from dynamatch.tracking.forecasting import clutter
from dynamatch.tracking.forecasting.clutter import may_be_clutter, note_sighting, usual_radius, widen
from dynamatch.tracking.forecasting.forecaster import expected_error, predict

TUNING = constants(
    errors=7.0,  # The gate's radius is so many RMS forecast errors,
    strides=2.0,  # and so many of the target's and the camera's recent moves in a frame.
    warm_up=6,  # Sightings before there is a gate.
    confirmation=0.13,  # Seconds that a jump must last.
    scattered=2.5,  # Frames of waiting, for surprises that do not agree.
    wary=3.5,  # The least frames of waiting in clutter.
    jumps=2.0,  # The gate also admits so many times the last jump that proved real,
    jump_kept=0.999,  # of which this share is remembered a frame later.
    same=9.0,  # Two misses agree if their squared size is so many times their squared difference.
    kick=1.5,  # A miss that grows so many times, in the same direction, is a real move.
    straight=4.0,  # The same as `same`, between that miss and twice the last.
)
_LONGEST_WAIT = 64.0  # Frames. After a gap this long, the forecast is too stale to judge by.

GATE = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("wait", np.float64),  # The confirmation, in frames.
        ("jump", np.float64),
        ("tentative", np.int64),
        ("time", np.float64),  # When the tentative track began,
        ("miss", np.float64, (2,)),  # how far it was from the forecast when last seen,
        ("veer", np.float64, (2,)),  # and how much further that was than the time before.
        ("clutter", clutter.CLUTTER),
    ]
)


def prepare_gate(gate: np.void, period: float) -> None:
    """Set up a zeroed GATE record."""
    gate["tuning"], gate["wait"] = TUNING, min(TUNING["confirmation"] / period, _LONGEST_WAIT)
    gate["clutter"]["tuning"] = clutter.TUNING


@routine
def admit(
    gate: np.void, forecaster: np.void, time: float, x: float, y: float, camera_stride: float, outlier: bool
) -> bool:
    """Whether to learn from this sighting. A confirmed jump shifts the whole track, and is no velocity.

    An `outlier` to the head's model is a surprise too, or the model would be blamed for what it led to.
    """
    tuning, before = gate["tuning"], gate["miss"]
    miss_x, miss_y = x - predict(forecaster, time, 0), y - predict(forecaster, time, 1)
    size, gap = squared(miss_x, miss_y), time - forecaster["time"]
    stayed = gate["tentative"] and tuning["same"] * squared(miss_x - before[0], miss_y - before[1]) < size
    ready = forecaster["sightings"] >= tuning["warm_up"] and gap < _LONGEST_WAIT
    wary = may_be_clutter(gate["clutter"], size)
    radius = usual_radius(gate["clutter"]) if wary else math.inf
    radius = min(radius, _radius(gate, forecaster, gap)) + tuning["strides"] * camera_stride
    suspect = stayed or outlier or (size > radius * radius and ready)
    gate["jump"] = tuning["jump_kept"] * gate["jump"] + TINY
    if ready:
        window = max(gate["wait"], tuning["scattered"]) + 2.0
        note_sighting(gate["clutter"], forecaster, time, x, y, size, window)
    if suspect and not gate["tentative"]:
        gate["time"] = time
    elif suspect:
        kicked = _is_kicked(gate, miss_x, miss_y, wary) and not stayed
        # Scattered surprises are held only briefly, so that a forecast gone wrong cannot shut out the truth.
        wait = gate["wait"] if stayed else tuning["scattered"]
        if wary:
            wait = max(wait, tuning["wary"])
        suspect = not kicked and time - gate["time"] < wait
        if not suspect:
            widen(gate["clutter"], math.sqrt(size))
        # A move that only the head's model doubted says nothing of how wide the gate must be.
        if (kicked or (stayed and not suspect)) and ready and not outlier:
            gate["jump"] = math.sqrt(size)
        if stayed and not suspect:
            forecaster["shift"][0] += miss_x
            forecaster["shift"][1] += miss_y
    gate["veer"][0] = miss_x - before[0] * gate["tentative"]
    gate["veer"][1] = miss_y - before[1] * gate["tentative"]
    gate["tentative"], before[0], before[1] = suspect, miss_x, miss_y
    return not suspect


@routine
def _radius(gate: np.void, forecaster: np.void, gap: float) -> float:
    """The largest miss that is no surprise outside clutter, `gap` frames after the last sighting."""
    tuning, moves = gate["tuning"], forecaster["blend"]["moves"]
    return (
        tuning["errors"] * expected_error(forecaster, gap)
        + tuning["strides"] * math.sqrt(moves[0, 0] + moves[0, 1])
        + tuning["jumps"] * gate["jump"]
    )


@routine
def _is_kicked(gate: np.void, miss_x: float, miss_y: float, wary: bool) -> bool:
    """Whether the tentative track moves on the same way. In clutter, that takes three sightings in line."""
    tuning, before, veer = gate["tuning"], gate["miss"], gate["veer"]
    if wary:
        veer_x, veer_y = miss_x - before[0], miss_y - before[1]
        third = veer[0] != before[0] or veer[1] != before[1]
        bend = squared(veer_x - veer[0], veer_y - veer[1])
        return third and tuning["same"] * bend < squared(veer_x, veer_y)
    size = squared(miss_x, miss_y)
    straight = tuning["straight"] * squared(miss_x - 2.0 * before[0], miss_y - 2.0 * before[1]) < size
    return straight and size > tuning["kick"] ** 2 * squared(before[0], before[1])


@routine
def expected_place(gate: np.void, forecaster: np.void, time: float, absent: float, axis: int) -> float:
    """Where to expect a target that has been `absent` for so many frames.

    A tentative track is believed once the frames that should have settled it have shown nothing, except in
    clutter.
    """
    place, interval = predict(forecaster, time, axis), gate["time"] - forecaster["time"]
    credible = not may_be_clutter(gate["clutter"], squared(gate["miss"][0], gate["miss"][1]))
    if gate["tentative"] and credible and absent > 2.0 * interval:
        place += gate["miss"][axis] + gate["veer"][axis] * absent / interval
    return place
