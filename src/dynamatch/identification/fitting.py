"""The prediction-error method (Ljung, System Identification, 1999), by Levenberg-Marquardt steps."""

from typing import NamedTuple

import numpy as np

from dynamatch.identification.estimate import Estimate
from dynamatch.identification.predictor import huber
from dynamatch.identification.record import Record
from dynamatch.identification.settings import SETTINGS

ALL = slice(None)
_NUDGE = 1e-9


class Normal(NamedTuple):
    """Gauss-Newton's equations. Each run's start touches only that run, so they have an arrow's shape."""

    curvature: np.ndarray  # (parameters, parameters)
    slope: np.ndarray  # (parameters,)
    start_curvature: np.ndarray  # (runs, memory, memory)
    start_coupling: np.ndarray  # (runs, memory, parameters + 1), with the start's slope last

    def reduced(self, damping: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The damped curvature and slope with the starts eliminated, and how the starts then follow."""
        follow = np.linalg.solve(_damped(self.start_curvature, damping), self.start_coupling)
        width = follow.shape[2]
        taken = self.start_coupling.reshape(-1, width)[:, :-1].T @ follow.reshape(-1, width)
        return _damped(self.curvature, damping) - taken[:, :-1], self.slope - taken[:, -1], follow

    def step(self, damping: float, free: slice) -> tuple[np.ndarray, np.ndarray]:
        """The change in the parameters, and in the starts."""
        curvature, slope, follow = self.reduced(damping)
        step = np.zeros(len(slope))
        step[free] = np.linalg.solve(curvature[free, free], slope[free])
        return step, follow[:, :, -1] - follow[:, :, :-1] @ step


class Assessment(NamedTuple):
    cost: float
    penalty: float  # The part of the cost that is for an unstable predictor.
    errors: np.ndarray
    weights: np.ndarray


class Prior(NamedTuple):
    """What shrinks cells towards their parent: a normal prior on the splits' slopes and on the bends."""

    changes: np.ndarray | float = 1.0  # Each state's typical change in one sample.
    weight: float = 0.0


class Objective:
    """How badly an estimate predicts the `rows` of a record, plus the prior's cost."""

    def __init__(self, record: Record, prior: Prior = Prior(), rows: np.ndarray | None = None) -> None:  # noqa: B008
        self.record, self.prior = record, prior
        self.counted = ~np.isnan(record.outputs) & (True if rows is None else rows[:, None])
        self.count = int(self.counted.sum())
        self._targets, self._first_inputs = np.nan_to_num(record.outputs), record.inputs[record.runs[:, 0]]

    def fit(self, estimate: Estimate, steps: int = SETTINGS.full_steps, free: slice = ALL) -> Estimate:
        """Improve an estimate's starts and `free` parameters, until it gains no more or for `steps`."""
        estimate = estimate.stabilised(np.diff(self.record.runs).max())
        precision, damping, stalls = self.precision(estimate), SETTINGS.first_damping, 0
        least, most = SETTINGS.damping_range
        tolerance = SETTINGS.tolerance * min(self.count, SETTINGS.search_samples)
        rows = min(self.record.samples, SETTINGS.search_samples) * self.record.outputs.shape[1]
        steps = min(steps, 1 + int(SETTINGS.most_work / (rows * len(precision) ** 2)))
        with np.errstate(all="ignore"):
            now = self.assess(estimate, precision)
            for _ in range(steps):
                normal = self.normal(estimate, now, precision)
                while damping < most:
                    trial = _stepped(estimate, normal, damping, free)
                    then = self.assess(trial, precision, now.cost)
                    if then.cost < now.cost:
                        break
                    if (
                        free is ALL
                        and then.cost - then.penalty < now.cost
                        and damping > SETTINGS.first_damping
                    ):
                        # The noise model has reached the edge of stability, and must not hold up the rest.
                        free, damping = estimate.plant(), SETTINGS.first_damping
                    else:
                        damping *= SETTINGS.damping_rise
                else:
                    break
                stalls = stalls + 1 if now.cost - then.cost < tolerance else 0
                estimate, now, damping = trial, then, max(damping / SETTINGS.damping_fall, least)
                if stalls == SETTINGS.patience:
                    break
        return estimate._replace(cost=now.cost)

    def assess(self, estimate: Estimate, precision: np.ndarray, ceiling: float = np.inf) -> Assessment:
        """A cost above `ceiling` may be understated."""
        predicted = estimate.predictions(self.record)
        errors, weights, penalty = self._targets - predicted, np.empty_like(predicted), 0.0
        cost = huber(errors, self.counted, self.record.floor, SETTINGS.huber, weights)
        cost += 0.5 * (precision @ estimate.parameters() ** 2 + (self._first_moves(estimate) ** 2).sum())
        if cost < ceiling:
            # An unstable predictor could hide the future in its start, which gains at most its log growth.
            nudged = estimate._replace(starts=estimate.starts + _NUDGE).predictions(self.record)
            growth = np.abs(nudged - predicted)[self.record.runs[:, 1] - 1].max(axis=1) / _NUDGE
            penalty = 2 * np.log(np.maximum(growth / np.exp(SETTINGS.growth), 1)).sum()
        return Assessment(cost + penalty if np.isfinite(cost + penalty) else np.inf, penalty, errors, weights)

    def normal(self, estimate: Estimate, assessment: Assessment, precision: np.ndarray) -> Normal:
        """Gauss-Newton's equations at an estimate."""
        errors, weights = assessment.errors, assessment.weights
        runs, memory = estimate.starts.shape
        curvature, slope = np.diag(precision), -precision * estimate.parameters()
        starts = np.zeros((runs, memory, memory + len(slope) + 1))
        for run, rows, jacobian in estimate.jacobians(self.record, weights):
            flat = jacobian.reshape(-1, jacobian.shape[2])
            square, pull = flat.T @ flat, (errors[rows] * weights[rows]).ravel() @ flat
            curvature += square[memory:, memory:]
            slope += pull[memory:]
            starts[run, :, :-1] += square[:memory]
            starts[run, :, -1] += pull[:memory]
        moves = self._first_moves(estimate)
        for column in range(memory - moves.shape[1], memory):
            starts[:, column, column] += 1.0
        starts[:, -moves.shape[1] :, -1] += moves
        return Normal(curvature, slope, starts[:, :, :memory], starts[:, :, memory:])

    def precision(self, estimate: Estimate) -> np.ndarray:
        """The prior's inverse variance for each parameter."""
        parts = [np.zeros_like(part) for part in estimate.parts()]
        changes = np.resize(self.prior.changes, estimate.dynamics.order)  # A new state is like the first.
        parts[2][:, :-1] = self.prior.weight / SETTINGS.split_spread**2
        parts[3].T[:] = self.prior.weight / (SETTINGS.bend_spread * changes) ** 2
        return np.concatenate([part.ravel() for part in parts])

    def _first_moves(self, estimate: Estimate) -> np.ndarray:
        """How far each input jumped as each run began. A priori, that is about one deviation."""
        return self._first_inputs - estimate.starts[:, -self._first_inputs.shape[1] :]


def _damped(curvature: np.ndarray, damping: float) -> np.ndarray:
    """Marquardt's damping, with a floor for what the data says nothing about."""
    damped, size = curvature.copy(), curvature.shape[-1]
    diagonal = damped.reshape(-1, size * size)[:, :: size + 1]
    diagonal += damping * (diagonal + 1.0)
    return damped


def _stepped(estimate: Estimate, normal: Normal, damping: float, free: slice) -> Estimate:
    try:
        return estimate.moved(*normal.step(damping, free))
    except np.linalg.LinAlgError:  # A diverging predictor's derivatives overflow.
        return estimate
