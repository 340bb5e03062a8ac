"""Dynamics matching (Ogawa et al.): a Matcher picks how far to look ahead, from the time that steps take."""

import numpy as np

from dynamatch.control.recipe import RECIPE
from dynamatch.matching.matcher import Matcher
from dynamatch.matching.trial import Trial


class Pacer:
    """Chooses a rung from a ladder of settings, on which each controls worse than the one before."""

    def __init__(self, rungs: int, deadline: float) -> None:
        # A plant's error depends more on its set points than on the rung, so the cost is the known order.
        self._matcher = Matcher({"rung": list(range(rungs))}, deadline=deadline, seed=0, start={"rung": 0})
        self._trial: Trial | None = None  # None while the top rung keeps the deadline: no other beats it.
        self._rung, self._times, self._count = 0, np.zeros(RECIPE.ticks), 0

    @property
    def feasible(self) -> bool:
        """False while no rung keeps the deadline."""
        return self._matcher.feasible

    def after(self, seconds: float) -> int:
        """Note a step's time, and return the rung for the next."""
        self._times[self._count] = seconds
        self._count = (self._count + 1) % len(self._times)
        if self._count == 0:
            matcher = self._matcher
            if self._trial is None:
                matcher.add({"rung": 0}, cost=0.0, elapsed=self._times)
            else:
                matcher.tell(self._trial, cost=float(self._rung), elapsed=self._times)
            self._trial = None if matcher.feasible and matcher.best()["rung"] == 0 else matcher.ask()
            self._rung = self._trial.settings["rung"] if self._trial else 0
        return self._rung
