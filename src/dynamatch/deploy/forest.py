"""The default agent's values as plain arrays, without the padding that its kernels need."""

from typing import NamedTuple

import numpy as np

from dynamatch.jit import kernel
from dynamatch.learning.adaptive.values import REACH, Values, parts_of
from dynamatch.learning.policy import Policy
from dynamatch.partition.trees import locate


class Forest(NamedTuple):
    """A level's score is the sum, over trees, of `bases + z @ slopes` in the cell that holds the point.

    z = clip((point - means) * scales, -reach, reach). A plain table has no columns of z.
    """

    nodes: np.ndarray  # (nodes,) NODE, with the roots first.
    trees: int
    reach: float
    cells: np.ndarray  # (nodes,) int64: a leaf's row in the arrays below.
    means: np.ndarray  # (cells, sensors or 0)
    scales: np.ndarray  # (cells, sensors or 0)
    bases: np.ndarray  # (cells, levels)
    slopes: np.ndarray  # (cells, sensors or 0, levels)

    def rows(self) -> np.ndarray:
        """One row for each cell: its bases and then, for each sensor, its mean, its scale and its slopes."""
        parts = np.concatenate([self.means[..., None], self.scales[..., None], self.slopes], axis=2)
        return np.hstack([self.bases, parts.reshape(len(parts), -1)])


def forest_of(policy: Policy) -> Forest:
    """A copy of the values behind an agent's policy."""
    values: Values = policy.data
    sensors, trees = policy.sensors.size, len(values.roots)
    nodes = values.nodes[: trees + 2 * np.count_nonzero(values.nodes["child"])].copy()
    is_cell = nodes["child"] == 0
    means, scales, coefficients = parts_of(values, np.flatnonzero(is_cell), sensors)
    read = sensors if coefficients[:, 1:].any() else 0
    parts = means[:, :read], scales[:, :read], coefficients[:, 0], coefficients[:, 1 : 1 + read]
    return Forest(nodes, trees, REACH, np.cumsum(is_cell) - 1, *map(np.ascontiguousarray, parts))


def scores(forest: Forest, points: np.ndarray) -> np.ndarray:
    """(n, levels) for (n, sensors) points."""
    totals = np.zeros((len(points), forest.bases.shape[1]))
    _add_scores(forest, np.ascontiguousarray(points), totals)
    return totals


@kernel
def cells_at(nodes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(n,): the cell of the first tree that holds each point."""
    cells = np.empty(len(points), np.int64)
    for row in range(len(points)):
        cells[row] = locate(nodes, 0, points[row])
    return cells


@kernel
def _add_scores(forest: Forest, points: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(points)):
        for tree in range(forest.trees):
            cell = forest.cells[locate(forest.nodes, tree, points[row])]
            for level in range(totals.shape[1]):
                totals[row, level] += forest.bases[cell, level]
            for sensor in range(forest.means.shape[1]):
                z = (points[row, sensor] - forest.means[cell, sensor]) * forest.scales[cell, sensor]
                z = min(forest.reach, max(-forest.reach, z))
                for level in range(totals.shape[1]):
                    totals[row, level] += forest.slopes[cell, sensor, level] * z
