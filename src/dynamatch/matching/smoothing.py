"""A Gaussian process over the settings, which learns how smooth, noisy and changeable its surface is.

It describes the surface as it is now. An older group saw that surface plus whatever has changed since, so
evidence fades at the rate that the evidence itself suggests. The covariance is a weighted sum of rational
quadratic terms, and the algebra is that of Rasmussen and Williams (2006), sections 2.2 and 5.4.
"""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.matching.calling import quick
from dynamatch.matching.state import (
    BROAD,
    CHANGE,
    COST,
    DRIFT,
    FINE,
    MEAN,
    NOISE,
    ROUGH,
    SURCHARGE,
    TIME,
    TREND,
    VARIANCE,
    WANDER,
    State,
)

_BLOCK = 256  # Settings that are predicted together, which keeps a large grid in the processor's cache.
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-8, 1e3  # Within these, the algebra keeps its precision.

# Rows that describe a point, after its geometry: the drift, trials and changes between it and now.
_DRIFTED, _AGE, _CHANGES = range(-3, 0)


@quick
@kernel
def smooth(state: State, node: int, groups: np.ndarray) -> None:
    """Set the surface's beliefs, and improve its weights by a step."""
    weights, usual = state.weights[node], _usual_weights(state, node)
    if weights[NOISE] == 0.0:
        for source in range(len(weights)):
            weights[source] = usual[source]
    points = _describe(state, node, groups)
    whitener, transposed = _whitener(state, node, groups, points)
    size = len(groups)
    targets, white, pulls = np.zeros(size), np.zeros(size), np.zeros(size)
    for index in range(size):
        targets[index] = groups[index]["value"] - state.guesses[min(node, COST), groups[index]["setting"]]
    add_rows(white, targets, transposed, size, size)
    add_rows(pulls, white, whitener, size, size)
    _predict(state, node, points, whitener, pulls)
    _improve_weights(state, node, groups, points, whitener, transposed, pulls, usual)


@routine
def add_rows(total: np.ndarray, factors: np.ndarray, rows: np.ndarray, count: int, width: int) -> None:
    """total[:width] += factors[:count] @ rows[:count, :width], which is all the algebra here.

    Unlike a dot product, it vectorises without changing results. Four rows at a time halve its time.
    """
    for row in range(0, count - 3, 4):
        a, b, c, d = factors[row], factors[row + 1], factors[row + 2], factors[row + 3]
        first, second, third, fourth = rows[row], rows[row + 1], rows[row + 2], rows[row + 3]
        for index in range(width):
            total[index] += a * first[index] + b * second[index] + (c * third[index] + d * fourth[index])
    for row in range(count - count % 4, count):
        a, first = factors[row], rows[row]
        for index in range(width):
            total[index] += a * first[index]


@inlined
def _usual_weights(state: State, node: int) -> np.ndarray:
    tuning, usual = state.tuning[0], np.zeros(state.weights.shape[1])
    if node == TIME:
        usual[NOISE], usual[ROUGH], usual[BROAD] = (
            tuning["time_noise"],
            tuning["time_rough"],
            tuning["time_broad"],
        )
        usual[TREND], usual[DRIFT] = tuning["time_trend"], tuning["time_drift"]
        usual[WANDER], usual[CHANGE] = tuning["time_wander"], tuning["time_change"]
    else:
        usual[NOISE], usual[ROUGH], usual[BROAD] = (
            tuning["cost_noise"],
            tuning["cost_rough"],
            tuning["cost_broad"],
        )
        usual[FINE], usual[DRIFT] = tuning["cost_fine"], tuning["cost_drift"]
        usual[WANDER], usual[CHANGE] = tuning["cost_wander"], tuning["cost_change"]
    return usual


@inlined
def _describe(state: State, node: int, groups: np.ndarray) -> np.ndarray:
    """The (geometry + 3, groups) points at which the groups lie."""
    surface, tuning = state.surfaces[node], state.tuning[0]
    points = np.zeros((len(state.geometry) - _DRIFTED, len(groups)))
    for index in range(len(groups)):
        group = groups[index]
        for row in range(len(state.geometry)):
            points[row, index] = state.geometry[row, group["setting"]]
        points[_DRIFTED, index] = (group["age"] / tuning["drift_trials"]) ** tuning["drift_power"]
        points[_AGE, index] = group["age"]
        points[_CHANGES, index] = surface["changes"] - group["changes"]
    return points


