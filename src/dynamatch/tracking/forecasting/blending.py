"""Weigh the predictors, per lead and axis, by their recent errors.

A predictor's error one frame ahead counts most at every lead, since that score is fresh and each one is
new evidence. Its last few count extra, so that a kick hands the forecast to the agile predictors at once.
Its error at the lead itself, which arrives late, settles the rest.
"""

import numpy as np

from dynamatch.compiling import inlined
from dynamatch.tracking.forecasting.filters import FILTERS
from dynamatch.tracking.forecasting.leads import LEADS
from dynamatch.tracking.forecasting.regression import REGRESSIONS

# The columns of a forecast, after those of the filters and the regressions.
RECALLED, RHYTHMIC, PREDICTORS = range(FILTERS + REGRESSIONS, FILTERS + REGRESSIONS + 3)
TINY = 1e-100  # Added to squared errors, so that a perfect forecast divides nothing by zero.

# The share of a running mean that each new score replaces.
_BLEND_RATE, _FIRST_LEAD_RATE, _LATER_LEAD_RATE, _LATEST_RATE = 0.09, 0.08, 0.04, 0.14
_WORST = 40.0  # A loss counts for this many of the blend's at most, so one wild forecast is soon forgiven.
_OTHER_AXIS = 0.2  # How much a predictor's record on one axis says about the other.
_SHARPNESS, _HALF_SURE = 1.5, 13.0  # How much a better record counts, and the scores that earn half of that.
# A regression is still learning, so its record understates it.
_FAVOUR = np.array([1.0] * FILTERS + [3.0] * REGRESSIONS + [1.0] * (PREDICTORS - RECALLED))

BLEND = np.dtype(
    [
        ("scored", np.int64, (LEADS,)),
        ("errors", np.float64, (LEADS, 2)),  # The recent mean squared error of the blend itself,
        ("stay", np.float64, (LEADS, 2)),  # of staying put, which is the mean squared move,
        ("losses", np.float64, (LEADS, 2, PREDICTORS)),  # and of each predictor.
        ("latest", np.float64, (PREDICTORS,)),  # The same over the last few frames, for both axes.
        ("merits", np.float64, (2, PREDICTORS)),  # What the first lead's losses make each worth.
        ("weights", np.float64, (2, PREDICTORS)),  # At the lead last weighed. They do not sum to 1.
    ]
)


@inlined
def score(
    blend: np.void, lead: int, axis: int, forecasts: np.ndarray, blended: float, outcome: float
) -> None:
    """Charge each predictor for its forecast."""
    errors, losses = blend["errors"], blend["losses"]
    miss, move = (blended - outcome) ** 2 + TINY, (forecasts[lead, axis, 0] - outcome) ** 2 + TINY
    rate = max(_BLEND_RATE, 1.0 / blend["scored"][lead])
    errors[lead, axis] += rate * (miss - errors[lead, axis])
    blend["stay"][lead, axis] += rate * (move - blend["stay"][lead, axis])
    rate, most = _LATER_LEAD_RATE if lead else _FIRST_LEAD_RATE, _WORST * (miss + errors[lead, axis])
    for each in range(PREDICTORS):
        loss = min((forecasts[lead, axis, each] - outcome) ** 2 + TINY, most)
        losses[lead, axis, each] += rate * (loss - losses[lead, axis, each])
    for each in range(0 if lead else PREDICTORS):
        loss = (forecasts[0, axis, each] - outcome) ** 2 + TINY
        blend["latest"][each] += _LATEST_RATE * (loss - blend["latest"][each])


@inlined
def weigh(blend: np.void, lead: int, axis: int) -> None:
    """Set the weights for one lead, taking the leads in order. One with no score keeps those before."""
    losses, merits, weights = blend["losses"], blend["merits"], blend["weights"]
    if blend["scored"][lead] == 0:
        if lead == 0:
            for each in range(PREDICTORS):
                merits[axis, each], weights[axis, each] = 1.0, each == 0
        return
    least = np.inf
    for each in range(PREDICTORS):
        weights[axis, each] = losses[lead, axis, each] + _OTHER_AXIS * losses[lead, 1 - axis, each]
        least = min(least, weights[axis, each])
    for each in range(PREDICTORS):
        weights[axis, each] = (least / weights[axis, each]) ** 2
    if lead == 0:
        least, sharpness = np.inf, _SHARPNESS * blend["scored"][0] / (blend["scored"][0] + _HALF_SURE)
        for each in range(PREDICTORS):
            least = min(least, blend["latest"][each])
        for each in range(PREDICTORS):
            record = max(weights[axis, each] * least / blend["latest"][each], 1e-50)
            merits[axis, each] = _FAVOUR[each] * record**sharpness
    for each in range(PREDICTORS):
        weights[axis, each] *= merits[axis, each]
