"""An extended Kalman filter for the plant's state and for one constant load per output.

The loads make control offset-free (Muske and Badgwell, 2002; Pannocchia and Rawlings, 2003). They act at
the inputs where they can, so that integrating and unstable plants need no special case.
"""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.control.equations import Equations, evaluate, measure
from dynamatch.jit import inlined, routine

NEWTON_STEPS = 30
LONGEST_STEP = 0.5  # In scaled units, so that the search for rest does not jump over a cell.
GLITCH = 4.0  # A lone reading this many scaled units from its forecast is the sensor's fault,
ABSURD = 1000.0  # and so is any that is this far from both its forecast and the middle of the log.
STUCK = 50  # The most samples for which a fault code is passed over. After that, it may be the truth.
LARGEST = 1e6  # Of a scaled reading to start from.
SPIKE = 20.0  # One reading adds at most this many times the alarm to the mean in `surprise`.


class Observer(NamedTuple):
    """n states and p loads, so N = n + p. Inputs, then measured disturbances, make c columns."""

    input_loads: np.ndarray  # (c, p): what each load adds to each input
    output_loads: np.ndarray  # (p, p)
    process_noise: np.ndarray  # (N, N)
    sensor_noise: np.ndarray  # (p,): variances
    usual_state: np.ndarray  # (n,)
    usual_covariance: np.ndarray  # (N, N)
    fading: np.ndarray  # (1,): the weight of the newest sample in `surprise`
    estimate: np.ndarray  # (N,)
    covariance: np.ndarray  # (N, N)
    history: np.ndarray  # (longest delay + 1, c): the inputs, newest first
    surprise: np.ndarray  # (p,): the running mean of the squared innovation
    doubted: np.ndarray  # (p,): how many readings in a row were far from their forecasts
    offsets: np.ndarray  # (c + p,): what the loads now add to the inputs, then to the outputs
    jacobian: np.ndarray  # (N, N + 1)
    product: np.ndarray  # (N, N)


@routine
def spread_loads(observer: Observer) -> None:
    """Set `offsets`."""
    columns, p = len(observer.input_loads), len(observer.output_loads)
    n = len(observer.estimate) - p
    for i in range(columns + p):
        total = 0.0
        for j in range(p):
            share = observer.input_loads[i, j] if i < columns else observer.output_loads[i - columns, j]
            total += share * observer.estimate[n + j]
        observer.offsets[i] = total


@routine
def linearise(observer: Observer, equations: Equations) -> None:
    """Evaluate the model at the estimate. `jacobian` gets the slopes of its change, then of its outputs."""
    n, p, sources = len(equations.change), len(observer.output_loads), equations.sources
    jacobian, slopes = observer.jacobian, equations.slopes
    for i in range(n):
        equations.point[i] = observer.estimate[i]
    for tap in range(len(sources)):
        source = sources[tap]
        equations.point[n + tap] = observer.history[equations.delays[tap], source] + observer.offsets[source]
    evaluate(equations)
    for i in range(n):
        for j in range(n):
            jacobian[i, j] = slopes[i, j]
        for j in range(p):
            total = 0.0
            for tap in range(len(sources)):
                total += slopes[i, n + tap] * observer.input_loads[sources[tap], j]
            jacobian[i, n + j] = total
    for i in range(p):
        for j in range(n + p):
            jacobian[n + i, j] = equations.output[i, j] if j < n else observer.output_loads[i, j - n]


@inlined
def predict(observer: Observer, equations: Equations) -> None:
    """Move the estimate, its covariance and the history on by one sample."""
    jacobian, covariance, product = observer.jacobian, observer.covariance, observer.product
    n, size, history = len(equations.change), len(covariance), observer.history
    linearise(observer, equations)
    for i in range(n):
        observer.estimate[i] += equations.change[i]
    for i in range(size):
        for j in range(size):
            total = covariance[i, j]
            for k in range(size if i < n else 0):
                total += jacobian[i, k] * covariance[j, k]
            product[i, j] = total
    for i in range(size):
        for j in range(i, size):
            total = product[j, i] + observer.process_noise[i, j]
            for k in range(size if i < n else 0):
                total += product[j, k] * jacobian[i, k]
            covariance[i, j] = covariance[j, i] = total
    for lag in range(len(history) - 1, 0, -1):
        for column in range(len(observer.input_loads)):
            history[lag, column] = history[lag - 1, column]


