"""A grid's policy as plain data, for export, and its cells as boxes of readings."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dynamatch.description import Description
from dynamatch.errors import InputError
from dynamatch.jit import kernel
from dynamatch.learning.description import EXAMPLES, interface_of, ranks
from dynamatch.learning.grid.cells import MAX_DEPTH, RADIX, lineage
from dynamatch.learning.grid.table import BLANK, Table, contents, find
from dynamatch.learning.policy import Policy

MAX_LISTED_NUMBERS = 1 << 25  # Cells times sensors.
_QUICKLY_LISTED_NUMBERS = 1 << 20


class Cells(NamedTuple):
    """The cells that have values, as (n, sensors) corners in readings, with their (n,) rows of the table."""

    low: np.ndarray
    high: np.ndarray
    rows: np.ndarray


def describe(policy: Policy, subject: str | None, summary: Sequence[str]) -> Description:
    """A reading becomes an index at the finest depth, and all that follows is in whole numbers."""
    table: Table = policy.data
    axes, regions, inherits = table.grid
    keys, values = contents(table)
    order, depth = np.argsort(keys), min(len(regions), MAX_DEPTH)
    tables = {
        "axes": np.column_stack([axes["low"], axes["scale"]]),
        "counts": np.ceil(axes["top"]).astype(np.int64) << depth,
        "regions": (regions * 2.0**depth).astype(np.int64),
        "inherits": inherits.astype(np.uint8),
        "keys": keys[order],
        "ranks": ranks(np.vstack([values[order], table.values[BLANK]])),
    }
    return Description(
        "grid",
        subject,
        summary,
        tables,
        {"depth": depth, "radix": int(RADIX), "list_cells": partial(_listing, table)},
        code_bytes=700,
        stack_bytes=tables["counts"].nbytes,
        interface=interface_of(policy, _examples(policy)),
    )


def known_cells(table: Table, most: int = MAX_LISTED_NUMBERS) -> Cells:
    """The table names cells by keys that cannot be turned back, so this tries every cell of the grid."""
    axes = table.grid.axes
    shape = np.ceil(axes["top"]).astype(int).tolist()
    corners, found, tried, depth = np.zeros((1, len(axes))), [], 0, 0
    while len(corners):
        tried += len(corners) * math.prod(shape)
        if tried * len(axes) > most:
            raise InputError(
                f"this grid has more than {most // len(axes):,} cells, which is too many to "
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


def _span(table: Table) -> tuple[np.ndarray, np.ndarray]:
    axes = table.grid.axes
    return axes["low"], axes["low"] + axes["top"] / axes["scale"]


def _examples(policy: Policy) -> np.ndarray:
    """A grid stores no states, so these are drawn from its visited cells or, if it is vast, from anywhere."""
    rng, sensors = np.random.default_rng(0), policy.sensors
    try:
        low, high, _ = known_cells(policy.data, _QUICKLY_LISTED_NUMBERS)
    except InputError:
        low, high = np.array(_span(policy.data))[:, None]
    cells = rng.integers(len(low), size=EXAMPLES if len(low) else 0)
    points = rng.uniform(low[cells], high[cells])
    points = np.where(sensors.whole, points.round(), points)
    if all(part.space.dtype == np.float32 for part in sensors.parts):
        points = points.astype(np.float32).astype(np.float64)
    return np.clip(points, *sensors.limits)


def _listing(table: Table) -> list[tuple[list[float], list[float], list[float]]]:
    """Each visited cell's corners and values. An outermost cell also holds the readings past its bound."""
    low, high, rows = known_cells(table)
    (least, greatest), half = _span(table), (high - low) / 2
    low, high = np.where(low - half > least, low, -np.inf), np.where(high + half < greatest, high, np.inf)
    return list(zip(low.tolist(), high.tolist(), table.values[rows].tolist(), strict=True))
