"""Finding one test: the sum of a few sensors that best sends each point the way that it would rather go."""

import math

import numpy as np

from dynamatch.deploy.search.tuning import LOGISTIC
from dynamatch.deploy.tree import Condition
from dynamatch.jit import kernel


def separations(points: np.ndarray, gains: np.ndarray, terms: int) -> list[tuple[float, Condition]]:
    """For 1 to `terms` sensors, a good test and its worth: the sum of `gains` over the points that pass."""
    rows = np.flatnonzero(gains)
    points, gains = points[rows], gains[rows]
    if not (gains > 0).any() or not (gains < 0).any():
        return []
    stride = math.ceil(len(gains) / LOGISTIC.most_points)
    found = []
    for sensors, weights in directions(points[::stride], gains[::stride], terms):
        sums = points[:, sensors] @ weights
        worth, threshold = best_threshold(sums, np.argsort(sums), gains)
        if math.isfinite(worth):
            found.append((worth, Condition(tuple(sensors.tolist()), tuple(weights.tolist()), threshold)))
    return found


def directions(points: np.ndarray, gains: np.ndarray, terms: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Sensors and weights whose sum rises with the gain, by logistic regression and backward elimination."""
    centre, spread = points.mean(axis=0), points.std(axis=0)
    sensors = np.flatnonzero(spread > LOGISTIC.flat * np.abs(centre))
    scaled = (points[:, sensors] - centre[sensors]) / spread[sensors]
    if len(sensors) > LOGISTIC.most_sensors:
        kept = np.sort(np.argsort(-np.abs(gains @ scaled))[: LOGISTIC.most_sensors])
        sensors, scaled = sensors[kept], scaled[:, kept]
    # Each column is turned so that a positive margin means the right side.
    design = np.vstack([scaled.T, np.ones(len(points))]) * np.sign(gains)
    stakes = np.abs(gains) / np.abs(gains).sum()
    fitted, found, passes = np.zeros(len(design)), [], LOGISTIC.first_passes
    while len(sensors):
        for _ in range(passes):
            slope, curvature = logistic_terms(np.ascontiguousarray(design), stakes, fitted)
            covariance = np.linalg.inv(curvature)
            fitted = fitted + covariance @ slope
        if len(sensors) <= terms and fitted[:-1].all():
            found.append((sensors, fitted[:-1] / spread[sensors]))
        weakest = np.argmin(fitted[:-1] ** 2 / covariance.diagonal()[:-1])
        fitted = fitted - covariance[weakest] * fitted[weakest] / covariance[weakest, weakest]
        staying = np.arange(len(fitted)) != weakest
        sensors, fitted, design = sensors[staying[:-1]], fitted[staying], design[staying]
        passes = LOGISTIC.later_passes if len(sensors) <= terms else 1
    return found


@kernel
def logistic_terms(
    design: np.ndarray, stakes: np.ndarray, fitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slope and curvature for one Newton step, on a (terms, n) design."""
    terms, count = design.shape
    slope, curvature = np.zeros(terms), np.zeros((terms, terms))
    for point in range(count):
        margin = 0.0
        for term in range(terms):
            margin += fitted[term] * design[term, point]
        right = 1.0 / (1.0 + math.exp(-margin))
        pull = stakes[point] * (1.0 - LOGISTIC.forgiveness + LOGISTIC.forgiveness * min(1.0, 2.0 * right))
        bend = pull * max(right * (1.0 - right), LOGISTIC.least_curvature * (1.0 - right))
        for term in range(terms):
            slope[term] += pull * (1.0 - right) * design[term, point]
            for other in range(term + 1):
                curvature[term, other] += bend * design[term, point] * design[other, point]
    for term in range(terms):
        slope[term] -= LOGISTIC.ridge * fitted[term]
        curvature[term, term] += LOGISTIC.ridge
        for other in range(term):
            curvature[other, term] = curvature[term, other]
    return slope, curvature


@kernel
def best_threshold(sums: np.ndarray, order: np.ndarray, gains: np.ndarray) -> tuple[float, float]:
    """The greatest total gain above a threshold that lies between two sums, and that threshold."""
    best, threshold, total = -math.inf, 0.0, 0.0
    for rank in range(len(order) - 1, 0, -1):
        total += gains[order[rank]]
        upper, lower = sums[order[rank]], sums[order[rank - 1]]
        if total > best and upper > lower:
            best, threshold = total, (upper + lower) / 2
    return best, threshold


@kernel
def best_cut(sums: np.ndarray, order: np.ndarray, signals: np.ndarray) -> tuple[float, float]:
    """How much of the variance of centred (n, k) signals a threshold can explain, and that threshold."""
    count, columns = signals.shape
    best, threshold, totals = 0.0, 0.0, np.zeros(columns)
    for rank in range(1, count):
        square = 0.0
        for column in range(columns):
            totals[column] += signals[order[rank - 1], column]
            square += totals[column] ** 2
        explained = square * count / (rank * (count - rank))
        upper, lower = sums[order[rank]], sums[order[rank - 1]]
        if explained > best and upper > lower:
            best, threshold = explained, (upper + lower) / 2
    return best, threshold
