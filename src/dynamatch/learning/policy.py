"""A rule from observations to actions, in a form that the drivers can run compiled."""

import copy
from types import ModuleType
from typing import Any

import numpy as np

from dynamatch.jit import specialised
from dynamatch.learning.actions import Actions
from dynamatch.learning.sensors import Sensors


class Policy:
    """`data`, with a module whose `choose` and `play` kernels read it: see `drivers.loops`."""

    def __init__(self, sensors: Sensors, actions: Actions, kernels: ModuleType, data: Any) -> None:
        self.sensors, self.actions, self.kernels, self.data = sensors, actions, kernels, data
        self._choose = specialised(
            kernels.choose, data, np.empty(0), np.empty(0, np.int64), sensors.limits, short_loops=True
        )

    def with_data(self, data: Any) -> "Policy":
        """A policy over other data of the same types. Making a new one takes longer than an episode can."""
        policy = copy.copy(self)
        policy.data = data
        return policy

    def act(self, observation: Any) -> Any:
        """The best action."""
        choice = np.empty(self.actions.size, np.int64)
        self._decide(self.sensors.point(observation), choice)
        return self.actions.action(choice)

    def value(self, observation: Any) -> float:
        """The discounted return expected."""
        return self._decide(self.sensors.point(observation), np.empty(self.actions.size, np.int64))

    def choices(self, points: np.ndarray) -> np.ndarray:
        """(n, heads) best choices for (n, sensors) points."""
        flat = np.ascontiguousarray(points, np.float64).reshape(-1, self.sensors.size).ravel()
        choices = np.empty((len(flat) // self.sensors.size, self.actions.size), np.int64)
        if len(choices):
            self._decide(flat, choices.ravel())
        return choices

    def _decide(self, points: np.ndarray, choices: np.ndarray) -> float:
        value = self._choose(self.data, points, choices, self.sensors.limits)
        if value != value:
            self.sensors.check(points.reshape(-1, self.sensors.size))
        return value
