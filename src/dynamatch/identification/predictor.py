"""The one-step predictor and its derivatives, compiled.

With e the measured less the predicted output, and 0 for a missed sample:

    x(k + 1) = advance(x, v) + gain e + drift s
    s(k + 1) = s + e

The sum s follows unmeasured loads. The predictor's memory is x, s, and each input's value before the run.
Derivatives have a column for each value of the first memory, then for `transition`, `output`, `splits`,
`bends`, `gain` and `drift`, row by row. The last two may be left off.
"""

from typing import NamedTuple

import numpy as np

from dynamatch.identification.dynamics import Dynamics, gate, hinge
from dynamatch.jit import kernel, lanes, routine

BLOCK = 2 * lanes.WIDTH
_DIVERGED = 1e6
_SCALE_PASSES = 3


class Derivatives(NamedTuple):
    """Room for the derivatives of some rows. Columns are padded to a multiple of `BLOCK`."""

    noise: int  # How many of `gain` and `drift` are in use.
    weights: np.ndarray  # (rows, p): factors on `jacobian`
    sensitivity: np.ndarray  # (2, n + 2 p, columns): of x, y and s, for the even rows of a run and the odd
    jacobian: np.ndarray  # (rows, p, columns): of the predictions


class _Work(NamedTuple):
    point: np.ndarray  # z
    errors: np.ndarray  # (p,)
    hinges: np.ndarray  # (splits,)
    gates: np.ndarray  # (splits,)
    local: np.ndarray  # One next state's derivatives by z,
    factors: np.ndarray  # and by x, y and s.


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
) -> None:
    """Predict one run from row `first`, for as many rows as `predicted` has, carrying `memory` along.

    `states` (rows, n + p) is filled unless it is empty.
    """
    work = _new_work(dynamics)
    for row in range(len(predicted)):
        for i in range(states.shape[1]):
            states[row, i] = memory[i]
        _observe(dynamics, inputs, outputs, first + row, memory, work, predicted[row])
        _advance(dynamics, drift, work, memory)


@kernel
def differentiate(
    dynamics: Dynamics,
    drift: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    first: int,
    memory: np.ndarray,
    derivatives: Derivatives,
) -> None:
    """Fill `derivatives` from row `first` of one run, for as many rows as it has weights."""
    (n, p), (noise, weights, sensitivity, jacobian) = drift.shape, derivatives
    work, predicted = _new_work(dynamics), np.empty(p)
    for row in range(len(weights)):
        now = first + row
        present, following = sensitivity[now & 1], sensitivity[1 - (now & 1)]
        _observe(dynamics, inputs, outputs, now, memory, work, predicted)
        for j in range(p):
            _output_slopes(dynamics, j, work.point, len(memory), present)
            _scale(jacobian[row, j], weights[row, j], present[n + j])
            if noise > 1:
                _scale(following[n + p + j], 1.0, present[n + p + j])
                if not np.isnan(outputs[now, j]):
                    _add(following[n + p + j], 0, -1.0, present[n + j])
        for i in range(n):
            _local_slopes(dynamics, drift, i, outputs[now], work)
            _combine(following[i], work.factors, present, n + noise * p)
            _add_direct(dynamics, i, work, memory, now, noise, following[i])
        _advance(dynamics, drift, work, memory)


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
    for column in range(0, len(target), BLOCK):
        left = right = lanes.spread(0.0)
        for i in range(count):
            factor, offset = lanes.spread(factors[i]), i * len(target) + column
            left = left + factor * lanes.load(rows, offset)
            right = right + factor * lanes.load(rows, offset + lanes.WIDTH)
        lanes.store(target, column, left)
        lanes.store(target, column + lanes.WIDTH, right)


