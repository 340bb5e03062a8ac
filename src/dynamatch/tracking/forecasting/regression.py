"""Online least squares from the recent path straight to the displacement at each lead.

Regressing on each lead directly, where an autoregression would feed on its own output, cannot run away,
and shrinks to "stay put" where the past says nothing. The gain of recursive least squares depends on
the features alone, so one covariance serves every lead: the gain is kept until each outcome arrives.
"""

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.jit.lanes import WIDTH, load, spread, store, total
from dynamatch.tracking.forecasting.history import position_ago
from dynamatch.tracking.forecasting.leads import LEADS

# A feature is the mean velocity between two neighbouring lags.
_LAGS = np.array([0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 22, 29, 38, 50, 66, 88], np.float64)
FEATURES = len(_LAGS) - 1  # They fill whole lanes.

# The prior variance of the first weight, its ratio from one weight to the next, the share of the prior
# that returns with each sample, and whether each axis has weights of its own.
_MODELS = np.array([(0.24, 0.98, 6e-7, 0), (0.25, 0.66, 1.3e-5, 1)])
REGRESSIONS = len(_MODELS)

REGRESSION = np.dtype(
    [
        ("priors", np.float64, (REGRESSIONS, FEATURES)),
        ("drifts", np.float64, (REGRESSIONS,)),
        ("separate", np.int64, (REGRESSIONS,)),
        ("covariances", np.float64, (REGRESSIONS, 2, FEATURES, FEATURES)),
        ("weights", np.float64, (REGRESSIONS, 2, LEADS, FEATURES)),
    ]
)
# What a forecast leaves behind, to learn from when its outcomes are known.
SAMPLE = np.dtype(
    [("features", np.float64, (2, FEATURES)), ("gains", np.float64, (REGRESSIONS, 2, FEATURES))]
)


def prepare_regression(regression: np.void) -> None:
    """Start from the prior."""
    first, ratio, regression["drifts"], regression["separate"] = _MODELS.T
    regression["priors"] = first[:, None] * ratio[:, None] ** np.arange(FEATURES)
    regression["covariances"] = regression["priors"][:, None, :, None] * np.eye(FEATURES)


@inlined
def take_features(sample: np.void, history: np.void) -> None:
    """Describe the path up to the newest entry."""
    later_x, later_y = position_ago(history, 0.0)
    for feature in range(FEATURES):
        x, y = position_ago(history, _LAGS[feature + 1])
        frames = _LAGS[feature + 1] - _LAGS[feature]
        sample["features"][0, feature] = (later_x - x) / frames
        sample["features"][1, feature] = (later_y - y) / frames
        later_x, later_y = x, y


@routine
def take_gains(regression: np.void, sample: np.void, axis: int, noise: float) -> None:
    """Update the covariances for one axis's features, whose outcome will have the variance `noise`."""
    features = sample["features"][axis]
    # Noise grows with speed, and the floor keeps rounding from making a covariance indefinite.
    noise += 2e-4 * features[0] ** 2 + 1e-9 * _dot(features, features)
    for model in range(REGRESSIONS):
        covariance = regression["covariances"][model, axis * regression["separate"][model]]
        gains, drift = sample["gains"][model, axis], regression["drifts"][model]
        for row in range(FEATURES):
            gains[row] = _dot(covariance[row], features)
        precision = 1.0 / (noise + _dot(gains, features))
        # Forgetting towards the prior, unlike the exponential kind, cannot wind up while the target rests.
        for row in range(FEATURES):
            for column in range(0, FEATURES, WIDTH):
                learned = spread(gains[row]) * load(gains, column) * spread(precision)
                place = row * FEATURES + column
                store(covariance, place, spread(1.0 - drift) * (load(covariance, place) - learned))
            covariance[row, row] += drift * regression["priors"][model, row]
        for row in range(FEATURES):
            gains[row] *= precision


@routine
def displacement(regression: np.void, sample: np.void, model: int, lead: int, axis: int) -> float:
    """How far one model expects the target to move from where `sample` was taken."""
    own = axis * regression["separate"][model]
    return _dot(regression["weights"][model, own, lead], sample["features"][axis])


@routine
def train(regression: np.void, sample: np.void, lead: int, axis: int, moved: float, bound: float) -> None:
    """Learn that the target `moved` so far. An error counts for `bound` at most, in case it is a jump."""
    for model in range(REGRESSIONS):
        weights = regression["weights"][model, axis * regression["separate"][model], lead]
        error = min(max(moved - _dot(weights, sample["features"][axis]), -bound), bound)
        gains = sample["gains"][model, axis]
        for feature in range(0, FEATURES, WIDTH):
            store(weights, feature, load(weights, feature) + spread(error) * load(gains, feature))


@routine
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    products = spread(0.0)
    for feature in range(0, FEATURES, WIDTH):
        products = products + load(left, feature) * load(right, feature)
    return total(products)
