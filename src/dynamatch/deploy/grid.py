"""A GridAgent's table, read from outside."""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.errors import InputError
from dynamatch.jit import kernel
from dynamatch.learning.grid.cells import lineage
from dynamatch.learning.grid.table import BLANK, Table, find

MAX_LISTED_NUMBERS = 1 << 25  # Cells times sensors.


class Cells(NamedTuple):
    """The cells that have values, as (n, sensors) corners in readings, with their (n,) rows of the table."""

    low: np.ndarray
    high: np.ndarray
    rows: np.ndarray


def scores(table: Table, points: np.ndarray) -> np.ndarray:
    """(n, levels) for (n, sensors) points."""
    return table.values[look_up(table, np.ascontiguousarray(points))[0]]


def known_cells(table: Table) -> Cells:
    """The table names cells by keys that cannot be turned back, so this tries every cell of the grid."""
    axes = table.grid.axes
    shape = np.ceil(axes["top"]).astype(int).tolist()
    corners, found, tried, depth = np.zeros((1, len(axes))), [], 0, 0
    while len(corners):
        tried += len(corners) * math.prod(shape)
        if tried * len(axes) > MAX_LISTED_NUMBERS:
            raise InputError(
                f"this grid has more than {MAX_LISTED_NUMBERS // len(axes):,} cells, which is too many to "
                "list: distil it with an env, or export it as C or Python"
            )
        size = 0.5**depth
        offsets = np.stack(np.unravel_index(np.arange(math.prod(shape)), shape), axis=1) * size
        corners = (corners[:, None] + offsets).reshape(-1, len(axes))
        rows, depths = look_up(table, axes["low"] + (corners + size / 2) / axes["scale"])
        known = (depths == depth) & (rows != BLANK)
        found.append(
            (*(axes["low"] + (corners[known] + edge) / axes["scale"] for edge in (0, size)), rows[known])
        )
        corners, shape, depth = corners[depths > depth], [2] * len(axes), depth + 1
    return Cells(*map(np.concatenate, zip(*found, strict=True)))


@kernel
def look_up(table: Table, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's row, and how often its cell has been halved."""
    rows, depths = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    for index in range(len(points)):
        rows[index], depths[index] = find(table, points[index]), lineage(table.grid, points[index])[0]
    return rows, depths
