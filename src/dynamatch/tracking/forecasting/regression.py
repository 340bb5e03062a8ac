"""Online least squares from the recent path straight to the displacement at each lead.

Regressing on each lead directly, where an autoregression would feed on its own output, cannot run away,
and shrinks to "stay put" where the past says nothing. The gain of recursive least squares depends on
the features alone, so one covariance serves every lead: the gain is kept until each outcome arrives.
"""

import numpy as np

from dynamatch.compiling import inlined, routine
from dynamatch.tracking.forecasting.history import position_ago
from dynamatch.tracking.forecasting.leads import LEADS

# A feature is the mean velocity between two neighbouring lags.
_LAGS = np.array([0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 22, 29, 38, 50, 66, 88], np.float64)
FEATURES = len(_LAGS) - 1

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


@inlined
def take_gains(regression: np.void, sample: np.void, axis: int, noise: float) -> None:
    """Update the covariances for one axis's features, whose outcome will have the variance `noise`."""
    features, gains, covariances = sample["features"], sample["gains"], regression["covariances"]
    energy = 0.0
    for row in range(FEATURES):
        energy += features[axis, row] ** 2
    # Noise grows with speed, and the floor keeps rounding from making a covariance indefinite.
    noise += 2e-4 * features[axis, 0] ** 2 + 1e-9 * energy
    for model in range(REGRESSIONS):
        own, drift = axis * regression["separate"][model], regression["drifts"][model]
        for column in range(FEATURES):
            gains[model, axis, column] = 0.0
        for row in range(FEATURES):
            for column in range(FEATURES):
                gains[model, axis, column] += covariances[model, own, row, column] * features[axis, row]
        variance = noise
        for row in range(FEATURES):
            variance += gains[model, axis, row] * features[axis, row]
        precision = 1.0 / variance
        # Forgetting towards the prior, unlike the exponential kind, cannot wind up while the target rests.
        for row in range(FEATURES):
            for column in range(FEATURES):
                learned = gains[model, axis, row] * gains[model, axis, column] * precision
                covariances[model, own, row, column] = (1.0 - drift) * (
                    covariances[model, own, row, column] - learned
                )
            covariances[model, own, row, row] += drift * regression["priors"][model, row]
        for row in range(FEATURES):
            gains[model, axis, row] *= precision


@routine
def displacement(regression: np.void, sample: np.void, model: int, lead: int, axis: int) -> float:
    """How far one model expects the target to move from where `sample` was taken."""
    weights, features, own = regression["weights"], sample["features"], axis * regression["separate"][model]
    total = 0.0
    for feature in range(FEATURES):
        total += weights[model, own, lead, feature] * features[axis, feature]
    return total


@inlined
def train(regression: np.void, sample: np.void, lead: int, axis: int, moved: float, bound: float) -> None:
    """Learn that the target `moved` so far. An error counts for `bound` at most, in case it is a jump."""
    for model in range(REGRESSIONS):
        own = axis * regression["separate"][model]
        error = min(max(moved - displacement(regression, sample, model, lead, axis), -bound), bound)
        for feature in range(FEATURES):
            regression["weights"][model, own, lead, feature] += error * sample["gains"][model, axis, feature]
