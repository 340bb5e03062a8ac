"""Rounding float64 numbers to those that a space's dtype can hold, so that kernels see what Python would."""

import math

import numpy as np
from gymnasium import spaces

from dynamatch.jit import kernel

_DOUBLE, _SINGLE, _HALF, _WHOLE = range(4)
_HALF_DIGITS, _HALF_LEAST_EXPONENT = 11, -24  # IEEE 754 binary16.
_PRECISION = np.dtype([("format", "i8"), ("least", "f8"), ("most", "f8")])


def precision_of(*parts: spaces.Space) -> np.ndarray:
    """A record for each number in some spaces of arrays, laid end to end, or none if all are float64."""
    records = np.array([_describe(np.dtype(part.dtype)) for part in parts], _PRECISION)
    if (records["format"] == _DOUBLE).all():
        return records[:0]
    return np.repeat(records, [math.prod(part.shape or ()) for part in parts])


def _describe(dtype: np.dtype) -> tuple[int, float, float]:
    if dtype.kind == "b":
        return _WHOLE, 0.0, 1.0
    if dtype.kind in "iu":  # The greatest int64 is no float64, so stay below the number after it.
        return _WHOLE, np.iinfo(dtype).min, np.floor(np.nextafter(np.iinfo(dtype).max + 1.0, 0.0))
    if dtype.itemsize >= 8:
        return _DOUBLE, -math.inf, math.inf
    return _SINGLE if dtype == np.float32 else _HALF, np.finfo(dtype).min, np.finfo(dtype).max


@kernel(allocates=False)
def round_to(precision: np.ndarray, numbers: np.ndarray) -> bool:
    """Round in place as `astype` would, but saturate where it would overflow.

    Return False if a whole number is NaN or infinite, which it then stays.
    """
    held = True
    for index in range(len(precision)):
        number, limits = numbers[index], precision[index]
        if not abs(number) < math.inf:
            held &= limits["format"] != _WHOLE
        elif limits["format"] != _DOUBLE:
            number = min(max(number, limits["least"]), limits["most"])
            if limits["format"] == _SINGLE:
                numbers[index] = np.float32(number)
            elif limits["format"] == _WHOLE:
                numbers[index] = np.trunc(number)
            else:
                step = math.ldexp(1.0, max(math.frexp(number)[1] - _HALF_DIGITS, _HALF_LEAST_EXPONENT))
                numbers[index] = np.rint(number / step) * step
    return held
