"""Which cell a point is in.

Cells are never listed, since a fine grid has far more than will be visited. The grid is its first divisions
and the regions refined since, from which a point's cell is worked out and named by a 64-bit key.
"""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.jit import routine

MAX_DIVISIONS = 1 << 22
MAX_DEPTH = 30  # Halvings of one cell. With the divisions, a cell's index still fits a float exactly.
MAX_REFINEMENTS = 4096

AXIS = np.dtype([("low", "f8"), ("scale", "f8"), ("top", "f8")])
# Keys are saved, so this can never change. Two of n cells share a key with a chance of about n^2 / 2^65.
RADIX = np.uint64(0xD1342543DE82EF95)


class Grid(NamedTuple):
    """A position is a reading in units of the first divisions, counted from the lower bound."""

    axes: np.ndarray  # (sensors,) AXIS
    regions: np.ndarray  # (refinements, 2, sensors): the least and greatest positions of each, in order.
    inherits: np.ndarray  # (refinements,) bool: whether its new cells start from their parents' values.


def new_grid(bounds: np.ndarray, divisions: np.ndarray) -> Grid:
    """Equal divisions between (2, sensors) bounds."""
    axes = np.zeros(len(divisions), AXIS)
    axes["low"], axes["scale"] = bounds[0], divisions / (bounds[1] - bounds[0])
    axes["top"] = np.nextafter(divisions.astype(np.float64), 0)
    return Grid(axes, np.zeros((0, 2, len(axes))), np.zeros(0, bool))


def refined(grid: Grid, region: np.ndarray, inherit: bool) -> Grid:
    """The grid with every cell halved that overlaps a (2, sensors) region of readings."""
    axes = grid.axes
    low, high = (region - axes["low"]) * axes["scale"]
    # An edge that is a cell's boundary, but for rounding, must not take in the cell beyond.
    margin = np.minimum(1e-5, (high - low) / 1000)
    positions = np.clip([low + margin, high - margin], 0.0, axes["top"])
    return Grid(axes, np.concatenate([grid.regions, [positions]]), np.append(grid.inherits, inherit))


def possible_cells(grid: Grid) -> int:
    """No more cells than this can ever have been visited, those since halved included."""
    halvings = len(grid.axes) * min(len(grid.regions), MAX_DEPTH)
    return math.prod(math.ceil(top) for top in grid.axes["top"].tolist()) * ((2 << halvings) - 1)


@routine
def _index(axes: np.ndarray, point: np.ndarray, sensor: int, parts: float) -> int:
    """Along one axis, with each division in `parts`. A reading past a bound is in the outermost cell."""
    axis = axes[sensor]
    return int(min(max((point[sensor] - axis["low"]) * (axis["scale"] * parts), 0.0), axis["top"] * parts))


@routine
def lineage(grid: Grid, point: np.ndarray) -> tuple[int, int]:
    """How often the cell that holds `point` was halved, and the least depth that it inherits from."""
    depth = eldest = 0
    for refinement in range(len(grid.regions)):
        parts, overlaps = float(1 << depth), depth < MAX_DEPTH
        for sensor in range(len(point)):
            index = _index(grid.axes, point, sensor, parts)
            first, last = grid.regions[refinement, 0, sensor], grid.regions[refinement, 1, sensor]
            if not int(first * parts) <= index <= int(last * parts):
                overlaps = False
                break
        if overlaps:
            depth += 1
            eldest = eldest if grid.inherits[refinement] else depth
    return depth, eldest


@routine
def key_at(grid: Grid, point: np.ndarray, depth: int) -> np.uint64:
    """The key of the cell that holds `point` after `depth` halvings."""
    key, parts = np.uint64(depth), float(1 << depth)
    for sensor in range(len(point)):
        key = key * RADIX + np.uint64(_index(grid.axes, point, sensor, parts))
    return key


@routine
def key_of(grid: Grid, point: np.ndarray) -> np.uint64:
    """The key of the cell that holds `point` now."""
    return key_at(grid, point, lineage(grid, point)[0])
