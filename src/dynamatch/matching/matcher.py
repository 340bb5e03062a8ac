"""`dm.Matcher`: the checks and the bookkeeping around the search."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from time import perf_counter
from typing import Any

import numba
import numpy as np

from dynamatch.errors import InputError, finite_number, positive_number
from dynamatch.matching import search
from dynamatch.matching.knobs import Grid, Settings
from dynamatch.matching.state import new_state
from dynamatch.matching.trial import Trial, checked_context, checked_times

MAX_FEATURES = 16
_NO_CONTEXT = np.zeros(0)


class Matcher:
    """Learns online which settings of a loop cost least while it keeps its deadline."""

    def __init__(
        self,
        knobs: Mapping[str, Iterable[Any]],
        deadline: float | None = None,
        miss_rate: float = 0.05,
        seed: int | None = None,
        *,
        start: Mapping[str, Any] | None = None,
        allowed: Callable[[Settings], object] | None = None,
    ) -> None:
        self._grid = Grid(knobs, allowed)
        self.deadline = None if deadline is None else positive_number("deadline", deadline)
        self.miss_rate = finite_number("miss_rate", miss_rate, 0.0, 1.0)
        first = -1 if start is None else self._grid.number("start", start)
        self._seed = seed
        self.state = new_state(self._grid, self.deadline, self.miss_rate, first, seed)
        self._choose, self._learn, self._recommend = _compiled()
        self._features: int | None = None
        self._latest = _NO_CONTEXT
        self._one_tick = np.zeros(1)

    def ask(self, context: Any = None) -> Trial:
        """The settings to try next."""
        point = _NO_CONTEXT if context is None else checked_context(context, MAX_FEATURES)
        if len(point) != self._features:
            self._adopt(point)
        self._latest = point
        setting = self._choose(self.state, point)
        return Trial(self, setting, self._grid.settings[setting].copy(), point)

    def tell(self, trial: Trial, cost: float, elapsed: Any = None) -> None:
        """Report a trial's cost."""
        now = perf_counter()
        if type(trial) is not Trial or trial._matcher is not self:
            raise InputError(f"tell needs a trial that this matcher's ask() returned, got {trial!r}")
        if trial._told:
            raise InputError("this trial has been told already; ask for a new one")
        if elapsed is None and not trial._ticks:
            elapsed = now - trial._asked
        if isinstance(elapsed, float) and 0.0 <= elapsed < math.inf:
            ticks = self._one_tick
            ticks[0] = elapsed
        else:
            ticks = checked_times(trial._ticks if elapsed is None else elapsed)
        self._learn(self.state, trial._setting, trial._context, float(cost), ticks)
        trial._told = True

    def best(self, context: Any = None) -> Settings:
        """The best settings by what is known."""
        point = self._latest if context is None else checked_context(context, MAX_FEATURES)
        return self._grid.settings[self._recommend(self.state, point)[0]].copy()

    @property
    def feasible(self) -> bool:
        """False while nothing meets the deadline."""
        return self._recommend(self.state, self._latest)[1]

    def _adopt(self, point: np.ndarray) -> None:
        if self._features is not None:
            raise InputError("context")
        self._features = len(point)
        if len(point):
            start = self.state.status[0]["start"]
            self.state = new_state(self._grid, self.deadline, self.miss_rate, start, self._seed, len(point))


@cache
def _compiled() -> tuple[Any, Any, Any]:
    """The kernels' entry points. Calling them directly skips 2 µs of working out the state's type."""
    state, numbers = numba.typeof(new_state(Grid({"any": [0]}), None, 0.05, -1, 0)), numba.float64[::1]
    return (
        search.choose.compile((state, numbers)),
        search.learn.compile((state, numba.int64, numbers, numba.float64, numbers)),
        search.recommend.compile((state, numbers)),
    )
