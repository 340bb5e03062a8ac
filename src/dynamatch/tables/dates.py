"""Times as text: dates, times of day and stopwatch readings, as seconds since the earliest."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime

import numpy as np
import pandas as pd

from dynamatch.errors import InputError
from dynamatch.tables.table import Table

_DAY = 86400.0
_DATE = r"\d{1,4}[-/. ]+(?:\d\d?|[A-Za-z]{3,9})[-/., ]+\d{1,4}|[A-Za-z]{3,9}[-/. ]+\d\d?[-/., ]+\d{2,4}"
_READING = re.compile(
    rf"^(?:(?P<date>{_DATE})(?:[ T,_]+|$))?"
    r"(?:(?P<first>\d{1,5}):(?P<second>[0-5]?\d(?:[.,]\d+)?)(?::(?P<third>[0-6]?\d(?:[.,]\d+)?))?"
    r"(?::(?P<part>\d{2,3}))? ?(?P<half>[AaPp][Mm])? ?(?P<zone>[A-Za-z]{0,5}(?:[-+][\d:]{2,5})?))?$"
)
_DURATION = re.compile(r"\d+ days?,? \d")  # As pandas and Python write one.
_DATE_ORDERS: tuple[str, ...] = (
    "%Y %m %d",
    "%Y%m%d",
    "%d %m %Y",
    "%m %d %Y",
    "%d %m %y",
    "%m %d %y",
    "%y %m %d",
)
_DATE_ORDERS += tuple(
    order.replace("%b", month)
    for order in ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
    for month in ("%b", "%B")
)
_MOST_FRAMES_A_SECOND = 60
_NOT_A_TIME = "is not a number, a time such as 0:01:02.5 or a date such as 2024-05-31 12:00:00.25. Correct it"


def holds_readings(table: Table, column: int) -> bool:
    """Whether most of a column's first values are dates or times."""
    first = table.first_values(column)
    return 2 * sum(bool(_READING.match(cell[:100]) or _DURATION.match(cell)) for cell in first) > len(first)


def holds_bare_dates(table: Table, column: int) -> bool:
    """Whether a column holds dates without a time of day."""
    first = table.first_values(column)
    return bool(first) and all(re.fullmatch(_DATE, cell[:100]) for cell in first)


def read_moments(
    table: Table, column: int, short_unit: Callable[[float], float], fps: float | None = None
) -> np.ndarray:
    """Seconds since the earliest. A column of dates just before or after a time of day belongs to it.

    Args:
        short_unit: For readings such as 12:30, which could be h:mm or m:ss. It is given their step in
            units of the last field, and returns that field's length in seconds.
        fps: For a timecode, whose fourth field counts frames.
    """
    text = table.text(column)
    if _DURATION.match(next(filter(pd.notna, reversed(text.to_numpy())), "")):
        durations = pd.to_timedelta(text, errors="coerce")
        table.refuse_first((durations.isna() & text.notna()).to_numpy(), column, _NOT_A_TIME)
        return (durations - durations.min()).dt.total_seconds().to_numpy()
    if not any(re.match(_DATE, cell[:100]) for cell in table.first_values(column)):
        beside = [each for each in (column - 1, column + 1) if 0 <= each < table.cells.shape[1]]
        if (dates := next((each for each in beside if holds_bare_dates(table, each)), None)) is not None:
            text = table.text(dates).ffill().bfill() + " " + text
    if re.match(r"\d{4}-\d\d-\d\d", next(filter(pd.notna, text), "")):
        dotted = text.str.replace(",", ".") if "," in "".join(table.first_values(column)) else text
        moments = pd.to_datetime(dotted, format="ISO8601", utc=True, errors="coerce")
        if text[moments.isna()].isna().all():
            return (moments - moments.min()).dt.total_seconds().to_numpy()
    known, seconds = text.notna().to_numpy(), np.full(len(text), np.nan)
    if not known.any():
        return seconds
    fields, faulty = _fields(text[known].tolist()), np.zeros(len(text), bool)
    dated = fields["date"].notna()
    faulty[known] = ~dated if 2 * dated.sum() > len(dated) else dated | fields["first"].isna()
    table.refuse_first(faulty, column, _NOT_A_TIME)
    if fields["zone"].dropna().nunique() > 1:
        raise InputError("its times are in several zones. Export them in UTC, or as ISO 8601 with offsets")
    clock = _seconds_of_day(fields, short_unit, fps)
    seconds[known] = clock + _days(fields["date"]) * _DAY if dated.any() else clock
    if not dated.any() and clock.max() < _DAY:
        seconds = _across_midnight(seconds)
    return seconds - np.nanmin(seconds)


