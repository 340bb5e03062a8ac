"""The seasonal naive forecast: the target will do what it did one cycle ago. It suits a cycle of any shape.

The cycle's length comes from the squared difference function, as in YIN (de Cheveigné and Kawahara, 2002).
"""

import math

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.tracking.arithmetic import TINY, clamp, constants, squared
from dynamatch.tracking.forecasting.history import DEPTH, position_ago

TUNING = constants(
    rate=0.02,  # The share of the mean differences that each sighting replaces.
    review=8,  # Frames between choices of the cycle.
    dip=0.5,  # A cycle's difference is at most this share of the largest at a shorter lag.
    margin=0.9,  # A longer cycle must beat a shorter one by this factor.
    interpolation=1.0,  # 1 finds a length between whole frames.
)

CYCLE = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("length", np.float64),  # Zero if there is no cycle.
        ("differences", np.float64, (DEPTH,)),  # The mean squared distance from the path, by lag.
    ]
)


@routine
def compare_with_past(cycle: np.void, history: np.void) -> None:
    """Take in the newest entry of the history."""
    differences, positions, newest = cycle["differences"], history["positions"], history["entries"]
    x, y, rate = positions[newest % DEPTH, 0], positions[newest % DEPTH, 1], cycle["tuning"]["rate"]
    for lag in range(DEPTH):
        slot = (newest - lag) & (DEPTH - 1)
        distance = squared(positions[slot, 0] - x, positions[slot, 1] - y) + TINY
        differences[lag] += rate * (distance - differences[lag])
    if newest % int(cycle["tuning"]["review"]) == 0:
        cycle["length"] = _best_length(cycle, newest if newest < DEPTH else DEPTH)


@inlined
def _best_length(cycle: np.void, lags: int) -> float:
    """The lag that matches best, compared with the worst shorter one: short lags match trivially."""
    tuning, differences, best, worst = cycle["tuning"], cycle["differences"], 0, 0.0
    to_beat = tuning["dip"]
    for lag in range(1, lags - 1):
        worst = max(worst, differences[lag])
        if differences[lag] < tuning["margin"] * to_beat * worst:
            best, to_beat = lag, differences[lag] / worst
    before, after = differences[best - 1] - differences[best], differences[best + 1] - differences[best]
    if best == 0 or min(before, after) <= 0.0:
        return float(best)
    # The parabola through these three may not dip below zero, so an exact repeat stays exact.
    most = tuning["interpolation"] * math.sqrt(2.0 * differences[best] / (before + after))
    return best + clamp(0.5 * (before - after) / (before + after), -most, most)


@routine
def repeated_move(cycle: np.void, history: np.void, lead: float, axis: int) -> float:
    """How far the target went in `lead` frames from this point of the last cycle; zero with no cycle."""
    length = cycle["length"]
    if not length > 0.0:
        return 0.0
    return position_ago(history, -lead % length, axis) - position_ago(history, length, axis)
