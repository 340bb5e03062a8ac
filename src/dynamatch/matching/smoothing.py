"""A Gaussian process over the settings, which learns how smooth, noisy and changeable its surface is.

It describes the surface as it is now. An older group saw that surface plus whatever has changed since,
so evidence fades at the rate that the evidence itself suggests.
"""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.matching.state import (
    BROAD,
    CHANGE,
    COST,
    DRIFT,
    FINE,
    MEAN,
    NOISE,
    NOISE_GROWTH,
    OWN_EFFECT,
    ROUGH,
    TREND,
    VARIANCE,
    WANDER,
    State,
)

_COMMON = 4.0  # The variance of the mean over all settings, and of a jump in it.
_BLOCK = 256  # Settings that are predicted together, which keeps a large grid in the processor's cache.

# Rows that describe a point, after its geometry: how much drift, wander and change lie between it and now.
_DRIFTED, _WANDERED, _CHANGED, _WORN, _JUMPS = range(-5, 0)

# Log-normal priors on the weights, in the order of their columns: the medians and the deviations, each for
# time and for cost. The median of CHANGE is set by each change.
_USUAL = np.array(
    [
        [0.006, 1e-8, 0.001, 0.003, 0.05, 0.25, 0.015, 3e-5, 0.0, 0.03],
        [0.01, 0.0085, 0.03, 0.2, 1.8, 0.004, 0.33, 2e-5, 0.0, 0.33],
    ]
)
_LEEWAY = np.array(
    [
        [2.5, 2.0, 2.0, 1.8, 1.0, 1.0, 0.55, 4.0, 0.7, 1.2],
        [1.5, 3.2, 9.0, 1.2, 3.4, 1.0, 1.0, 8.0, 0.7, 1.3],
    ]
)
_STALE_AFTER = 2000.0  # Trials after which a reading has drifted by the whole of the DRIFT weight.
_DOUBTFUL = 2.5  # Deviations above what the other groups predict.
_TRUSTED_GROWTH = 0.03


@inlined
def noise_variance(weights: np.ndarray, node: int, value: float) -> float:
    """The variance of one reading. Worse settings are often noisier."""
    return weights[node, NOISE] + weights[node, NOISE_GROWTH] * max(0.0, value) ** 2


@inlined
def trusted_noise(weights: np.ndarray, node: int, value: float) -> float:
    """The variance that a reading is weighed by.

    A setting whose readings are high and scattered cannot be the best, since the best would scatter little.
    """
    return weights[node, NOISE] + min(weights[node, NOISE_GROWTH], _TRUSTED_GROWTH) * max(0.0, value) ** 2


@kernel
def smooth(state: State, node: int, groups: np.ndarray) -> None:
    """Improve the surface's weights by a step or two, and set its beliefs."""
    weights, row = state.weights[node], min(node, COST)
    if weights[NOISE] == 0.0:
        for source in range(len(weights)):
            weights[source] = _usual(state, node, source)
    points = _describe(state, node, groups)
    targets = np.zeros(len(groups))
    for index in range(len(groups)):
        targets[index] = groups[index]["value"] - state.guesses[row, groups[index]["setting"]]
    doubted, sweep, sweeps = 0, 0, 2 if state.surfaces[node]["trials"] < 30 else 1
    while True:
        whitener = _whitener(state, node, groups, points)
        precision, pulls = _solve(whitener, targets)
        if doubted < 3 and _doubt_outlier(groups, precision, pulls):
            doubted += 1
            continue
        sweep += 1
        if sweep >= sweeps:
            _predict(state, node, points, whitener, pulls)
        _improve_weights(state, node, groups, points, precision, pulls)
        if sweep >= sweeps:
            return


@inlined
def _usual(state: State, node: int, source: int) -> float:
    if source == CHANGE:
        return max(state.surfaces[node]["change_size"], 1e-3)
    share = 1.0 / (state.weights.shape[1] - OWN_EFFECT) if source >= OWN_EFFECT else 1.0
    return _USUAL[min(node, COST), min(source, OWN_EFFECT)] * share


@inlined
def _describe(state: State, node: int, groups: np.ndarray) -> np.ndarray:
    """The (geometry + 5, groups) points at which the groups lie."""
    surface = state.surfaces[node]
    points = np.zeros((len(state.geometry) + 5, len(groups)))
    for index in range(len(groups)):
        group = groups[index]
        for row in range(len(state.geometry)):
            points[row, index] = state.geometry[row, group["setting"]]
        # A loop changes most while it is young: caches fill, and estimators converge.
        youth = math.log((surface["trials"] + 20.0) / (max(0.0, surface["trials"] - group["age"]) + 20.0))
        points[_DRIFTED, index] = (group["age"] / _STALE_AFTER + 0.02 * youth) ** 3.2
        points[_WANDERED, index] = group["age"]
        points[_JUMPS, index] = surface["changes"] - group["changes"]
        points[_CHANGED, index] = points[_JUMPS, index] > 0
        points[_WORN, index] = group["wear"]
    return points