@routine
def _scale(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for column in range(0, len(target), lanes.WIDTH):
        lanes.store(target, column, lanes.spread(factor) * lanes.load(source, column))


@routine(allocates=True)
def _new_work(dynamics: Dynamics) -> _Work:
    (n, size), p, splits = dynamics.transition.shape, len(dynamics.output), len(dynamics.splits)
    return _Work(
        np.ones(size), np.ones(p), np.ones(splits), np.ones(splits), np.ones(size), np.ones(n + 2 * p)
    )


@routine
def _observe(
    dynamics: Dynamics,
    inputs: np.ndarray,
    outputs: np.ndarray,
    now: int,
    memory: np.ndarray,
    work: _Work,
    predicted: np.ndarray,
) -> None:
    """Set the point, the predicted outputs with their errors, and the hinges."""
    (n, p), point = dynamics.gain.shape, work.point
    for i in range(n):
        point[i] = memory[i]
    for i in range(len(dynamics.sources)):
        then, source = now - dynamics.delays[i], dynamics.sources[i]
        point[n + i] = inputs[then, source] if then >= 0 else memory[n + p + source]
    for i in range(p):
        predicted[i] = _dot(dynamics.output[i], point, n) + dynamics.output[i, n]
        work.errors[i] = 0.0 if np.isnan(outputs[now, i]) else outputs[now, i] - predicted[i]
    for i in range(len(work.hinges)):
        level = _dot(dynamics.splits[i], point, len(point))
        work.hinges[i], work.gates[i] = hinge(level), gate(level)


@routine
def _advance(dynamics: Dynamics, drift: np.ndarray, work: _Work, memory: np.ndarray) -> None:
    n, p = drift.shape
    for i in range(n):
        value = _dot(dynamics.transition[i], work.point, len(work.point))
        value += _dot(dynamics.bends[i], work.hinges, len(work.hinges))
        corrected = drifted = 0.0
        for j in range(p):
            corrected += dynamics.gain[i, j] * work.errors[j]
            drifted += drift[i, j] * memory[np.uint64(n + j)]
        memory[i] = min(max(value + (corrected + drifted), -_DIVERGED), _DIVERGED)
    _add(memory, n, 1.0, work.errors)


@routine
def _output_slopes(
    dynamics: Dynamics, output: int, point: np.ndarray, remembered: int, sensitivity: np.ndarray
) -> None:
    n = len(dynamics.gain)
    own, first = sensitivity[n + output], remembered + n * len(point) + output * (n + 1)
    _combine(own, dynamics.output[output], sensitivity, n)
    _add(own, first, 1.0, point[:n])
    own[first + n] += 1.0


@routine
def _local_slopes(
    dynamics: Dynamics, drift: np.ndarray, state: int, measured: np.ndarray, work: _Work
) -> None:
    """Set `local` and `factors` for one next state."""
    n, p = drift.shape
    for i in range(len(work.local)):
        slope = dynamics.transition[state, i]
        for split in range(len(work.gates)):
            slope += work.gates[split] * dynamics.bends[state, split] * dynamics.splits[split, i]
        work.local[i] = slope
    for i in range(n):
        work.factors[i] = work.local[i]
    for j in range(p):
        work.factors[n + j] = 0.0 if np.isnan(measured[j]) else -dynamics.gain[state, j]
        work.factors[n + p + j] = drift[state, j]


@routine
def _add_direct(
    dynamics: Dynamics,
    state: int,
    work: _Work,
    memory: np.ndarray,
    now: int,
    noise: int,
    following: np.ndarray,
) -> None:
    """What each parameter adds to one next state by itself."""
    n, p = dynamics.gain.shape
    size, splits = len(work.point), len(work.gates)
    for i in range(len(dynamics.sources)):
        if now < dynamics.delays[i]:
            following[n + p + dynamics.sources[i]] += work.local[n + i]
    _add(following, len(memory) + state * size, 1.0, work.point)
    first = len(memory) + n * size + p * (n + 1)
    for split in range(splits):
        _add(following, first + split * size, work.gates[split] * dynamics.bends[state, split], work.point)
    first += splits * size
    _add(following, first + state * splits, 1.0, work.hinges)
    first += n * splits
    if noise > 0:
        _add(following, first + state * p, 1.0, work.errors)
    if noise > 1:
        _add(following, first + (n + state) * p, 1.0, memory[n : n + p])
