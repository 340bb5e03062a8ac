"""How the records that kernels use map to the plain values of a saved file.

A schema lists a file's names, so a record's fields can be renamed or reordered without changing the format.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dynamatch.storage import Saved, require

MAX_COUNT = 2**53
_PLAIN_TYPES = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64}


class Column(NamedTuple):
    """A record's field, and the values that a file may give it."""

    field: str
    least: float = -math.inf
    greatest: float = math.inf


def count(field: str, least: int = 0) -> Column:
    """A column that counts something."""
    return Column(field, least, MAX_COUNT)


Schema = Mapping[str, Column]


def within(numbers: Any, least: float, greatest: float) -> bool:
    """Whether all lie in a closed range, which NaN does not."""
    return bool(np.all((numbers >= least) & (numbers <= greatest)))


def write_columns(records: np.ndarray, schema: Schema) -> dict[str, np.ndarray]:
    """One plain array for each name."""
    return {name: records[each.field].astype(_plain(records, each)) for name, each in schema.items()}


def read_columns(saved: Saved, records: np.ndarray, schema: Schema) -> None:
    """Fill (n,) records from the arrays that `write_columns` gave."""
    for name, column in schema.items():
        values = saved.array(name, _plain(records, column), records[column.field].shape)
        _fill(records, name, column, values)


def write_record(record: np.ndarray, schema: Schema) -> dict[str, Any]:
    """A (1,) record as JSON numbers."""
    return {name: record[column.field].item() for name, column in schema.items()}


def read_record(values: Mapping[str, Any], record: np.ndarray, schema: Schema) -> None:
    """Fill a (1,) record from what `write_record` gave."""
    for name, column in schema.items():
        _fill(record, name, column, np.array([values[name]], _plain(record, column)))


def _plain(records: np.ndarray, column: Column) -> type:
    dtype = records[column.field].dtype
    return np.uint64 if dtype == np.uint64 else _PLAIN_TYPES[dtype.kind]


def _fill(records: np.ndarray, name: str, column: Column, values: np.ndarray) -> None:
    records[column.field] = values
    fits = np.array_equal(records[column.field], values)
    require(fits and within(values, column.least, column.greatest), f"its {name} is impossible")
