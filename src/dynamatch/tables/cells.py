"""What one cell holds, and a column of text as numbers."""

import re
from collections.abc import Sequence
from functools import lru_cache

import pandas as pd

MISSING = {"", "-", "--", "?", "na", "n/a", "nan", "-nan", "<na>", "null", "none"}
MISSING |= {"#n/a", "#value!", "#div/0!", "#num!", "#ref!"}
TRUTH = {"true": 1.0, "yes": 1.0, "on": 1.0, "false": 0.0, "no": 0.0, "off": 0.0}

_SIGN = r"[-+\N{MINUS SIGN}]?"
# Thousands that cannot be taken for decimals, by the decimal mark that goes with them.
_GROUPED = {
    ".": r"[1-9]\d{0,2}(?:(?:,\d{3})+\.\d*|(?:,\d{3}){2,})",
    ",": r"[1-9]\d{0,2}(?:(?:\.\d{3})+,\d*|(?:\.\d{3}){2,})",
}
_NUMBER = re.compile(rf"{_SIGN}(?:(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?)|nan", re.IGNORECASE)
_GROUPED_NUMBER = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}(?:(?:,\d{{3}})+\.|(?:\.\d{{3}})+,)\d+")
_SPACED_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:[ ']\d{3})+(?:[.,]\d*)?"
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_UNIT = re.compile(r"[-+]?[\d.,]+ ?([^\d\s.,:/-]\S{0,9})")
_OTHER_MARK = {".": ",", ",": "."}


@lru_cache(maxsize=1 << 13)  # Finding the dialect asks about each of a file's first cells many times.
def is_number(cell: str) -> bool:
    """Whether it is one number, with either decimal mark."""
    if not cell.isascii():  # Thousands may be parted by a space that does not break.
        cell = cell.replace("\N{NO-BREAK SPACE}", "").replace("\N{NARROW NO-BREAK SPACE}", "")
    return len(cell) < 400 and bool(_NUMBER.fullmatch(cell) or _GROUPED_NUMBER.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether it is neither a number nor a way to say "no value"."""
    return not is_number(cell) and cell.lower() not in MISSING


def common_unit(cells: Sequence[str]) -> str:
    """The unit that follows the number in every cell, as in "20.5 °C", if there is one."""
    found = _WITH_UNIT.fullmatch(cells[0][:100]) if len(cells) else None
    return found[1] if found and all(cell.endswith(found[1]) for cell in cells) else ""


def decimal_mark(rows: list[list[str]]) -> str:
    """The mark that cannot be parting thousands. Where either could, a comma that a whole column has."""
    numbers = [(column, cell) for row in rows for column, cell in enumerate(row) if is_number(cell)]
    for mark in ".,":
        if any(_ends_with_decimals(cell, mark) for _, cell in numbers):
            return mark
    with_commas = {column for column, cell in numbers if "," in cell}
    whole = {column for column, cell in numbers if "," not in cell}
    return "." if whole >= with_commas or any("." in cell for _, cell in numbers) else ","


def parse_numbers(text: pd.Series, decimal: str) -> pd.Series:
    """NaN where a cell is no number, or where 1,234 could mean two things. `decimal` is the file's mark."""
    text = text.str.replace("\N{MINUS SIGN}", "-")
    spaced = text.str.fullmatch(_SPACED_THOUSANDS, na=False)
    if spaced.any():
        text = text.mask(spaced, text.str.replace("[ ']", "", regex=True))
    other = _OTHER_MARK[decimal]
    with_other = text.str.contains(other, regex=False, na=False)
    if with_other.any():
        odd = text[with_other]
        if odd.str.fullmatch(f"[-+]?{_GROUPED[decimal]}").any():
            grouped = with_other & text.str.fullmatch(
                rf"[-+]?\d{{1,3}}(?:[{other}]\d{{3}})+(?:[{decimal}]\d*)?"
            )
            text = text.mask(grouped, text.str.replace(other, "", regex=False))
        elif not text.str.contains(decimal, regex=False, na=False).any() and any(
            is_number(cell) and _ends_with_decimals(cell, other) for cell in odd
        ):
            decimal, other = other, decimal  # This column has a mark of its own.
        text = text.mask(text.str.contains(other, regex=False, na=False))
    return pd.to_numeric(text.str.replace(decimal, ".", regex=False), errors="coerce")


def _ends_with_decimals(number: str, mark: str) -> bool:
    return number.rfind(mark) > number.rfind(_OTHER_MARK[mark]) and not _MAYBE_THOUSANDS.fullmatch(number)
