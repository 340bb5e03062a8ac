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
from dynamatch.jit import kernel, routine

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
    sensitivity: np.ndarray,
    jacobian: np.ndarray,
) -> None:
    """Predict one run from row `first`, for as many rows as `predicted` has, carrying `memory` along.

    `states` (rows, n + p) is filled unless it is empty, and so is `jacobian` (rows, p, columns), for which
    `sensitivity` (2 n + p, columns) carries the derivatives of x and s, above n rows of workspace.
    """
    n, size = dynamics.transition.shape
    p, splits = len(dynamics.output), len(dynamics.splits)
    work = np.empty(2 * size + p + 2 * splits)
    point, local, errors = work[:size], work[size : 2 * size], work[2 * size : 2 * size + p]
    hinges, gates = work[2 * size + p : 2 * size + p + splits], work[2 * size + p + splits :]
    point[size - 1] = 1.0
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
                _local_slopes(dynamics, i, gates, local)
                _inherit(dynamics, drift, i, local, outputs[now], sensitivity, jacobian[row])
                _add_direct(dynamics, i, local, point, hinges, gates, errors, memory, now, sensitivity)
            _move_on(n, outputs[now], sensitivity, jacobian[row])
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
    part = target[first:]
    for i in range(len(source)):
        part[i] += factor * source[i]


@routine
def _clear(target: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] = 0.0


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
        _clear(slopes[j])
        first = remembered + n * len(point) + j * (n + 1)
        _add(slopes[j], first, 1.0, point[:n])
        slopes[j, first + n] = 1.0
        for i in range(n):
            _add(slopes[j], 0, dynamics.output[j, i], sensitivity[i])


@routine
def _local_slopes(dynamics: Dynamics, state: int, gates: np.ndarray, local: np.ndarray) -> None:
    _clear(local)
    _add(local, 0, 1.0, dynamics.transition[state])
    for split in range(len(gates)):
        _add(local, 0, gates[split] * dynamics.bends[state, split], dynamics.splits[split])


@routine
def _inherit(
    dynamics: Dynamics,
    drift: np.ndarray,
    state: int,
    local: np.ndarray,
    measured: np.ndarray,
    sensitivity: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """The chain rule, for one next state."""
    n, p = dynamics.gain.shape
    following = sensitivity[n + p + state]
    _clear(following)
    for i in range(n):
        _add(following, 0, local[i], sensitivity[i])
    for j in range(p):
        if drift[state, j] != 0.0:
            _add(following, 0, drift[state, j], sensitivity[n + j])
        if dynamics.gain[state, j] != 0.0 and not np.isnan(measured[j]):
            _add(following, 0, -dynamics.gain[state, j], slopes[j])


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
    sensitivity: np.ndarray,
) -> None:
    """What each parameter adds to one next state by itself."""
    n, p = dynamics.gain.shape
    following, size, splits = sensitivity[n + p + state], len(point), len(gates)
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
    if first < len(following):
        _add(following, first + state * p, 1.0, errors)
    if first + n * p < len(following):
        _add(following, first + (n + state) * p, 1.0, memory[n : n + p])


@routine
def _move_on(n: int, measured: np.ndarray, sensitivity: np.ndarray, slopes: np.ndarray) -> None:
    p = len(measured)
    for i in range(n):
        _clear(sensitivity[i])
        _add(sensitivity[i], 0, 1.0, sensitivity[n + p + i])
    for j in range(p):
        if not np.isnan(measured[j]):
            _add(sensitivity[n + j], 0, -1.0, slopes[j])
