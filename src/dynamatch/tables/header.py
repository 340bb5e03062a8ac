"""The names of a table's columns, and finding the column that a user means."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import NamedTuple

from dynamatch.errors import InputError
from dynamatch.tables.cells import is_word
from dynamatch.tables.dates import holds_bare_dates
from dynamatch.tables.dialect import Row
from dynamatch.tables.table import Table
from dynamatch.tables.times import UNITS

_LONGEST_SHOWN = 300
_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d", "()[]")  # Those of East Asian keyboards.
_UNIT_AT_END = re.compile(r"(.+?)\s*(?:\(([^()]*)\)|\[([^\[\]]*)\])")


class Header(NamedTuple):
    """Each column's name, with any unit from the row below in brackets, and the rows above the names."""

    names: list[str]
    above: list[Row]


def find_header(table: Table, is_wanted: Callable[[Row], object]) -> Header:
    """The last heading with the wanted names, else the first that names most columns, else blank names."""
    columns, width = table.cells.shape[1], table.width
    rows = [_rejoined(row, columns, is_wanted) for row in table.headings]
    if table.delimiter != " ":  # With spaces, surplus words could belong to any column.
        rows = [row[:columns] for row in rows]
    elif rows and len(rows[-1]) == width - 1:  # The space in a date and time parts them, under one name.
        date = next((each for each in range(width) if holds_bare_dates(table, each)), None)
        rows[-1] = rows[-1] if date is None else [*rows[-1][:date], "", *rows[-1][date:]]
    fitting = [index for index, row in enumerate(rows) if width <= len(row) <= columns]
    wanted = [index for index in fitting if is_wanted(rows[index])]
    if not wanted and rows and len(rows[-1]) < width and is_wanted(rows[-1]):
        raise InputError(
            f"its header names {len(rows[-1])} columns, but its rows have {width} cells. Name every "
            "column, or export it with another delimiter if its numbers have decimal commas"
        )
    full = [index for index in fitting if 2 * sum(map(is_word, rows[index])) > width]
    if not wanted and not full:
        return Header([""] * columns, [])
    index = wanted[-1] if wanted else full[0]
    *above, names = (_padded(row, columns) for row in rows[: index + 1])
    if len(rows) - 1 > index and len(rows[-1]) <= columns:
        below = [cell.strip("()[]") for cell in _padded(rows[-1], columns)]
        if below[0] and not any(below[1:]) and plain_words(below[0]) not in UNITS.keys() - {"frame"}:
            names[0] = below[0]  # pandas names its index in a row of its own.
        else:
            names = [
                f"{name} ({unit})" if unit and not name_and_unit(name)[1] else name
                for name, unit in zip(names, below, strict=True)
            ]
    return Header(names, above)


def plain_words(name: str) -> str:
    """A name as lower-case words, without any unit: "trackID [-]" is "track id"."""
    name = re.split(r"[(\[]", unicodedata.normalize("NFKC", name[:100]))[0]
    name = re.sub(rf"\s*/\s*({'|'.join(UNITS)}|[cm]?m|px)$", "", name)
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def name_and_unit(name: str) -> tuple[str, str]:
    """The two parts of a name such as "Heater 1 (%)" or "Heater 1 [%]"."""
    found = _UNIT_AT_END.fullmatch(name.translate(_BRACKETS)) if len(name) <= _LONGEST_SHOWN else None
    return (found[1], (found[2] or found[3] or "").strip()) if found else (name, "")


def matching_columns(wanted: str, names: Sequence[str]) -> list[int]:
    """The columns with this name: as it is spelt, or else in any case, or without a unit or punctuation."""

    def bare(name: str) -> str:
        return name_and_unit(name)[0]

    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))

    for spell, own in ((str, str), (str, bare), (str.casefold, str), (str.casefold, bare), (letters, bare)):
        spelt = spell(wanted)
        if matches := [index for index, name in enumerate(names) if spelt and spell(own(name)) == spelt]:
            return matches
    return []


def find_column(column: str | int, names: Sequence[str], option: str) -> int:
    """The index of a column that is given by name, or by number from 1."""
    wanted = str(column).strip()
    matches = [] if isinstance(column, Integral) else matching_columns(wanted, names)
    if len(matches) > 1:
        numbers = listing([str(index + 1) for index in matches])
        raise InputError(f"several columns are called {wanted!r}. Give {option} a number: {numbers}")
    if matches:
        return matches[0]
    if wanted in map(str, range(1, len(names) + 1)):
        return int(wanted) - 1
    named = f": {listing([name for name in names if name])}" if any(names) else ", and have no names"
    raise InputError(f"{option} asks for {wanted!r}, but the columns are 1 to {len(names)}{named}")


def label(names: Sequence[str], column: int) -> str:
    """What to call a column in a sentence."""
    return repr(shortened(names[column])) if names[column] else f"column {column + 1}"


def shortened(text: str) -> str:
    """The text, or both ends of one that is too long for a message."""
    half = _LONGEST_SHOWN // 2
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:half]}...{text[-half:]}"


def listing(items: Sequence[str], most: int = 25) -> str:
    """Items for a message, cut short if there are many."""
    shown = ", ".join(item if item.isprintable() else repr(item) for item in map(shortened, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def _rejoined(row: Row, columns: int, is_wanted: Callable[[Row], object]) -> Row:
    """Undo the two ways in which a header is split differently from its rows."""
    if len(row) == 1:  # A comment that lists the names in its own way.
        splits = [cell.strip() for cell in row[0].split(",")], row[0].replace(",", " ").split()
        return next((each for each in splits if len(each) == columns and is_wanted(each)), row)
    if len(row) > columns:  # "t (s) x (m)", split at spaces.
        return re.sub(r"\n(?=[(\[])", " ", "\n".join(cell.rstrip(",") for cell in row)).split("\n")
    return row


def _padded(row: Row, columns: int) -> Row:
    return (row + [""] * columns)[:columns]
