"""One try of one setting, and the timing of its ticks."""

from time import perf_counter
from typing import Any

import numpy as np

from dynamatch.errors import InputError
from dynamatch.matching.knobs import Settings


class Trial:
    """What `Matcher.ask` hands out. Run the loop with `settings`, and give the trial back to `tell`."""

    __slots__ = ("_asked", "_context", "_matcher", "_setting", "_ticks", "_told", "settings")

    def __init__(self, matcher: object, setting: int, settings: Settings, context: np.ndarray) -> None:
        self.settings = settings
        self._matcher, self._setting, self._context = matcher, setting, context
        self._ticks: list[float] = []
        self._told = False
        self._asked = perf_counter()

    def tick(self) -> "_Stopwatch":
        """Time one tick of the loop: `with trial.tick(): ...`. The deadline applies to each tick."""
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


def checked_times(elapsed: Any) -> np.ndarray:
    """A fresh float64 array of one or more times."""
    times = _numbers(elapsed)
    if times is None or not len(times) or not (times.min() >= 0.0 and times.max() < np.inf):
        raise InputError(
            f"elapsed must be a time in seconds, or one for each tick, finite and not negative; got {elapsed!r:.200}"
        )
    return times


def checked_context(context: Any, most: int) -> np.ndarray:
    """A fresh float64 array of one to `most` features."""
    features = _numbers(context)
    # Squares of features must stay finite too.
    if features is None or not 1 <= len(features) <= most or not np.abs(features).max() < 1e100:
        raise InputError(f"context must be a list of 1 to {most} finite numbers, got {context!r:.200}")
    return features


def _numbers(given: Any) -> np.ndarray | None:
    try:
        array = np.array(given, ndmin=1)
    except ValueError:
        return None
    return array.astype(np.float64, copy=False) if array.ndim == 1 and array.dtype.kind in "biuf" else None
