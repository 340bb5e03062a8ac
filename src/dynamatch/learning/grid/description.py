"""A grid's policy as plain data, for export."""

import contextlib
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dynamatch.description import Description
from dynamatch.errors import InputError
from dynamatch.learning.description import EXAMPLES, interface_of, ranks
from dynamatch.learning.grid.cells import MAX_DEPTH, RADIX
from dynamatch.learning.grid.policy import GridPolicy
from dynamatch.learning.grid.table import BLANK, Table, contents

_QUICKLY_LISTED_NUMBERS = 1 << 22  # Cells times sensors.


def describe(policy: Any, subject: str | None, summary: Sequence[str]) -> Description:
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
        {"depth": depth, "radix": int(RADIX), "list_cells": partial(_listing, policy)},
        code_bytes=700,
        stack_bytes=tables["counts"].nbytes,
        interface=interface_of(policy, _examples(policy)),
    )


def _span(table: Table) -> tuple[np.ndarray, np.ndarray]:
    axes = table.grid.axes
    return axes["low"], axes["low"] + axes["top"] / axes["scale"]


def _examples(policy: GridPolicy) -> np.ndarray:
    """A grid stores no states, so these are drawn from its visited cells or, if it is vast, from anywhere."""
    rng, sensors = np.random.default_rng(0), policy.sensors
    low, high = np.array(_span(policy.data))[:, None]
    if math.prod(policy.data.grid.axes["top"].tolist()) * sensors.size < _QUICKLY_LISTED_NUMBERS:
        with contextlib.suppress(InputError):
            low, high, _ = policy.known_cells()
    cells = rng.integers(len(low), size=EXAMPLES if len(low) else 0)
    points = rng.uniform(low[cells], high[cells])
    points = np.where(sensors.whole, points.round(), points)
    if all(part.space.dtype == np.float32 for part in sensors.parts):
        points = points.astype(np.float32).astype(np.float64)
    return np.clip(points, *sensors.limits)


def _listing(policy: GridPolicy) -> list[tuple[list[float], list[float], list[float]]]:
    """Each visited cell's corners and values. An outermost cell also holds the readings past its bound."""
    table, (low, high, rows) = policy.data, policy.known_cells()
    (least, greatest), half = _span(table), (high - low) / 2
    low, high = np.where(low - half > least, low, -np.inf), np.where(high + half < greatest, high, np.inf)
    return list(zip(low.tolist(), high.tolist(), table.values[rows].tolist(), strict=True))
