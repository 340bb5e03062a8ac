"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

from dynamatch import storage

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: storage.PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write atomically. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in (header, *rows))
    storage.write_text(path, text.getvalue())


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
