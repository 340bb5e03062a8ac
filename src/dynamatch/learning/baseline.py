"""A user's own controller, from which an agent starts."""

import copy
from typing import Any

import numpy as np

from dynamatch.controller import Controller
from dynamatch.errors import InputError
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.policy import Fitted
from dynamatch.learning.sensors import Sensors


class Baseline(Fitted):
    """`source`, held to the agent's bounds, masks and rate limits, and to its levels if it `rounds`.

    A file cannot hold a function, so a loaded one has no source until the user gives it back.
    """

    def __init__(self, sensors: Sensors, actions: Actions, source: Controller | None, rounds: bool) -> None:
        super().__init__(sensors, actions)
        self.source, self.rounds = source, rounds

    def reset(self) -> None:
        super().reset()
        if self.source:
            self.source.reset()

    def replica(self) -> "Baseline":
        source = self.source and self.source.replica()
        return Baseline(copy.copy(self.sensors), self.actions, source, self.rounds)

    def act(self, observation: Any, mask: Any = None) -> Any:
        point = self.point_of(observation)
        self.sensors.check(point)
        return self._issue(point, self.advice(observation, mask))

    def advice(self, observation: Any, mask: Any) -> np.ndarray:
        """Its action as a vector, before any limit on its rate."""
        flags = None if mask is None else self.actions.mask(mask)
        action = self.checked_source().act(observation, flags)
        try:
            vector = np.array(self.actions.vector(action))
        except InputError as error:
            raise InputError(f"the baseline gave a bad action: {error}") from None
        if flags is not None and isinstance(self.actions, Levels):
            return self.actions.nearest_allowed(vector, flags)
        return self.actions.nearest(vector) if self.rounds else vector

    def checked_source(self) -> Controller:
        """Its source, or else the error that asks for it."""
        if self.source is None:
            raise InputError(
                "this agent acts by its baseline, and a file cannot hold a function: give it back, with "
                "agent.baseline = your_function"
            )
        return self.source
