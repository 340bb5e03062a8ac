"""`dm.Matcher`: the checks and the bookkeeping around the search."""

import math
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from dynamatch import storage
from dynamatch.errors import InputError, positive_number, whole_number
from dynamatch.jit import specialised
from dynamatch.matching import choosing, saving, summary, updating
from dynamatch.matching.knobs import Grid, Settings
from dynamatch.matching.paper_search import PaperSearch
from dynamatch.matching.state import MAX_FEATURES, new_state, with_context
from dynamatch.matching.trial import Trial, checked_context, checked_cost, checked_times

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NO_CONTEXT = np.zeros(0)


class Matcher(storage.Storable):
    """Learns, while a loop runs, which of its settings cost least and still keep its deadline.

    >>> matcher = Matcher({"horizon": [5, 10, 20, 40]}, deadline=0.02, seed=0)
    >>> for _ in range(30):
    ...     trial = matcher.ask()
    ...     horizon = trial.settings["horizon"]
    ...     matcher.tell(trial, cost=1 / horizon, elapsed=0.0008 * horizon)
    >>> matcher.best()
    {'horizon': 20}

    Args:
        knobs: Each knob's name and values. Numbers are ordered, and anything else is a choice.
        deadline: The seconds that one tick may take, if there is a limit.
        miss_rate: The share of ticks that may take longer.
        seed: With the same seed, costs and times, it makes the same choices.
        start: Settings known to work, which are tried first.
        allowed: A function of a dict of settings. What it rejects is never tried.
        strategy: "bayesian", or "paper" for the paper's Q-learning with Boltzmann choice.
    """

    def __init__(
        self,
        knobs: Mapping[str, Iterable[Any]],
        deadline: float | None = None,
        miss_rate: float = 0.05,
        seed: int | None = None,
        *,
        start: Mapping[str, Any] | None = None,
        allowed: Callable[[Settings], object] | None = None,
        strategy: str = "bayesian",
    ) -> None:
        grid = Grid(knobs, allowed)
        first = -1 if start is None else grid.number("start", start)
        self._set_up(grid, deadline, miss_rate, seed, first, strategy)

    def _set_up(
        self,
        grid: Grid,
        deadline: float | None,
        miss_rate: float,
        seed: int | None,
        start: int,
        strategy: str,
    ) -> None:
        self._deadline = None if deadline is None else positive_number("deadline", deadline)
        self._miss_rate = positive_number("miss_rate", miss_rate)
        if not 1e-6 <= self._miss_rate < 1.0:
            raise InputError(
                f"miss_rate is a share of ticks, from 1e-6 to below 1, such as 0.05; got {miss_rate!r}"
            )
        if strategy not in ("bayesian", "paper"):
            raise InputError(f'strategy must be "bayesian" or "paper", got {strategy!r}')
        if strategy == "paper" and deadline is not None:
            raise InputError('strategy="paper" cannot keep a deadline; leave out one of the two')
        self._grid, self._lock, self._one_tick = grid, threading.Lock(), np.zeros(1)
        self._state = new_state(grid, self._deadline, self._miss_rate, start, seed)
        self._features: int | None = None  # Settled by the first ask.
        self._latest = _NO_CONTEXT
        self._paper = paper = PaperSearch(len(grid.settings)) if strategy == "paper" else None
        operations: tuple[Any, Any, Any] = (
            (paper.choose, paper.record, paper.recommend) if paper else _entry_points(deadline is not None)
        )
        self._choose, self._record, self._recommend = operations

    def ask(self, context: Any = None) -> Trial:
        """The settings to run next. `context` is a list of numbers, such as speed and curvature."""
        point = _NO_CONTEXT if context is None else checked_context(context)
        with self._lock:
            if len(point) != self._features:
                self._require_features(point)
                self._adopt(len(point))
            self._latest = point
            setting = self._choose(self._state, point)
        return Trial(self, setting, self._grid.settings[setting].copy(), point)

    def tell(self, trial: Trial, cost: float, elapsed: Any = None) -> None:
        """Report how a trial went. A lower cost is better, and NaN or infinity is a failure.

        `elapsed` is the seconds that it took, or a sequence with those of each tick. By default it is what
        `trial.tick()` measured, or else the time since `ask`.
        """
        if type(trial) is not Trial or trial._matcher is not self:
            raise InputError(f"tell needs a trial from this matcher's ask(), got {trial!r:.200}")
        if elapsed is None:
            elapsed = trial._ticks or perf_counter() - trial._asked
        if not isinstance(cost, float):
            cost = float(cost) if type(cost) is int else checked_cost(cost)
        with self._lock:
            if trial._told:
                raise InputError("this trial has been told already; ask for a new one")
            if isinstance(elapsed, float) and 0.0 <= elapsed < math.inf:
                ticks = self._one_tick
                ticks[0] = elapsed
            else:
                ticks = checked_times(elapsed)
            due = self._record(self._state, trial._setting, trial._context, cost, ticks)
            trial._told = True
            if due:
                updating.refit(self._state, trial._context)

    def best(self, context: Any = None) -> Settings:
        """The best settings by what is known, or the quickest if none meets the deadline.

        Where contexts are in use, it answers for the latest one unless it is given another.
        """
        return self._grid.settings[self._verdict(context)[0]].copy()

    @property
    def feasible(self) -> bool:
        """False while no setting meets the deadline."""
        return self._verdict(None)[1]

    @property
    def trials(self) -> int:
        """How many trials have been told."""
        return int(self._state.status[0]["trials"])

    @property
    def missed(self) -> float:
        """The share of all ticks so far that missed the deadline."""
        status = self._state.status[0]
        return float(status["misses"] / max(1, status["ticks"]))

    @property
    def cells(self) -> int:
        """The number of regions into which it has split the context space."""
        return int(self._state.partition.size[0]) // 2

    def results(self, context: Any = None) -> list[summary.Result]:
        """A record for each setting tried since the cost last changed, cheapest first."""
        with self._lock:
            return summary.results(self._grid, self._state, self._point(context))

    def plot(
        self, path: storage.PathLike | None = None, *, axes: "Axes | None" = None, context: Any = None
    ) -> "Figure":
        """Draw cost against time with the deadline marked, on `axes` or a new figure. `path` saves it."""
        from matplotlib.figure import Figure  # Importing it takes longer than a loop should wait.

        from dynamatch.matching.plotting import draw_results

        axes = axes or Figure(layout="constrained").subplots()
        draw_results(axes, self.results(context), self.best(context), self._deadline, self._miss_rate)
        figure: Any = axes.figure
        if path is not None:
            with storage.replacing(path) as file:
                figure.savefig(file, format=Path(path).suffix[1:] or "png")
        return figure

    def save(self, path: storage.PathLike) -> None:
        """Write a file from which `dm.load` resumes exactly."""
        saving.require_plain(self._grid)
        super().save(path)

    @classmethod
    def restore(cls, saved: storage.Saved) -> "Matcher":
        """The matcher that `dm.load` has read."""
        matcher, fields = cls.__new__(cls), saved.fields
        grid = saving.restore_grid(saved)
        matcher._set_up(grid, fields["deadline"], fields["miss_rate"], 0, -1, fields["strategy"])
        if fields["features"] is not None:
            matcher._adopt(whole_number("features", fields["features"], 0, MAX_FEATURES))
        matcher._state = saving.restore_state(saved, matcher._state)
        matcher._latest = saved.array("context", np.float64, (matcher._features or 0,))
        if matcher._paper:
            matcher._paper.values[:] = saved.array("values", np.float64, matcher._paper.values.shape)
        return matcher

    def __repr__(self) -> str:
        heading = f"Matcher of {len(self._grid.settings):,} settings after {self.trials:,} trials"
        if self._deadline is not None:
            heading += f"; {self.missed:.1%} of ticks missed the deadline of {self._deadline * 1e3:.4g} ms"
        lines = [heading]
        if not self.feasible:
            lines.append("No setting meets the deadline, so it takes the quickest.")
        if self.cells == 1:
            return "\n".join(lines + summary.results_table(self.results(), self.best(), bool(self._deadline)))
        rows = [["best where", *self._grid.knobs]]
        for limits in summary.regions(self._state):
            inside = np.clip(self._latest, np.nextafter(limits[:, 0], math.inf), limits[:, 1])
            rows.append([summary.describe_region(limits), *map(str, self.best(inside).values())])
        return "\n".join(lines + summary.aligned(rows))

    def _verdict(self, context: Any) -> tuple[int, bool]:
        with self._lock:
            return self._recommend(self._state, self._point(context))

    def _point(self, context: Any) -> np.ndarray:
        if context is None:
            return self._latest
        point = checked_context(context)
        self._require_features(point)
        return point if self._features else _NO_CONTEXT

    def _require_features(self, point: np.ndarray) -> None:
        if self._features not in (None, len(point)):
            before, now = (
                f"a context of length {size}" if size else "no context"
                for size in (self._features, len(point))
            )
            raise InputError(f"the first ask had {before} and this call has {now}; keep them the same")

    def _adopt(self, features: int) -> None:
        if features and self._paper:
            raise InputError('strategy="paper" has no use for a context; leave out one of the two')
        self._features = features
        if features:
            self._state = with_context(self._state, features)

    def snapshot(self) -> storage.Saved:
        """All that it knows, as plain data."""
        with self._lock:
            arrays = saving.state_arrays(self._state) | {"allowed": self._grid.mask, "context": self._latest}
            if self._paper:
                arrays["values"] = self._paper.values
            fields = {
                "knobs": self._grid.knobs,
                "deadline": self._deadline,
                "miss_rate": self._miss_rate,
                "strategy": "paper" if self._paper else "bayesian",
                "features": self._features,
            }
            return storage.Saved("Matcher", fields, {name: array.copy() for name, array in arrays.items()})


@cache
def _entry_points(timed: bool) -> tuple[Any, Any, Any]:
    """Compile the whole search by a rehearsal, and return the quick ways in to its three kernels.

    Those skip 2 µs of working out the arguments' types, so every caller must pass exactly these.
    """
    state, numbers = (
        with_context(new_state(Grid({"any": [0]}), 1.0 if timed else None, 0.05, -1, 0), 1),
        np.ones(1),
    )
    updating.learn(state, 0, numbers, 1.0, numbers)
    return (
        specialised(choosing.choose, state, numbers),
        specialised(updating.record, state, 0, numbers, 1.0, numbers),
        specialised(choosing.recommend, state, numbers),
    )
