"""Plan one axis's path over the look-ahead, as a small quadratic programme.

The path is a line through a few knots, one frame apart at first and then ever sparser. With z the
knots' positions relative to the camera, r the target's, and w the frames that each stands for:

    minimise    sum of w (z - r)²
    subject to  the limits on speed, acceleration and travel.

Each limit is a penalty on a row over three neighbouring knots at most. So a Newton step is one five-band
solve, and the penalties stiffen once the rows that bind have been found.
"""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.jit import inlined, routine

LOOKAHEAD = 24  # Frames. On recordings, choosing it as the loop runs does no better.
ITERATIONS = 24  # Enough to converge.
KNOTS = 12
_EVEN_KNOTS = 6
_PAD = 2  # Zeros before the first knot, so that every row may refer to three knots.
_SOFTEST, _STIFFENING, _STIFFEST = 10.0, 100.0, 1e7

_ROW = np.dtype(
    [
        ("knot", np.int64),
        ("slopes", np.float64, (3,)),  # On that knot and on the two before it.
        ("low", np.float64),
        ("high", np.float64),
        ("weight", np.float64),
        ("value", np.float64),
        ("change", np.float64),
    ]
)
PLAN = np.dtype(
    [
        ("knots", np.int64),
        ("times", np.float64, (KNOTS,)),  # In frames after the command starts.
        ("targets", np.float64, (KNOTS,)),
        ("path", np.float64, (_PAD + KNOTS,)),
        ("weights", np.float64, (KNOTS,)),
        ("step", np.float64, (_PAD + KNOTS,)),
        ("bands", np.float64, (_PAD + KNOTS, 3)),
        ("row_count", np.int64),
        ("rows", _ROW, (3 * KNOTS,)),
    ]
)


class Limits(NamedTuple):
    """Per frame, and relative to where the camera is when the command starts."""

    least_move: float  # The range of the first move, which allows for the present velocity.
    most_move: float
    speed: float
    acceleration: float
    lowest: float
    highest: float


@routine
def lay_knots(plan: np.void, horizon: float) -> None:
    """Set the knots' times, which end at `horizon` frames."""
    times, knot = plan["times"], 0
    growth = max((horizon / _EVEN_KNOTS) ** (1.0 / (KNOTS - _EVEN_KNOTS)), 1.4)
    time = 0.0
    while time < horizon and knot < KNOTS:
        time = min(time + 1.0 if knot < _EVEN_KNOTS else np.ceil(time * growth), horizon)
        times[knot] = time
        knot += 1
    plan["knots"] = knot


@routine
def solve(plan: np.void, limits: Limits, iterations: int) -> float:
    """Improve the path for at most `iterations` Newton steps. Returns its first move, within limits."""
    _lay_rows(plan, limits)
    for knot in range(plan["knots"]):
        plan["path"][_PAD + knot] = plan["targets"][knot]
    stiffness = _SOFTEST
    if plan["knots"] > 1 and _breaks_a_limit(plan):
        for _ in range(iterations):
            _linearise(plan, stiffness)
            _solve_bands(plan)
            if _descend(plan, stiffness):
                if stiffness >= _STIFFEST:
                    break
                stiffness *= _STIFFENING
    return min(max(plan["path"][_PAD], limits.least_move), limits.most_move)


@inlined
def _lay_rows(plan: np.void, limits: Limits) -> None:
    times, knots = plan["times"], plan["knots"]
    plan["row_count"], before = 0, 1.0
    for knot in range(knots):
        width = times[knot] - times[knot - 1] if knot else 1.0
        after = times[knot + 1] - times[knot] if knot + 1 < knots else 1.0
        weight = plan["weights"][knot] = 0.5 * (width + after)
        turn = limits.acceleration * 0.5 * (before + width)
        low, high = (-limits.speed * width, limits.speed * width) if knot else limits[:2]
        _add_row(plan, knot, (1.0, -1.0, 0.0), low, high, weight)
        if knot:
            ratio = width / before
            _add_row(plan, knot, (1.0, -1.0 - ratio, ratio), -turn * width, turn * width, weight)
            _add_row(plan, knot, (1.0, 0.0, 0.0), limits.lowest, limits.highest, weight)
        before = width


@routine
def _add_row(
    plan: np.void, knot: int, slopes: tuple[float, float, float], low: float, high: float, weight: float
) -> None:
    if low > -math.inf or high < math.inf:
        row = plan["rows"][plan["row_count"]]
        row["knot"], row["low"], row["high"], row["weight"] = _PAD + knot, low, high, weight
        row["slopes"][0], row["slopes"][1], row["slopes"][2] = slopes
        plan["row_count"] += 1