def _fields(readings: list[str]) -> pd.DataFrame:
    """The groups of `_READING`, NaN throughout where it does not match.

    What comes before the first colon repeats in many rows, and so does the rest. So each is matched once.
    """
    starts = pd.Categorical([each[: each.find(":") + 1] or each for each in readings])
    ends = pd.Categorical([each.partition(":")[2] for each in readings])
    before = _groups(each + "00" * each.endswith(":") for each in starts.categories)[["date", "first"]]
    after = _groups(f"0:{each}" for each in ends.categories).drop(columns=["date", "first"])
    before, after = before.iloc[starts.codes], after.iloc[ends.codes]
    fields = pd.concat([before.reset_index(drop=True), after.reset_index(drop=True)], axis=1)
    fields.loc[fields["first"].notna() & fields["second"].isna(), ["date", "first"]] = np.nan
    return fields


def _groups(readings: Iterable[str]) -> pd.DataFrame:
    return pd.Series(readings, dtype=object).str[:100].str.extract(_READING).astype("category")


def unpacked_digits(stamps: np.ndarray) -> np.ndarray | None:
    """Seconds since the earliest, if numbers such as 235959 or 20240531235959 are a clock's digits."""
    distinct = np.unique(stamps[~np.isnan(stamps)])
    if distinct[0] < 0 or np.any(distinct % 100 >= 60) or np.any(distinct % 1e4 >= 6000):
        return None
    dates, times = np.divmod(stamps, 1e6)
    seconds = times // 1e4 * 3600 + times // 100 % 100 * 60 + times % 100
    if distinct[0] > 19e12 and distinct[-1] < 21e12:
        seconds += _days(pd.Series(dates).map("{:.0f}".format, na_action="ignore")) * _DAY
    elif distinct[-1] < 24e4 and _skips_to_the_minute(distinct):
        seconds = _across_midnight(seconds)
    else:
        return None
    return seconds - np.nanmin(seconds)


def _skips_to_the_minute(distinct: np.ndarray) -> bool:
    """Whether each step into a new hundred is 40 longer than the others, as from 12:00:59 to 12:01:00."""
    steps, hundreds = np.diff(distinct), np.diff(distinct // 100)
    within, across = steps[hundreds == 0], steps[hundreds == 1]
    return bool(len(within) and len(across) and abs(np.median(across) - 40 - np.median(within)) < 1)


def _across_midnight(seconds: np.ndarray) -> np.ndarray:
    """Times of day, oldest or newest first, counting on where they start again."""
    known = ~np.isnan(seconds)
    steps = np.diff(seconds[known], prepend=seconds[known][:1])
    direction = 1 if np.sign(steps).sum() >= 0 else -1
    seconds[known] += direction * _DAY * np.cumsum(direction * steps < -_DAY / 2)
    return seconds


def _seconds_of_day(
    fields: pd.DataFrame, short_unit: Callable[[float], float], fps: float | None
) -> np.ndarray:
    def numbers(name: str) -> np.ndarray:
        codes, distinct = pd.factorize(fields[name])
        return np.array([*(float(each.replace(",", ".")) for each in distinct), 0.0])[codes]

    first, second, third = numbers("first"), numbers("second"), numbers("third")
    short = fields["third"].isna().to_numpy()
    if fields["half"].notna().any():
        first = first % 12 + 12 * fields["half"].isin(["PM", "pm", "Pm"]).to_numpy()
    elif short.any() and fields["date"].isna().all():
        ticks = 60 * first + second
        stopwatch = not short.all() or first.max() > 23 or (second % 1).any() or len(np.unique(ticks)) < 2
        unit = 1.0 if stopwatch else short_unit(float(np.median(np.diff(np.unique(ticks)))))
        return np.where(short, ticks * unit, 60 * ticks + third)
    whole = 3600 * first + 60 * second + third
    if fields["part"].isna().all():
        return whole
    return whole + numbers("part") / _parts_a_second(fields["part"], numbers("part"), whole, fps)


def _parts_a_second(text: pd.Series, parts: np.ndarray, whole: np.ndarray, fps: float | None) -> float:
    """A fourth field holds thousandths or hundredths, unless it counts frames as a timecode does."""
    if text.str.len().max() == 3:
        return 1000
    stops_short = np.ptp(whole) > 0 or 1 in np.diff(parts)
    if not stops_short or parts.max() >= (fps or _MOST_FRAMES_A_SECOND):
        return 100
    if fps is None:
        raise InputError("the last field of its times may count frames. Give the frame rate with --fps")
    return fps if parts.max() < _MOST_FRAMES_A_SECOND else 100


def _days(dates: pd.Series) -> np.ndarray:
    """Day numbers. Where 01/02 and 02/02 can be read two ways, it is the way that puts them closest."""
    codes, distinct = pd.factorize(dates)
    spaced = [" ".join(re.findall(r"[^\W_]+", date)) for date in distinct]
    readings = []
    for order in _DATE_ORDERS:
        try:
            readings.append(np.array([datetime.strptime(date, order).toordinal() for date in spaced]))
        except ValueError:
            continue
    if not readings:
        raise InputError(
            f"its dates, from {distinct[0]!r} to {distinct[-1]!r}, do not all fit one order of day, month "
            "and year. Correct them, or write them as 2024-05-31"
        )
    days = min(readings, key=np.ptp)
    return (days - days.min())[codes]
