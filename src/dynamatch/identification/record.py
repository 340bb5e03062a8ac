"""Logs made ready for fitting: joined, scaled and cut into unbroken runs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynamatch.identification.cleaning import drivers
from dynamatch.identification.log import Log
from dynamatch.identification.settings import SETTINGS


class Record(NamedTuple):
    """Scaled signals. Every row lies in one run, within which the plant can be simulated."""

    inputs: np.ndarray  # (samples, inputs and disturbances)
    outputs: np.ndarray  # (samples, outputs), NaN where missed
    runs: np.ndarray  # (runs, 2): the first row, and the row after the last
    floor: np.ndarray  # (outputs,): errors below this are as good as none

    @property
    def samples(self) -> int:
        return len(self.inputs)

    def take(self, spans: np.ndarray) -> "Record":
        """These spans of rows, each as a run of its own."""
        rows = np.concatenate([np.arange(*span) for span in spans])
        return Record(self.inputs[rows], self.outputs[rows], _end_to_end(np.diff(spans)[:, 0]), self.floor)

    def from_rest(self, rows: int) -> "Record":
        """With each run's first row repeated this many times before it."""
        taken = np.concatenate([np.arange(first - rows, end).clip(first) for first, end in self.runs])
        runs = _end_to_end(np.diff(self.runs)[:, 0] + rows)
        return Record(self.inputs[taken], self.outputs[taken], runs, self.floor)

    def only(self, output: int) -> "Record":
        """The same, with one output."""
        return self._replace(outputs=self.outputs[:, [output]].copy(), floor=self.floor[[output]])

    def filled(self) -> np.ndarray:
        """The outputs, with missed samples interpolated."""
        return interpolated(self.outputs)

    def coarse(self, stride: int) -> "Record":
        """Means over `stride` rows: of the inputs from each new row on, and of the outputs up to it."""
        if stride == 1:
            return self
        firsts = [np.arange(first + stride - 1, end - stride + 1, stride) for first, end in self.runs]
        firsts = [each for each in firsts if len(each)]
        rows = np.concatenate(firsts)[:, None] + np.arange(stride)
        inputs, outputs = self.inputs[rows].mean(axis=1), self.filled()[rows - stride + 1].mean(axis=1)
        outputs[np.isnan(self.outputs[rows - stride + 1]).all(axis=1)] = np.nan
        return Record(inputs, outputs, _end_to_end([len(each) for each in firsts]), self.floor)

    def excerpt(self) -> "Record":
        """Enough of a long record to choose a structure on: the stretches where most happens."""
        if self.samples <= SETTINGS.search_samples:
            return self
        length = SETTINGS.search_samples // SETTINGS.search_runs
        cuts = np.unique(np.concatenate([np.r_[first:end:length, end] for first, end in self.runs]))
        spans = np.column_stack([cuts[:-1], cuts[1:]])
        signals, lengths = np.hstack([self.inputs, self.filled()]), np.diff(cuts)
        activity = np.array([signals[first:end].var(axis=0) * (end - first) for first, end in spans])
        activity /= activity.sum(axis=0) + np.finfo(float).tiny
        chosen = np.zeros(len(spans), bool)
        while lengths[chosen].sum() < SETTINGS.search_samples:
            # The square root favours signals that have yet to move in what was chosen.
            merit = np.sqrt(activity[chosen].sum(axis=0) + activity).sum(axis=1)
            chosen[np.where(chosen, -1, merit).argmax()] = True
        return self.take(spans[chosen])


class Scaling(NamedTuple):
    """A scaled value is (value - centre) / scale. Inputs come before disturbances."""

    input_centre: np.ndarray
    input_scale: np.ndarray
    output_centre: np.ndarray
    output_scale: np.ndarray


def join(logs: Sequence[Log]) -> Record:
    """The logs' usable runs, in the plant's units."""
    inputs, outputs = [drivers(logs[0][:0])], [logs[0].outputs[:0]]
    for log in logs:
        signals = drivers(log)
        for first, end in spans_of(~np.isnan(signals).any(axis=1)):
            if end - first >= SETTINGS.shortest_run and not np.isnan(log.outputs[first:end]).all():
                inputs.append(signals[first:end])
                outputs.append(log.outputs[first:end])
    runs = _end_to_end([len(each) for each in inputs[1:]])
    return Record(np.vstack(inputs), np.vstack(outputs), runs, np.zeros(outputs[0].shape[1]))


def standardise(record: Record) -> tuple[Record, Scaling]:
    """Give each signal a mean of 0 and a deviation of 1."""
    moves = np.ptp(record.inputs, axis=0) > 0
    scaling = Scaling(
        np.where(moves, record.inputs.mean(axis=0), record.inputs[0]),
        np.where(moves, record.inputs.std(axis=0), 1.0),
        np.nanmean(record.outputs, axis=0),
        np.nanstd(record.outputs, axis=0),
    )
    inputs = (record.inputs - scaling.input_centre) / scaling.input_scale
    outputs = (record.outputs - scaling.output_centre) / scaling.output_scale
    floor = SETTINGS.noise_floor * np.diff(interpolated(outputs), axis=0).std(axis=0)
    return Record(inputs, outputs, record.runs, floor), scaling


def interpolated(signals: np.ndarray) -> np.ndarray:
    """A copy with straight lines across NaN. A column with no value at all stays as it is."""
    filled = signals.copy()
    for column in filled.T:
        unknown = np.isnan(column)
        if unknown.any() and not unknown.all():
            column[unknown] = np.interp(np.flatnonzero(unknown), np.flatnonzero(~unknown), column[~unknown])
    return filled


def spans_of(flags: np.ndarray) -> np.ndarray:
    """The first row, and the row after the last, of each stretch of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _end_to_end(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    ends = np.cumsum(lengths, dtype=np.int64)
    return np.column_stack([ends - np.asarray(lengths, np.int64), ends])
