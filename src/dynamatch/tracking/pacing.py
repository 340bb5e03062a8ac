"""Under a time budget, let a Matcher find how much planning fits in a frame."""

import math

import numpy as np

from dynamatch.matching.matcher import Matcher
from dynamatch.tracking.planner import ITERATIONS, LOOKAHEAD

_LOOKAHEADS = (1, 2, 4, 8, 16, LOOKAHEAD)
_ITERATIONS = (2, 6, ITERATIONS)
_TRIAL = 64  # Frames.


class Pacer:
    """Sets the loop's look-ahead and iterations, trial by trial, from the times that its steps take.

    More of either plans better, so that is the cost, and the Matcher's task is to keep the deadline.
    """

    def __init__(self, steering: np.void, lookahead: int | None, budget: float, seed: int | None) -> None:
        lookaheads = _LOOKAHEADS if lookahead is None else (lookahead,)
        start = {"lookahead": lookaheads[-1], "iterations": ITERATIONS}
        knobs = {"lookahead": lookaheads, "iterations": _ITERATIONS}
        self._steering, self._matcher = steering, Matcher(knobs, deadline=budget, seed=seed, start=start)
        self._start_trial()

    @property
    def lookahead(self) -> int:
        """The longest look-ahead that is known to fit."""
        return self._matcher.best()["lookahead"]

    def count(self, seconds: float) -> None:
        """Note the time that a step took. If that ends a trial, begin the next."""
        self._ticks.append(seconds)
        if len(self._ticks) == _TRIAL:
            effort = (1 + self._trial.settings["lookahead"]) * self._trial.settings["iterations"]
            self._matcher.tell(self._trial, -math.log(effort), elapsed=self._ticks)
            self._start_trial()

    def _start_trial(self) -> None:
        self._trial = self._matcher.ask()
        self._ticks: list[float] = []
        for name, value in self._trial.settings.items():
            self._steering[name] = value
