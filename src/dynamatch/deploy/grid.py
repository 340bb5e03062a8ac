"""A GridAgent's table, read from outside."""

import numpy as np

from dynamatch.learning.grid.description import known_cells as known_cells
from dynamatch.learning.grid.description import look_up as look_up
from dynamatch.learning.grid.table import Table


def scores(table: Table, points: np.ndarray) -> np.ndarray:
    """(n, levels) for (n, sensors) points."""
    return table.values[look_up(table, np.ascontiguousarray(points))[0]]
