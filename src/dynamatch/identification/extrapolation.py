"""A check that cells stay tame beyond the log, where a controller is sure to take them."""

import numpy as np

from dynamatch.identification.dynamics import Dynamics
from dynamatch.identification.estimate import Estimate
from dynamatch.identification.record import Record
from dynamatch.identification.settings import SETTINGS
from dynamatch.identification.simulation import free_run, settled
from dynamatch.identification.validation import horizon

_LEVELS = np.linspace(-1, 1, 13)


class Probe:
    """Steps and swings of the inputs, larger than the record's, and what a linear estimate makes of them."""

    def __init__(self, linear: Estimate, record: Record) -> None:
        reach = SETTINGS.overreach * np.abs(record.inputs).max(axis=0)
        levels = (np.diag(reach)[:, None, :] * _LEVELS[:, None]).reshape(-1, len(reach))
        self.steps = [np.tile(level, (horizon(linear, record), 1)) for level in levels]
        self.swings = [sign * SETTINGS.overreach * record.inputs[::-1] for sign in (-1, 1)]
        self.usual = np.outer(reach, np.abs(_LEVELS[1:] + _LEVELS[:-1]) / 2) < 1
        responses, self.peak = self._responses(linear.dynamics)
        # A controller would end a step once it had carried an output out of the logged range.
        low, high = np.nanmin(record.outputs, axis=0), np.nanmax(record.outputs, axis=0)
        inside = np.logical_and.accumulate(((low < responses) & (responses < high)).all(axis=3), axis=2)
        self.rises = np.diff(responses, axis=1) * (inside[:, 1:] & inside[:, :-1])[..., None]

    def passes(self, estimate: Estimate) -> bool:
        """Whether nothing runs away, and no gain turns round unless it does so where the record is dense."""
        responses, peak = self._responses(estimate.dynamics)
        along = (np.diff(responses, axis=1) * self.rises).sum(axis=(2, 3))
        turned = along < -SETTINGS.reversal * (self.rises**2).sum(axis=(2, 3))
        shown = (turned & self.usual).any(axis=1)
        return bool(peak <= SETTINGS.runaway * self.peak and not turned[~shown].any())

    def _responses(self, dynamics: Dynamics) -> tuple[np.ndarray, float]:
        """The outputs after the steps (inputs, levels, samples, outputs), and the largest in any run."""
        rest, no_drift = np.zeros(len(self.usual)), np.zeros_like(dynamics.gain)
        state = np.r_[settled(dynamics, rest), np.zeros(len(dynamics.output))]
        runs = [
            free_run(dynamics, no_drift, state, np.vstack([rest, each]), 1)
            for each in self.steps + self.swings
        ]
        steps = np.reshape(runs[: len(self.steps)], (len(rest), len(_LEVELS), *runs[0].shape))
        return steps, max(np.abs(run).max() for run in runs)
