"""Rewriting a tree's numbers so that people can read them, without changing what it does."""

import math

import numpy as np

from dynamatch.deploy.search.tuning import ROUNDING
from dynamatch.deploy.tree import Branch, Condition, Law, Tree, count_leaves, subset

_SINGLE_DIGITS = 8


def tidied(tree: Tree, points: np.ndarray) -> Tree:
    """Each test with its strongest sensor first, at weight 1 or -1, and with no more digits than matter."""
    if not isinstance(tree, Branch):
        return _rounded_law(tree, points) if isinstance(tree, Law) else tree
    passed = tree.condition.holds(points)
    if passed.all() or not passed.any():
        return tidied(tree.above if passed.any() else tree.below, points)
    below = tidied(tree.below, subset(points, np.flatnonzero(~passed)))
    above = tidied(tree.above, subset(points, np.flatnonzero(passed)))
    if below == above:
        return below
    sensors, weights = np.array(tree.condition.sensors), np.array(tree.condition.weights)
    order = np.argsort(-np.abs(weights) * points.T[sensors].std(axis=1))
    leading = weights[order[0]]
    # The short side goes first, so that the rest is an `elif`.
    if excess := count_leaves(below) - count_leaves(above):
        leading = math.copysign(leading, excess)
    if leading < 0:
        below, above = above, below
    scaled = tuple(weights[order] / leading)
    condition = Condition(tuple(sensors[order].tolist()), scaled, tree.condition.threshold / leading)
    return Branch(_rounded(condition, points), below, above)


def pivot(condition: Condition, points: np.ndarray) -> np.ndarray:
    """The middle of the points that are nearest to a test's boundary. Turning about it changes least."""
    distances = np.abs(condition.sums(points) - condition.threshold)
    rank = int(ROUNDING.near_share * (len(points) - 1))
    near = distances <= np.partition(distances, rank)[rank]
    return points.T[list(condition.sensors)] @ near / np.count_nonzero(near)


def _rounded(condition: Condition, points: np.ndarray) -> Condition:
    sums, centre = condition.sums(points), pivot(condition, points)
    passed, magnitude = sums > condition.threshold, math.floor(math.log10(sums.std() or 1.0))
    for digits in range(2, _SINGLE_DIGITS + 1):
        weights = tuple(float(f"{weight:.{digits}g}") for weight in condition.weights)
        threshold = condition.threshold + centre @ np.subtract(weights, condition.weights)
        places = digits - 1 - magnitude
        rounded = Condition(condition.sensors, weights, round(float(threshold), places) + 0.0)
        if np.count_nonzero(rounded.holds(points) != passed) <= ROUNDING.changed_share * len(points):
            break
    return rounded


def to_nearest(number: float, step: float) -> float:
    """A number rounded to the largest power of ten that is within `step`."""
    return round(float(number), -math.floor(math.log10(step))) + 0.0


def _rounded_law(law: Law, points: np.ndarray) -> Law:
    """A gain that hardly moves the action becomes 0."""
    centre, spreads, sums = points.mean(axis=0), points.std(axis=0), law.sums(points)
    gains, offsets = np.zeros((len(law.gains), len(centre))), sums.mean(axis=0)
    least = np.maximum(np.abs(offsets) * 0.1 ** (_SINGLE_DIGITS - 2), np.finfo(np.float32).tiny)
    for action, step in enumerate(np.maximum(ROUNDING.law_error * sums.std(axis=0), least)):
        for sensor in np.flatnonzero(np.abs(law.gains[action]) * spreads > step):
            gains[action, sensor] = to_nearest(law.gains[action][sensor], step / spreads[sensor])
        offsets[action] = to_nearest(offsets[action] - gains[action] @ centre, step)
    return Law.of(gains, offsets)
