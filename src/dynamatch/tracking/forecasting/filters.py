"""A bank of Kalman filters, from "at rest" to "constant acceleration". They need no training."""

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.arithmetic import constants

TUNING = constants(
    # Each filter's state is the position and so many of its derivatives,
    orders=(0, 1, 1, 2, 2),
    # of which the last is disturbed by this variance in a frame, as a multiple of the detector's,
    disturbances=(0.13, 1e6, 0.04, 1e6, 3e-4),
    fading=(0.0, 0.0, 0.0, 0.0, 0.05),  # and this share of the acceleration fades (Singer's model).
    unknown=1e3,  # The variance of a velocity that has not been measured yet, in disturbances.
)
FILTERS = len(TUNING["orders"])

BANK = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("states", np.float64, (FILTERS, 2, 3)),  # Per axis: position, velocity and acceleration.
        ("covariances", np.float64, (FILTERS, 3, 3)),  # The same for both axes.
    ]
)


def acceleration_reach(leads: np.ndarray) -> np.ndarray:
    """(leads, FILTERS): how far a unit of acceleration carries each filter in so many frames."""
    frames = np.tile([[1, 1, 0.5], [0, 1, 1], [0, 0, 1]], (FILTERS, 1, 1))
    frames[:, 2, 2] -= TUNING["fading"]
    return np.array([np.linalg.matrix_power(frames, int(lead))[:, 0, 2] for lead in leads])


@routine
def restart_bank(bank: np.void, x: float, y: float) -> None:
    """Start again from one sighting, with the velocity unknown."""
    tuning, states, covariances = bank["tuning"], bank["states"], bank["covariances"]
    for each in range(FILTERS):
        for row in range(3):
            states[each, 0, row], states[each, 1, row] = 0.0 if row else x, 0.0 if row else y
            for column in range(3):
                covariances[each, row, column] = 0.0
        covariances[each, 0, 0] = 1.0
        if tuning["orders"][each]:
            covariances[each, 1, 1] = tuning["unknown"] * tuning["disturbances"][each]


@routine
def advance_bank(bank: np.void, elapsed: float) -> None:
    """The prediction step, over about one frame: F x, and F P F' + Q."""
    tuning, covariances = bank["tuning"], bank["covariances"]
    for each in range(FILTERS):
        kept, covariance = max(1.0 - tuning["fading"][each] * elapsed, 0.0), covariances[each]
        _move_rows(bank["states"][each], elapsed, kept)
        _move_rows(covariance, elapsed, kept)
        for row in range(3):
            for column in range(row):
                covariance[row, column], covariance[column, row] = (
                    covariance[column, row],
                    covariance[row, column],
                )
        _move_rows(covariance, elapsed, kept)
        order = int(tuning["orders"][each])
        covariance[order, order] += elapsed * tuning["disturbances"][each]


@routine
def _move_rows(rows: np.ndarray, elapsed: float, kept: float) -> None:
    for row in range(len(rows)):
        rows[row, 0] += elapsed * (rows[row, 1] + 0.5 * elapsed * rows[row, 2])
        rows[row, 1] += elapsed * rows[row, 2]
        rows[row, 2] *= kept


@routine
def correct_bank(bank: np.void, x: float, y: float) -> None:
    """The measurement step, with unit noise."""
    states, covariances = bank["states"], bank["covariances"]
    for each in range(FILTERS):
        shared = covariances[each, 0, 0], covariances[each, 0, 1], covariances[each, 0, 2]
        miss_x, miss_y = x - states[each, 0, 0], y - states[each, 1, 0]
        for row in range(3):
            gain = shared[row] / (shared[0] + 1.0)
            states[each, 0, row] += gain * miss_x
            states[each, 1, row] += gain * miss_y
            for column in range(3):
                covariances[each, row, column] -= gain * shared[column]
