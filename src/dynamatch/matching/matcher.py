"""`dm.Matcher`: the checks and the bookkeeping around the search."""

import copy
import math
import threading
from collections.abc import Iterable, Mapping
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from dynamatch import storage
from dynamatch.errors import InputError, positive_number, whole_number
from dynamatch.matching import candidates, checks, saving, summary, updating
from dynamatch.matching.knobs import Range, Settings, as_float
from dynamatch.matching.migration import from_format_1
from dynamatch.matching.paper_search import PaperSearch
from dynamatch.matching.refining import MISSING, Refiner, give_back
from dynamatch.matching.space import Allowed, Space
from dynamatch.matching.state import COST, MAX_FEATURES, TIME, new_state, with_context
from dynamatch.matching.trial import Trial
from dynamatch.partition.trees import locate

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
        knobs: Each knob's name, and a `Range` or a list, in the knob's own unit. Listed numbers are ordered,
            and all else, True and False included, is a choice. A pair of floats such as (0.1, 10.0) could
            mean either, and is refused. Up to 16 knobs, whose lists make up to 65,536 settings.
        deadline: The seconds that one tick may take. Without it, only cost counts.
        miss_rate: The share of ticks that may take longer, exploration included, from 1e-6 to below 1.
        seed: With the same seed, costs and times, it makes the same choices. None draws one.
        start: Settings known to work, which are tried first. A float is matched within rounding. By default
            it starts near the middle or, with a deadline, at the smallest of each whole-number knob.
        allowed: A function of a dict of settings. What it rejects is never tried.
        max_step: The share of each knob's range, up to 1, by which a trial may differ from the best setting,
            unless it repeats one that has worked. A range with `log` is measured in its logarithm, and a list
            by position. A list or a whole number may always move by one value, and a choice freely. Without
            `start`, trials are unrestricted until one has worked.
        strategy: "bayesian", or "paper" for the paper's Q-learning with Boltzmann choice. That needs 1 / cost
            to be about 0.1 to 3, takes up to 1,024 settings, and has no Range, max_step, deadline or context.

    Raises:
        InputError: If an argument is out of range, or `allowed` rejects `start` or every setting.
    """

    def __init__(
        self,
        knobs: Mapping[str, Range | Iterable[Any]],
        deadline: float | None = None,
        miss_rate: float = 0.05,
        seed: int | None = None,
        *,
        start: Mapping[str, Any] | None = None,
        allowed: Allowed | None = None,
        max_step: float | None = None,
        strategy: str = "bayesian",
    ) -> None:
        self._set_up(Space(knobs, allowed), deadline, miss_rate, seed, max_step, strategy)
        status = self._state.status[0]
        if self._refiner:
            self._refiner.allowed = allowed
        if start is not None:
            status["start"] = self._number(self._checked_row("start", start))
        elif self._refiner:
            self._number(self._refiner.first_allowed(deadline is not None, self._state.random))
        if not self._paper:
            candidates.describe(self._state, 0, int(status["settings"]))
            updating.begin(self._state, self._refiner)

    def _set_up(
        self,
        space: Space,
        deadline: float | None,
        miss_rate: float,
        seed: int | None,
        max_step: float | None,
        strategy: str,
    ) -> None:
        self._miss_rate = checks.checked_miss_rate(miss_rate)
        self._max_step = checks.checked_max_step(max_step)
        checks.check_strategy(strategy, bool(space.ranged or max_step))
        self._space, self._lock, self._one_tick = space, threading.RLock(), np.zeros(1)
        self._state = new_state(space, self._miss_rate, seed)
        self._state.status[0]["max_step"] = self._max_step or math.inf
        self._refiner = Refiner(space, None) if space.ranged else None
        self._features: int | None = None  # Settled by the first ask or add.
        self._latest = _NO_CONTEXT
        self._unfitted: dict[int, np.ndarray] = {}  # Cells with trials added, and a context in each.
        self._paper = paper = PaperSearch(len(space.grid)) if strategy == "paper" else None
        self._deadline: float | None = None
        self.deadline = deadline
        operations: tuple[Any, Any, Any] = (
            (paper.choose, paper.record, paper.recommend) if paper else updating.entry_points(space.ranged)
        )
        self._choose, self._record, self._recommend = operations

    def ask(self, context: Any = None) -> Trial:
        """Choose the settings to run next. Several trials may be open, from any threads, or be abandoned.

        Args:
            context: Up to 16 numbers that describe the situation, such as speed and curvature, in any units.
                Give as many in every call, or none in any.

        Returns:
            A trial, to be run with its `settings` and given back to `tell`.
        """
        point = _NO_CONTEXT if context is None else checks.checked_context(context)
        with self._lock:
            if len(point) != self._features:
                self._adopt(len(point))
            if self._unfitted:
                self._catch_up()
            self._latest = point
            setting = self._choose(self._state, point)
            if not self._refiner:
                return Trial(self, setting, None, self._space.settings[setting].copy(), point)
            row = self._state.values[setting].copy()
        return Trial(self, setting, row, self._space.decode(row.tolist()), point)

    def tell(self, trial: Trial, cost: float, elapsed: Any = None) -> None:
        """Report how a trial went.

        Args:
            trial: What `ask` returned. Each is told once.
            cost: In any unit, and lower is better. NaN or infinity is a failure.
            elapsed: The seconds that it took, or a sequence with those of each tick. By default, what
                `trial.tick()` measured, or else the time since `ask`.

        Raises:
            InputError: If the trial was told before, or a time is negative or not finite. Nothing is learned.
        """
        if type(trial) is not Trial or trial._matcher is not self:
            raise InputError(f"tell needs a trial from this matcher's ask(), got {trial!r:.200}")
        if elapsed is None:
            elapsed = trial._ticks or perf_counter() - trial._asked
        if not isinstance(cost, float):
            cost = as_float(cost) if type(cost) is int else checks.checked_cost(cost)
        with self._lock:
            if trial._told:
                raise InputError("this trial has been told already; ask for a new one")
            if isinstance(elapsed, float) and 0.0 <= elapsed < math.inf:
                ticks = self._one_tick
                ticks[0] = elapsed
            else:
                ticks = checks.checked_times(elapsed)
            setting = candidates.admit(self._state, trial._row) if self._refiner else trial._setting
            due = self._record(self._state, setting, trial._context, cost, ticks)
            trial._told = True
            if due:
                updating.refit(self._state, trial._context, due, self._refiner)

    def add(self, settings: Mapping[str, Any], cost: float, elapsed: Any = None, context: Any = None) -> None:
        """Learn from a trial that was run earlier or by hand. Add the oldest first.

        Args:
            settings: A value for each knob.
            cost: In the unit that `tell` is given. NaN or infinity is a failure.
            elapsed: The seconds that it took, or those of each tick. Without it, the trial says nothing about
                time. Its misses are not held against the miss rate.
            context: As for `ask`.

        Raises:
            InputError: If a knob has no such value, or `allowed` rejects the settings.
        """
        cost = checks.checked_cost(cost)
        ticks = np.zeros(0) if elapsed is None else checks.checked_times(elapsed)
        point = _NO_CONTEXT if context is None else checks.checked_context(context)
        with self._lock:
            row = self._checked_row("add", settings)
            if len(point) != self._features:
                self._adopt(len(point))
            state, budget = self._state, ["ticks", "misses", "slack", "open"]
            before, self._latest = state.status[budget].copy(), point
            due = self._record(state, self._number(row), point, cost, ticks)
            state.status[budget] = before
            if not self._paper:
                cell = int(locate(state.partition.nodes, COST, point))
                self._unfitted[cell], state.surfaces[cell]["spent"] = point, 0.0
                if state.surfaces[cell]["unfitted"] > state.surfaces[cell]["patience"]:
                    updating.refit(state, point, due, self._refiner)

    def best(self, context: Any = None) -> Settings:
        """The best settings by what is known, or the quickest if none meets the deadline.

        With ranges or `max_step`, they are ones that have been tried.

        Args:
            context: As for `ask`. By default, the latest one.

        Returns:
            A value for each knob, by its name.
        """
        with self._lock:
            setting = self._verdict(context)[0]
            if self._refiner:
                return self._space.decode(self._state.values[setting].tolist())
            return self._space.settings[setting].copy()

    @property
    def deadline(self) -> float | None:
        """The seconds that one tick may take, or None. It may be set or lifted at any time."""
        return self._deadline

    @deadline.setter
    def deadline(self, seconds: float | None) -> None:
        seconds = None if seconds is None else positive_number("deadline", seconds)
        if seconds is not None:
            if self._paper:
                raise InputError('strategy="paper" cannot keep a deadline; leave out one of the two')
            updating.rehearse(timed=True)
        with self._lock:
            state, was_timed, self._deadline = self._state, self._deadline is not None, seconds
            state.status[0]["deadline"] = seconds or math.inf
            if seconds and not was_timed and self.trials:  # Times were remembered, and not yet modelled.
                state.surfaces[TIME]["trials"] = np.count_nonzero(state.trials["ticks"])
                updating.settle_time(state)

    @property
    def allowed(self) -> Allowed | None:
        """With ranges, the function that settings must pass.

        A file cannot hold it, so assign it to a Matcher that was loaded. Until then, that Matcher warns, and
        keeps to settings that the function had passed.
        """
        return self._refiner.allowed if self._refiner else None

    @allowed.setter
    def allowed(self, function: Allowed) -> None:
        with self._lock:
            give_back(function, self._refiner, self._space, self._state)

    @property
    def feasible(self) -> bool:
        """False while no setting meets the deadline."""
        return self._verdict(None)[1]

    @property
    def trials(self) -> int:
        """How many trials have been told or added."""
        return int(self._state.status[0]["trials"])

    @property
    def missed(self) -> float:
        """The share of all ticks so far, from 0 to 1, that missed the deadline."""
        status = self._state.status[0]
        return float(status["misses"] / max(1, status["ticks"]))

    @property
    def cells(self) -> int:
        """The number of regions into which it has split the context space."""
        return int(self._state.partition.size[0]) // 2

    def results(self, context: Any = None) -> list[summary.Result]:
        """What each setting tried since the cost last changed has cost, and how long it takes.

        Args:
            context: As for `ask`. It picks the region, and is by default the latest one.

        Returns:
            A record for each setting, cheapest first.
        """
        with self._lock:
            self._catch_up()
            return summary.results(self._space, self._state, self._point(context))

    def plot(
        self, path: storage.PathLike | None = None, *, axes: "Axes | None" = None, context: Any = None
    ) -> "Figure":
        """Draw each setting's cost against its time, with the deadline marked.

        Args:
            path: Where to save the picture, in the format that its suffix names.
            axes: Matplotlib axes to draw on. By default, those of a new figure.
            context: As for `results`.

        Returns:
            The Matplotlib figure.
        """
        from dynamatch.matching.plotting import plot_results  # Matplotlib is slow to import.

        return plot_results(
            path, axes, self.results(context), self.best(context), self._deadline, self._miss_rate
        )

    def save(self, path: storage.PathLike) -> None:
        """Write a file from which `dm.load` resumes exactly. Trials that are open cannot be told to the copy.

        Args:
            path: The file, which is replaced whole or not at all.

        Raises:
            InputError: If a knob lists values that are not plain data, such as functions.
        """
        saving.require_plain(self._space.knobs)
        super().save(path)

    def snapshot(self) -> storage.Saved:
        """All that it knows, as plain data."""
        with self._lock:
            self._catch_up()
            contents = saving.contents(self._space, self._state) | {
                "deadline": self._deadline,
                "miss_rate": self._miss_rate,
                "max_step": self._max_step,
                "strategy": "paper" if self._paper else "bayesian",
                "needs_allowed": bool(self._refiner and (self._refiner.missing or self.allowed is not None)),
                "features": self._features,
                "context": self._latest.copy(),
            }
            if self._paper:
                contents["q_values"] = self._paper.values.copy()
            return storage.split_contents("Matcher", contents)

    def unsaved(self) -> dict[str, Any]:
        """With ranges, the function `allowed`."""
        return {"_refiner": self._refiner and copy.copy(self._refiner)}

    @classmethod
    def restore(cls, saved: storage.Saved) -> "Matcher":
        """The matcher that `dm.load` has read."""
        saved = from_format_1(saved) if saved.version == 1 else saved
        matcher, fields, space = cls.__new__(cls), saved.fields, saving.restore_space(saved)
        matcher._set_up(
            space, fields["deadline"], fields["miss_rate"], 0, fields["max_step"], fields["strategy"]
        )
        if fields["features"] is not None:
            matcher._adopt(whole_number("features", fields["features"], 0, MAX_FEATURES))
        matcher._latest, state = saved.array("context", np.float64, (matcher._features or 0,)), matcher._state
        if matcher._refiner:
            matcher._refiner.missing = bool(fields["needs_allowed"])
            saving.restore_settings(saved, state)
        if matcher._paper:
            matcher._paper.values[:] = saved.array("q_values", np.float64, matcher._paper.values.shape)
        else:
            candidates.describe(state, 0, int(state.status[0]["settings"]))
        saving.restore_state(saved, state)
        storage.require(fields["features"] is not None or not matcher.trials, "its trials have no features")
        return matcher

    def __repr__(self) -> str:
        notes = [f"Note: {MISSING}."] if self._refiner and self._refiner.missing else []
        return "\n".join(summary.overview(self, self._space, self._state, self._latest, notes))

    def _checked_row(self, name: str, settings: object) -> np.ndarray:
        row = self._space.encode(name, settings)
        if not (self._refiner.allows(row) if self._refiner else self._space.number(row) >= 0):
            raise InputError(f"{name} has the settings {settings!r}, which allowed= rejects")
        return row

    def _number(self, row: np.ndarray) -> int:
        return candidates.admit(self._state, row) if self._refiner else self._space.number(row)

    def _catch_up(self) -> None:
        """Fit what was added. Trials may come in any number at once, so this waits until they are needed."""
        while self._unfitted:
            updating.settle(self._state, self._unfitted.popitem()[1], self._refiner)

    def _verdict(self, context: Any) -> tuple[int, bool]:
        with self._lock:
            if self._unfitted:
                self._catch_up()
            return self._recommend(self._state, self._point(context))

    def _point(self, context: Any) -> np.ndarray:
        if context is None:
            return self._latest
        point = checks.checked_context(context)
        checks.require_features(len(point), self._features)
        return point if self._features else _NO_CONTEXT

    def _adopt(self, features: int) -> None:
        checks.require_features(features, self._features)
        if features and self._paper:
            raise InputError('strategy="paper" has no use for a context; leave out one of the two')
        self._features = features
        if features:
            updating.rehearse(features=1)
            self._state = with_context(self._state, features)
