"""Readings that come from a fault in a sensor or its logger, and not from the plant."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

# What loggers and converters write for "no reading". To an actuator, a converter's mean "full scale".
_LOGGER_CODES = (-999, -999.25, -999.9, -9999, -99999, 999.9, 9999, 99999)
_CONVERTER_CODES = (-127, -32768, -32767, 32767, 65535)
_HUGE = 1e30


@dataclass(frozen=True)
class _Rules:
    window: int = 7  # A running median of this many samples passes over a spike of up to three.
    usual_steps: float = 10.0  # A glitch jumps by more than so many of the signal's steps,
    share_of_range: float = 0.1  # and by more than this share of its range.
    absurd: float = 2.0  # So many ranges beyond the rest, no input can explain a reading.
    longest_delay: int = 1000  # In samples: how long after an input's jump the plant may jump too.
    answered: float = 0.75  # The share of an input's large moves that a plant which can jump answers so.
    on_the_beat: float = 0.75  # The share of a slow sensor's updates that come after its usual wait.
    fewest_updates: int = 20
    in_step: float = 1.5  # Within this factor, two signals change equally often.


_RULES = _Rules()


def fault_codes(values: np.ndarray, measured: bool = True) -> np.ndarray:
    """Where a signal holds a code such as -9999 that lies far from all its other values."""
    codes = _LOGGER_CODES + _CONVERTER_CODES if measured else _LOGGER_CODES
    sizes = np.abs(values)
    coded = sizes >= min(map(abs, codes))
    coded[coded] = np.isin(values[coded], codes) | (sizes[coded] >= _HUGE)
    if not coded.any() or not len(rest := values[~coded & ~np.isnan(values)]):
        return np.zeros(len(values), bool)
    low, high = np.quantile(rest, [0.01, 0.99])
    return coded & _beyond(values, low, high, _RULES.absurd) & (low < high or values < 0)


def glitches(values: np.ndarray, inputs: np.ndarray | None) -> np.ndarray:
    """Where a measurement jumps away and straight back: a Hampel filter, extended to a stuck reading.

    If the `inputs` make the plant jump, or there are none, as for a disturbance, any pulse may be real.
    Then only absurd ones count.
    """
    known = np.flatnonzero(~np.isnan(values))
    found = np.zeros(len(values), bool)
    readings = values[known]
    steps = np.abs(np.diff(readings))
    if len(known) < 3 * _RULES.window or not steps.any():
        return found
    if 2 * np.count_nonzero(_RULES.usual_steps * steps >= steps.max()) > np.count_nonzero(steps):
        return found  # No step is that far beyond the median.
    trend = median_filter(readings, _RULES.window, mode="mirror")
    nearby = median_filter(np.append(steps, steps[-1]), 3 * _RULES.window, mode="mirror")
    least = _RULES.usual_steps * np.maximum(nearby, np.median(steps[steps > 0]))
    stuck = _stuck(readings, least) if inputs is not None else np.zeros(len(known), bool)
    if stuck.all():
        return found
    if stuck.any():
        trend[~stuck] = median_filter(readings[~stuck], _RULES.window, mode="mirror")
    low, high = trend[~stuck].min(), trend[~stuck].max()
    least = np.maximum(least, _RULES.share_of_range * (high - low))
    jumped = maximum_filter1d(np.append(0, steps), _RULES.window, mode="nearest") > least
    suspect = np.where(
        stuck,
        _beyond(readings, low, high, _RULES.share_of_range),
        jumped & (np.abs(readings - trend) > least),
    )
    if inputs is None:
        suspect &= _beyond(readings, low, high, _RULES.absurd)
    elif suspect.any() and (jump := _usual_jump(inputs, values, float(np.median(least)))):
        suspect &= _beyond(readings, low - jump, high + jump, _RULES.absurd)
    found[known] = suspect
    return found


def held_readings(values: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Where the logger repeats the last reading of a sensor that updates at a slower, steady rate.

    An output that changes as often as an input does may be a quick plant with no noise, so it is kept.
    """
    changes = np.flatnonzero(np.append(True, np.diff(values) != 0))
    waits = np.diff(np.append(changes, len(values)))
    shortest = np.quantile(waits, 0.05, method="lower")
    usual = waits <= shortest + 1  # The two clocks need not divide.
    steady = shortest > 1 and len(waits) >= _RULES.fewest_updates and usual.mean() >= _RULES.on_the_beat
    moves = np.abs(np.diff(inputs, axis=0)) > 0
    rates = np.append(moves.sum(axis=0), moves.any(axis=1).sum()) / len(changes)
    held = np.repeat(usual & steady & ~((1 / _RULES.in_step < rates) & (rates < _RULES.in_step)).any(), waits)
    held[changes] = False
    return held


def _stuck(readings: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Runs of one value, entered by a jump and left by a jump back, in a signal that otherwise moves."""
    starts = np.flatnonzero(np.append(True, np.diff(readings) != 0))
    lengths = np.diff(np.append(starts, len(readings)))
    jumps = np.diff(readings[starts])
    into, out = np.append(0, jumps), np.append(jumps, 0)
    large = np.minimum(np.abs(into), np.abs(out)) > least[starts]
    return np.repeat(large & (np.sign(into) != np.sign(out)) & (lengths > 1), lengths)


def _usual_jump(inputs: np.ndarray, values: np.ndarray, least: float) -> float:
    """How far the output jumps, if it answers an input's large moves with a jump after one delay. Else 0."""
    from scipy.signal import correlate  # It is slow to import, and seldom needed.

    steps = np.nan_to_num(np.diff(values))
    usual = 0.0
    for moves in np.nan_to_num(np.diff(inputs, axis=0)).T:
        large = np.flatnonzero(np.abs(moves) > np.abs(moves).max() / 2)
        # An input first shows in the next row, so the delay starts at 1.
        likeness = correlate(steps, moves, method="fft")[len(moves) :][: _RULES.longest_delay]
        answers = large + 1 + np.abs(likeness).argmax()
        jumps = np.abs(steps[answers[answers < len(steps)]])
        if len(jumps) > 1 and np.mean(jumps > least / 2) >= _RULES.answered:
            usual = max(usual, float(np.median(jumps)))
    return usual


def _beyond(values: np.ndarray, low: float, high: float, ranges: float) -> np.ndarray:
    margin = ranges * (high - low)
    return (values < low - margin) | (values > high + margin)
