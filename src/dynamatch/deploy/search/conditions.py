"""Finding one test: the sum of a few sensors that best sends each point the way that it would rather go."""

import math

import numpy as np

from dynamatch.deploy.search.logistic import directions
from dynamatch.deploy.search.tuning import LOGISTIC
from dynamatch.deploy.tree import Condition
from dynamatch.jit import kernel


def separations(points: np.ndarray, gains: np.ndarray, terms: int) -> list[tuple[float, Condition]]:
    """For 1 to `terms` sensors, a good test and its worth: the sum of `gains` over the points that pass.

    No gain may be zero.
    """
    if not len(gains) or not gains.min() < 0 < gains.max():
        return []
    stride = math.ceil(len(gains) / LOGISTIC.most_points)
    found, tries = [], directions(points[::stride], gains[::stride], range(1, terms + 1))
    for weights, sums in zip(tries, tries @ points.T, strict=True):
        worth, threshold = best_threshold(sums, sums.argsort(), gains)
        if math.isfinite(worth):
            found.append((worth, Condition.of(weights, threshold)))
    return found


@kernel(allocates=False)
def best_threshold(sums: np.ndarray, order: np.ndarray, gains: np.ndarray) -> tuple[float, float]:
    """The greatest total gain above a threshold that lies between two sums, and that threshold."""
    best, threshold, total = -math.inf, 0.0, 0.0
    for rank in range(len(order) - 1, 0, -1):
        total += gains[order[rank]]
        upper, lower = sums[order[rank]], sums[order[rank - 1]]
        if total > best and upper > lower:
            best, threshold = total, (upper + lower) / 2
    return best, threshold


def best_cuts(sums: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """(2, k): for (k, n) sums, the most variance of centred signals that a threshold explains, and where."""
    found, signals = np.zeros((2, len(sums))), np.ascontiguousarray(signals)
    _scan_cuts(sums, sums.argsort(axis=1), signals, np.zeros((len(sums), signals.shape[1])), found)
    return found


@kernel(allocates=False)
def _scan_cuts(
    sums: np.ndarray, orders: np.ndarray, signals: np.ndarray, totals: np.ndarray, found: np.ndarray
) -> None:
    count, columns = signals.shape
    for each in range(len(sums)):
        for rank in range(1, count):
            last, square = orders[each, rank - 1], 0.0
            for column in range(columns):
                totals[each, column] += signals[last, column]
                square += totals[each, column] ** 2
            explained = square * count / (rank * (count - rank))
            upper, lower = sums[each, orders[each, rank]], sums[each, last]
            if explained > found[0, each] and upper > lower:
                found[0, each], found[1, each] = explained, (upper + lower) / 2
