"""The settings that the knobs span, as users see them and as rows of numbers."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from dynamatch.errors import InputError
from dynamatch.matching.knobs import MAX_SETTINGS, Knob, Range, Settings, checked_knobs, is_ordered, position

Allowed = Callable[[Settings], object]

_RANGE_POINTS = 65  # In the table of a range's sizes.
_LOG_SPAN = 6.0  # Wider knobs are shrunk to this many e-folds, as time seldom follows them that far.

# A list is a range of whole numbers: the ranks of its values.
AXIS = np.dtype(
    [
        ("low", np.float64),
        ("high", np.float64),
        ("log", np.int64),
        ("integer", np.int64),
        ("ordered", np.int64),
        ("count", np.int64),  # Whole numbers, such as steps or iterations, take longer as they grow.
        ("points", np.int64),  # In its row of `sizes`.
    ]
)


class Space:
    """Turns settings into rows, which hold a range's value or a listed value's rank, and back.

    If all knobs are lists, `grid` has a row for each allowed combination, with the last knob changing
    fastest, and `settings` has the same as dicts. If any is a range, both are empty. `sizes` tabulates, at
    even steps along each knob, the axis along which log time is likely to be a straight line.
    """

    def __init__(self, knobs: Mapping[str, Range | Iterable[Any]], allowed: Allowed | None = None) -> None:
        self.knobs = checked_knobs(knobs)
        if allowed is not None:
            require_callable(allowed)
        self._ranked = {
            name: sorted(knob) if isinstance(knob, list) and is_ordered(knob) else knob
            for name, knob in self.knobs.items()
        }
        self._readers = [_reader(knob) for knob in self._ranked.values()]
        self.ranged = any(isinstance(knob, Range) for knob in self.knobs.values())
        self.axes = np.array([_axis(knob) for knob in self._ranked.values()], AXIS)
        self.choices = int(self.axes["points"][self.axes["ordered"] == 0].max(initial=0))
        self.sizes = np.zeros((len(self.axes), self.axes["points"].max() + 1))
        for sizes, axis, knob in zip(self.sizes, self.axes, self._ranked.values(), strict=True):
            sizes[: axis["points"]] = _sizes(knob) if axis["ordered"] else 0.0
        self.mask, self.grid = np.zeros(0, bool), np.zeros((0, len(self.axes)))
        self.settings: list[Settings] = []
        if not self.ranged:
            self._enumerate(self.knobs, allowed)

    def _enumerate(self, lists: Mapping[str, Any], allowed: Allowed | None) -> None:
        shape = [len(values) for values in lists.values()]
        if (size := math.prod(shape)) > MAX_SETTINGS:
            raise InputError(
                f"the knobs make {size:,} settings and the limit is {MAX_SETTINGS:,}; "
                "thin them out, or use dm.Range"
            )
        everything = [dict(zip(lists, row, strict=True)) for row in itertools.product(*lists.values())]
        self.mask = np.array([allowed is None or bool(allowed(dict(each))) for each in everything])
        if not self.mask.any():
            raise InputError("allowed= rejects every combination of the knobs; loosen it or add values")
        self.settings = list(itertools.compress(everything, self.mask))
        levels = np.unravel_index(np.flatnonzero(self.mask), shape)
        ranks = [_ranks(values)[at] for values, at in zip(lists.values(), levels, strict=True)]
        self.grid = np.stack(ranks, axis=1).astype(np.float64)

    def __reduce__(self) -> tuple[Any, ...]:
        return Space, (self.knobs,)  # Only a space with ranges is pickled, and that has no mask.

    def decode(self, row: list[float]) -> Settings:
        """The settings that a row stands for."""
        return {name: read(value) for name, read, value in zip(self.knobs, self._readers, row, strict=True)}

    def number(self, row: np.ndarray) -> int:
        """Where a row lies in the grid, or -1 if it is not allowed."""
        return self._numbers.get(row.tobytes(), -1)

    @cached_property
    def _numbers(self) -> dict[bytes, int]:
        return {row.tobytes(): number for number, row in enumerate(self.grid)}

    def encode(self, name: str, settings: object) -> np.ndarray:
        """The row of the settings that the argument `name` holds."""
        if not isinstance(settings, Mapping) or settings.keys() != self.knobs.keys():
            raise InputError(f"{name} must give one value for each of {list(self.knobs)}, got {settings!r}")
        row = [position(knob, settings[key]) for key, knob in self._ranked.items()]
        for (key, knob), found in zip(self.knobs.items(), row, strict=True):
            if found is None:
                where = f"in {knob!r}" if isinstance(knob, Range) else "among its values"
                raise InputError(f"{name} sets {key} to {settings[key]!r}, which is not {where}")
        return np.array(row, np.float64)


def require_callable(allowed: object) -> None:
    """Refuse an `allowed` that is no function."""
    if not callable(allowed):
        raise InputError(f"allowed must be a function that takes a dict of settings, got {allowed!r}")


def _reader(knob: Knob) -> Callable[[float], Any]:
    if isinstance(knob, Range):
        return int if knob.integer else float
    return lambda rank: knob[int(rank)]


def _ranks(values: list[Any]) -> np.ndarray:
    return np.argsort(np.argsort(values)) if is_ordered(values) else np.arange(len(values))


def _axis(knob: Knob) -> tuple[Any, ...]:
    if isinstance(knob, Range):
        return knob.low, knob.high, knob.log, knob.integer, True, knob.integer, _RANGE_POINTS
    ordered = is_ordered(knob)
    return 0, len(knob) - 1, False, True, ordered, ordered and all(each % 1 == 0 for each in knob), len(knob)


def _sizes(knob: Knob) -> np.ndarray:
    """The logs of positive numbers, about their mean. Other numbers go by rank."""
    values: Any = knob
    if isinstance(knob, Range):
        values = (np.geomspace if knob.log else np.linspace)(knob.low, knob.high, _RANGE_POINTS)
    if values[0] <= 0 or values[-1] == math.inf:
        return np.linspace(-1.0, 1.0, len(values))
    logs = np.array([math.log(value) for value in values])
    return (logs - logs.mean()) * _LOG_SPAN / max(_LOG_SPAN, np.ptp(logs))
