"""Gaps and glitches. `read_log` deals with them before it resamples, and `identify` in any other log."""

import numpy as np

from dynamatch.identification.glitches import fault_codes, glitches, held_readings
from dynamatch.identification.log import Log

LONGEST_BRIDGE = 3  # An input is taken to hold through so many missed rows. More are a gap.


def bridged(inputs: np.ndarray) -> np.ndarray:
    """With short runs of NaN filled by the value before them. The longer ones stay, as gaps."""
    missing = np.isnan(inputs)
    if not missing.any():
        return inputs
    rows = np.arange(len(inputs))[:, None]
    before = np.maximum.accumulate(np.where(missing, -1, rows))
    after = np.minimum.accumulate(np.where(missing, len(inputs), rows)[::-1])[::-1]
    short = (before >= 0) & (after - before - 1 <= LONGEST_BRIDGE)
    return np.where(short, np.take_along_axis(inputs, np.maximum(before, 0), axis=0), np.nan)


def blank_glitches(signals: np.ndarray, inputs: int, outputs: int) -> list[np.ndarray]:
    """Turn fault codes, spikes and stuck readings into NaN, in place, and return each column's.

    The first `inputs` columns are inputs, the last `outputs` are outputs, and any others are disturbances.
    """
    driving, blanked = signals.shape[1] - outputs, []
    for index, signal in enumerate(signals.T):
        faulty = fault_codes(signal, measured=index >= inputs)
        if index >= inputs:
            causes = signals[:, :driving] if index >= driving else None
            faulty |= glitches(np.where(faulty, np.nan, signal), causes)
        blanked.append(signal[faulty])
        signal[faulty] = np.nan
    return blanked


def drivers(log: Log) -> np.ndarray:
    """The inputs and then the disturbances, with short gaps bridged."""
    return bridged(np.hstack([log.inputs, log.disturbances]))


def without_glitches(log: Log) -> Log:
    """A copy in which glitches, and a slow sensor's repeats, are NaN."""
    clean, signals = log[:], np.hstack([log.inputs, log.disturbances, log.outputs])
    m, p = log.inputs.shape[1], log.outputs.shape[1]
    blank_glitches(signals, m, p)
    clean.inputs, clean.disturbances, clean.outputs = np.hsplit(signals, [m, -p])
    causes = drivers(clean)
    for column in clean.outputs.T:
        column[held_readings(column, causes)] = np.nan
    return clean
