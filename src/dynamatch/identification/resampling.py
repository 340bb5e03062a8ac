"""From rows at any times to rows at one period. Each step adds what it did to `notes`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dynamatch.errors import InputError
from dynamatch.identification.cleaning import LONGEST_BRIDGE, bridged
from dynamatch.identification.log import MAX_SAMPLES


@dataclass(frozen=True)
class _Rules:
    jitter: float = 0.15  # A step this close to a whole number of periods counts as that.
    wander: float = 0.3  # Or else, in periods, how far any row may lie from an even grid.
    odd_steps: float = 0.01  # The share of steps that may be off by more than the jitter.
    same_period: float = 0.02
    rounding: float = 0.005  # How far a period may be rounded, if the steps scatter that much.
    usual_share: float = 0.9  # A step that this share of them do not exceed is a slower rate, not a gap.
    coarse_clock: float = 0.25  # The share of repeated times from which the clock is slower than the rows.
    short_gap: int = 10  # In periods: what a restart of the clock becomes, and a gap too long to keep.
    gap_rows_a_row: int = 10  # Gaps keep their length while they add no more than this many rows for each.


_RULES = _Rules()


def in_time_order(times: np.ndarray, values: np.ndarray, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The rows' numbers from the earliest on, and their times, which never fall."""
    rows = np.flatnonzero(~np.isnan(times))
    if len(rows) < len(times):
        notes.append(f"Rows left out for having no time: {len(times) - len(rows):,}.")
    steps = np.diff(times[rows])
    if np.count_nonzero(steps < 0) > 2 * np.count_nonzero(steps > 0):
        rows, steps = rows[::-1], -steps[::-1]
        notes.append("The newest row comes first, so the order was reversed.")
    if not np.any(steps < 0):
        return rows, times[rows]
    copied = pd.DataFrame(np.column_stack([times[rows], values[rows]])).duplicated().to_numpy()
    runs = np.append(0, np.cumsum(steps < 0))[~copied]
    order = np.argsort(times[rows[~copied]], kind="stable")
    # A misplaced row or block slots in at one place. The rows of a restarted clock mingle with the others.
    if np.count_nonzero(np.diff(runs[order])) <= 4 * runs[-1]:
        copies = f", and {copied.sum():,} copied rows were left out" if copied.any() else ""
        notes.append(f"The rows were sorted by time{copies}.")
        return rows[~copied][order], times[rows[~copied][order]]
    notes.append(f"Restarts of the clock, each taken as a gap: {np.count_nonzero(steps < 0):,}.")
    steps = np.where(steps < 0, _RULES.short_gap * np.median(steps[steps > 0]), steps)
    return rows, np.append(0, np.cumsum(steps))


def has_coarse_clock(times: np.ndarray, values: np.ndarray) -> bool:
    """Whether many rows share a time and yet differ, so that they are samples of their own."""
    repeats = np.diff(times) == 0
    if repeats.mean() < _RULES.coarse_clock:
        return False
    differ = (np.abs(np.diff(values, axis=0)) > 0).any(axis=1)
    return bool((repeats & differ).sum() >= _RULES.coarse_clock * differ.sum() > 0)


def spread_out(times: np.ndarray, notes: list[str]) -> np.ndarray:
    """Times of their own for the rows that share a tick of a coarse clock."""
    ticks, first, counts = np.unique(times, return_index=True, return_counts=True)
    tick = float(np.median(np.diff(ticks)))
    pauses = np.diff(ticks) > 1.5 * tick
    whole = ~(np.append(True, pauses) | np.append(pauses, True))  # The others may be cut short.
    usual = counts[whole].mean() if whole.any() else counts.max()
    notes.append(f"The clock ticks every {tick:g} s, so the rows of each tick were spread over it.")
    if np.all(np.abs(counts[whole] - usual) < 2):
        paused = np.append(0, np.cumsum(np.where(pauses, np.diff(ticks) - tick, 0)))
        return np.arange(len(times)) * tick / usual + np.repeat(paused, counts)
    room = np.minimum(np.append(np.diff(ticks), tick), tick)
    return times + (np.arange(len(times)) - np.repeat(first, counts)) * np.repeat(room / counts, counts)