@routine
def correct(
    observer: Observer, equations: Equations, index: int, measured: float, coded: bool, alarm: float
) -> bool:
    """Use one output's reading, after `predict`. Returns False if it was missing, or a glitch.

    `coded` says that it looks like a fault code, and `alarm` is the most surprise that is normal.
    """
    estimate, covariance, jacobian = observer.estimate, observer.covariance, observer.jacobian
    n, size, gains = len(equations.change), len(estimate), observer.product
    innovation = measured - equations.output[index, n]
    for j in range(size):
        innovation -= jacobian[n + index, j] * estimate[j]
    if not (abs(measured) < ABSURD or abs(innovation) < ABSURD):
        return False
    if abs(innovation) <= GLITCH:
        observer.doubted[index] = 0
    elif observer.doubted[index] < (STUCK if coded else 1):
        observer.doubted[index] += 1
        return False
    else:
        observer.doubted[index] = STUCK
    variance = observer.sensor_noise[index]
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += covariance[i, j] * jacobian[n + index, j]
        gains[0, i] = total
        variance += total * jacobian[n + index, i]
    for i in range(size):
        gain = gains[0, i] / variance
        estimate[i] += gain * innovation
        for j in range(size):
            covariance[i, j] -= gain * gains[0, j]
    square = innovation * innovation if innovation * innovation < SPIKE * alarm else SPIKE * alarm
    observer.surprise[index] += observer.fading[0] * (square - observer.surprise[index])
    return True


@inlined
def settle(observer: Observer, equations: Equations, outputs: np.ndarray) -> None:
    """Start from the state and loads at which the newest inputs hold these outputs, by Newton's method."""
    estimate, jacobian, history = observer.estimate, observer.jacobian, observer.history
    n, size, columns = len(equations.change), len(estimate), len(observer.input_loads)
    for lag in range(len(history)):
        for column in range(columns):
            history[lag, column] = history[0, column]
    for i in range(size):
        estimate[i] = observer.usual_state[i] if i < n else 0.0
        for j in range(size):
            observer.covariance[i, j] = observer.usual_covariance[i, j]
    for i in range(size - n):
        observer.surprise[i], observer.doubted[i] = 0.0, 0
    spread_loads(observer)
    for _ in range(NEWTON_STEPS):
        linearise(observer, equations)
        for i in range(n):
            jacobian[i, size] = -equations.change[i]
        for i in range(size - n):
            jacobian[n + i, size] = outputs[i] - measure(equations, i) - observer.offsets[columns + i]
        longest = eliminate(jacobian)
        if not longest < math.inf:
            break
        share = LONGEST_STEP / longest if len(equations.splits) and longest > LONGEST_STEP else 1.0
        for i in range(size):
            estimate[i] += share * jacobian[i, size]
        spread_loads(observer)


@routine
def eliminate(system: np.ndarray) -> float:
    """Solve [A b] by Gauss-Jordan elimination, into the last column. Returns its largest magnitude."""
    size = len(system)
    for column in range(size):
        best = column
        for row in range(column, size):
            if abs(system[row, column]) > abs(system[best, column]):
                best = row
        pivot = system[best, column]
        if pivot == 0.0:
            return math.inf
        for j in range(size + 1):
            value = system[best, j] / pivot
            system[best, j] = system[column, j]
            system[column, j] = value
        for row in range(size):
            multiple = 0.0 if row == column else system[row, column]
            for j in range(size + 1):
                system[row, j] -= multiple * system[column, j]
    longest = 0.0
    for row in range(size):
        if not abs(system[row, size]) <= longest:
            longest = abs(system[row, size])
    return longest
