"""`dm.read_log`: a plant's log, as people save it."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from dynamatch.errors import InputError, positive_number
from dynamatch.identification import resampling
from dynamatch.identification.cleaning import blank_glitches, bridged
from dynamatch.identification.log import MAX_COLUMNS, Log
from dynamatch.identification.log_clock import find_time_column, period_in_file, read_times
from dynamatch.storage import PathLike
from dynamatch.tables.cells import TRUTH, common_unit
from dynamatch.tables.header import find_column, find_header, label, listing, matching_columns, name_and_unit
from dynamatch.tables.table import Table, read_table
from dynamatch.tables.times import unit_length

Columns = str | int | Iterable[str | int]


def read_log(
    path: PathLike,
    inputs: Columns | None = None,
    outputs: Columns | None = None,
    *,
    disturbances: Columns | None = None,
    time: str | int | None = None,
    period: float | None = None,
    time_unit: str | None = None,
    keep_glitches: bool = False,
) -> Log:
    """Read a log from delimited text. Its `notes` say how, and where the file is ambiguous the error does.

    Args:
        path: A CSV file, or other delimited text, with a column for each signal.
        inputs: The columns of what the controller sets, by name or by number from 1: a list, or "Q1,Q2".
        outputs: The columns of what it is to control.
        disturbances: The columns of what is measured and drives the plant, but cannot be set.
        time: The column of times or dates, if it is not found by itself. "" goes by rows instead.
        period: Seconds between rows, for a file without times. A file with times is resampled to it.
        time_unit: The time column's unit, if it states none: "s", "ms", "us", "ns", "min", "h" or "d".
        keep_glitches: Keep spikes, stuck readings and codes such as -9999, which otherwise become NaN.

    Returns:
        The signals at one period, in the file's own units.

    Raises:
        InputError: If the file is ambiguous, damaged or past a limit, or lacks a column that was asked for.
        OSError: If the file cannot be opened.
    """
    period = None if period is None else positive_number("period", period)
    unit = None if time_unit is None else unit_length(time_unit)
    asked = {"inputs": inputs, "outputs": outputs, "disturbances": disturbances}
    try:
        table = read_table(path)
        wanted = [str(each).strip() for given in asked.values() for each in _listed(given, ())]
        named = [each for each in wanted if not each.isdecimal()]
        names = find_header(table, lambda row: any(matching_columns(each, row) for each in named)).names
        columns = _choose(asked, names)
        return _read(
            table, names, columns, _time_column(table, names, columns, time), period, unit, keep_glitches
        )
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}.") from error


def _listed(given: Columns | None, names: Sequence[str]) -> list[str | int]:
    if isinstance(given, str):
        whole = given.strip() in names or given.strip() in (name_and_unit(name)[0] for name in names)
        return [] if not given.strip() else [given] if whole else list(given.split(","))
    return [] if given is None else list(given) if isinstance(given, Iterable) else [given]


def _choose(asked: dict[str, Columns | None], names: Sequence[str]) -> dict[str, list[int]]:
    columns = {
        role: [find_column(each, names, f"--{role}") for each in _listed(given, names)]
        for role, given in asked.items()
    }
    if not columns["inputs"] or not columns["outputs"]:
        known = listing([name for name in names if name]) or f"{len(names)}, without names"
        raise InputError(f"say which columns are the --inputs and which the --outputs. It has {known}")
    for role, chosen in columns.items():
        if len(chosen) > MAX_COLUMNS:
            raise InputError(f"--{role} names {len(chosen)} columns, and the limit is {MAX_COLUMNS}")
    used = [column for chosen in columns.values() for column in chosen]
    if twice := [column for column in used if used.count(column) > 1]:
        raise InputError(f"{label(names, twice[0])} is named twice. Give each column one role")
    return columns


def _time_column(
    table: Table, names: Sequence[str], columns: dict[str, list[int]], time: str | int | None
) -> int | None:
    taken = [column for chosen in columns.values() for column in chosen]
    if time is None:
        return find_time_column(table, names, taken)
    column = find_column(time, names, "--time") if str(time).strip() else None
    if column in taken:
        raise InputError(f"{label(names, column or 0)} is named twice. Give each column one role")
    return column


def _read(
    table: Table,
    names: Sequence[str],
    columns: dict[str, list[int]],
    clock: int | None,
    period: float | None,
    unit: float | None,
    keep_glitches: bool,
) -> Log:
    sources = [
        f"{role} {', '.join(label(names, each) for each in chosen)}"
        for role, chosen in columns.items()
        if chosen
    ]
    notes = [f"Read {len(table.cells):,} rows: {'; '.join(sources)}."]
    notes += [f"Passed over {each}." for each in table.passed_over()]
    order = [*columns["inputs"], *columns["disturbances"], *columns["outputs"]]
    labels = [label(names, column) for column in order]
    driving, m = len(order) - len(columns["outputs"]), len(columns["inputs"])
    values = np.array([_signal(table, *each, notes) for each in zip(order, labels, strict=True)]).T
    if clock is None:
        period, times = _period_without_times(table, names, period, unit, notes), None
    else:
        times, note = read_times(table, names, clock, period, unit)
        notes.append(note)
        times, values = _one_row_a_time(table, names, times, values, notes)
    _fill_in(values, labels, driving, notes)
    if not keep_glitches:
        for name, found in zip(labels, blank_glitches(values, m, len(order) - driving), strict=True):
            if len(found):
                notes.append(f"Glitches in {name}, such as {found[0]:g}, taken as no value: {len(found):,}.")
    held, outputs = values[:, :driving], values[:, driving:]
    if times is None:
        held = bridged(held)
    else:
        held, outputs, period = resampling.resample(times, held, outputs, period, notes)
    assert period
    return Log(held[:, :m], outputs, period, held[:, m:], notes=notes, **_names_and_units(names, columns))


def _names_and_units(names: Sequence[str], columns: dict[str, list[int]]) -> dict[str, list[str]]:
    """`Log`'s labels. Brackets that tell two columns apart, as in "T (in)" and "T (out)", hold no unit."""
    bare = Counter(name_and_unit(name)[0] for name in names)
    labels = {}
    for role, chosen in columns.items():
        whole = [names[each] or f"column {each + 1}" for each in chosen]
        parts = [name_and_unit(name) if bare[name_and_unit(name)[0]] == 1 else (name, "") for name in whole]
        labels[f"{role[:-1]}_names"] = [name for name, _ in parts]
        labels[f"{role[:-1]}_units"] = [unit for _, unit in parts]
    return labels


