"""A user's own controller, from which an agent starts."""

from typing import Any

import numpy as np

from dynamatch.controller import Controller
from dynamatch.errors import InputError
from dynamatch.learning.actions import Actions
from dynamatch.learning.policy import Fitted
from dynamatch.learning.sensors import Sensors


class Baseline(Fitted):
    """`source`, held to the agent's bounds and rate limits, and to its levels if it `rounds`.

    A file cannot hold a function, so a loaded one has no source until the user gives it back.
    """

    def __init__(self, sensors: Sensors, actions: Actions, source: Controller | None, rounds: bool) -> None:
        super().__init__(sensors, actions)
        self.source, self.rounds = source, rounds

    def reset(self) -> None:
        super().reset()
        if self.source:
            self.source.reset()

    def act(self, observation: Any, mask: Any = None) -> Any:
        point = self.point_of(observation)
        self.sensors.check(point)
        return self._issue(point, self.advice(observation, mask))

    def advice(self, observation: Any, mask: Any) -> np.ndarray:
        """Its action as a vector, before any limit on its rate."""
        if self.source is None:
            raise InputError(
                "this agent acts by its baseline, and a file cannot hold a function: give it back, with "
                "agent.baseline = your_function"
            )
        vector = np.array(self.actions.vector(self.source.act(observation, mask)))
        return self.actions.nearest(vector) if self.rounds else vector
