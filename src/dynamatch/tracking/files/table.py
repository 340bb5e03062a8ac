"""A text file as a table: the headings above the numbers, and the cells, which pandas parses."""

import csv
import io
import os
import re
import warnings
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import IO, BinaryIO

import numpy as np
import pandas as pd

from dynamatch.errors import InputError
from dynamatch.storage import PathLike

MAX_BYTES = 1 << 30
MAX_LINES = 10_000_000
MAX_LINE_LENGTH = 1 << 20
MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 500, 1 << 18
_DELIMITERS = "\t;|, "  # The later ones also occur inside cells, so the earlier ones win a tie.
_MISSING = {"", "-", "--", "?", "na", "n/a", "nan", "-nan", "<na>", "null", "none"}
_MISSING |= {"#n/a", "#value!", "#div/0!", "#num!", "#ref!"}
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)
_TWO_NUMBERS = re.compile(r"[-+\d.,]+ +[-+\d][-+\d., ]*")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|%|//|```)")

Row = list[str]


@dataclass(frozen=True)
class Table:
    """Columns are numbered from 0. `lines` holds each row's line number in the file."""

    headings: list[Row]
    cells: pd.DataFrame
    lines: np.ndarray
    delimiter: str
    decimal: str

    @property
    def width(self) -> int:
        """The number of columns, less any empty ones at the end."""
        return next((column + 1 for column in self.cells.columns[::-1] if self.cells[column].count()), 0)

    def text(self, column: int) -> pd.Series:
        """A column as trimmed text, with NaN for the cells that mean "no value"."""
        text = self.cells[column].astype("str").str.normalize("NFKC").str.strip()
        return text.mask(text.str.lower().isin(_MISSING))

    def is_numeric(self, column: int) -> bool:
        """Whether most of a column's first values are numbers."""
        first = self.cells[column].dropna().head(20)
        return 2 * sum(_is_number(str(cell).strip()) for cell in first) >= len(first)

    def numbers(self, column: int) -> np.ndarray:
        """A column as float64, with NaN for missing and infinite values. Any other text is an error."""
        values = self.cells[column]
        if values.dtype.kind not in "iuf":
            text = self.text(column).str.replace("\N{MINUS SIGN}", "-").str.replace(self.decimal, ".")
            values = pd.to_numeric(text, errors="coerce")
            self.refuse_first(
                (values.isna() & text.notna()).to_numpy(),
                column,
                "is not a plain number. Correct or empty the cell, or choose other columns with --columns",
            )
        numbers = values.to_numpy(np.float64, na_value=np.nan)
        return np.where(np.abs(numbers) < 1e100, numbers, np.nan)  # Beyond that, squares overflow.

    def refuse_first(self, faulty: np.ndarray, column: int, complaint: str) -> None:
        """Raise an error that quotes the first faulty cell, if there is one."""
        if faulty.any():
            row = int(faulty.argmax())
            cell = str(self.cells[column].iloc[row])[:40]
            raise InputError(f"line {self.lines[row]}, column {column + 1}: {cell!r} {complaint}")


def read_table(path: PathLike) -> Table:
    """Read delimited text, whatever stands above its first row of numbers."""
    with open(path, "rb") as raw, io.TextIOWrapper(raw, "utf-8-sig", "backslashreplace") as file:
        if raw.seekable():
            _check_size(raw)
        lines = _numbered_lines(file)
        sample = _sample(lines)
        texts = [text for _, text in sample]
        delimiter = max(_DELIMITERS, key=lambda each: sum(map(_looks_split, _split(texts, each))))
        rows = _split(texts, delimiter)
        _within_limit(max(map(len, rows), default=0), MAX_COLUMNS, "columns")
        body = [[] if _COMMENT.match(text) else row for text, row in zip(texts, rows, strict=True)]
        start = _first_data_row(body)
        data, numbers = io.BytesIO(), array("i")
        for number, text in chain(sample[start:], lines):
            if text[0].isdigit() or not _COMMENT.match(text):
                data.write(text.encode())
                numbers.append(number)
    width = _usual_width(body[start:])
    width = max(len(row) for row in body[max(start - 1, 0) :] if len(row) <= width or not any(row[width:]))
    if start and _is_header_for(rows[start - 1], body[start:]):
        width = max(width, len(rows[start - 1]))
    decimal = _decimal_mark(body[start:])
    cells = _parse(data, np.asarray(numbers), delimiter, decimal, width)
    return Table(rows[:start], cells, np.asarray(numbers), delimiter, decimal)


def _check_size(file: BinaryIO) -> None:
    """Refuse a file that is too long at the speed of the disk, before any of it is parsed."""
    size = os.fstat(file.fileno()).st_size
    _within_limit(size, MAX_BYTES, "bytes")
    lines = sum(file.read(1 << 20).count(b"\n") for _ in range(0, size, 1 << 20))
    _within_limit(lines, MAX_LINES, "lines")
    file.seek(0)