def merge_repeats(times: np.ndarray, values: np.ndarray, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """One row for each time, with the last value that each column was given then."""
    if repeats := np.count_nonzero(np.diff(times) == 0):
        notes.append(f"Rows that repeat a time, of which the last values were kept: {repeats:,}.")
        merged = pd.DataFrame(values).groupby(times).last()
        return merged.index.to_numpy(), merged.to_numpy(copy=True)
    return times, values


def resample(
    times: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, period: float | None, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, float]:
    """Inputs, outputs and the period, which is the file's own unless one is given. Times must rise."""
    steps = np.diff(times)
    own, even = _own_period(times)
    if period and period < own * (1 - _RULES.same_period) and (even or period < own / 2):
        raise InputError(f"its rows are {own:g} s apart, so the period cannot be {period:g} s. Leave it out")
    even = even and (not period or abs(period / own - 1) <= _RULES.same_period)
    period = period or own
    longest = own if even else max(period, float(np.quantile(steps, _RULES.usual_share, method="lower")))
    gaps = steps > (LONGEST_BRIDGE + 1.5) * longest
    if gaps.any():
        notes.append(f"Gaps in time: {gaps.sum():,}, the longest of {steps.max():g} s.")
    if steps[gaps].sum() / period > min(_RULES.gap_rows_a_row * len(times), MAX_SAMPLES - len(times)):
        steps = np.where(gaps, np.minimum(steps, _RULES.short_gap * longest), steps)
        notes.append(f"Each gap was shortened to at most {_RULES.short_gap * longest:g} s.")
    if (samples := steps.sum() / period) >= MAX_SAMPLES:
        raise InputError(
            f"it makes {samples:,.0f} samples, and the limit is {MAX_SAMPLES:,}. Give a longer --period"
        )
    if samples < 1 and not even:
        raise InputError(f"it spans {steps.sum():g} s, which is less than the period of {period:g} s")
    if even:
        rows = np.append(0, np.cumsum(np.maximum(1, np.rint(steps / own)))).astype(np.int64)
        if missed := int((np.diff(rows)[~gaps] - 1).sum()):
            notes.append(f"Rows missed, through which the inputs are taken to hold: {missed:,}.")
        return bridged(_placed(inputs, rows)), _placed(outputs, rows), period
    notes.append(
        f"The rows are {steps.min():.3g} to {steps[~gaps].max():.3g} s apart, so they were resampled to "
        f"{period:g} s: outputs by interpolation, and inputs by their mean over each period."
    )
    places = np.append(0, np.cumsum(steps)) / period
    places = np.where(np.abs(places - np.rint(places)) < 1e-6, np.rint(places), places)
    return _averaged(bridged(inputs), places, gaps), _interpolated(outputs, places, gaps), period


def _own_period(times: np.ndarray) -> tuple[float, bool]:
    """The usual step, and whether the rows keep to it, but for jitter and missed rows."""
    steps = np.diff(times)
    median = float(np.quantile(steps, 0.5, method="lower"))
    single = steps[np.abs(steps / median - 1) < 0.5]
    counts = np.rint(steps / single.mean())
    close = counts <= LONGEST_BRIDGE + 1
    period = float(steps[close].sum() / counts[close].sum())
    steady = np.mean(np.abs(steps / period - counts)[close] > _RULES.jitter) <= _RULES.odd_steps
    even = bool(steady and counts.min() >= 1 and close.mean() >= _RULES.usual_share)
    if not even:
        overall = (times[-1] - times[0]) / len(steps)
        off_grid = (times - times[0]) / overall - np.arange(len(times))
        even = bool(np.ptp(off_grid) < 2 * _RULES.wander)
        mean = float(steps[steps < 2 * median].mean())  # Steadier than the median, if the steps are alike.
        period = overall if even else mean if abs(mean / median - 1) < _RULES.jitter else median
    doubt = min(max(single.std(), 1e-7 * period), _RULES.rounding * period)
    roundings = (float(f"{period:.{digits}g}") for digits in range(1, 18))
    return next(each for each in roundings if abs(each - period) <= doubt), even


def _placed(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if rows[-1] + 1 == len(values):
        return values
    placed = np.full((rows[-1] + 1, values.shape[1]), np.nan)
    placed[rows] = values
    return placed


def _up_to(places: np.ndarray, count: int) -> np.ndarray:
    """For each whole number below `count`, how many places do not exceed it."""
    return np.bincount(np.ceil(places).astype(np.int64), minlength=count)[:count].cumsum()


def _averaged(inputs: np.ndarray, places: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The mean over each period of inputs that hold from one row to the next."""
    edges = np.arange(int(places[-1]) + 2.0)
    places = np.append(places, edges[-1])
    first, last = _up_to(places, len(edges))[:-1] - 1, _up_to(np.floor(places) + 1, len(edges))[1:] - 1
    columns = []
    for values in inputs.T:
        unknown = np.isnan(values) | np.append(gaps, False)
        level = values[unknown.argmin()]  # Sums of small differences keep their digits.
        area = np.append(0, np.cumsum(np.where(unknown, 0, values - level) * np.diff(places)))
        mean = level + np.diff(np.interp(edges, places, area))
        changes = np.append(0, np.cumsum(np.diff(values) != 0))
        mean = np.where(changes[first] == changes[last], values[first], mean)  # Exactly, if it is steady.
        unknowns = np.append(0, np.cumsum(unknown))
        columns.append(np.where(unknowns[last + 1] > unknowns[first], np.nan, mean))
    return np.column_stack(columns)


def _interpolated(outputs: np.ndarray, places: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Each output at whole periods, from its nearest readings. It is missed where none lies within one."""
    grid = np.arange(int(places[-1]) + 1.0)
    stretch = np.append(0, np.cumsum(gaps))
    columns = []
    for values in outputs.T:
        known = np.flatnonzero(~np.isnan(values))
        at = places[known]
        before = np.maximum(_up_to(at, len(grid)) - 1, 0)
        after = np.minimum(before + (at[before] < grid), len(at) - 1)
        near = np.minimum(np.abs(grid - at[before]), np.abs(at[after] - grid)) < 1
        sound = near & (stretch[known[before]] == stretch[known[after]])
        columns.append(np.where(sound, np.interp(grid, at, values[known]), np.nan))
    return np.column_stack(columns)