def _signal(table: Table, column: int, name: str, notes: list[str]) -> np.ndarray:
    """A column as numbers. On and off are 1 and 0, and a status such as "Bad" is a missed sample."""
    if table.cells[column].dtype.kind in "iuf":
        return table.numbers(column)
    text = table.text(column)
    codes, distinct = pd.factorize(text)
    cells = pd.Series(distinct, dtype=object)
    wordy = ~cells.str.contains(r"\d").astype(bool)
    if wordy.all():
        cells = cells.str.lower().map({word: f"{value:g}" for word, value in TRUTH.items()}).fillna(cells)
        wordy = ~cells.isin(["0", "1"])
    else:
        cells = cells.str.removesuffix(common_unit(cells[~wordy].tolist())).str.strip()
    if wordy.all() and len(cells):
        raise InputError(
            f"{name} holds text such as {cells[0][:40]!r}, and no numbers. Choose another column"
        )
    if (switched := wordy & cells.str.lower().isin(TRUTH)).any():
        table.refuse_first(np.append(switched, False)[codes], column, "stands among numbers. Write its value")
    if wordy.any():
        count = np.count_nonzero(np.append(wordy, False)[codes])
        notes.append(
            f"In {name}, text such as {cells[wordy].iloc[0][:40]!r} was taken as no value: {count:,}."
        )
    return table.numbers(column, pd.Series(np.append(cells.mask(wordy), np.nan)[codes], dtype=object))


def _period_without_times(
    table: Table, names: Sequence[str], period: float | None, unit: float | None, notes: list[str]
) -> float:
    if unit:
        raise InputError("--time-unit needs a time column. Name one with --time, or give only --period")
    found = (
        (period, f"The rows are taken to be {period:g} s apart.") if period else period_in_file(table, names)
    )
    if not found:
        raise InputError(
            "it has no column that is plainly the time. Name one with --time, or give the seconds between "
            "rows with --period"
        )
    notes.append(found[1])
    return found[0]


def _one_row_a_time(
    table: Table, names: Sequence[str], times: np.ndarray, values: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    rows, times = resampling.in_time_order(times, values, notes)
    if len(rows) < 2 or times[0] == times[-1]:
        raise InputError("it has fewer than two different times. Check --time")
    values = values.T.take(rows, axis=1).T  # Each signal stays in one piece, which is quicker to work on.
    if not resampling.has_coarse_clock(times, values):
        return resampling.merge_repeats(times, values, notes)
    repeats, size = np.diff(times) == 0, round(len(times) / len(np.unique(times)))
    for column in range(table.width):
        codes = pd.factorize(table.cells[column])[0][rows]
        if 1 < codes.max() + 1 <= 2 * size and np.mean(np.diff(codes)[repeats] != 0) > 0.9:
            raise InputError(
                f"each time has a row for each value of {label(names, column)}. Give each signal a column "
                "of its own, and each plant a file of its own"
            )
    return resampling.spread_out(times, notes), values


def _fill_in(values: np.ndarray, labels: list[str], driving: int, notes: list[str]) -> None:
    """Note the empty cells. Of the first `driving` columns, fill in any that is written only on change."""
    for index, (signal, name) in enumerate(zip(values.T, labels, strict=True)):
        empty = np.count_nonzero(np.isnan(signal))
        if empty == len(signal):
            raise InputError(f"{name} holds no values")
        if index < driving and 2 * empty >= len(signal):
            signal[:] = pd.Series(signal).ffill()
            notes.append(f"Most rows leave {name} empty, so each value holds until the next.")
        elif empty:
            notes.append(f"Rows with no value for {name}: {empty:,}.")
