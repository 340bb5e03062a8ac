"""An agent that still acts by its baseline, as a teacher for distilling."""

from typing import Any

import numpy as np

from dynamatch.errors import InputError
from dynamatch.learning.baseline import Baseline, scales_of
from dynamatch.learning.policy import Policy

_ANSWERS, _BATCH = 2048, 512


class Following(Policy):
    """Plays episodes by the baseline itself. Any other point gets the baseline's nearest answer.

    It has no compiled form, so it needs a `stepwise` driver.
    """

    def __init__(self, policy: Policy, baseline: Baseline) -> None:
        vars(self).update(vars(policy))
        self._baseline = baseline
        points, self._answers = baseline.sample(_ANSWERS)
        if not len(points):
            raise InputError(
                "this agent acts by its baseline, and has not yet seen it act: let it explore first"
            )
        self._centre, self._scales = points.mean(axis=0), scales_of(points)
        self._places = (points - self._centre) * self._scales
        self._halves = (self._places**2).sum(axis=1) / 2

    def act(self, observation: Any) -> Any:
        """The baseline's action."""
        return self._baseline.action(observation)

    def scores(self, points: np.ndarray) -> np.ndarray:
        """(n, levels): each level's loss, negated. A Box's grows with the distance from the answer."""
        chosen = self.choices(points).repeat(np.diff(self.actions.heads), axis=1)
        steps = np.abs(np.arange(chosen.shape[1]) - chosen).astype(float)
        return -(steps**2 if self.actions.continuous else np.minimum(steps, 1.0))

    def _decide(self, points: np.ndarray, choices: np.ndarray) -> float:
        places = (points.reshape(-1, self.sensors.size) - self._centre) * self._scales
        batches = np.split(places, range(_BATCH, len(places), _BATCH))
        nearest = [(batch @ self._places.T - self._halves).argmax(axis=1) for batch in batches]
        choices[:] = self._answers[np.concatenate(nearest)].ravel()
        return 0.0
