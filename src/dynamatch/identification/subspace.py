"""First guesses, from a long ARX model: delays, and states by predictor-based subspace identification.

PBSID (Chiuso, 2007) stays consistent on logs taken in closed loop.
"""

import numpy as np

from dynamatch.identification.dynamics import Dynamics
from dynamatch.identification.estimate import Estimate, Noise
from dynamatch.identification.record import Record
from dynamatch.identification.settings import MAX_DELAY, SETTINGS

_RIDGE = 1e-10


class Subspace:
    """One record's ARX model at one stride, from which an estimate of any order can be cut."""

    def __init__(self, record: Record, stride: int) -> None:
        coarse = record.coarse(stride).excerpt()
        self.stride, self.inputs, self.p = stride, coarse.inputs.shape[1], coarse.outputs.shape[1]
        lags = affordable_lags(coarse, SETTINGS.lags)
        self.delays = _delays(coarse, lags)
        rows = usable_rows(coarse, lags + self.delays.max())
        rows = rows[np.isin(rows + 1, rows)]
        shifted = np.column_stack([np.roll(*each) for each in zip(coarse.inputs.T, self.delays, strict=True)])
        signals = np.hstack([shifted, coarse.filled()])
        self.now = signals[rows]
        self.states = self.following = np.empty((len(rows), 0))
        if len(rows) > lags * signals.shape[1]:
            past = lagged(signals, rows, lags)
            reader = _state_reader(past, self.now[:, self.inputs :], lags)
            self.states, self.following = past @ reader, lagged(signals, rows + 1, lags) @ reader

    def estimate(self, order: int, record: Record) -> Estimate | None:
        """An estimate at the record's own period, or None if the ARX model has fewer states."""
        if order > self.states.shape[1]:
            return None
        n, states, ones = order, self.states[:, :order], np.ones((len(self.now), 1))
        inputs, outputs = np.hsplit(self.now, [self.inputs])
        output = regress(np.hstack([states, ones]), outputs)
        errors = outputs - states @ output[:, :n].T - output[:, n]
        both = regress(np.hstack([states, inputs, ones, errors]), self.following[:, :n])
        # Euler's rule keeps the steady gain, and keeps a stable predictor stable.
        both = np.eye(*both.shape) + (both - np.eye(*both.shape)) / self.stride
        transition, gain = (part.copy() for part in np.hsplit(both, [n + self.inputs + 1]))
        no_splits = np.empty((0, transition.shape[1])), np.empty((n, 0))
        taps = np.arange(self.inputs, dtype=np.int64), self.delays * self.stride
        dynamics = Dynamics(transition, output, *no_splits, gain, *taps)
        return Estimate(dynamics, np.zeros_like(gain), np.empty(0), Noise.PROCESS).started(record)


def strides(record: Record) -> list[int]:
    """An ARX model's few lags miss what is slow, so it is also fitted to these ever coarser copies."""
    longest = min(np.diff(record.runs).max(), MAX_DELAY)
    found, most = [1], min(record.samples // SETTINGS.fewest_strides, longest // SETTINGS.lags)
    while found[-1] * SETTINGS.stride_ratio <= most:
        found.append(found[-1] * SETTINGS.stride_ratio)
    return found


def affordable_lags(record: Record, most: int) -> int:
    """How many past samples of every signal a regression on this record can bear."""
    signals = record.inputs.shape[1] + record.outputs.shape[1]
    lengths, lags = np.diff(record.runs), np.arange(1, most + 1)
    rows = np.maximum(lengths - 2 * lags, 0).sum(axis=0)  # A delay may take as many rows again from each run.
    return max(1, int((rows >= SETTINGS.rows_per_coefficient * signals * lags).sum()))


def usable_rows(record: Record, lags: int) -> np.ndarray:
    """The rows that have this many before them in their run."""
    return np.concatenate([np.arange(first + lags, end) for first, end in record.runs])


def lagged(signals: np.ndarray, rows: np.ndarray, lags: int) -> np.ndarray:
    """For each row, all signals one row before, then all two rows before, and so on."""
    return signals[rows[:, None] - np.arange(1, lags + 1)].reshape(len(rows), -1)


def moments(regressors: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The covariance of both side by side, made safely positive definite."""
    both = np.hstack([regressors, targets])
    both -= both.mean(axis=0)
    return both.T @ both / len(both) + _RIDGE * np.eye(both.shape[1])


def nested_costs(covariance: np.ndarray, columns: np.ndarray, targets: int) -> np.ndarray:
    """Half the log variance that is left in the last `targets`, after regressing on 0, 1, ... `columns`."""
    chosen = np.r_[columns, len(covariance) - targets : len(covariance)]
    factor = np.linalg.cholesky(covariance[np.ix_(chosen, chosen)])[-targets:]
    left = np.cumsum(factor[:, ::-1] ** 2, axis=1)[:, ::-1]
    return 0.5 * np.log(left[:, : len(columns) + 1]).sum(axis=0)


def _delays(record: Record, lags: int) -> np.ndarray:
    """For each input, how many of its latest samples the ARX model does better without, by BIC."""
    rows, (m, p) = usable_rows(record, lags), (record.inputs.shape[1], record.outputs.shape[1])
    signals = np.hstack([record.inputs, record.filled()])
    covariance = moments(lagged(signals, rows, lags), signals[rows, m:])
    columns, delays = np.arange(lags * (m + p)), np.zeros(m, np.int64)
    for source in range(m):
        own = columns[source :: m + p]
        costs = nested_costs(covariance, np.r_[np.setdiff1d(columns, own), own[::-1]], p)[::-1][: lags + 1]
        best = np.argmin(len(rows) * costs - 0.5 * np.log(len(rows)) * p * np.arange(lags + 1))
        delays[source] = best % lags  # An input that shows no effect at all gets no delay.
    return delays


def _state_reader(past: np.ndarray, outputs: np.ndarray, lags: int) -> np.ndarray:
    """The matrix that turns the past into states of unit variance, the most telling first."""
    (rows, size), p = past.shape, outputs.shape[1]
    covariance, width = moments(past, outputs), size // lags
    costs = nested_costs(covariance, np.arange(size), p)[width::width]
    used = width * (1 + np.argmin(rows * costs + p * width * np.arange(lags)))  # By AIC.
    markov = np.linalg.solve(covariance[:used, :used], covariance[:used, size:]).T
    left = np.diag(covariance[size:, size:] - markov @ covariance[:used, size:])
    markov /= np.sqrt(np.maximum(left, _RIDGE))[:, None]
    hankel = np.vstack([np.pad(markov[:, i:], ((0, 0), (0, size - used + i))) for i in range(0, used, width)])
    variances, axes = np.linalg.eigh(hankel @ covariance[:size, :size] @ hankel.T)
    kept = np.flatnonzero(variances > _RIDGE * variances[-1])[::-1]
    return hankel.T @ axes[:, kept] / np.sqrt(variances[kept])


def regress(regressors: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.linalg.lstsq(regressors, targets, rcond=1e-8)[0].T)
