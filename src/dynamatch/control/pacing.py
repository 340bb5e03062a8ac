"""Dynamics matching (Ogawa et al.): a Matcher picks how far to look ahead, from the time that steps take."""

import numpy as np

from dynamatch.control.recipe import RECIPE
from dynamatch.matching.matcher import Matcher


class Pacer:
    """Chooses a rung from a ladder of settings, on which each controls worse than the one before."""

    def __init__(self, rungs: int, deadline: float) -> None:
        # A plant's error depends more on its set points than on the rung, so the cost is the known order.
        self._matcher = Matcher({"rung": range(rungs)}, deadline=deadline, seed=0, start={"rung": 0})
        self._trial, self._times, self._count = self._matcher.ask(), np.zeros(RECIPE.ticks), 0

    @property
    def feasible(self) -> bool:
        """False while no rung keeps the deadline."""
        return self._matcher.feasible

    def after(self, seconds: float) -> int:
        """Note a step's time, and return the rung for the next."""
        self._times[self._count] = seconds
        self._count = (self._count + 1) % len(self._times)
        if self._count == 0:
            self._matcher.tell(self._trial, float(self._trial.settings["rung"]), elapsed=self._times)
            self._trial = self._matcher.ask()
        return self._trial.settings["rung"]
