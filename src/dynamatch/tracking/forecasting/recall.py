"""Forecast that the target will do what it did one cycle ago. This suits a cycle of any shape."""

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.tracking.forecasting.history import DEPTH, position_ago

_MEMORY = 48.0  # Frames over which the path is compared with its past.
_REVIEW = 8  # Frames between choices of the cycle.

RECALL = np.dtype(
    [
        ("cycle", np.float64),
        ("mismatches", np.float64, (DEPTH,)),  # The mean squared distance from the path, by lag.
    ]
)


@routine
def compare_with_past(recall: np.void, history: np.void) -> None:
    """Take in the newest entry of the history."""
    mismatches, newest = recall["mismatches"], history["newest"]
    xs, ys = history["positions"][0, newest:], history["positions"][1, newest:]
    x, y = xs[0], ys[0]
    for lag in range(DEPTH):
        # The tiny term keeps a resting target's mismatches from decaying into slow denormal numbers.
        distance = (xs[lag] - x) ** 2 + (ys[lag] - y) ** 2 + 1e-100
        mismatches[lag] += (distance - mismatches[lag]) * (1.0 / _MEMORY)
    if newest % _REVIEW == 0:
        _choose_cycle(recall, history)


@inlined
def _choose_cycle(recall: np.void, history: np.void) -> None:
    """The lag that matches best, compared with the worst shorter one: short lags match trivially."""
    mismatches, best = recall["mismatches"], 0
    worst, best_worst, best_mismatch = 0.0, 1.0, 0.5
    for lag in range(1, history["length"] - 1):
        worst = max(worst, mismatches[lag])
        if mismatches[lag] * best_worst < 0.9 * best_mismatch * worst:
            best, best_worst, best_mismatch = lag, worst, mismatches[lag]
    recall["cycle"] = 0.0
    if best:
        before, after = mismatches[best - 1] - best_mismatch, mismatches[best + 1] - best_mismatch
        recall["cycle"] = best
        if min(before, after) > 0.0:
            # The parabola through these three may not dip below zero, so an exact repeat stays exact.
            most = (2.0 * best_mismatch / (before + after)) ** 0.5
            recall["cycle"] += min(max(0.5 * (before - after) / (before + after), -most), most)


@inlined
def recalled_move(recall: np.void, history: np.void, lead: float) -> tuple[float, float]:
    """How far the target went in `lead` frames from this point of the last cycle; zero with no cycle."""
    cycle = recall["cycle"]
    if cycle == 0.0:
        return 0.0, 0.0
    from_x, from_y = position_ago(history, cycle)
    to_x, to_y = position_ago(history, max(cycle * np.ceil(lead / cycle) - lead, 0.0))
    return to_x - from_x, to_y - from_y
