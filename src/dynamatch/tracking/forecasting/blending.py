"""Weigh the predictors, per lead and axis, by their recent errors.

A predictor's error one frame ahead counts at every lead, since that score is fresh and each one is
new evidence. Its last few count extra, so that a kick hands the forecast to the agile predictors at once.
Its error at the lead itself arrives late, but is what shows that a wobble is not worth chasing.
"""

import math

import numpy as np

from dynamatch.jit import routine
from dynamatch.jit.lanes import WIDTH, least, load, smaller, spread, store, total
from dynamatch.tracking.forecasting.filters import FILTERS
from dynamatch.tracking.forecasting.leads import LEADS
from dynamatch.tracking.forecasting.regression import REGRESSIONS

# The columns of a forecast, after those of the filters and the regressions. They fill whole lanes.
RECALLED, RHYTHMIC, PREDICTORS = range(FILTERS + REGRESSIONS, FILTERS + REGRESSIONS + 3)
TINY = 1e-100  # Added to squared errors, so that a perfect forecast divides nothing by zero.

# The share of a running mean that each new score replaces.
_BLEND_RATE, _FIRST_LEAD_RATE, _LATER_LEAD_RATE, _LATEST_RATE = 0.09, 0.08, 0.03, 0.14
_WORST = 40.0  # A loss counts for this many of the blend's at most, so one wild forecast is soon forgiven.
_OTHER_AXIS = 0.2  # How much a predictor's record on one axis says about the other.
_SURE = 87  # Scores, until which a better record counts for less.
# A regression is still learning, so its record understates it.
_FAVOUR = np.array([1.0] * FILTERS + [3.0] * REGRESSIONS + [1.0] * (PREDICTORS - RECALLED))

BLEND = np.dtype(
    [
        ("scored", np.int64, (LEADS,)),
        ("errors", np.float64, (LEADS, 2)),  # The recent mean squared error of the blend itself,
        ("stay", np.float64, (LEADS, 2)),  # of staying put, which is the mean squared move,
        ("losses", np.float64, (LEADS, 2, PREDICTORS)),  # and of each predictor.
        ("latest", np.float64, (PREDICTORS,)),  # The same over the last few frames, for both axes.
        ("merits", np.float64, (PREDICTORS,)),  # What the first lead's losses make each worth.
        ("weights", np.float64, (PREDICTORS,)),  # At the lead last weighed. They do not sum to 1.
    ]
)


@routine
def score(
    blend: np.void, lead: int, axis: int, forecasts: np.ndarray, blended: float, outcome: float
) -> None:
    """Charge each predictor for its forecast."""
    errors, losses, latest = blend["errors"], blend["losses"][lead, axis], blend["latest"]
    miss, move = (blended - outcome) ** 2 + TINY, (forecasts[0] - outcome) ** 2 + TINY
    rate = max(_BLEND_RATE, 1.0 / blend["scored"][lead])
    errors[lead, axis] += rate * (miss - errors[lead, axis])
    blend["stay"][lead, axis] += rate * (move - blend["stay"][lead, axis])
    rate, most = _LATER_LEAD_RATE if lead else _FIRST_LEAD_RATE, _WORST * (miss + errors[lead, axis])
    for each in range(0, PREDICTORS, WIDTH):
        error, before = load(forecasts, each) - spread(outcome), load(losses, each)
        loss = error * error + spread(TINY)
        store(losses, each, before + spread(rate) * (smaller(loss, spread(most)) - before))
        if lead == 0:
            store(latest, each, load(latest, each) + spread(_LATEST_RATE) * (loss - load(latest, each)))


@routine
def mix(blend: np.void, lead: int, axis: int, forecasts: np.ndarray, origin: float) -> tuple[float, float]:
    """The blended move from `origin`, and the rhythm's share in it. Take each axis's leads in order.

    A lead with no score keeps the weights of the one before.
    """
    weights = blend["weights"]
    if blend["scored"][lead]:
        _weigh(blend, lead, axis)
    elif lead == 0:
        for each in range(PREDICTORS):
            blend["merits"][each], weights[each] = 1.0, each == 0
    weight = moved = spread(0.0)
    for each in range(0, PREDICTORS, WIDTH):
        weight = weight + load(weights, each)
        moved = moved + load(weights, each) * (load(forecasts, each) - spread(origin))
    return total(moved) / total(weight), weights[RHYTHMIC] / total(weight)


@routine
def _weigh(blend: np.void, lead: int, axis: int) -> None:
    own, other = blend["losses"][lead, axis], blend["losses"][lead, 1 - axis]
    weights, merits, lowest = blend["weights"], blend["merits"], spread(math.inf)
    for each in range(0, PREDICTORS, WIDTH):
        store(weights, each, load(own, each) + spread(_OTHER_AXIS) * load(other, each))
        lowest = smaller(lowest, load(weights, each))
    for each in range(0, PREDICTORS, WIDTH):
        ratio = spread(least(lowest)) / load(weights, each)
        square = ratio * ratio
        store(weights, each, square * square * load(merits, each) if lead else square)
    if lead == 0:
        _judge(blend)


@routine
def _judge(blend: np.void) -> None:
    """Sharpen the first lead's weights by the latest losses, and set the merits for the later leads."""
    scored, latest, lowest = blend["scored"][0], blend["latest"], math.inf
    for each in range(PREDICTORS):
        lowest = min(lowest, latest[each])
    for each in range(PREDICTORS):
        record = max(blend["weights"][each] * lowest / latest[each], 1e-50)
        merit = record * math.sqrt(record)
        merit = merit if scored >= _SURE else merit ** (1.15 * scored / (scored + 0.15 * _SURE))
        blend["weights"][each] *= _FAVOUR[each] * merit
        blend["merits"][each] = math.sqrt(_FAVOUR[each] * merit)
