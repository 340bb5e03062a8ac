"""Recursive least squares from one axis's recent path straight to its displacement at each lead.

Direct multi-step regression, where an autoregression would feed on its own output, cannot run away, and
shrinks to "stay put" where the past says nothing. The gain of recursive least squares depends on the
features alone, so one covariance serves every lead: the gain is kept until each outcome arrives.
"""

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.arithmetic import constants
from dynamatch.tracking.forecasting.history import position_ago
from dynamatch.tracking.forecasting.leads import LEADS

FEATURES = 12
TUNING = constants(
    memory=48,  # Frames. A feature is the mean velocity between two lags, which grow apart up to this.
    prior=0.25,  # The variance of the first weight,
    prior_ratio=0.66,  # and its ratio from one weight to the next.
    forgetting=1.3e-5,  # The share of the prior that returns with each sample.
)
_ROUNDING = 1e-9  # A least noise, so that rounding cannot make the covariance indefinite.

REGRESSION = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("lags", np.float64, (FEATURES + 1,)),
        ("priors", np.float64, (FEATURES,)),
        ("covariance", np.float64, (FEATURES, FEATURES)),
        ("weights", np.float64, (LEADS, FEATURES)),
    ]
)


def prepare_regressions(regressions: np.ndarray) -> None:
    """Start from the prior."""
    order, priors = np.arange(1, FEATURES + 1), TUNING["prior"] * TUNING["prior_ratio"] ** np.arange(FEATURES)
    regressions["tuning"], regressions["priors"], regressions["covariance"] = TUNING, priors, np.diag(priors)
    regressions["lags"][:, 1:] = np.maximum(order, np.round(TUNING["memory"] ** (order / FEATURES)))


@routine
def take_sample(
    regression: np.void, history: np.void, axis: int, noise: float, features: np.ndarray, gains: np.ndarray
) -> None:
    """Fill in the newest `features` and `gains`, for an outcome that will have the variance `noise`."""
    tuning, lags, covariance = regression["tuning"], regression["lags"], regression["covariance"]
    later = position_ago(history, 0.0, axis)
    for row in range(FEATURES):
        earlier = position_ago(history, lags[row + 1], axis)
        features[row], later = (later - earlier) / (lags[row + 1] - lags[row]), earlier
    for row in range(FEATURES):
        gains[row] = dot(covariance[row], features)
    noise += _ROUNDING * dot(features, features)
    precision, kept = 1.0 / (noise + dot(gains, features)), 1.0 - tuning["forgetting"]
    # Forgetting towards the prior, unlike the exponential kind, cannot wind up while the target rests.
    for row in range(FEATURES):
        for column in range(FEATURES):
            covariance[row, column] = kept * (
                covariance[row, column] - gains[row] * gains[column] * precision
            )
        covariance[row, row] += tuning["forgetting"] * regression["priors"][row]
    for row in range(FEATURES):
        gains[row] *= precision


@routine
def train(weights: np.ndarray, features: np.ndarray, gains: np.ndarray, moved: float) -> None:
    """Teach one lead's `weights` that the target `moved` so far after a sample."""
    error = moved - dot(weights, features)
    for row in range(FEATURES):
        weights[row] += error * gains[row]


@routine
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """The inner product of two rows of FEATURES numbers."""
    total = 0.0
    for row in range(FEATURES):
        total += left[row] * right[row]
    return total
