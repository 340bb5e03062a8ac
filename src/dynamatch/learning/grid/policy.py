"""The greedy policy of a grid, and its cells as others may read them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dynamatch.errors import InputError
from dynamatch.jit import kernel
from dynamatch.learning.actions import Levels
from dynamatch.learning.grid import kernels
from dynamatch.learning.grid.cells import lineage
from dynamatch.learning.grid.table import BLANK, FORBIDDEN, Table, find
from dynamatch.learning.policy import Policy
from dynamatch.learning.sensors import Sensors

MAX_LISTED_NUMBERS = 1 << 25  # Cells times sensors.
_BLOCK_NUMBERS = 1 << 19


class Cells(NamedTuple):
    """The cells that have values, as (n, sensors) corners in readings, with their (n,) rows of the table."""

    low: np.ndarray
    high: np.ndarray
    rows: np.ndarray


class GridPolicy(Policy):
    """The level of each head with the greatest Q in a point's cell."""

    actions: Levels
    data: Table

    def __init__(self, sensors: Sensors, actions: Levels, table: Table) -> None:
        super().__init__(sensors, actions, kernels, table)

    def scores(self, points: np.ndarray) -> np.ndarray:
        """(n, levels): Q at (n, sensors) points. A forbidden action is as far below the worst as Q ranges."""
        scores = self.data.values[self.cells_at(points)]
        allowed = scores[scores != FORBIDDEN]
        return np.maximum(scores, allowed.min() - (np.ptp(allowed) or 1.0)) if allowed.size else scores

    def cells_at(self, points: np.ndarray) -> np.ndarray:
        """(n,): the row of the table that holds each point's values."""
        return _look_up(self.data, np.ascontiguousarray(points, np.float64))[0]

    def known_cells(self) -> Cells:
        """The table names cells by keys that cannot be turned back, so this tries every cell of the grid."""
        axes = self.data.grid.axes
        shape = np.ceil(axes["top"]).astype(int).tolist()
        corners, found, tried, depth = np.zeros((1, len(axes))), [], 0, 0
        while len(corners):
            tried += len(corners) * math.prod(shape)
            if tried * len(axes) > MAX_LISTED_NUMBERS:
                raise InputError(
                    f"this grid has more than {MAX_LISTED_NUMBERS // len(axes):,} cells, which is too "
                    "many to list: distil it with an env, or export it as C or Python"
                )
            size, halved = 0.5**depth, []
            for block in _subdivided(corners, shape, size):
                rows, depths = _look_up(self.data, axes["low"] + (block + size / 2) / axes["scale"])
                known = (depths == depth) & (rows != BLANK)
                edges = (axes["low"] + (block[known] + edge) / axes["scale"] for edge in (0, size))
                found.append((*edges, rows[known]))
                halved.append(block[depths > depth])
            corners, shape, depth = np.concatenate(halved), [2] * len(axes), depth + 1
        return Cells(*map(np.concatenate, zip(*found, strict=True)))


def _subdivided(corners: np.ndarray, shape: list[int], size: float) -> Iterator[np.ndarray]:
    """The low corners of a grid of cells at each of (n, sensors) corners, in blocks that bound the memory."""
    count, block = len(corners) * math.prod(shape), _BLOCK_NUMBERS // len(shape)
    for start in range(0, count, block):
        parents, places = np.divmod(np.arange(start, min(count, start + block)), math.prod(shape))
        yield corners[parents] + np.stack(np.unravel_index(places, shape), axis=1) * size


@kernel
def _look_up(table: Table, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's row, and how often its cell has been halved."""
    rows, depths = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    for index in range(len(points)):
        rows[index], depths[index] = find(table, points[index]), lineage(table.grid, points[index])[0]
    return rows, depths
