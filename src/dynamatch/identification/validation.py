"""Blocked cross-validation: refit without some stretches of a record, then predict those stretches."""

from typing import NamedTuple

import numpy as np

from dynamatch.identification.dynamics import radius
from dynamatch.identification.estimate import Estimate
from dynamatch.identification.fitting import Objective
from dynamatch.identification.record import Record, spans_of
from dynamatch.identification.settings import SETTINGS


class Validation(NamedTuple):
    """An estimate, and its refits. Each block of the record was left out of one of them."""

    estimate: Estimate
    refits: list[Estimate]
    folds: np.ndarray  # For each row, the refit that left it out.
    cost: float  # The log of the typical held-out error, of the kind that was fitted.

    def free_runs(self, record: Record, horizon: int) -> np.ndarray:
        """Each row's outputs by the refit that left it out, with no measurement for up to `horizon` rows."""
        simulated, unknown = np.full((2, *record.outputs.shape), np.nan)
        for fold, refit in enumerate(self.refits):
            states = refit.states(record)
            for (first, end), start in zip(record.runs, refit.starts, strict=True):
                for begin, stop in spans_of(self.folds[first:end] == fold):
                    for row in range(begin, stop, horizon):
                        memory = np.concatenate([states[first + row], start[states.shape[1] :]])
                        rows = slice(first + row, first + min(row + horizon, stop))
                        refit.run(record.inputs[first:end], unknown, row, memory, simulated[rows])
        return simulated


def validate(
    objective: Objective,
    estimate: Estimate,
    blocks: int = SETTINGS.short_blocks,
    steps: int = SETTINGS.refit_steps,
) -> Validation:
    """Refit once for each fold."""
    record = objective.record
    block_of = np.arange(record.samples) * blocks // record.samples
    # The pattern slips by one each round, so that it cannot keep step with regular set-point changes.
    folds = (block_of + block_of // SETTINGS.folds) % SETTINGS.folds
    for first, end in record.runs:  # Every refit needs a run's first rows, which set its state.
        folds[first : first + min(SETTINGS.shortest_run, (end - first) // SETTINGS.short_blocks + 1)] = -1
    refits, predicted = [], np.full_like(record.outputs, np.nan)
    for fold in range(SETTINGS.folds):
        refits.append(
            Objective(record, objective.prior, folds != fold).fit(estimate, steps, estimate.plant())
        )
        predicted[folds == fold] = refits[-1].predictions(record)[folds == fold]
    return Validation(estimate, refits, folds, log_error(record, predicted))


def log_error(record: Record, predicted: np.ndarray) -> float:
    """The mean over long blocks of the log RMS error, so that one rare event does not decide everything."""
    squares = (record.outputs - predicted) ** 2 + record.floor**2
    firsts = -(-np.arange(SETTINGS.blocks) * record.samples // SETTINGS.blocks)
    sums, counts = (
        np.add.reduceat(np.nan_to_num(squares), firsts),
        np.add.reduceat(~np.isnan(squares) * 1, firsts),
    )
    return float(np.average(np.log(sums[counts > 0] / counts[counts > 0]), weights=counts[counts > 0]) / 2)


def settles(estimate: Estimate, record: Record) -> bool:
    """Whether the plant forgets where it began, within the length of the record."""
    return _growth_rate(estimate, record) * record.samples < -SETTINGS.growth


def horizon(estimate: Estimate, record: Record) -> int:
    """How many samples a free run is judged over: a whole block, unless the plant does not settle."""
    block = -(-record.samples // SETTINGS.blocks)
    if settles(estimate, record):
        return block
    rate = _growth_rate(estimate, record)
    bounded = SETTINGS.bounded_horizon + estimate.dynamics.delays.max()
    return int(max(1, min(block, bounded, SETTINGS.growth / rate if rate > 0 else np.inf)))


def _growth_rate(estimate: Estimate, record: Record) -> float:
    """The log of the slowest pole's size, in the median over the record."""
    dynamics = estimate.dynamics
    points = estimate.points(record)[:: record.samples // SETTINGS.short_blocks + 1, :-1]
    radii = [radius(dynamics.slopes(*np.split(point, [dynamics.order]))[0]) for point in points]
    return float(np.log(max(np.median(radii), np.finfo(float).tiny)))
