"""Knobs, and the grid of settings that they span."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Set
from numbers import Real
from typing import Any

import numpy as np

from dynamatch.errors import InputError

MAX_KNOBS = 16
MAX_SETTINGS = 65_536
MAX_CHOICES = 128  # Per unordered knob. Choices share little evidence, so each must be tried.

Settings = dict[str, Any]


class Grid:
    """Every allowed combination of the knobs' values, numbered with the last knob changing fastest."""

    def __init__(
        self, knobs: Mapping[str, Iterable[Any]], allowed: Callable[[Settings], object] | None = None
    ) -> None:
        self.knobs = _checked_knobs(knobs)
        if allowed is not None and not callable(allowed):
            raise InputError(f"allowed must be a function that takes a dict of settings, got {allowed!r}")
        rows = itertools.product(*self.knobs.values())
        everything = [dict(zip(self.knobs, row, strict=True)) for row in rows]
        self.mask = np.array([allowed is None or bool(allowed(dict(each))) for each in everything])
        if not self.mask.any():
            raise InputError("allowed= rejects every combination of the knobs; loosen it or add values")
        self.settings = list(itertools.compress(everything, self.mask))

    def number(self, name: str, settings: object) -> int:
        """The number of the settings that the argument `name` holds."""
        if not isinstance(settings, Mapping) or settings.keys() != self.knobs.keys():
            raise InputError(f"{name} must give one value for each of {list(self.knobs)}, got {settings!r}")
        for knob, values in self.knobs.items():
            if settings[knob] not in values:
                raise InputError(f"{name} sets {knob} to {settings[knob]!r}, which is not among its values")
        if dict(settings) not in self.settings:
            raise InputError(f"{name} is {settings!r}, which allowed= rejects")
        return self.settings.index(dict(settings))

    def geometry(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Three (knobs, settings) arrays: each setting's `_places`, `_sizes` and guessed log time."""
        shape = [len(values) for values in self.knobs.values()]
        levels = np.unravel_index(np.flatnonzero(self.mask), shape)
        places, sizes, work = (
            np.array([measure(values)[at] for values, at in zip(self.knobs.values(), levels, strict=True)])
            for measure in (_places, _sizes, _work)
        )
        return places, sizes, work

    def choices(self) -> int:
        """How many unordered values there are in all."""
        return sum(len(values) for values in self.knobs.values() if not is_ordered(values))


def is_ordered(values: list[Any]) -> bool:
    """Numbers are ordered. Anything else is a choice, and so are True and False."""
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)


def _places(values: list[Any]) -> np.ndarray:
    """Numbers lie by rank in [-1/2, 1/2]. Choices lie at least 1 apart, which counts as furthest."""
    if not is_ordered(values):
        return np.arange(len(values), dtype=float)
    return (np.argsort(np.argsort(values)) - (len(values) - 1) / 2) / max(1, len(values) - 1)


def _sizes(values: list[Any]) -> np.ndarray:
    """The axis along which log time is likely to be a straight line: the log of a positive number."""
    if not is_ordered(values):
        return np.zeros(len(values))
    if min(values) <= 0 or max(values) == math.inf:
        return 2.0 * _places(values)
    logs = np.array([math.log(value) for value in values])
    return (logs - logs.mean()) * 6.0 / max(6.0, np.ptp(logs))


def _work(values: list[Any]) -> np.ndarray:
    """Counts, such as steps or iterations, take longer as they grow. A tolerance may go either way."""
    counts = is_ordered(values) and all(value % 1 == 0 for value in values)
    return _sizes(values) if counts else np.zeros(len(values))


def _checked_knobs(knobs: object) -> dict[str, list[Any]]:
    if not isinstance(knobs, Mapping) or not knobs:
        raise InputError(f'knobs must map names to values, as in {{"horizon": [5, 10, 20]}}, got {knobs!r}')
    if len(knobs) > MAX_KNOBS:
        raise InputError(f"there are {len(knobs)} knobs and the limit is {MAX_KNOBS}; fix some of them")
    checked = {name: _checked_values(name, values) for name, values in knobs.items()}
    if (size := math.prod(map(len, checked.values()))) > MAX_SETTINGS:
        raise InputError(f"the knobs make {size:,} settings and the limit is {MAX_SETTINGS:,}; thin them out")
    return checked


def _checked_values(name: object, given: Any) -> list[Any]:
    if not isinstance(name, str):
        raise InputError(f"a knob's name must be a string, got {name!r}")
    # A set of strings changes its order from one process to the next, and a seeded run would with it.
    if isinstance(given, str | bytes | Mapping | Set) or not np.iterable(given):
        raise InputError(f"knob {name!r} must be a list of values, such as [5, 10, 20], got {given!r}")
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