@routine(allocates=True)
def _compare(
    tuning: np.void, points: np.ndarray, one: int, others: np.ndarray, count: int, parts: np.ndarray
) -> None:
    """Fill `parts[source, :count]` with what a unit weight adds to one point's covariance with others.

    The row of the noise gets the covariance of the level, whose weight is not learned.
    """
    knobs, level = (len(points) + _DRIFTED) // 2, parts[NOISE]
    distance, trend = parts[ROUGH], parts[TREND]
    for other in range(count):
        distance[other] = trend[other] = 0.0
    for knob in range(knobs):
        place, size = points[knob, one], points[knobs + knob, one]
        places, sizes = others[knob], others[knobs + knob]
        for other in range(count):
            distance[other] += min(1.0, (places[other] - place) ** 2)
        for other in range(count):
            trend[other] += size * sizes[other]
    rough, fine, broad = tuning["rough_decay"], tuning["fine_decay"], tuning["broad_decay"]
    variance = tuning["level_variance"]
    for other in range(count):
        parts[FINE, other] = 1.0 / (1.0 + fine * distance[other]) ** 2
        parts[BROAD, other] = 1.0 / (1.0 + broad * distance[other])
        distance[other] = 1.0 / (1.0 + rough * distance[other]) ** 2
        level[other] = variance
    if len(others) > len(points) + _DRIFTED:  # Otherwise the others lie in the present.
        drifted, age, changes = points[_DRIFTED, one], points[_AGE, one], points[_CHANGES, one]
        for other in range(count):
            shape, jumps = parts[BROAD, other], min(changes, others[_CHANGES, other])
            parts[DRIFT, other] = shape * min(drifted, others[_DRIFTED, other])
            parts[CHANGE, other], level[other] = shape * jumps, variance * (1.0 + jumps)
            parts[WANDER, other] = min(age, others[_AGE, other])


@routine
def _combine(parts: np.ndarray, weights: np.ndarray, count: int, out: np.ndarray) -> None:
    for other in range(count):
        out[other] = parts[NOISE, other]
    add_rows(out, weights[ROUGH:], parts[ROUGH:], len(weights) - ROUGH, count)


