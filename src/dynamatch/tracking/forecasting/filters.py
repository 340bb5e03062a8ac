"""Two constant-velocity Kalman filters, one quick and one smooth. They need no training."""

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.arithmetic import constants

TUNING = constants(
    disturbances=(1e6, 0.04),  # The variance that a frame adds to the velocity, in those of the detector.
    unknown=1e3,  # The variance of a velocity that has not been measured yet, in disturbances.
)
FILTERS = len(TUNING["disturbances"])

BANK = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("states", np.float64, (FILTERS, 2, 2)),  # Per axis: position and velocity.
        ("covariances", np.float64, (FILTERS, 2, 2)),  # The same for both axes.
    ]
)


@routine
def restart_bank(bank: np.void, x: float, y: float) -> None:
    """Start again from one sighting, with the velocity unknown."""
    for each in range(FILTERS):
        state, covariance = bank["states"][each], bank["covariances"][each]
        state[0, 0], state[1, 0], covariance[0, 0] = x, y, 1.0
        state[0, 1] = state[1, 1] = covariance[0, 1] = covariance[1, 0] = 0.0
        covariance[1, 1] = bank["tuning"]["unknown"] * bank["tuning"]["disturbances"][each]


@routine
def advance_bank(bank: np.void, elapsed: float) -> None:
    """The prediction step, over about one frame: F x, and F P F' + Q."""
    for each in range(FILTERS):
        state, covariance = bank["states"][each], bank["covariances"][each]
        for axis in range(2):
            state[axis, 0] += elapsed * state[axis, 1]
        covariance[0, 0] += elapsed * (2.0 * covariance[0, 1] + elapsed * covariance[1, 1])
        covariance[0, 1] = covariance[1, 0] = covariance[0, 1] + elapsed * covariance[1, 1]
        covariance[1, 1] += elapsed * bank["tuning"]["disturbances"][each]


@routine
def correct_bank(bank: np.void, x: float, y: float) -> None:
    """The measurement step, with unit noise."""
    for each in range(FILTERS):
        state, covariance = bank["states"][each], bank["covariances"][each]
        shared, miss_x, miss_y = (covariance[0, 0], covariance[0, 1]), x - state[0, 0], y - state[1, 0]
        for row in range(2):
            gain = shared[row] / (shared[0] + 1.0)
            state[0, row] += gain * miss_x
            state[1, row] += gain * miss_y
            for column in range(2):
                covariance[row, column] -= gain * shared[column]
