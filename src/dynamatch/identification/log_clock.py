"""When each row of a log file was taken."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from dynamatch.errors import InputError
from dynamatch.tables.cells import common_unit
from dynamatch.tables.dates import holds_bare_dates, holds_readings, read_moments, unpacked_digits
from dynamatch.tables.header import label, plain_words
from dynamatch.tables.table import Table
from dynamatch.tables.times import FRAMES, UNITS, stated_unit, unit_name, unix_unit

_TIME_NAME = re.compile(
    r"(.* )?(time|time ?stamp|date ?time|elapsed|zeit|zeitstempel|temps|tiempo|tempo|tijd)( .*)?"
    rf"|(t|time)? ?({'|'.join(UNITS)})?|ts|date|datum|epoch|unix"
)
_PERIOD_NAME = re.compile(r"ts|dt|period|(sample|sampling) (time|period|interval)")
_SPREADSHEET_DAYS = (36_526, 73_051)  # The years 2000 to 2100.
_LONGEST_SECONDS_UNSTATED = 100  # A longer step is as likely to be in milliseconds.
_SAME_STEP = 0.1
_MOSTLY = 0.9
_ROWS_COMPARED = 1000


def find_time_column(table: Table, names: Sequence[str], taken: Collection[int]) -> int | None:
    """A column of dates or times, or else one that is named as a time and runs like one."""
    free = [
        column for column in range(table.width) if column not in taken and len(table.filled(column, 2)) > 1
    ]
    readings = [column for column in free if not table.is_numeric(column) and holds_readings(table, column)]
    named = [
        column
        for column in free
        if plain_words(names[column]) and _TIME_NAME.fullmatch(plain_words(names[column]))
    ]
    if not any(names) and 0 in free:
        named = [0]
    named.sort(key=lambda column: len(plain_words(names[column]).split()))  # "time" before "dwell time".
    running = [column for column in named if table.is_numeric(column) and _runs(table, column, names)]
    stated = [column for column in running if stated_unit(names[column])]
    times = [column for column in readings if not holds_bare_dates(table, column)]
    # A name that can only mean the time is used however it runs, so that its faults are reported.
    plain = [column for column in named if plain_words(names[column]) in ("time", "timestamp", "time stamp")]
    if rivals := [column for column in times[1:] if not table.cells[column].equals(table.cells[times[0]])]:
        raise InputError(
            f"{label(names, times[0])} and {label(names, rivals[0])} both hold times. If one of them is "
            "the time of the whole row, name it with --time. If each signal has times of its own, export "
            "them at common times"
        )
    candidates = [*stated, *times, *running] or plain or readings
    if len(set(candidates)) < 2:
        return next(iter(candidates), None)
    first_rows = table.cells.head(_ROWS_COMPARED)  # An hour meter is a time too, but a coarse one.
    return max(candidates, key=lambda column: first_rows[column].nunique())


def period_in_file(table: Table, names: Sequence[str]) -> tuple[float, str] | None:
    """The period that a column such as Ts holds as its only value, and a note."""
    for column in range(table.width):
        if _PERIOD_NAME.fullmatch(plain_words(names[column])) and table.cells[column].dtype.kind in "iuf":
            values = table.cells[column].dropna()
            set_point = plain_words(names[column]) == "ts" and len(values) == len(table.cells)
            if values.nunique() == 1 and not set_point and 0 < values.iloc[0] < np.inf:
                period = float(values.iloc[0]) * (stated_unit(names[column]) or 1.0)
                return period, f"The rows are {period:g} s apart, as {label(names, column)} says."
    return None


def read_times(
    table: Table, names: Sequence[str], column: int, period: float | None, unit: float | None
) -> tuple[np.ndarray, str]:
    """Each row's time in seconds, NaN where it has none, and a note."""
    source = f"Time is from {label(names, column)}"
    in_cells = common_unit(table.first_values(column))
    if not table.is_numeric(column) and not UNITS.get(in_cells):
        seconds = read_moments(table, column, lambda step: _short_unit(names[column], step, period, unit))
        return seconds, f"{source}, as dates or clock readings."
    stamps = table.numbers(
        column, table.text(column).str.removesuffix(in_cells).str.strip() if in_cells else None
    )
    distinct = np.unique(stamps[~np.isnan(stamps)])
    if len(distinct) < 2:
        raise InputError(
            f"its time, {label(names, column)}, never changes. Name another column with --time, "
            "or go by rows with --time '' and --period"
        )
    unit = UNITS.get(in_cells, stated_unit(names[column])) if unit is None else unit
    if unit is None and (unpacked := unpacked_digits(stamps)) is not None:
        return unpacked, f"{source}, as the digits of hours, minutes and seconds."
    if unit:
        how = f"in {unit_name(unit)}"
    else:
        unit, how = _unstated_unit(distinct, period, counts=unit == FRAMES)
    return (stamps - distinct[0]) * unit, f"{source}, {how}."