def _numbered_lines(file: IO[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. Limits are checked on the way, because a pipe has no size."""
    size = 0
    for number, text in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
        size += len(text)
        if number > MAX_LINES or len(text) > MAX_LINE_LENGTH or size > MAX_BYTES:
            _within_limit(number, MAX_LINES, "lines")
            _within_limit(len(text), MAX_LINE_LENGTH, "characters in a line")
            _within_limit(size, MAX_BYTES, "bytes")
        if "\0" in text:
            raise InputError(f"line {number} is not UTF-8 text. Save or export the file as CSV in UTF-8")
        if not text.isspace():
            yield number, text


def _within_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"it is past the limit of {limit:,} {what}. Cut it down to the part that you need")


def _sample(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    sample: list[tuple[int, str]] = []
    size = 0
    for number, text in islice(lines, _SAMPLE_LINES):
        if sample and sample[-1][1].count('"') % 2 and text.count('"') % 2:  # A line break in a quoted cell.
            sample[-1] = sample[-1][0], sample[-1][1] + text
        else:
            sample.append((number, text))
        size += len(text)
        if size > _SAMPLE_CHARACTERS and len(sample) >= 8:
            break
    return sample


def _split(texts: Sequence[str], delimiter: str) -> list[Row]:
    """Each line on its own, so that a stray quote in a title swallows nothing. Comment marks are dropped."""
    rows = []
    for text in texts:
        if comment := _COMMENT.match(text):
            text = text[comment.end() :]
        if delimiter == " ":
            text = " ".join(text.split())
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error:  # One enormous cell, so this is not the delimiter.
            cells = []
        rows.append([cell.strip() for cell in cells[: MAX_COLUMNS + 1]])
    return rows


def _is_number(cell: str) -> bool:
    return len(cell) < 400 and _NUMBER.fullmatch(cell) is not None


def _is_word(cell: str) -> bool:
    return not _is_number(cell) and cell.lower() not in _MISSING


def _looks_split(row: Row) -> int:
    """How surely a row was split at its real delimiter: 0, 1 or 2."""
    if len(row) < 2 or any(_TWO_NUMBERS.fullmatch(cell[:400]) for cell in row):
        return 0
    return min(2, sum(map(_is_number, row)))


def _usual_width(rows: Sequence[Row]) -> int:
    """The width of most rows that hold a position. Rows in a gap often stop short."""
    full = [row for row in rows if _looks_split(row) == 2] or rows
    return Counter(map(len, full)).most_common(1)[0][0]


def _is_header_for(heading: Row, rows: Sequence[Row]) -> bool:
    """Whether a heading is as wide as the widest row, as when only some rows fill the last columns."""
    return len(heading) == max(map(len, rows)) or not any(_looks_split(row) == 2 for row in rows)


def _first_data_row(rows: Sequence[Row]) -> int:
    """The first row with numbers where the rest have them, or the start of a gap that leads up to it."""
    votes: Counter[int] = Counter()
    for row in rows:
        if any(map(_is_number, row)):
            votes.update({column: _is_number(cell) - _is_word(cell) for column, cell in enumerate(row)})
    numeric = [[cell for column, cell in enumerate(row) if votes[column] > 0] for row in rows]
    numbers = [sum(map(_is_number, row)) for row in numeric]
    words = [sum(map(_is_word, row)) for row in numeric]
    enough = 2 if max(numbers, default=0) >= 2 else 1
    width = _usual_width(rows) if rows else 0
    for start, row in enumerate(rows):
        if numbers[start] >= max(enough, words[start] + 1) and 2 * len(row) > width > 1:
            break
    else:
        raise InputError(
            f"it has no rows of numbers in its first {_SAMPLE_LINES} lines. A track file is delimited text, "
            "such as CSV, with a column for x and one for y"
        )
    first = start
    while first and (row := rows[first - 1]) and not _is_title(row):
        if words[first - 1] and not (_is_number(row[0]) and len(row) == width):
            break
        first -= 1
    if first and _is_title(rows[first - 1]):  # A spreadsheet pads the empty row below a title.
        first = next(index for index in range(first, start + 1) if any(rows[index]))
    return first


def _is_title(row: Row) -> bool:
    return bool(row) and _is_word(row[0]) and not any(row[1:])


def _decimal_mark(rows: Sequence[Row]) -> str:
    """A comma, if the numbers have commas that cannot be marking thousands."""
    numbers = [(column, cell) for row in rows for column, cell in enumerate(row) if _is_number(cell)]
    commas = [(column, cell) for column, cell in numbers if "," in cell]
    if any("." in cell for _, cell in numbers):
        return "."
    whole = {column for column, cell in numbers if "," not in cell}
    may_be_thousands = all(_THOUSANDS.fullmatch(cell) for _, cell in commas)
    return "." if may_be_thousands and whole >= {column for column, _ in commas} else ","


def _parse(data: io.BytesIO, lines: np.ndarray, delimiter: str, decimal: str, width: int) -> pd.DataFrame:
    _within_limit(len(lines) * width, MAX_CELLS, "cells")
    data.seek(0)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `Table.numbers` judges mixed columns.
            warnings.simplefilter("error", pd.errors.ParserWarning)  # The first row is too long.
            cells = pd.read_csv(
                data,
                sep=r"\s+" if delimiter == " " else delimiter,
                names=range(width),
                index_col=False,
                decimal=decimal,
                skipinitialspace=True,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError) as error:
        raise InputError(_explain(error, lines, width)) from error
    filled = np.flatnonzero(cells.notna().any(axis=1))
    return cells.iloc[: filled[-1] + 1 if len(filled) else 0]


def _explain(error: Exception, lines: np.ndarray, width: int) -> str:
    found = re.search(r"in line (\d+)", str(error))
    if found or isinstance(error, pd.errors.ParserWarning):
        line = lines[min(int(found[1]), len(lines)) - 1 if found else 0]
        return f"line {line} has more cells than the {width} of the other rows. Correct or delete it"
    return f"its rows cannot be parsed ({str(error).strip()}). Look for an unclosed quote or a damaged cell"
