"""A text file as a table: the headings above the numbers, and the cells, which pandas parses."""

import io
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

import numpy as np
import pandas as pd

from dynamatch.errors import InputError
from dynamatch.storage import PathLike
from dynamatch.tables.cells import MISSING, is_number, parse_numbers
from dynamatch.tables.dialect import COMMENT, Dialect, Row, find_dialect
from dynamatch.tables.lines import Lines, check_size, occurrences, within_limit

MAX_CELLS = 200_000_000
HOW_TO_SPLIT = "Split it into a column for each number"

_FIRST_ROWS = 1000
_LARGEST = 1e100  # Beyond this, squares overflow.
_REPEATED_HEADINGS = 5  # Where files were joined, so many lines above the rows may occur again among them.
_BLANK_OR_COMMENT = re.compile(r"\n[^\S\n]*[\n#%/`]")
_SEVERAL_NUMBERS = re.compile(
    r"\w*[\[(]+ *[-+.\de]+([,; ]+[-+.\de]+)+ *[\])]+|[-+.\de]+([,; ]+[-+.\de]+){2,}"
)


@dataclass(frozen=True)
class Table:
    """Columns are numbered from 0. `lines` holds each row's line number in the file."""

    headings: list[Row]
    cells: pd.DataFrame
    lines: np.ndarray
    delimiter: str
    decimal: str

    @cached_property
    def width(self) -> int:
        """The number of columns, less any empty ones at the end."""
        return next((column + 1 for column in self.cells.columns[::-1] if self.filled(column, 1)), 0)

    def filled(self, column: int, count: int) -> list[object]:
        """So many of a column's first cells that are not empty, or all that it has."""
        cells = self.cells[column]
        first = cells.head(_FIRST_ROWS).dropna()
        return (first if len(first) >= count else cells.dropna()).head(count).tolist()

    def text(self, column: int) -> pd.Series:
        """A column as trimmed text, with NaN for the cells that mean "no value"."""
        cells = (normalize("NFKC", str(cell)).strip() for cell in np.asarray(self.cells[column]).tolist())
        return pd.Series([None if cell.lower() in MISSING else cell for cell in cells], dtype=object)

    def first_values(self, column: int) -> list[str]:
        """Enough of a column to tell what it holds."""
        values = (str(cell).strip() for cell in self.filled(column, 20))
        return [value for value in values if value.lower() not in MISSING]

    def is_numeric(self, column: int) -> bool:
        """Whether most of a column's first values are numbers."""
        first = self.first_values(column)
        return self.cells[column].dtype.kind in "iuf" or 2 * sum(map(is_number, first)) >= len(first)

    def holds_lists(self, column: int) -> bool:
        """Whether a column has several numbers in a cell, as in "[100, 200]"."""
        return any(_SEVERAL_NUMBERS.fullmatch(cell[:200]) for cell in self.first_values(column))

    def numbers(self, column: int, text: pd.Series | None = None) -> np.ndarray:
        """A column, or `text` in its place, as float64. Missing and infinite values are NaN."""
        values = self.cells[column]
        if text is not None or values.dtype.kind not in "iuf":
            text = self.text(column) if text is None else text
            values = parse_numbers(text, self.decimal)
            advice = HOW_TO_SPLIT if self.holds_lists(column) else "Correct or empty the cell"
            self.refuse_first(
                (values.isna() & text.notna()).to_numpy(), column, f"is not a plain number. {advice}"
            )
        numbers = values.to_numpy(np.float64, na_value=np.nan)
        return np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)

    def refuse_first(self, faulty: np.ndarray, column: int, complaint: str) -> None:
        """Raise an error that quotes the first faulty cell, if there is one."""
        if faulty.any():
            row = int(faulty.argmax())
            cell = str(self.cells[column].iloc[row])[:40]
            raise InputError(f"line {self.lines[row]}, column {column + 1}: {cell!r} {complaint}")

    def passed_over(self) -> list[str]:
        """Words for the lines that were not read as rows, and could be taken for some."""
        above = sum(sum(map(is_number, row)) >= 2 for row in self.headings)
        among = int(self.lines[-1] - self.lines[0]) + 1 - len(self.lines) if len(self.lines) else 0
        counts = {
            f"lines with numbers above line {self.lines[0]}, taken as headings": above,
            "blank, comment or header lines among the rows": among,
        }
        return [f"{what}: {count:,}" for what, count in counts.items() if count]


