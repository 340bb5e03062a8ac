"""From a time column, a frame column or the row number to seconds. A time that the file states stands."""

from typing import NamedTuple

import numpy as np

from dynamatch.errors import InputError
from dynamatch.tables.dates import holds_readings, read_moments
from dynamatch.tables.table import Table
from dynamatch.tables.times import FRAMES, UNITS, stated_unit, unit_name, unix_unit, usual_step
from dynamatch.tracking.files.layout import Layout, Roles

_STEPS_IN_SECONDS = (1e-4, 1)  # In milliseconds, such a step would mean over 1,000 frames a second.
_SAME_STEP = 0.2
_ETH_STRIDE, _QUOTED_ETH_RATE = 6, 25  # The sequence "eth" has 2.5 labels a second, not 25 / 6.


class Clock(NamedTuple):
    """A stamp for every row. `unit` is in seconds, or FRAMES, or None where the file does not state it."""

    stamps: np.ndarray
    unit: float | None
    column: int | None


def choose_clock(
    table: Table, layout: Layout, roles: Roles, names: list[str], fps: float | None, unit: float | None
) -> Clock | None:
    """The time, unless frames at `fps` tell the same time more finely, or its unit cannot be told."""
    frames = None
    if "time" not in roles:
        if unit:
            raise InputError(
                "--time-unit needs a time column. Name one with --columns, or give --fps instead"
            )
        return (
            Clock(_frame_numbers(table, roles["frame"]), FRAMES, roles["frame"]) if "frame" in roles else None
        )
    column = roles["time"]
    numeric = table.is_numeric(column)
    if numeric and unit is None:
        unit = UNITS[layout.time_unit] if layout.time_unit else stated_unit(names[column])
    if fps and "frame" in roles and not (numeric and unit is not None):
        frames = Clock(_frame_numbers(table, roles["frame"]), FRAMES, roles["frame"])
    if numeric:
        time = Clock(table.numbers(column), unit, column)
    elif frames and not holds_readings(table, column):
        return frames
    else:
        time = Clock(read_moments(table, column, lambda step: UNITS["s"], fps), 1.0, column)
    return frames if frames and fps and _bears_out(time, frames.stamps / fps) else time


def to_seconds(
    stamps: np.ndarray, unit: float | None, fps: float | None, layout: Layout
) -> tuple[np.ndarray, str]:
    """Rising stamps as seconds, and words for how they were converted."""
    step = usual_step(stamps)
    if unit is None:
        unit = _evident_unit(stamps, step) or _unit_at_rate(stamps, step, fps)
    if unit:
        unused = fps and abs(step * unit * fps - 1) > _SAME_STEP
        return stamps * unit, f"in {unit_name(unit)}" + (", so --fps was not used" if unused else "")
    if fps is None:
        raise InputError("it counts frames or rows, not time. Give the frame rate with --fps")
    if layout.annotation_rate and fps < step:
        return stamps / step / fps, f"at {fps:g} samples a second, each {step:g} frames apart"
    if layout.annotation_rate and (step, fps) == (_ETH_STRIDE, _QUOTED_ETH_RATE):
        raise InputError(
            "it labels every 6th frame, as ETH's sequence does, whose labels are 0.4 s apart and not the "
            "0.24 s that 25 frames a second would make. Give the rate of the labels: --fps 2.5 for ETH, "
            "or --fps 4.1667 if this video does have 25 frames a second"
        )
    return stamps / fps, f"at {fps:g} frames a second"


def _bears_out(time: Clock, seconds: np.ndarray) -> bool:
    """Whether `seconds` are within a tick of the time, as they are of a time that says nothing."""
    distinct = np.unique(time.stamps[~np.isnan(time.stamps)])
    if len(distinct) < 2:
        return True
    tick = usual_step(distinct)
    unit = time.unit or _evident_unit(distinct, tick)
    if not unit:
        return True
    errors = time.stamps * unit - seconds
    errors = errors[~np.isnan(errors)]
    return bool(len(errors) and np.ptp(errors) < tick * unit)


def _evident_unit(stamps: np.ndarray, step: float) -> float | None:
    """Seconds, if the steps are fractions of one, or the unit of Unix time."""
    return 1.0 if _STEPS_IN_SECONDS[0] < step < _STEPS_IN_SECONDS[1] else unix_unit(stamps[0], step)


def _unit_at_rate(stamps: np.ndarray, step: float, fps: float | None) -> float:
    """The unit in which a step is one frame."""
    if fps and step == 1 and not np.any(stamps % 1):
        return FRAMES
    for unit in ("s", "ms", "us", "ns") if fps else ():
        if fps and abs(step * UNITS[unit] * fps - 1) < _SAME_STEP:
            return UNITS[unit]
    misfit = f", and in none is that one frame at --fps {fps:g}" if fps else ""
    raise InputError(
        f"its time column steps by {step:g} and states no unit{misfit}. Give --time-unit: s, ms, us or ns, "
        "or frames together with --fps"
    )


def _frame_numbers(table: Table, column: int) -> np.ndarray:
    """The numbers themselves, or the last number in each file name, such as 0042.jpg."""
    if table.is_numeric(column):
        return table.numbers(column)
    text = table.text(column)
    stems = text.str[-100:].str.replace(r"\.[A-Za-z]\w*$", "", regex=True)
    digits = stems.str.extract(r"([0-9]+)[^0-9]*$", expand=False)
    faulty = (digits.isna() & text.notna()).to_numpy()
    table.refuse_first(faulty, column, "holds no frame number. Choose the frames with --columns frame=COLUMN")
    return digits.astype(float).to_numpy()
