"""Combine the predictors, per lead and axis, by their recent errors (Bates and Granger, 1969).

Weights go as the inverse fourth power of the mean squared errors, so a clearly better predictor takes all.
"""

import math

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.arithmetic import TINY, constants
from dynamatch.tracking.forecasting.filters import FILTERS
from dynamatch.tracking.forecasting.leads import LEADS

# The columns of a forecast, after those of the filters.
REGRESSED, REPEATED, SINUSOIDAL, PREDICTORS = range(FILTERS, FILTERS + 4)

TUNING = constants(
    rate=0.07,  # The share of a running mean that each new score replaces,
    later_rate=0.03,  # but for the predictors' at leads after the first.
    worst=20.0,  # A loss counts for this many of the blend's at most, so one wild forecast is soon forgiven.
    other_axis=0.2,  # How much a predictor's record on one axis says about the other.
    handicaps=np.zeros(PREDICTORS),  # Added to the losses. An ablation makes one huge.
)

BLEND = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("scored", np.int64, (LEADS,)),
        ("errors", np.float64, (LEADS, 2)),  # The recent mean squared error of the blend itself,
        ("moves", np.float64, (LEADS, 2)),  # of staying put,
        ("losses", np.float64, (LEADS, 2, PREDICTORS)),  # and of each predictor.
        # Scratch space.
        ("weights", np.float64, (PREDICTORS,)),  # At the lead last weighed. They do not sum to 1.
    ]
)


@routine
def score(blend: np.void, lead: int, axis: int, forecasts: np.ndarray, moved: float) -> None:
    """Charge each predictor for the move that it forecast. The blend's own comes last in `forecasts`."""
    tuning, errors, losses = blend["tuning"], blend["errors"], blend["losses"]
    miss, rate = forecasts[PREDICTORS] - moved, max(tuning["rate"], 1.0 / blend["scored"][lead])
    errors[lead, axis] += rate * (miss * miss + TINY - errors[lead, axis])
    blend["moves"][lead, axis] += rate * (moved * moved + TINY - blend["moves"][lead, axis])
    rate = tuning["later_rate"] if lead else tuning["rate"]
    most = tuning["worst"] * (miss * miss + errors[lead, axis])
    for each in range(PREDICTORS):
        miss = forecasts[each] - moved
        losses[lead, axis, each] += rate * (min(miss * miss + TINY, most) - losses[lead, axis, each])


@routine
def mix(blend: np.void, lead: int, axis: int, forecasts: np.ndarray) -> float:
    """The blended move. Take each axis's leads in order: one with no score keeps the weights before it."""
    tuning, weights, losses, least = blend["tuning"], blend["weights"], blend["losses"], math.inf
    if blend["scored"][lead] or lead == 0:
        for each in range(PREDICTORS):
            loss = losses[lead, axis, each] + tuning["other_axis"] * losses[lead, 1 - axis, each]
            weights[each] = loss + tuning["handicaps"][each] + TINY
            least = min(least, weights[each])
        for each in range(PREDICTORS):
            ratio = least / weights[each]
            weights[each] = ratio * ratio * ratio * ratio
    total = moved = 0.0
    for each in range(PREDICTORS):
        total, moved = total + weights[each], moved + weights[each] * forecasts[each]
    return moved / total
