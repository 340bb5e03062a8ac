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
    """Steps, swings and states larger than the record's, and what a linear estimate makes of them."""

    def __init__(self, linear: Estimate, record: Record) -> None:
        reach = SETTINGS.overreach * np.abs(record.inputs).max(axis=0)
        levels = (np.diag(reach)[:, None, :] * _LEVELS[:, None]).reshape(-1, len(reach))
        self.record, self.steps = record, np.repeat(levels[:, None], horizon(linear, record), axis=1)
        self.usual = np.outer(reach, np.abs(_LEVELS[1:] + _LEVELS[:-1]) / 2) < 1
        responses, self.peak = self._responses(linear.dynamics), self._peak(linear)
        # A controller would end a step once it had carried an output out of the logged range.
        low, high = np.nanmin(record.outputs, axis=0), np.nanmax(record.outputs, axis=0)
        inside = np.logical_and.accumulate(((low < responses) & (responses < high)).all(axis=3), axis=2)
        self.rises = np.diff(responses, axis=1) * (inside[:, 1:] & inside[:, :-1])[..., None]

    def passes(self, estimate: Estimate) -> bool:
        """Whether nothing runs away, and no gain turns round unless it does so where the record is dense."""
        along = (np.diff(self._responses(estimate.dynamics), axis=1) * self.rises).sum(axis=(2, 3))
        turned = along < -SETTINGS.reversal * (self.rises**2).sum(axis=(2, 3))
        shown = (turned & self.usual).any(axis=1)
        return not turned[~shown].any() and self._peak(estimate) <= SETTINGS.runaway * self.peak

    def _responses(self, dynamics: Dynamics) -> np.ndarray:
        """The outputs after the steps: (inputs, levels, samples, outputs)."""
        state = settled(dynamics, np.zeros(len(self.usual)))
        runs = np.array([_run(dynamics, state, step) for step in self.steps])
        return runs.reshape(len(self.usual), len(_LEVELS), *runs.shape[1:])

    def _peak(self, estimate: Estimate) -> float:
        """The largest output under the record's inputs enlarged, and from states far along each axis."""
        (axes, centre), swings = (
            estimate.whitening(self.record),
            SETTINGS.overreach * self.record.inputs[::-1],
        )
        runs = [(centre, swings), (centre, -swings)]
        runs += [(centre + SETTINGS.far_state * axis, 0 * swings) for axis in (*axes.T, *-axes.T)]
        return max(float(np.abs(_run(estimate.dynamics, *run)).max()) for run in runs)


def _run(dynamics: Dynamics, state: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """A free run with no drift, from inputs that were at their mean."""
    memory = np.r_[state, np.zeros(len(dynamics.output))]
    return free_run(dynamics, np.zeros_like(dynamics.gain), memory, np.pad(inputs, ((1, 0), (0, 0))), 1)
