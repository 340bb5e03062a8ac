"""The one-step predictor and its derivatives, compiled.

With e the measured less the predicted output, and 0 for a missed sample:

    x(k + 1) = advance(x, v) + gain e + drift s
    s(k + 1) = s + e

The sum s follows unmeasured loads. The predictor's memory is x, s, and each input's value before the run.
Derivatives have a column for each value of the first memory, then for `transition`, `output`, `splits`,
`bends`, `gain` and `drift`, row by row. The last two may be left off.
"""

import numpy as np

from dynamatch.identification.dynamics import Dynamics, gate, hinge
from dynamatch.jit import kernel, lanes, routine

_DIVERGED = 1e6
_SCALE_PASSES = 3


@kernel
def predict(
    dynamics: Dynamics,
    drift: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    first: int,
    memory: np.ndarray,
    predicted: np.ndarray,
    states: np.ndarray,
    noise: int,
    sensitivity: np.ndarray,
    jacobian: np.ndarray,
) -> None:
    """Predict one run from row `first`, for as many rows as `predicted` has, carrying `memory` along.

    `states` (rows, n + p) is filled unless it is empty, and so is `jacobian` (rows, p, columns), with its
    columns padded to whole lanes. For that, `sensitivity` (2 n + 2 p, columns) holds the derivatives of x, of
    y, of s and of the next x. `noise` counts how many of `gain` and `drift` are in use.
    """
    n, size = dynamics.transition.shape
    p, splits = len(dynamics.output), len(dynamics.splits)
    point, local, factors = np.ones(size), np.empty(size), np.empty(n + 2 * p)
    errors, hinges, gates = np.empty(p), np.empty(splits), np.empty(splits)
    for row in range(len(predicted)):
        now = first + row
        _gather(dynamics, inputs, now, memory, point)
        if len(states):
            for i in range(n + p):
                states[row, i] = memory[i]
        for i in range(p):
            predicted[row, i] = _dot(dynamics.output[i], point, n) + dynamics.output[i, n]
            errors[i] = 0.0 if np.isnan(outputs[now, i]) else outputs[now, i] - predicted[row, i]
        for i in range(splits):
            level = _dot(dynamics.splits[i], point, size)
            hinges[i], gates[i] = hinge(level), gate(level)
        if len(jacobian):
            _output_slopes(dynamics, point, len(memory), sensitivity, jacobian[row])
            for i in range(n):
                following = sensitivity[n + 2 * p + i]
                _local_slopes(dynamics, drift, i, gates, outputs[now], local, factors)
                _combine(following, factors, sensitivity, n + noise * p)
                _add_direct(dynamics, i, local, point, hinges, gates, errors, memory, now, noise, following)
            _move_on(n, noise, outputs[now], sensitivity)
        for i in range(n):
            value = _dot(dynamics.transition[i], point, size) + _dot(dynamics.bends[i], hinges, splits)
            value += _dot(dynamics.gain[i], errors, p) + _dot(drift[i], memory[n:], p)
            memory[i] = min(max(value, -_DIVERGED), _DIVERGED)
        _add(memory, n, 1.0, errors)


@kernel
def huber(
    errors: np.ndarray, counted: np.ndarray, floor: np.ndarray, limit: float, weights: np.ndarray
) -> float:
    """The negative log-likelihood of errors that are normal within `limit` deviations (Huber, 1964).

    Each output's deviation is the most likely one. Fills `weights`, to multiply errors by for least squares.
    """
    cost = 0.0
    for j in range(errors.shape[1]):
        deviation, count, inner, outer, beyond = np.inf, 0, 0.0, 0.0, 0
        for _ in range(_SCALE_PASSES):
            count, inner, outer, beyond = 0, 0.0, 0.0, 0
            for k in range(len(errors)):
                if counted[k, j]:
                    size = abs(errors[k, j])
                    count += 1
                    if size > limit * deviation:
                        outer, beyond = outer + limit * size, beyond + 1
                    else:
                        inner += size * size + floor[j] * floor[j]
            deviation = (outer + np.sqrt(outer * outer + 4 * count * inner)) / (2 * count)
        if count:
            cost += count * np.log(deviation) + 0.5 * inner / deviation**2 + outer / deviation
            cost -= 0.5 * limit * limit * beyond
        for k in range(len(errors)):
            share = limit * deviation / max(abs(errors[k, j]), limit * deviation)
            weights[k, j] = np.sqrt(share) / deviation if counted[k, j] else 0.0
    return cost