def _runs(table: Table, column: int, names: Sequence[str]) -> bool:
    """Whether a column moves one way, as a temperature called T does not. A bare row count is no time."""
    values = table.cells[column]
    steps = np.diff(values.dropna().to_numpy(float)) if values.dtype.kind in "iuf" else np.zeros(0)
    steps = steps[np.isfinite(steps) & (steps != 0)]
    if not len(steps) or (not names[column] and np.all(steps == 1)):
        return False
    one_way = max(np.mean(steps > 0), np.mean(steps < 0)) > _MOSTLY
    if len(plain_words(names[column])) > 1 or names[column].startswith("t"):
        return bool(one_way)
    usual = np.median(steps)  # With so little of a name, the steps must be even too.
    return bool(one_way and np.mean(np.abs(steps - usual) < abs(usual) / 2) > _MOSTLY)


def _unstated_unit(distinct: np.ndarray, period: float | None, counts: bool) -> tuple[float, str]:
    step, middle = float(np.median(np.diff(distinct))), float(np.median(distinct))
    if not counts:
        if unit := unix_unit(middle, step):
            return unit, f"as Unix time in {unit_name(unit)}"
        if _SPREADSHEET_DAYS[0] < distinct[0] < _SPREADSHEET_DAYS[1] and _is_share_of_a_day(step):
            return UNITS["d"], "as a spreadsheet's dates, in days"
        for unit in sorted(set(UNITS.values()) - {FRAMES}):
            if period and abs(step * unit / period - 1) < _SAME_STEP:
                return unit, f"in {unit_name(unit)}, which fits the period"
    if period and (counts or (step == 1 and not np.any(distinct % 1))):
        return period, "as a count of periods"
    if counts:
        raise InputError("its time counts samples. Say how many seconds apart they are with --period")
    if period or step >= _LONGEST_SECONDS_UNSTATED:
        misfit = f", and none makes that the period of {period:g} s" if period else ""
        raise InputError(
            f"its time column steps by {step:g} and states no unit{misfit}. Give --time-unit, such as s or ms"
        )
    return 1.0, "taken as seconds, since it states no unit"


def _is_share_of_a_day(step: float) -> bool:
    """Whether a step would be at most an hour in days, and is not round, as one in seconds would be."""
    return step < 1.01 / 24 and abs(float(f"{step:.2g}") / step - 1) > 1e-4


def _short_unit(name: str, step: float, period: float | None, unit: float | None) -> float:
    """Whether 12:30 ends in minutes or in seconds."""
    if unit in (UNITS["s"], UNITS["min"]):
        return unit
    if form := re.search(r"(h:m)|m:s", name.lower()):
        return UNITS["min"] if form[1] else UNITS["s"]
    for each in (UNITS["s"], UNITS["min"]):
        if period and abs(step * each / period - 1) < _SAME_STEP:
            return each
    raise InputError(
        "its times could be hours:minutes or minutes:seconds. Give the unit of their last field, with "
        "--time-unit min or --time-unit s"
    )
