"""Weigh the predictors, per lead and axis, by their errors over a short and a long memory."""

import numpy as np

from dynamatch.compiling import routine
from dynamatch.tracking.forecasting.filters import FILTERS
from dynamatch.tracking.forecasting.leads import LEADS
from dynamatch.tracking.forecasting.regression import REGRESSIONS

# The columns of a forecast, after those of the filters and the regressions.
RECALLED, RHYTHMIC, ANCHORED, PREDICTORS = range(FILTERS + REGRESSIONS, FILTERS + REGRESSIONS + 4)
TINY = 1e-30  # Squared errors never fall below this, in squared views.

BLEND = np.dtype(
    [
        ("knobs", np.float64, (16,)),
        ("scored", np.int64, (LEADS,)),
        ("errors", np.float64, (LEADS, 2)),  # The recent mean squared error of the blend itself.
        ("recent", np.float64, (LEADS, 2, PREDICTORS)),
        ("lasting", np.float64, (LEADS, 2, PREDICTORS)),
        ("weights", np.float64, (LEADS, 2, PREDICTORS)),
    ]
)


def prepare_blend(blend: np.void) -> None:
    """Until there is a score, trust the last sighting."""
    blend["weights"][:, :, 0] = 1.0
    blend["knobs"][:8] = 0.15, 0.01, 0.3, 2, 4, 0.1, 30, 5


@routine
def score(blend: np.void, lead: int, axis: int, forecasts: np.ndarray, blended: float, outcome: float) -> None:
    """Charge each predictor for its forecast."""
    k = blend["knobs"]
    recent, lasting = blend["recent"], blend["lasting"]
    miss = (blended - outcome) ** 2 + TINY
    blend["errors"][lead, axis] += max(k[5], 1.0 / blend["scored"][lead]) * (miss - blend["errors"][lead, axis])
    most = k[6] * (miss + blend["errors"][lead, axis])
    for each in range(PREDICTORS):
        loss = min((forecasts[lead, axis, each] - outcome) ** 2 + TINY, most)
        recent[lead, axis, each] += k[0] * (loss - recent[lead, axis, each])
        lasting[lead, axis, each] += k[1] * (loss - lasting[lead, axis, each])


@routine
def reweigh(blend: np.void, lead: int, axis: int) -> None:
    k = blend["knobs"]
    recent, lasting, weights = blend["recent"], blend["lasting"], blend["weights"]
    if blend["scored"][lead] == 0:
        for each in range(PREDICTORS):
            weights[lead, axis, each] = weights[max(lead - 1, 0), axis, each]
        return
    total = 0.0
    for each in range(PREDICTORS):
        a = (recent[lead, axis, each] + k[2] * recent[lead, 1 - axis, each]) / (recent[lead, axis, 0]+ k[2] * recent[lead, 1 - axis, 0])
        b = (lasting[lead, axis, each] + k[2] * lasting[lead, 1 - axis, each]) / (lasting[lead, axis, 0]+ k[2] * lasting[lead, 1 - axis, 0])
        weights[lead, axis, each] = np.exp(min(-k[3] * np.log(a) - k[4] * np.log(b), 600.0))
        total += weights[lead, axis, each]
    for each in range(PREDICTORS):
        weights[lead, axis, each] /= total