@inlined
def _whitener(
    state: State, node: int, groups: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of the Cholesky factor of the groups' covariance, a row at a time; and its transpose."""
    size, weights, tuning = len(groups), state.weights[node], state.tuning[0]
    whitener, transposed, factors = np.zeros((size, size)), np.zeros((size, size)), np.zeros((size, size))
    parts, covariance = np.zeros((len(weights), size)), np.zeros(size)
    for row in range(size):
        group, factor = groups[row], factors[row]
        _compare(tuning, points, row, points, row + 1, parts)
        _combine(parts, weights, row + 1, covariance)
        noise = weights[NOISE] / max(group["kept"], 1)
        if node != TIME and abs(group["value"]) > tuning["extreme"]:
            # Where chance could explain a setting that has only failed, it is worth another try.
            chance = tuning["failure_cost"] * state.surfaces[node]["failure_rate"] ** float(group["count"])
            noise += min(chance, tuning["level_variance"])
        add_rows(factor, covariance, transposed, row, row)
        remainder = covariance[row]
        for column in range(row):
            remainder -= factor[column] ** 2
        pivot = 1.0 / math.sqrt(max(remainder, 0.0) + noise + _LEAST_WEIGHT)
        add_rows(whitener[row], factor, whitener, row, row)
        whitener[row, row] = -1.0
        for column in range(row + 1):
            transposed[column, row] = whitener[row, column] = -pivot * whitener[row, column]
    return whitener, transposed


@inlined
def _improve_weights(
    state: State,
    node: int,
    groups: np.ndarray,
    points: np.ndarray,
    whitener: np.ndarray,
    transposed: np.ndarray,
    pulls: np.ndarray,
    usual: np.ndarray,
) -> None:
    """One scoring step on each log weight, up the marginal likelihood times the prior."""
    size, weights, tuning = len(groups), state.weights[node], state.tuning[0]
    parts, precision = np.zeros((len(weights), size)), np.zeros((size, size))
    explained, expected = np.zeros((len(weights), size)), np.zeros((len(weights), size))
    for row in range(size):
        inverse, group, pull = precision[row], groups[row], pulls[row]
        add_rows(inverse, transposed[row, row:], whitener[row:], size - row, row + 1)
        _compare(tuning, points, row, points, row + 1, parts)
        for source in range(ROUGH, len(weights)):
            part, seen, due = parts[source], explained[source], expected[source]
            part[row] /= 2.0  # The loop covers one triangle.
            for column in range(row + 1 if usual[source] else 0):
                seen[column] += pull * pulls[column] * part[column]
                due[column] += inverse[column] * part[column]
        kept, noise = max(group["kept"], 1), weights[NOISE]
        # The noise that matters is that of the good settings, as they are now.
        telling = points[_CHANGES, row] == 0 and (node == TIME or abs(group["value"]) < tuning["knee"] / 2.0)
        explained[NOISE, row] = (pull**2 / kept + telling * group["scatter"] / noise**2) / 2.0
        expected[NOISE, row] = (inverse[row] / kept + telling * (kept - 1) / noise) / 2.0
    for source in range(len(weights)):
        if usual[source]:
            loose = source in (NOISE, ROUGH, BROAD, WANDER)
            firmness = 1.0 / (tuning["loose_prior"] if loose else tuning["firm_prior"]) ** 2
            found = wanted = 0.0
            for column in range(size):
                found += weights[source] * explained[source, column]
                wanted += weights[source] * expected[source, column]
            slope = found - wanted - firmness * math.log(weights[source] / usual[source])
            step = slope / (max(wanted, (found + wanted) / 2.0, 0.0) + firmness)
            step = min(max(step, -tuning["largest_step"]), tuning["largest_step"])
            weights[source] = min(max(weights[source] * math.exp(step), _LEAST_WEIGHT), _MOST_WEIGHT)


@inlined
def _predict(state: State, node: int, points: np.ndarray, whitener: np.ndarray, pulls: np.ndarray) -> None:
    """The mean and variance, now, of every setting that is of use."""
    size, weights, knobs = len(pulls), state.weights[node], len(state.axes)
    settings = _settings_in_use(state, node)
    width = min(_BLOCK, len(settings))
    block, parts = np.zeros((2 * knobs, width)), np.zeros((len(weights), width))
    covariance, sums = np.zeros((size, width)), np.zeros((3, width))
    mean, variance, white = sums[0], sums[1], sums[2]
    before = state.tuning[0]["level_variance"] + weights[ROUGH] + weights[FINE] + weights[BROAD]
    for first in range(0, len(settings), _BLOCK):
        count = min(width, len(settings) - first)
        for index in range(count):
            mean[index], variance[index] = state.guesses[min(node, COST), settings[first + index]], before
            for row in range(2 * knobs):
                block[row, index] = state.geometry[row, settings[first + index]]
            for knob in range(knobs):
                variance[index] += weights[TREND] * block[knobs + knob, index] ** 2
        for row in range(size):
            _compare(state.tuning[0], points, row, block, count, parts)
            _combine(parts, weights, count, covariance[row])
            add_rows(white, whitener[row], covariance, row + 1, count)
            for index in range(count):
                variance[index] -= white[index] ** 2
                white[index] = 0.0
        add_rows(mean, pulls, covariance, size, count)
        for index in range(count):
            state.beliefs[node, MEAN, settings[first + index]] = mean[index]
            state.beliefs[node, VARIANCE, settings[first + index]] = max(variance[index], _LEAST_WEIGHT**2)


@inlined
def _settings_in_use(state: State, node: int) -> np.ndarray:
    """All of a grid. With ranges, those that the cell may try; or for time, that any cell may."""
    settings, count = np.zeros(state.status[0]["settings"], np.int64), 0
    for setting in range(len(settings)):
        used = not state.status[0]["ranged"]
        for cell in range(max(node, COST), state.partition.size[0] if node == TIME else node + 1):
            is_leaf = not state.partition.nodes[cell]["child"]
            used = used or (is_leaf and state.beliefs[cell, SURCHARGE, setting] < math.inf)
        settings[count] = setting
        count += used
    return settings[:count]
