"""What a file's first lines show: the delimiter, the decimal mark, and where the rows start."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dynamatch.errors import InputError
from dynamatch.tables.cells import decimal_mark, is_number, is_word
from dynamatch.tables.lines import SAMPLE_LINES, within_limit

MAX_COLUMNS = 5_000
COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|%|//|```)")

_DELIMITERS = "\t;|, "  # The later ones also occur inside cells, so the earlier ones win a tie.
_TWO_NUMBERS = re.compile(r"[-+\d.,]+ +[-+\d][-+\d., ]*")
_MOMENT = re.compile(r"\d+[-/.:]\w+[-/.:]\d+.*|\d+:\d\d")
_NUMBER, _WORD = 1, -1  # A cell's vote on whether its column holds numbers.

Row = list[str]


class Dialect(NamedTuple):
    """`width` is the number of cells in a row."""

    delimiter: str
    decimal: str
    width: int

    @property
    def padded(self) -> bool:
        """Whether pandas is to split at runs of white space. Version 2.1 would then split at commas too."""
        return self.delimiter == " " and self.decimal == "."

    def conformed(self, line: str) -> str:
        """The line with this delimiter, if it is a whole row of numbers that is written with another."""
        if self.delimiter == " " and not self.padded:
            line = " ".join(line.split()) + "\n"
        if self.delimiter in line.strip():
            return line
        cells = re.split(r"[\s;|,]+" if self.decimal == "." else r"[\s;|]+", line.strip())
        whole = len(cells) == self.width and all(map(is_number, cells))
        return self.delimiter.join(cells) + "\n" if whole else line


def find_dialect(lines: Sequence[str]) -> tuple[Dialect, list[Row]]:
    """The dialect, and the lines above the first row, split into cells."""
    delimiter = max(
        _DELIMITERS, key=lambda each: sum(map(_looks_split, _split(_that_may_have(each, lines), each)))
    )
    rows = _split(lines, delimiter)
    within_limit(max(map(len, rows), default=0), MAX_COLUMNS, "columns")
    if rows:
        rough = Dialect(delimiter, decimal_mark([row for row in rows if len(row) > 1]), _usual_width(rows))
        rows = _split([rough.conformed(line) for line in lines], delimiter)
    body = [[] if COMMENT.match(line) else row for line, row in zip(lines, rows, strict=True)]
    start = _first_data_row(body)
    if _numbers_the_columns(body[start]) and start + 1 < len(body):
        start += 1
    width = _usual_width(body[start:])
    width = max(len(row) for row in body[max(start - 1, 0) :] if len(row) <= width or not any(row[width:]))
    if start and _is_header_for(rows[start - 1], body[start:]):
        width = max(width, len(rows[start - 1]))
    return Dialect(delimiter, decimal_mark(body[start:]), width), rows[:start]


def _that_may_have(delimiter: str, lines: Sequence[str]) -> Sequence[str]:
    """Any white space counts as a space."""
    return [line for line in lines if delimiter in line or (delimiter == " " and len(line.split()) > 1)]


def _split(lines: Sequence[str], delimiter: str) -> list[Row]:
    """Each line on its own, so that a stray quote in a title swallows nothing. Comment marks are dropped."""
    rows = []
    for text in lines:
        if comment := COMMENT.match(text):
            text = text[comment.end() :]
        if delimiter == " ":
            text = " ".join(text.split())
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error:  # One enormous cell, so this is not the delimiter.
            cells = []
        rows.append([cell.strip() for cell in cells[: MAX_COLUMNS + 1]])
    return rows


def _looks_split(row: Row) -> int:
    """How surely a row was split at its real delimiter: 0, 1 or 2."""
    others = [cell for cell in row if not is_number(cell)]
    return 0 if len(row) < 2 or any(map(_holds_several, others)) else min(2, len(row) - len(others))


def _holds_several(cell: str) -> bool:
    parted = ("\t" in cell or ";" in cell) and cell[0].isdigit() and cell[-1].isdigit()
    return parted or bool(_TWO_NUMBERS.fullmatch(cell[:400]))


def _usual_width(rows: Sequence[Row]) -> int:
    """The width of most rows that hold several numbers. Rows in a gap often stop short."""
    full = [row for row in rows if _looks_split(row) == 2] or rows
    return Counter(map(len, full)).most_common(1)[0][0]


def _is_header_for(heading: Row, rows: Sequence[Row]) -> bool:
    """Whether a heading is as wide as the widest row, as when only some rows fill the last columns."""
    return len(heading) == max(map(len, rows)) or not any(_looks_split(row) == 2 for row in rows)


def _first_data_row(rows: Sequence[Row]) -> int:
    """Below any names, the first row with numbers where the rest have them, or a gap leading up to it."""
    kinds = [tuple([_NUMBER if is_number(cell) else _WORD * is_word(cell) for cell in row]) for row in rows]
    votes: Counter[int] = Counter()
    for kind, count in Counter(kinds).items():
        if _NUMBER in kind:
            votes.update({column: count * each for column, each in enumerate(kind)})
    numeric = [[each for column, each in enumerate(kind) if votes[column] > 0] for kind in kinds]
    numbers, words = ([row.count(each) for row in numeric] for each in (_NUMBER, _WORD))
    enough = 2 if max(numbers, default=0) >= 2 else 1
    width = _usual_width(rows) if rows else 0
    fit = [
        index
        for index, row in enumerate(rows)
        if numbers[index] >= max(enough, words[index] + 1) and 2 * len(row) > width > 1
    ]
    if not fit:
        raise InputError(
            f"it has no rows of numbers in its first {SAMPLE_LINES} lines. It must be delimited text, "
            "such as CSV, with a column for each quantity"
        )
    # Headings may hold numbers, such as those of players. They lie above the names, and look unlike the rows.
    looks = [kinds[index] for index in fit]
    typical = fit[looks.index(Counter(reversed(looks)).most_common(1)[0][0])]
    names = [index for index in range(typical) if words[index] >= 2 and not any(map(_is_value, rows[index]))]
    repeated = names and rows[names[-1]] in rows[: names[-1]]
    start = fit[0] if repeated or not names else next(index for index in fit if index > names[-1])
    first = start
    while first and (row := rows[first - 1]) and not _is_title(row):
        if words[first - 1] and not (_is_value(row[0]) and len(row) == width):
            break
        first -= 1
    if first and _is_title(rows[first - 1]):  # A spreadsheet pads the empty row below a title.
        first = next(index for index in range(first, start + 1) if any(rows[index]))
    return first


def _numbers_the_columns(row: Row) -> bool:
    """Whether it is the header that pandas gives an array: a blank above the index, then 0, 1 and so on."""
    return len(row) > 2 and row == ["", *map(str, range(len(row) - 1))]


def _is_value(cell: str) -> bool:
    return is_number(cell) or bool(_MOMENT.fullmatch(cell))


def _is_title(row: Row) -> bool:
    return bool(row) and is_word(row[0]) and not _is_value(row[0]) and not any(row[1:])
