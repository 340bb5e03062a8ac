"""Blocked cross-validation: refit without some stretches of a record, then predict those stretches."""

from typing import NamedTuple

import numpy as np

from dynamatch.identification.dynamics import radius
from dynamatch.identification.estimate import Estimate
from dynamatch.identification.fitting import Objective
from dynamatch.identification.record import Record, spans_of
from dynamatch.identification.settings import SETTINGS
from dynamatch.identification.subspace import affordable_lags, lagged, moments, nested_costs, usable_rows


class Validation(NamedTuple):
    """An estimate, and its refits. Each row of the record was left out of one of them."""

    estimate: Estimate
    refits: list[Estimate]
    cost: float  # Per held-out value: the log of the typical error, of the kind that was fitted.

    def free_runs(self, record: Record, horizon: int) -> np.ndarray:
        """Every row's outputs by the refit that did not see it, with no measurement for up to `horizon`."""
        simulated, unknown = np.empty_like(record.outputs), np.full_like(record.outputs, np.nan)
        for fold, refit in enumerate(self.refits):
            states, left_out = refit.states(record), folds(record) == fold
            for (first, end), start in zip(record.runs, refit.starts, strict=True):
                for begin, stop in spans_of(left_out[first:end]):
                    for row in range(begin, stop, horizon):
                        memory = np.concatenate([states[first + row], start[states.shape[1] :]])
                        rows = slice(first + row, first + min(row + horizon, stop))
                        refit.run(record.inputs[first:end], unknown, row, memory, simulated[rows])
        return simulated

    def errors(self, record: Record, horizon: int) -> np.ndarray:
        """Each output's RMS error in `free_runs`."""
        return np.sqrt(np.nanmean((self.free_runs(record, horizon) - record.outputs) ** 2, axis=0))


def folds(record: Record) -> np.ndarray:
    """For each row, the refit that leaves it out."""
    return np.arange(record.samples) * SETTINGS.blocks // record.samples % SETTINGS.folds


def validate(objective: Objective, estimate: Estimate, steps: int = SETTINGS.refit_steps) -> Validation:
    """Refit an estimate once for each fold."""
    record, fold_of = objective.record, folds(objective.record)
    refits, predicted = [], np.empty_like(record.outputs)
    for fold in range(SETTINGS.folds):
        refits.append(objective.on(record, fold_of != fold).fit(estimate, steps))
        predicted[fold_of == fold] = refits[-1].predictions(record)[fold_of == fold]
    return Validation(estimate, refits, objective.likelihood(predicted)[0] / objective.count)


def horizon(estimate: Estimate, record: Record) -> int:
    """How many samples a free run is judged over: a whole block, unless the plant does not settle."""
    dynamics, block = estimate.dynamics, -(-record.samples // SETTINGS.blocks)
    points = estimate.points(record)[:: block // SETTINGS.blocks + 1, :-1]
    radii = [radius(dynamics.slopes(*np.split(point, [dynamics.order]))[0]) for point in points]
    rate = np.log(max(np.median(radii), np.finfo(float).tiny))
    if rate * record.samples < -SETTINGS.growth:
        return block
    doubling = SETTINGS.growth / rate if rate > 0 else np.inf
    return int(max(1, min(block, SETTINGS.bounded_horizon + dynamics.delays.max(), doubling)))


def feedback(record: Record) -> np.ndarray:
    """For each input, the share of its surprise that the outputs explain, or 0 if that may be chance.

    This is Granger's test of causality. It is 1 for a controller that had no set-point changes or dither.
    """
    lags = affordable_lags(record, SETTINGS.feedback_lags)
    rows, outputs = usable_rows(record, lags), record.filled()
    regressors = np.hstack([lagged(record.inputs, rows, lags), lagged(outputs, rows + 1, lags + 1)])
    size, own = regressors.shape[1], lags * record.inputs.shape[1]
    covariance, shares = moments(regressors, record.inputs[rows]), []
    for source in range(record.inputs.shape[1]):
        chosen = np.r_[:size, size + source]
        gains = -np.diff(nested_costs(covariance[np.ix_(chosen, chosen)], np.arange(size), 1))[own:].cumsum()
        proven = len(rows) * gains > np.log(len(rows)) / 2 * np.arange(1, len(gains) + 1) + SETTINGS.growth
        shares.append(1 - np.exp(-2 * gains[-1]) if proven.any() else 0.0)
    return np.array(shares)
