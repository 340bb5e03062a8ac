"""The prediction-error method (Ljung, System Identification, 1999), by Levenberg-Marquardt steps."""

from typing import NamedTuple

import numpy as np

from dynamatch.identification.estimate import Estimate
from dynamatch.identification.predictor import huber
from dynamatch.identification.record import Record
from dynamatch.identification.settings import SETTINGS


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

    def step(self, damping: float, held: int) -> tuple[np.ndarray, np.ndarray]:
        """The change in the parameters, and in the starts."""
        curvature, slope, follow = self.reduced(damping)
        step = np.zeros(len(slope))
        step[held:] = np.linalg.solve(curvature[held:, held:], slope[held:])
        return step, follow[:, :, -1] - follow[:, :, :-1] @ step


class Objective:
    """How badly an estimate predicts the `rows` of a record, plus a prior that shrinks its cells together.

    `bend_precision` (n,) and `split_precision` are the prior's inverse variances.
    """

    def __init__(
        self,
        record: Record,
        rows: np.ndarray | None = None,
        bend_precision: np.ndarray | float = 0.0,
        split_precision: float = 0.0,
    ) -> None:
        self.record, self.bend_precision, self.split_precision = record, bend_precision, split_precision
        self.counted = ~np.isnan(record.outputs) & (True if rows is None else rows[:, None])
        self.count = int(self.counted.sum())
        self._targets = np.nan_to_num(record.outputs)

    def on(self, record: Record, rows: np.ndarray | None = None) -> "Objective":
        """The same prior, on other data."""
        return Objective(record, rows, self.bend_precision, self.split_precision)

    def fit(self, estimate: Estimate, steps: int = SETTINGS.full_steps, held: int = 0) -> Estimate:
        """Improve an estimate until it gains no more, or for `steps`. The first `held` parameters stay."""
        estimate = estimate.stabilised(np.diff(self.record.runs).max())
        precision, damping, stalls = self.precision(estimate), SETTINGS.first_damping, 0
        least, most = SETTINGS.damping_range
        with np.errstate(all="ignore"):
            cost, errors, weights = self.assess(estimate, precision)
            for _ in range(steps):
                normal = self.normal(estimate, errors, weights, precision)
                while damping < most:
                    trial = _stepped(estimate, normal, damping, held)
                    outcome = self.assess(trial, precision)
                    if outcome[0] < cost:
                        break
                    damping *= SETTINGS.damping_ratio
                else:
                    break
                small = cost - outcome[0] < SETTINGS.tolerance * min(self.count, SETTINGS.search_samples)
                stalls = stalls + 1 if small else 0
                estimate, (cost, errors, weights) = trial, outcome
                damping = max(damping / SETTINGS.damping_ratio, least)
                if stalls == SETTINGS.patience:
                    break
        return estimate._replace(cost=cost)

    def assess(self, estimate: Estimate, precision: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The cost, the errors and their weights."""
        cost, errors, weights = self.likelihood(estimate.predictions(self.record))
        cost += 0.5 * precision @ estimate.parameters() ** 2
        return (cost if np.isfinite(cost) else np.inf), errors, weights

    def likelihood(self, predicted: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The same for these predictions, with no prior."""
        errors, weights = self._targets - predicted, np.empty_like(predicted)
        return huber(errors, self.counted, self.record.floor, SETTINGS.huber, weights), errors, weights

    def normal(
        self, estimate: Estimate, errors: np.ndarray, weights: np.ndarray, precision: np.ndarray
    ) -> Normal:
        """Gauss-Newton's equations at an estimate."""
        runs, memory = estimate.starts.shape
        curvature, slope = np.diag(precision), -precision * estimate.parameters()
        starts = np.zeros((runs, memory, memory + len(slope) + 1))
        for run, rows, jacobian in estimate.jacobians(self.record):
            jacobian *= weights[rows, :, None]
            flat = jacobian.reshape(-1, jacobian.shape[2])
            square, pull = flat.T @ flat, (errors[rows] * weights[rows]).ravel() @ flat
            curvature += square[memory:, memory:]
            slope += pull[memory:]
            starts[run, :, :-1] += square[:memory]
            starts[run, :, -1] += pull[:memory]
        return Normal(curvature, slope, starts[:, :, :memory], starts[:, :, memory:])

    def precision(self, estimate: Estimate) -> np.ndarray:
        """The prior's inverse variance for each parameter."""
        parts = [np.zeros_like(part) for part in estimate.parts()]
        parts[2][:, :-1] = self.split_precision
        parts[3].T[:] = self.bend_precision
        return np.concatenate([part.ravel() for part in parts])


def _damped(curvature: np.ndarray, damping: float) -> np.ndarray:
    """Marquardt's damping, with a floor for what the data says nothing about."""
    damped = curvature.copy()
    diagonal = np.einsum("...ii->...i", damped)
    diagonal += damping * (diagonal + 1.0)
    return damped


def _stepped(estimate: Estimate, normal: Normal, damping: float, held: int) -> Estimate:
    try:
        return estimate.moved(*normal.step(damping, held))
    except np.linalg.LinAlgError:  # A diverging predictor's derivatives overflow.
        return estimate