def read_table(path: PathLike) -> Table:
    """Read delimited text, whatever stands above its first row of numbers."""
    with open(path, "rb") as raw, io.TextIOWrapper(raw, "utf-8-sig", "backslashreplace") as file:
        if raw.seekable():
            check_size(raw)
        lines = Lines(file)
        sample = lines.sample()
        dialect, headings = find_dialect([text for _, text in sample])
        data = io.BytesIO()
        repeats = {
            text for _, text in sample[: len(headings)][-_REPEATED_HEADINGS:] if any(map(str.isalpha, text))
        }
        numbers = [_write_rows(data, sample[len(headings) :], dialect, repeats)]
        rows = len(numbers[0])
        for block_numbers, block in lines.blocks():
            if _is_regular(block, len(block_numbers), dialect) and not any(each in block for each in repeats):
                data.write(block.encode())
                numbers.append(np.arange(block_numbers.start, block_numbers.stop, dtype=np.int32))
            else:
                texts = (f"{line}\n" for line in block.split("\n"))
                numbers.append(_write_rows(data, zip(block_numbers, texts, strict=False), dialect, repeats))
            rows += len(numbers[-1])
            within_limit(rows * dialect.width, MAX_CELLS, "cells")
    line_numbers = np.concatenate(numbers)
    cells = _parse(data, line_numbers, dialect)
    if cells.empty:
        raise InputError("its rows hold no values")
    return Table(headings, cells, line_numbers[: len(cells)], dialect.delimiter, dialect.decimal)


def _is_regular(block: str, lines: int, dialect: Dialect) -> bool:
    """Whether every line is a row in the file's own dialect, so that none needs a look of its own."""
    if _BLANK_OR_COMMENT.search(f"\n{block}"):
        return False
    if dialect.delimiter == " ":
        return dialect.padded and not any(mark in block for mark in ",;|")
    return occurrences(dialect.delimiter, block.encode()) == lines * (dialect.width - 1)


def _write_rows(
    data: io.BytesIO, lines: Iterable[tuple[int, str]], dialect: Dialect, headings: set[str]
) -> np.ndarray:
    """Copy the lines that are not blank, comments or `headings` again, and return their numbers."""
    kept = [
        (number, text)
        for number, text in lines
        if not (text.isspace() or COMMENT.match(text) or text in headings)
    ]
    data.write("".join(dialect.conformed(text) for _, text in kept).encode())
    return np.array([number for number, _ in kept], np.int32)


def _parse(data: io.BytesIO, lines: np.ndarray, dialect: Dialect) -> pd.DataFrame:
    data.seek(0)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)  # The first row is too long.
            cells = _read_csv(data, dialect)
            # pandas parses in chunks, and gives a column with text in one of them numbers in the others.
            mixed = [
                column
                for column in cells.columns
                if cells[column].dtype == object and pd.api.types.infer_dtype(cells[column]) != "string"
            ]
            if mixed:
                data.seek(0)
                cells = _read_csv(data, dialect, dtype=dict.fromkeys(mixed, str))
    except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError) as error:
        raise InputError(_explain(error, lines, dialect.width)) from error
    if cells.tail(1).notna().any(axis=None):
        return cells
    filled = np.flatnonzero(cells.notna().any(axis=1))
    return cells.iloc[: filled[-1] + 1 if len(filled) else 0]


def _read_csv(data: io.BytesIO, dialect: Dialect, dtype: dict[int, type] | None = None) -> pd.DataFrame:
    return pd.read_csv(
        data,
        sep=r"\s+" if dialect.padded else dialect.delimiter,
        names=range(dialect.width),
        index_col=False,
        decimal=dialect.decimal,
        skipinitialspace=True,
        dtype=dtype,
    )


def _explain(error: Exception, lines: np.ndarray, width: int) -> str:
    found = re.search(r"in line (\d+)", str(error))
    if found or isinstance(error, pd.errors.ParserWarning):
        line = lines[min(int(found[1]), len(lines)) - 1 if found else 0]
        return f"line {line} has more cells than the {width} of the other rows. Correct or delete it"
    return f"its rows cannot be parsed ({str(error).strip()}). Look for an unclosed quote or a damaged cell"
