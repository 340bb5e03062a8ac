"""From a time column, a frame column or the row number to seconds."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynamatch.errors import InputError
from dynamatch.tracking.files.layout import Layout, Roles
from dynamatch.tracking.files.table import Table

FRAMES = 0.0  # Stands for a unit whose length only the frame rate gives.
_SPELLINGS = {
    "s sec secs second seconds": 1.0,
    "ms msec millis millisecond milliseconds": 1e-3,
    "us \N{GREEK SMALL LETTER MU}s usec micros microsecond microseconds": 1e-6,
    "ns nsec nanos nanosecond nanoseconds": 1e-9,
    "min minute minutes": 60.0,
    "h hour hours": 3600.0,
    "frame frames": FRAMES,
}
UNITS = {spelling: seconds for spellings, seconds in _SPELLINGS.items() for spelling in spellings.split()}
_UNIX_SECONDS = (9e8, 4e9)  # The years 1998 to 2096.


class Clock(NamedTuple):
    """A stamp for every row. `unit` is in seconds, or FRAMES, or None where the file does not state it."""

    stamps: np.ndarray
    unit: float | None
    column: int | None


def unit_length(time_unit: object) -> float:
    """The length of the unit that a user names."""
    spelling = unicodedata.normalize("NFKC", str(time_unit)).strip().lower()
    if spelling not in UNITS:
        raise InputError(f"--time-unit must be s, ms, us, ns, min, h or frames, got {time_unit!r}")
    return UNITS[spelling]


def choose_clock(
    table: Table, layout: Layout, roles: Roles, names: list[str], fps: float | None, unit: float | None
) -> Clock | None:
    """A time whose unit is known, else frames if there is a rate, else whichever there is, else None."""
    if "time" in roles:
        column = roles["time"]
        has_no_rival = fps is None or "frame" not in roles
        if table.is_numeric(column):
            if unit is None:
                unit = UNITS[layout.time_unit] if layout.time_unit else _stated_unit(names[column])
            if unit is not None or has_no_rival:
                return Clock(table.numbers(column), unit, column)
        elif has_no_rival:
            return Clock(_clock_readings(table, column), 1.0, column)
    elif unit:
        raise InputError("--time-unit needs a time column. Name one with --columns, or give --fps instead")
    if "frame" in roles:
        return Clock(_frame_numbers(table, roles["frame"]), FRAMES, roles["frame"])
    return None


def to_seconds(
    stamps: np.ndarray, unit: float | None, fps: float | None, layout: Layout
) -> tuple[np.ndarray, str]:
    """Rising stamps as seconds, and words for how they were converted."""
    step = _usual_step(stamps)
    if unit is None and fps is None:
        unit = _evident_unit(stamps, step)
    if unit:
        name = next(spelling for spelling, length in UNITS.items() if length == unit)
        return stamps * unit, f"in {name}" + (", so --fps was not used" if fps else "")
    if fps is None:
        raise InputError("it counts frames or rows, not time. Give the frame rate with --fps")
    if unit == FRAMES and layout.annotation_rate and fps < step:
        return stamps / step / fps, f"at {fps:g} samples a second, each {step:g} frames apart"
    if unit == FRAMES or (step == 1 and not np.any(stamps % 1)):
        return stamps / fps, f"at {fps:g} frames a second"
    frames = np.cumsum(np.maximum(1, np.round(np.diff(stamps) / step)))
    return np.append(0, frames) / fps, f"with each step of {step:g} taken as 1/{fps:g} s"


def _stated_unit(name: str) -> float | None:
    """The unit that ends a name such as "time (ms)", "t_ms", "timeMs" or "t/s"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name)).lower()
    words = re.findall(r"(?:[^\W_]|\\)+", spaced)
    last = re.sub(r"^time(stamp)?(?=[mun]s$|sec)", "", words[-1]) if words else ""
    return UNITS.get(last)


def _usual_step(stamps: np.ndarray) -> float:
    """The step between neighbouring samples, even if most are followed by a gap."""
    steps = np.diff(stamps)
    return float(np.median(steps[steps < 1.5 * np.quantile(steps, 0.25, method="lower")]))


def _evident_unit(stamps: np.ndarray, step: float) -> float:
    """The unit of Unix time, told by its size, or seconds where milliseconds would mean over 1,000 fps."""
    if 1e-4 < step < 1:
        return 1.0
    for unit in (1e-3, 1e-6, 1e-9):
        if _UNIX_SECONDS[0] < stamps[0] * unit < _UNIX_SECONDS[1] and 1e-4 < step * unit < 10:
            return unit
    raise InputError(
        f"its time column steps by {step:g} and states no unit. Give --time-unit (s, ms, us or ns), "
        "or the frame rate with --fps"
    )


def _frame_numbers(table: Table, column: int) -> np.ndarray:
    """The numbers themselves, or the last number in each file name, such as 0042.jpg."""
    if table.is_numeric(column):
        return table.numbers(column)
    text = table.text(column)
    digits = text.str[-100:].str.extract(r"([0-9]+)[^0-9]*$", expand=False)
    faulty = (digits.isna() & text.notna()).to_numpy()
    table.refuse_first(faulty, column, "holds no frame number. Choose the frames with --columns frame=COLUMN")
    return digits.astype(float).to_numpy()


def _clock_readings(table: Table, column: int) -> np.ndarray:
    """ISO 8601 dates, or hours:minutes:seconds, as seconds since the earliest."""
    text = table.text(column).str.replace(",", ".")
    if text.str.fullmatch(r"(\d\d?:)?\d\d?:\d\d(\.\d+)?").any():
        moments = pd.to_timedelta(text.str.replace(r"^(\d+:[\d.]+)$", r"0:\1", regex=True), errors="coerce")
    else:
        moments = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    table.refuse_first(
        (moments.isna() & text.notna()).to_numpy(),
        column,
        "is not a number, a time such as 0:01:02.5 or a date such as 2024-05-31 12:00:00.25. "
        "Correct it, or go by rows with --columns time= and --fps",
    )
    return (moments - moments.min()).dt.total_seconds().to_numpy()
