"""Plain Python data as JSON, and back exactly: JSON alone turns tuples into lists, and keys into text."""

import json
from typing import Any

import numpy as np

from dynamatch.errors import InputError

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "bytes": bytes}
_ARRAY_KINDS = "biuf"


def encode(value: Any) -> Any:
    """JSON's own values stand for themselves. Any other is an object whose one key names its type."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.generic) and value.dtype.kind in f"{_ARRAY_KINDS}U":
        return float(value) if value.dtype.kind == "f" else value.item()
    if kind is list:
        return [encode(item) for item in value]
    if kind is dict:
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if kind in _COLLECTIONS.values():
        items = [encode(item) for item in value]
        return {kind.__name__: sorted(items, key=json.dumps) if kind in (set, frozenset) else items}
    if kind is complex:
        return {"complex": [value.real, value.imag]}
    if kind is np.ndarray and value.dtype.kind in _ARRAY_KINDS:
        return {"array": [value.dtype.name, list(value.shape), encode(value.ravel().tolist())]}
    raise InputError(f"{value!r} is not a number, text, an array, or a list, tuple, set or dict of those")


def decode(data: Any) -> Any:
    """The value that `encode` was given. Nothing is imported or run."""
    if isinstance(data, list):
        return [decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    ((kind, items),) = data.items()
    items = [decode(item) for item in items]
    if kind == "dict":
        return dict(items)
    if kind == "complex":
        return complex(*items)
    if kind == "array" and np.dtype(items[0]).kind in _ARRAY_KINDS:
        return np.array(items[2], items[0]).reshape(items[1])
    return _COLLECTIONS[kind](items)


def same(first: Any, second: Any) -> bool:
    """Equality that holds for arrays and NaN too."""
    return json.dumps(encode(first)) == json.dumps(encode(second))
