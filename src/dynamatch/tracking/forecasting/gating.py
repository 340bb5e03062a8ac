"""Tell false detections from sudden moves, by a validation gate and a tentative track.

A sighting far from the forecast starts a tentative track, and is held back. It is dropped if the target shows
up where it was expected. It is believed at once if it moves on the same way, as after a kick, and as a jump
if it lasts. If the target then vanishes, it is looked for where that track was heading.
"""

import math

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.arithmetic import TINY, constants, squared
from dynamatch.tracking.forecasting.forecaster import expected_error, predict

TUNING = constants(
    errors=7.0,  # The gate's radius is so many RMS forecast errors,
    strides=2.0,  # and so many of the target's and the camera's recent moves in a frame.
    warm_up=6,  # Sightings before there is a gate.
    confirmation=0.13,  # Seconds that a jump must last.
    scattered=2.5,  # Frames of waiting, for surprises that do not agree.
    straight=4.0,  # The same as `same`, between that miss and twice the last.
    jumps=2.0,  # It also admits so many times the last jump that proved real,
    jump_kept=0.999,  # of which this share is remembered a frame later.
    same=9.0,  # Two misses agree if their squared size is so many times their squared difference.
    kick=1.5,  # A miss that grows so many times, in the same direction, is a real move.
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
    ]
)


def prepare_gate(gate: np.void, period: float) -> None:
    """Set up a zeroed GATE record."""
    gate["tuning"], gate["wait"] = TUNING, min(TUNING["confirmation"] / period, _LONGEST_WAIT)


@routine
def admit(gate: np.void, forecaster: np.void, time: float, x: float, y: float, camera_stride: float) -> bool:
    """Whether to learn from this sighting. A confirmed jump shifts the whole track, and is no velocity."""
    tuning, before, moves = gate["tuning"], gate["miss"], forecaster["blend"]["moves"]
    miss_x, miss_y = x - predict(forecaster, time, 0), y - predict(forecaster, time, 1)
    size, gap = squared(miss_x, miss_y), time - forecaster["time"]
    stayed = gate["tentative"] and tuning["same"] * squared(miss_x - before[0], miss_y - before[1]) < size
    stride = math.sqrt(moves[0, 0] + moves[0, 1]) + camera_stride
    radius = (
        tuning["errors"] * expected_error(forecaster, gap)
        + tuning["strides"] * stride
        + tuning["jumps"] * gate["jump"]
    )
    gate["jump"] = tuning["jump_kept"] * gate["jump"] + TINY
    ready = forecaster["sightings"] >= tuning["warm_up"] and gap < _LONGEST_WAIT
    suspect = stayed or (size > radius * radius and ready)
    gate["veer"][0] = miss_x - before[0] * gate["tentative"]
    gate["veer"][1] = miss_y - before[1] * gate["tentative"]
    if suspect and not gate["tentative"]:
        gate["time"] = time
    elif suspect:
        kicked = tuning["straight"] * squared(miss_x - 2.0 * before[0], miss_y - 2.0 * before[1]) < size
        kicked = kicked and size > tuning["kick"] ** 2 * squared(before[0], before[1])
        # Scattered surprises are held only briefly, so that a forecast gone wrong cannot shut out the truth.
        wait = gate["wait"] if stayed else tuning["scattered"]
        suspect = not kicked and time - gate["time"] < wait
        if kicked or (stayed and not suspect):
            gate["jump"] = math.sqrt(size)
        if stayed and not suspect and not kicked:
            forecaster["shift"][0] += miss_x
            forecaster["shift"][1] += miss_y
    gate["tentative"], before[0], before[1] = suspect, miss_x, miss_y
    return not suspect


@routine
def expected_place(gate: np.void, forecaster: np.void, time: float, absent: float, axis: int) -> float:
    """Where to expect a target that has been `absent` for so many frames.

    A tentative track is believed once the frames that should have settled it have shown nothing.
    """
    place, interval = predict(forecaster, time, axis), gate["time"] - forecaster["time"]
    if gate["tentative"] and absent > 2.0 * interval:
        place += gate["miss"][axis] + gate["veer"][axis] * absent / interval
    return place