@routine(allocates=True)
def _compare(points: np.ndarray, one: int, others: np.ndarray, count: int, parts: np.ndarray) -> None:
    """Fill `parts[source, :count]` with what a unit weight adds to one point's covariance with others.

    The rows of the two noises hold other things: the distance, and covariance that has no weight to learn.
    """
    knobs = len(parts) - OWN_EFFECT
    distance, fixed, trend = parts[NOISE], parts[NOISE_GROWTH], parts[TREND]
    for other in range(count):
        distance[other] = trend[other] = 0.0
    for knob in range(knobs):
        place, size = points[knob, one], points[knobs + knob, one]
        for other in range(count):
            gap = min(1.0, (others[knob, other] - place) ** 2)
            distance[other] += gap
            parts[OWN_EFFECT + knob, other] = 1.0 / (1.0 + gap)
        for other in range(count):
            trend[other] += size * others[knobs + knob, other]
    for other in range(count):
        parts[ROUGH, other] = distance[other] == 0.0
        parts[FINE, other] = 1.0 / (1.0 + 4.2 * distance[other]) ** 2
        parts[BROAD, other] = 1.0 / (1.0 + 1.7 * distance[other])
    if len(others) < len(points):  # The others lie in the present.
        for other in range(count):
            parts[DRIFT, other] = parts[WANDER, other] = parts[CHANGE, other] = 0.0
            fixed[other] = _COMMON
        return
    for other in range(count):
        shape = 1.0 / (1.0 + 1.4 * distance[other]) + 0.16 * parts[ROUGH, other]
        parts[DRIFT, other] = shape * min(points[_DRIFTED, one], others[_DRIFTED, other])
        parts[CHANGE, other] = shape * min(points[_CHANGED, one], others[_CHANGED, other])
        # A level that wanders is a sign that the shape does too, which one setting alone could never show.
        parts[WANDER, other] = (1.0 + 0.4 * shape) * min(points[_WANDERED, one], others[_WANDERED, other])
        fixed[other] = shape * min(points[_WORN, one], others[_WORN, other])
        fixed[other] += _COMMON * (1.0 + min(points[_JUMPS, one], others[_JUMPS, other]))


@inlined
def _combine(parts: np.ndarray, weights: np.ndarray, count: int, out: np.ndarray) -> None:
    for other in range(count):
        out[other] = parts[NOISE_GROWTH, other]
    for source in range(ROUGH, len(weights)):
        _add(out, weights[source], parts[source], count)


@routine
def _add(total: np.ndarray, factor: float, terms: np.ndarray, count: int) -> None:
    """The one loop of all the algebra here. Unlike a dot product, it vectorises without changing results."""
    for index in range(count):
        total[index] += factor * terms[index]


