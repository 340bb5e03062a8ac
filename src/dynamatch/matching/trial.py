"""One try of one setting, and the timing of its ticks."""

from math import hypot
from numbers import Rational
from time import perf_counter
from typing import Any

import numpy as np

from dynamatch.errors import InputError
from dynamatch.matching.knobs import Settings, as_float
from dynamatch.matching.state import MAX_FEATURES

_LARGEST = 1e50  # Of a context, which keeps its square finite too.
_FLOAT = np.dtype(np.float64)


class Trial:
    """What `Matcher.ask` hands out. Run the loop with `settings`, and give the trial back to `tell`.

    Attributes:
        settings: A value for each knob, by its name, in the knob's own unit.
    """

    __slots__ = ("_asked", "_context", "_matcher", "_row", "_setting", "_ticks", "_told", "settings")

    def __init__(
        self, matcher: object, setting: int, row: Any, settings: Settings, context: np.ndarray
    ) -> None:
        self.settings = settings
        self._matcher, self._setting, self._context = matcher, setting, context
        self._row = row  # With ranges, a candidate's number may go to another before this trial is told.
        self._ticks: list[float] = []
        self._told = False
        self._asked = perf_counter()

    def tick(self) -> "_Stopwatch":
        """Time one tick of the loop: `with trial.tick(): ...`. The deadline applies to each tick.

        Returns:
            A context manager, which notes the seconds spent inside it.
        """
        if self._told:
            raise InputError("this trial has been told already; ask for a new one")
        return _Stopwatch(self._ticks)

    def __repr__(self) -> str:
        return f"Trial({self.settings!r})"


class _Stopwatch:
    __slots__ = ("_started", "_ticks")

    def __init__(self, ticks: list[float]) -> None:
        self._ticks = ticks

    def __enter__(self) -> None:
        self._started = perf_counter()

    def __exit__(self, *_: object) -> None:
        self._ticks.append(perf_counter() - self._started)


def checked_cost(cost: Any) -> float:
    """A float, which may be NaN or infinite."""
    if isinstance(cost, Rational):  # It may be too large for NumPy, or for a float.
        return as_float(cost)
    numbers = _numbers(cost)
    if numbers is None or len(numbers) != 1:
        raise InputError(f"cost must be one number, or NaN for a failed trial; got {cost!r:.200}")
    return float(numbers[0])


def checked_times(elapsed: Any) -> np.ndarray:
    """A fresh float64 array of one or more times."""
    times = _numbers(elapsed)
    if times is None or not len(times) or not (times.min() >= 0.0 and times.max() < np.inf):
        raise InputError(
            "elapsed must be a time in seconds, or a list with one for each tick, "
            f"finite and not negative; got {elapsed!r:.200}"
        )
    return times


def checked_context(context: Any) -> np.ndarray:
    """A fresh float64 array of features."""
    try:  # This is in every call of `ask`, and NumPy's own checks would take longer than the search.
        numbers = context.tolist() if type(context) is np.ndarray else context
        numbers = numbers if type(numbers) is list else np.array(numbers, ndmin=1).tolist()
        if 0 < len(numbers) <= MAX_FEATURES and hypot(*numbers) < _LARGEST:
            return np.fromiter(numbers, _FLOAT, len(numbers))
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(
        f"context must be a list of 1 to {MAX_FEATURES} finite numbers (below 1e50), got {context!r:.200}"
    )


def _numbers(given: Any) -> np.ndarray | None:
    try:
        array = np.array(given, ndmin=1)
    except ValueError:
        return None
    return array.astype(np.float64, copy=False) if array.ndim == 1 and array.dtype.kind in "biuf" else None