@routine
def _dot(left: np.ndarray, right: np.ndarray, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += left[i] * right[i]
    return total


@routine
def _add(target: np.ndarray, first: int, factor: float, source: np.ndarray) -> None:
    for i in range(len(source)):
        target[np.uint64(first + i)] += factor * source[i]


@routine
def _combine(target: np.ndarray, factors: np.ndarray, rows: np.ndarray, count: int) -> None:
    """The first `count` rows, each times its factor, summed: the chain rule."""
    for column in range(0, len(target), lanes.WIDTH):
        total = lanes.spread(0.0)
        for i in range(count):
            total = total + lanes.spread(factors[i]) * lanes.load(rows[i], column)
        lanes.store(target, column, total)


@routine
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    for column in range(0, len(target), lanes.WIDTH):
        lanes.store(target, column, lanes.load(source, column))


@routine
def _gather(dynamics: Dynamics, inputs: np.ndarray, now: int, memory: np.ndarray, point: np.ndarray) -> None:
    n, p = dynamics.gain.shape
    for i in range(n):
        point[i] = memory[i]
    for i in range(len(dynamics.sources)):
        then, source = now - dynamics.delays[i], dynamics.sources[i]
        point[n + i] = inputs[then, source] if then >= 0 else memory[n + p + source]


@routine
def _output_slopes(
    dynamics: Dynamics, point: np.ndarray, remembered: int, sensitivity: np.ndarray, slopes: np.ndarray
) -> None:
    n, p = dynamics.gain.shape
    for j in range(p):
        own, first = sensitivity[n + j], remembered + n * len(point) + j * (n + 1)
        _combine(own, dynamics.output[j], sensitivity, n)
        _add(own, first, 1.0, point[:n])
        own[first + n] += 1.0
        _copy(slopes[j], own)


@routine
def _local_slopes(
    dynamics: Dynamics,
    drift: np.ndarray,
    state: int,
    gates: np.ndarray,
    measured: np.ndarray,
    local: np.ndarray,
    factors: np.ndarray,
) -> None:
    """One next state's derivatives: `local` by z, and `factors` by x, y and s."""
    n, p = dynamics.gain.shape
    for i in range(len(local)):
        slope = dynamics.transition[state, i]
        for split in range(len(gates)):
            slope += gates[split] * dynamics.bends[state, split] * dynamics.splits[split, i]
        local[i] = slope
    for i in range(n):
        factors[i] = local[i]
    for j in range(p):
        factors[n + j] = 0.0 if np.isnan(measured[j]) else -dynamics.gain[state, j]
        factors[n + p + j] = drift[state, j]


@routine
def _add_direct(
    dynamics: Dynamics,
    state: int,
    local: np.ndarray,
    point: np.ndarray,
    hinges: np.ndarray,
    gates: np.ndarray,
    errors: np.ndarray,
    memory: np.ndarray,
    now: int,
    noise: int,
    following: np.ndarray,
) -> None:
    """What each parameter adds to one next state by itself."""
    n, p = dynamics.gain.shape
    size, splits = len(point), len(gates)
    for i in range(len(dynamics.sources)):
        if now < dynamics.delays[i]:
            following[n + p + dynamics.sources[i]] += local[n + i]
    _add(following, len(memory) + state * size, 1.0, point)
    first = len(memory) + n * size + p * (n + 1)
    for split in range(splits):
        _add(following, first + split * size, gates[split] * dynamics.bends[state, split], point)
    first += splits * size
    _add(following, first + state * splits, 1.0, hinges)
    first += n * splits
    if noise > 0:
        _add(following, first + state * p, 1.0, errors)
    if noise > 1:
        _add(following, first + (n + state) * p, 1.0, memory[n : n + p])


@routine
def _move_on(n: int, noise: int, measured: np.ndarray, sensitivity: np.ndarray) -> None:
    p = len(measured)
    for i in range(n):
        _copy(sensitivity[i], sensitivity[n + 2 * p + i])
    for j in range(p):
        if noise > 1 and not np.isnan(measured[j]):
            _add(sensitivity[n + p + j], 0, -1.0, sensitivity[n + j])