@routine
def _apply(row: np.void, path: np.ndarray) -> float:
    knot, slopes = row["knot"], row["slopes"]
    return slopes[0] * path[knot] + slopes[1] * path[knot - 1] + slopes[2] * path[knot - 2]


@routine
def _excess(row: np.void, value: float) -> float:
    return value - min(max(value, row["low"]), row["high"])


@inlined
def _breaks_a_limit(plan: np.void) -> bool:
    broken = False
    for index in range(plan["row_count"]):
        row = plan["rows"][index]
        row["value"] = _apply(row, plan["path"])
        broken |= _excess(row, row["value"]) != 0.0
    return broken


@inlined
def _linearise(plan: np.void, stiffness: float) -> None:
    """Put the Hessian's lower bands in `bands`, and the negative gradient in `step`."""
    bands, step = plan["bands"], plan["step"]
    for knot in range(plan["knots"]):
        weight, place = plan["weights"][knot], _PAD + knot
        bands[place, 0], bands[place, 1], bands[place, 2] = weight, 0.0, 0.0
        step[place] = weight * (plan["targets"][knot] - plan["path"][place])
    for index in range(plan["row_count"]):
        row = plan["rows"][index]
        excess = _excess(row, row["value"])
        if excess != 0.0:
            weight, slopes = row["weight"] * stiffness, row["slopes"]
            for back in range(3):
                step[row["knot"] - back] -= weight * excess * slopes[back]
                for band in range(3 - back):
                    bands[row["knot"] - back, band] += weight * slopes[back] * slopes[back + band]


@inlined
def _solve_bands(plan: np.void) -> None:
    """Solve for `step` in place by L D L'. The diagonal band ends up holding 1 / D, and the others L."""
    bands, step, end = plan["bands"], plan["step"], _PAD + plan["knots"]
    for pad in range(_PAD):
        bands[pad, 0] = bands[pad, 1] = step[pad] = 0.0
    for place in range(_PAD, end):
        far = bands[place, 2]
        near = bands[place, 1] - far * bands[place - 1, 1]
        bands[place, 1], bands[place, 2] = near * bands[place - 1, 0], far * bands[place - 2, 0]
        bands[place, 0] = 1.0 / (bands[place, 0] - near * bands[place, 1] - far * bands[place, 2])
        step[place] -= bands[place, 1] * step[place - 1] + bands[place, 2] * step[place - 2]
    for place in range(_PAD, end):
        step[place] *= bands[place, 0]
    for place in range(end - 1, _PAD, -1):
        step[place - 1] -= bands[place, 1] * step[place]
        step[place - 2] -= bands[place, 2] * step[place]


@inlined
def _descend(plan: np.void, stiffness: float) -> bool:
    """Move to the lowest cost along the step. True if the same rows bind there, so it is the optimum."""
    path, step, rows = plan["path"], plan["step"], plan["rows"]
    settled, first_slope, own_curvature = True, 0.0, 0.0
    for index in range(plan["row_count"]):
        row = rows[index]
        row["change"] = _apply(row, step)
        now, then = _excess(row, row["value"]), _excess(row, row["value"] + row["change"])
        settled &= (now > 0.0) == (then > 0.0) and (now < 0.0) == (then < 0.0)
    for knot in range(plan["knots"]):
        pull = plan["weights"][knot] * step[_PAD + knot]
        first_slope += pull * (path[_PAD + knot] - plan["targets"][knot])
        own_curvature += pull * step[_PAD + knot]
    length = 1.0 if settled else _search_line(plan, stiffness, first_slope, own_curvature)
    for knot in range(plan["knots"]):
        path[_PAD + knot] += length * step[_PAD + knot]
    for index in range(plan["row_count"]):
        rows[index]["value"] += length * rows[index]["change"]
    return settled


@inlined
def _search_line(plan: np.void, stiffness: float, first_slope: float, own_curvature: float) -> float:
    """The share of the step at which the cost stops falling, by Newton's method inside a bracket."""
    rows, length, short, long = plan["rows"], 1.0, 0.0, 1.0
    for _ in range(4):
        slope, curvature = first_slope + length * own_curvature, own_curvature
        for index in range(plan["row_count"]):
            row = rows[index]
            excess = _excess(row, row["value"] + length * row["change"])
            pull = row["weight"] * stiffness * row["change"]
            slope += pull * excess
            curvature += pull * row["change"] * (excess != 0.0)
        short, long = (short, length) if slope > 0.0 else (length, long)
        better = length - slope / curvature
        if short == long or abs(better - length) < 0.05 * length:
            return min(better, 1.0)
        length = better if short < better < long else 0.5 * (short + long)
    return length
