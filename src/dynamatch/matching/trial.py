"""One try of one setting, and the timing of its ticks."""

from time import perf_counter
from typing import Any

import numpy as np

from dynamatch.errors import InputError
from dynamatch.matching.knobs import Settings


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