@inlined
def _whitener(state: State, node: int, groups: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The inverse of the Cholesky factor of the groups' covariance, built a row at a time."""
    size, weights = len(groups), state.weights[node]
    whitener, transposed = np.zeros((size, size)), np.zeros((size, size))
    parts, covariance, factor = np.zeros((len(weights), size)), np.zeros(size), np.zeros(size)
    for row in range(size):
        _compare(points, row, points, row + 1, parts)
        _combine(parts, weights, row + 1, covariance)
        group = groups[row]
        noise = trusted_noise(state.weights, node, group["value"]) / max(group["kept"], 1) + group["doubt"]
        for column in range(row):
            factor[column] = 0.0
        for column in range(row):
            _add(factor[column:], covariance[column], transposed[column, column:], row - column)
        remainder = covariance[row]
        for column in range(row):
            remainder -= factor[column] ** 2
        pivot = 1.0 / math.sqrt(max(remainder, 0.0) + noise + 1e-9)
        for column in range(row):
            _add(whitener[row], -pivot * factor[column], whitener[column], column + 1)
        whitener[row, row] = pivot
        for column in range(row + 1):
            transposed[column, row] = whitener[row, column]
    return whitener


@inlined
def _solve(whitener: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower triangle of the inverse covariance, and that inverse times the targets."""
    size = len(targets)
    precision, pulls = np.zeros((size, size)), np.zeros(size)
    for row in range(size):
        white = 0.0
        for column in range(row + 1):
            white += whitener[row, column] * targets[column]
            _add(precision[column], whitener[row, column], whitener[row], column + 1)
        _add(pulls, white, whitener[row], row + 1)
    return precision, pulls


@routine
def _doubt_outlier(groups: np.ndarray, precision: np.ndarray, pulls: np.ndarray) -> bool:
    """Discount the lone or superseded group that the rest predict worst, if they predict it very badly."""
    worst, worst_square = -1, _DOUBTFUL**2
    for index in range(len(groups)):
        group, square = groups[index], pulls[index] ** 2 / precision[index, index]
        suspect = (group["count"] == 1 or group["superseded"]) and not group["doubt"]
        if suspect and square > worst_square and pulls[index] > 0.0:
            worst, worst_square = index, square
    if worst < 0:
        return False
    groups[worst]["doubt"] = 0.5 * worst_square / precision[worst, worst]
    return True


@inlined
def _improve_weights(
    state: State, node: int, groups: np.ndarray, points: np.ndarray, precision: np.ndarray, pulls: np.ndarray
) -> None:
    """One scoring step on each log weight, up the marginal likelihood times the prior."""
    size, weights = len(groups), state.weights[node]
    parts = np.zeros((len(weights), size))
    explained, expected = np.zeros((len(weights), size)), np.zeros((len(weights), size))
    for row in range(size):
        _compare(points, row, points, row + 1, parts)
        for source in range(ROUGH, len(weights)):
            parts[source, row] /= 2.0  # The loop covers one triangle.
            for column in range(row + 1):
                explained[source, column] += 2.0 * pulls[row] * pulls[column] * parts[source, column]
                expected[source, column] += 2.0 * precision[row, column] * parts[source, column]
        group = groups[row]
        kept, noise = max(group["kept"], 1), noise_variance(state.weights, node, group["value"])
        # A change may have changed the noise too.
        relevance = 0.05 if points[_CHANGED, row] else 1.0
        scatter, repeats = relevance * group["scatter"] / noise**2, relevance * (kept - 1) / noise
        for source, part in ((NOISE, 1.0), (NOISE_GROWTH, max(0.0, group["value"]) ** 2)):
            between = source == NOISE or weights[NOISE_GROWTH] < _TRUSTED_GROWTH
            explained[source, row] = part * (between * pulls[row] ** 2 / kept + scatter)
            expected[source, row] = part * (between * precision[row, row] / kept + repeats)
    for source in range(len(weights)):
        seen = due = 0.0
        for column in range(size):
            seen += weights[source] * explained[source, column] / 2.0
            due += weights[source] * expected[source, column] / 2.0
        firmness = _LEEWAY[min(node, COST), min(source, OWN_EFFECT)] ** -2
        slope = seen - due - firmness * math.log(weights[source] / _usual(state, node, source))
        step = slope / (max(due, (seen + due) / 2.0) + firmness)
        weights[source] = min(max(weights[source] * math.exp(min(max(step, -1.5), 1.5)), 1e-8), 1e3)
    weights[NOISE_GROWTH] = min(weights[NOISE_GROWTH], 1.0)


@inlined
def _predict(state: State, node: int, points: np.ndarray, whitener: np.ndarray, pulls: np.ndarray) -> None:
    """The mean and variance of every setting, now."""
    size, weights, geometry = len(pulls), state.weights[node], state.geometry
    knobs, width = len(geometry) // 2, min(_BLOCK, geometry.shape[1])
    block, parts = np.zeros((len(geometry), width)), np.zeros((len(weights), width))
    covariance, white = np.zeros((size, width)), np.zeros(width)
    before = _COMMON + weights[ROUGH] + weights[FINE] + weights[BROAD]
    for knob in range(knobs):
        before += weights[OWN_EFFECT + knob]
    for first in range(0, geometry.shape[1], width):
        count = min(width, geometry.shape[1] - first)
        mean, variance = state.beliefs[node, MEAN, first:], state.beliefs[node, VARIANCE, first:]
        for index in range(count):
            mean[index], variance[index] = state.guesses[min(node, COST), first + index], before
            for row in range(len(geometry)):
                block[row, index] = geometry[row, first + index]
            for knob in range(knobs):
                variance[index] += weights[TREND] * block[knobs + knob, index] ** 2
        for row in range(size):
            _compare(points, row, block, count, parts)
            _combine(parts, weights, count, covariance[row])
            _add(mean, pulls[row], covariance[row], count)
            for index in range(count):
                white[index] = 0.0
            for column in range(row + 1):
                _add(white, whitener[row, column], covariance[column], count)
            for index in range(count):
                variance[index] = max(variance[index] - white[index] ** 2, 1e-12)
