"""A controller in a form that the drivers can run compiled."""

import copy
from abc import ABC
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from dynamatch.controller import Controller
from dynamatch.jit import pin, specialised
from dynamatch.learning.actions import NO_MASK, Actions
from dynamatch.learning.history import History
from dynamatch.learning.sensors import Sensors

SomePolicy = TypeVar("SomePolicy", bound="Policy")


class Fitted(Controller, ABC):
    """A controller for given spaces. With a `History`, which holds its memory, `act` remembers each step."""

    def __init__(self, sensors: Sensors, actions: Actions) -> None:
        self.sensors, self.actions = sensors, actions
        self.history = sensors if isinstance(sensors, History) else None

    def reset(self) -> None:
        if self.history:
            self.history.last = None

    def check_fits(self, observation_space: Any, action_space: Any) -> None:
        self.sensors.check_fits(observation_space)
        self.actions.check_fits(action_space)

    def point_of(self, observation: Any) -> np.ndarray:
        """What `act` would see now."""
        readings, history = self.sensors.point(observation), self.history
        if not history:
            return readings
        return history.advance(*history.last, readings) if history.last else history.start(readings)

    def _issue(self, point: np.ndarray, vector: np.ndarray) -> Any:
        if self.history:
            self.history.limit(point, vector)
            self.history.last = point, vector
        return self.actions.action(vector)


class Policy(Fitted):
    """A function of a point: pinned `data`, with a module whose `choose` and `play` kernels read it."""

    def __init__(self, sensors: Sensors, actions: Actions, kernels: ModuleType, data: Any) -> None:
        super().__init__(sensors, actions)
        self.kernels, self.data = kernels, pin(data)
        self._choose = specialised(
            kernels.choose, self.data, np.empty(0), NO_MASK, np.empty(0), sensors.limits, short_loops=True
        )

    def with_data(self: SomePolicy, data: Any) -> SomePolicy:
        """A policy over other data of the same types. Making a new one takes longer than an episode can."""
        policy = copy.copy(self)
        policy.data = pin(data, like=self.data)
        return policy

    def act(self, observation: Any, mask: Any = None) -> Any:
        history, vector = self.history, np.empty(self.actions.size)
        point = self.point_of(observation) if history else self.sensors.point(observation)
        self._decide(point, NO_MASK if mask is None else self.actions.mask(mask), vector)
        return self._issue(point, vector) if history else self.actions.action(vector)

    def value(self, observation: Any) -> float:
        """The discounted return expected."""
        return self.value_at(self.point_of(observation))

    def value_at(self, point: np.ndarray) -> float:
        """The same, at a (sensors,) point."""
        return self._decide(point, NO_MASK, np.empty(self.actions.size))

    def actions_at(self, points: np.ndarray, masks: np.ndarray = NO_MASK) -> np.ndarray:
        """(n, actions) for (n, sensors) points and (n, levels) masks, before any limit on their rate."""
        flat = np.ascontiguousarray(points, np.float64).ravel()
        vectors = np.empty((len(flat) // self.sensors.size, self.actions.size))
        if len(vectors):
            self._decide(flat, np.ascontiguousarray(masks, bool).ravel(), vectors.ravel())
        return vectors

    def _decide(self, points: np.ndarray, masks: np.ndarray, vectors: np.ndarray) -> float:
        value = self._choose(self.data, points, masks, vectors, self.sensors.limits)
        if value != value:
            self.sensors.check(points.reshape(-1, self.sensors.size))
        return value
