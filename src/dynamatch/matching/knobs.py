"""Knobs: ranges and lists of values, and the checks on what users give for them."""

import itertools
import math
import sys
from collections.abc import Iterable, Mapping, Set
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from dynamatch.errors import InputError, finite_number

MAX_KNOBS = 16
MAX_SETTINGS = 65_536
MAX_CHOICES = 128  # Per unordered knob. Choices share little evidence, so each must be tried.
_LARGEST_END = 1e300  # A range's width must be finite,
_LARGEST_WHOLE = 2**53  # and its whole numbers exact as floats.
_ROUNDING = 1e-6  # A relative error that covers single precision,
_RESIDUE = 1e-12  # and what arithmetic leaves of a zero, as a share of the gap to the next value.

Settings = dict[str, Any]


@dataclass(frozen=True)
class Range:
    """A knob that may take any value from `low` to `high`, both included.

    Args:
        low: The least value, in the knob's own unit.
        high: The greatest value, in the same unit.
        log: Equal ratios count as equal steps, as suits a gain that spans decades. It needs `low` above 0.
        integer: Only whole numbers, which are given as `int`.

    Raises:
        InputError: If an end is not finite, or `low` is not below `high`.
    """

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    integer: bool = False

    def __post_init__(self) -> None:
        limit = _LARGEST_WHOLE if self.integer else _LARGEST_END
        for end in ("low", "high"):
            value = finite_number(f"a Range's {end}", getattr(self, end), -limit, limit)
            if self.integer and not value.is_integer():
                raise InputError(f"a Range with integer=True needs a whole number for {end}, got {value!r}")
            object.__setattr__(self, end, int(value) if self.integer else value)
        for flag in ("log", "integer"):
            if getattr(self, flag) not in (False, True):
                raise InputError(f"a Range's {flag} must be True or False, got {getattr(self, flag)!r}")
            object.__setattr__(self, flag, bool(getattr(self, flag)))
        if not self.low < self.high:
            raise InputError(
                f"a Range needs low below high, got {self.low!r} and {self.high!r}; "
                "to fix a knob, give a list of one value"
            )
        if self.log and self.low <= 0:
            raise InputError(f"a Range with log=True needs low above zero, got {self.low!r}")
        if self.log and math.log(self.low) == math.log(self.high):
            raise InputError(f"a Range from {self.low!r} to {self.high!r} is too narrow for log=True")


Knob = Range | list[Any]


def as_float(number: Any) -> float:
    """The nearest float, which for a whole number with hundreds of digits is the largest."""
    try:
        return float(number)
    except OverflowError:
        return sys.float_info.max if number > 0 else -sys.float_info.max


def is_ordered(values: Iterable[Any]) -> bool:
    """Numbers are ordered. Anything else is a choice, and so are True and False."""
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)


def position(knob: Knob, value: Any) -> float | None:
    """A range's value, or the index of a listed one, within rounding. None if the knob has no such value."""
    if isinstance(knob, Range):
        if not is_ordered([value]) or value != value:
            return None
        nearest = min(max(value, knob.low), knob.high)
        nearest = round(nearest) if knob.integer else nearest
        return float(nearest) if _is_close(value, nearest, knob.high - knob.low) else None
    if isinstance(value, np.ndarray):
        return None
    if value in knob:
        return knob.index(value)
    if not is_ordered([value]):
        return None
    numbers = [each for each in knob if is_ordered([each]) and abs(each) < math.inf]
    closest = sorted(numbers, key=lambda each: abs(as_float(each) - as_float(value)))[:2]
    if closest and _is_close(value, closest[0], abs(as_float(closest[-1]) - as_float(closest[0]))):
        return knob.index(closest[0])
    return None


def _is_close(value: Any, wanted: Any, gap: float) -> bool:
    return math.isclose(as_float(value), as_float(wanted), rel_tol=_ROUNDING, abs_tol=_RESIDUE * gap)


def _are_integers(values: Iterable[Any]) -> bool:
    return all(isinstance(value, Integral) for value in values)


def checked_knobs(knobs: object) -> dict[str, Knob]:
    """Each knob as a `Range` or a list of plain values."""
    if not isinstance(knobs, Mapping) or not knobs:
        raise InputError(f'knobs must map names to values, as in {{"horizon": [5, 10, 20]}}, got {knobs!r}')
    if len(knobs) > MAX_KNOBS:
        raise InputError(f"there are {len(knobs)} knobs and the limit is {MAX_KNOBS}; fix some of them")
    return {name: _checked_knob(name, values) for name, values in knobs.items()}


def _checked_knob(name: object, given: Any) -> Knob:
    if not isinstance(name, str):
        raise InputError(f"a knob's name must be a string, got {name!r}")
    if isinstance(given, Range):
        return given
    if isinstance(given, tuple) and len(given) == 2 and is_ordered(given) and not _are_integers(given):
        low, high = sorted(map(as_float, given))
        raise InputError(
            f"knob {name!r} is the pair {given!r}, which is ambiguous; write dm.Range({low!r}, {high!r}) "
            f"for any value between them, or the list [{low!r}, {high!r}] for just those two"
        )
    # A set of strings changes its order from one process to the next, and a seeded run would with it.
    if isinstance(given, str | bytes | Mapping | Set) or not np.iterable(given):
        raise InputError(
            f"knob {name!r} must be a dm.Range or a list of values, such as [5, 10], got {given!r}"
        )
    values = [
        value.item() if isinstance(value, np.generic) else value
        for value in itertools.islice(given, MAX_SETTINGS + 1)
    ]
    if not values:
        raise InputError(f"knob {name!r} has no values; give it at least one")
    limit = MAX_SETTINGS if is_ordered(values) else MAX_CHOICES
    if len(values) > limit:
        raise InputError(f"knob {name!r} has more than {limit:,} values; thin them out")
    if any(isinstance(value, np.ndarray) for value in values):
        raise InputError(f"knob {name!r} holds arrays; give each as a tuple, or give it a name")
    if any(value != value for value in values):
        raise InputError(f"knob {name!r} holds NaN; remove it")
    pairs = itertools.pairwise(sorted(values)) if is_ordered(values) else itertools.combinations(values, 2)
    for first, second in pairs:
        if first == second:
            raise InputError(f"knob {name!r} lists {first!r} twice; list each value once")
    return values
