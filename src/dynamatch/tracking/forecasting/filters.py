"""A bank of Kalman filters, from "stay put" to "constant acceleration". They need no training."""

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.jit.lanes import WIDTH, load, store
from dynamatch.tracking.forecasting.leads import LEADS

# Per frame: the variances that disturb position, velocity and acceleration, each as a multiple of the
# detector's variance, then the shares of velocity and of acceleration that fade.
_MODELS = np.array(
    [
        (1e6, 0.0, 0.0, 1.0, 1.0),  # The last sighting: plain servoing.
        (0.13, 0.0, 0.0, 1.0, 1.0),  # At rest, seen through noise.
        (0.0, 1e6, 0.0, 0.0, 1.0),  # Constant velocity, from no smoothing to much.
        (0.0, 0.26, 0.0, 0.0, 1.0),
        (0.0, 0.04, 0.0, 0.0, 1.0),
        (0.0, 4e-4, 0.0, 0.0, 1.0),
        (0.0, 1e-5, 0.0, 0.0, 1.0),
        (0.0, 1e6, 0.0, 0.05, 1.0),  # Velocity that fades, as under drag.
        (0.0, 15.0, 0.0, 0.09, 1.0),
        (0.0, 0.0, 1e6, 0.0, 0.0),  # Constant acceleration, as in free flight.
        (0.0, 0.0, 140.0, 0.0, 0.12),  # Acceleration that fades.
        (0.0, 0.0, 3e-4, 0.0, 0.05),
    ]
)
FILTERS = len(_MODELS)  # They fill whole lanes.
_UNKNOWN = 1e3  # The variance of a velocity that has not been measured yet.

BANK = np.dtype(
    [
        ("models", np.float64, (5, FILTERS)),
        ("states", np.float64, (2, 3, FILTERS)),  # Per axis: position, velocity and acceleration.
        ("covariances", np.float64, (6, FILTERS)),  # pp, pv, pa, vv, va and aa, the same for both axes.
        ("reach", np.float64, (LEADS, 2, FILTERS)),  # How far unit velocity and acceleration carry.
    ]
)


def prepare_bank(bank: np.void, leads: np.ndarray) -> None:
    """Fill in what never changes."""
    bank["models"] = _MODELS.T
    frame = np.tile([[1, 1, 0.5], [0, 1, 1], [0, 0, 1]], (FILTERS, 1, 1))
    frame[:, [1, 2], [1, 2]] -= _MODELS[:, 3:]
    bank["reach"] = [np.linalg.matrix_power(frame, int(lead))[:, 0, 1:].T for lead in leads]


@routine
def restart_bank(bank: np.void, x: float, y: float) -> None:
    """Start again from one sighting, with the velocity unknown."""
    models, states, covariances = bank["models"], bank["states"], bank["covariances"]
    for each in range(FILTERS):
        for row in range(6):
            states[row // 3, row % 3, each] = covariances[row, each] = 0.0
        states[0, 0, each], states[1, 0, each] = x, y
        covariances[0, each] = 1.0
        covariances[3, each] = _UNKNOWN * (models[1, each] + models[2, each])
        covariances[5, each] = 10.0 * models[2, each]


@inlined
def advance_bank(bank: np.void, elapsed: float) -> None:
    """The prediction step, over about one frame."""
    models, states, covariances = bank["models"], bank["states"], bank["covariances"]
    half_square = 0.5 * elapsed * elapsed
    for each in range(FILTERS):
        velocity_kept = max(1.0 - models[3, each] * elapsed, 0.0)
        acceleration_kept = max(1.0 - models[4, each] * elapsed, 0.0)
        for axis in range(2):
            velocity, acceleration = states[axis, 1, each], states[axis, 2, each]
            states[axis, 0, each] += elapsed * velocity + half_square * acceleration
            states[axis, 1, each] = velocity_kept * velocity + elapsed * acceleration
            states[axis, 2, each] = acceleration_kept * acceleration
        # The top row of F P, then the upper triangle of F P F' + Q.
        pv, pa = covariances[1, each], covariances[2, each]
        vv, va, aa = covariances[3, each], covariances[4, each], covariances[5, each]
        top_p = covariances[0, each] + elapsed * pv + half_square * pa
        top_v = pv + elapsed * vv + half_square * va
        top_a = pa + elapsed * va + half_square * aa
        middle_v, middle_a = velocity_kept * vv + elapsed * va, velocity_kept * va + elapsed * aa
        covariances[0, each] = top_p + elapsed * top_v + half_square * top_a + elapsed * models[0, each]
        covariances[1, each] = velocity_kept * top_v + elapsed * top_a
        covariances[2, each] = acceleration_kept * top_a
        covariances[3, each] = velocity_kept * middle_v + elapsed * middle_a + elapsed * models[1, each]
        covariances[4, each] = acceleration_kept * middle_a
        covariances[5, each] = acceleration_kept * acceleration_kept * aa + elapsed * models[2, each]


@routine
def correct_bank(bank: np.void, x: float, y: float) -> None:
    """The measurement step."""
    states, covariances = bank["states"], bank["covariances"]
    for each in range(FILTERS):
        pv, pa = covariances[1, each], covariances[2, each]
        precision = 1.0 / (covariances[0, each] + 1.0)
        miss_x, miss_y = x - states[0, 0, each], y - states[1, 0, each]
        for order in range(3):
            covariances[order, each] *= precision  # With unit noise, this column is also the gain.
            states[0, order, each] += covariances[order, each] * miss_x
            states[1, order, each] += covariances[order, each] * miss_y
        covariances[3, each] -= pv * pv * precision
        covariances[4, each] -= pv * pa * precision
        covariances[5, each] -= pa * pa * precision


@inlined
def forecast_bank(bank: np.void, forecasts: np.ndarray) -> None:
    """Fill the first FILTERS columns of `forecasts`, which is (LEADS, 2, predictors)."""
    states, reach = bank["states"], bank["reach"]
    for lead in range(LEADS):
        for axis in range(2):
            state, carry, out = states[axis], reach[lead], forecasts[lead, axis]
            for each in range(0, FILTERS, WIDTH):
                carried = load(carry, each) * load(state, FILTERS + each)
                carried = carried + load(carry, FILTERS + each) * load(state, 2 * FILTERS + each)
                store(out, each, load(state, each) + carried)
