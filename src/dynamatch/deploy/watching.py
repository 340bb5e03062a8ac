"""Seeing each point that a policy visits, with any driver."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dynamatch.learning.drivers.compiled import CompiledDriver
from dynamatch.learning.drivers.driver import Driver
from dynamatch.learning.drivers.single import SingleDriver
from dynamatch.learning.policy import Policy


class Watched(Policy):
    """A policy that shows `see` the (n, sensors) points at which it is asked, before it answers."""

    def __init__(self, policy: Policy, see: Callable[[np.ndarray], None]) -> None:
        vars(self).update(vars(policy))
        self._policy, self._see = policy, see

    def act(self, observation: Any) -> Any:
        """The watched policy's action."""
        self._see(self.sensors.point(observation)[None])
        return self._policy.act(observation)

    def _decide(self, points: np.ndarray, choices: np.ndarray) -> float:
        self._see(points.reshape(-1, self.sensors.size).copy())
        return self._policy._decide(points, choices)


@contextmanager
def stepwise(driver: Driver) -> Iterator[Driver]:
    """A driver for the same env that comes back to Python for every step. Its steps count for both."""
    slower = SingleDriver(driver.env) if isinstance(driver, CompiledDriver) else driver
    slower.steps = driver.steps
    yield slower
    driver.steps = slower.steps
