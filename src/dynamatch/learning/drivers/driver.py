"""What every driver offers: practice for a learner, and episodes of a fixed policy."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from dynamatch.errors import InputError
from dynamatch.learning.core import Core
from dynamatch.learning.drivers.loops import Batch
from dynamatch.learning.sensors import MAX_MAGNITUDE, Sensors

NO_LIMIT_CUTOFF = 10_000  # Steps after which an episode is ended, if the env declares no limit.
_SMALL_BUDGET = 300_000
_NUMBERS = (float, int, np.floating, np.integer)


class Episode(NamedTuple):
    """One episode of a fixed policy."""

    total: float
    discounted: float
    steps: int
    ended: bool  # False if it was cut off before the env ended it.


class Driver(ABC):
    """Steps an env, and counts every step."""

    width = 1  # The env steps that are taken at once.
    chunk = 256  # Steps between progress reports; a kernel cannot be interrupted.

    def __init__(self, env: Any, observation_space: Any, action_space: Any, limit: int | None) -> None:
        self.env, self.observation_space, self.action_space = env, observation_space, action_space
        self.limit = limit  # The steps in an episode at most, if the env says.
        self.steps = 0
        self._seed: int | None = None  # Set while practice has no episode in progress.

    def check_fits(self, owner: Any) -> None:
        """Refuse a core or a policy that was made for other spaces."""
        owner.sensors.check_fits(self.observation_space)
        owner.actions.check_fits(self.action_space)

    def effort(self, budget: int | None) -> float:
        """The share of the usual replay that suits the cost of this env's steps."""
        return 1.0

    @staticmethod
    def _affordable_effort(effort: float, budget: int | None) -> float:
        """Less replay needs more steps, so a small budget gets more of it however cheap its steps are."""
        return min(1.0, max(effort, _SMALL_BUDGET / budget if budget else 0.0))

    def restart(self, seed: int) -> None:
        """Have practice begin with a new episode. This is needed at first, and after `play`."""
        self._seed = seed

    @abstractmethod
    def practise(self, core: Core, steps: int) -> list[float]:
        """Explore and learn for up to `steps`. Return the sums of the episodes that ended."""

    @abstractmethod
    def play(self, policy: Any, seed: int, steps: int, time_constant: float) -> list[Episode]:
        """Play one episode, or several at once, of up to `steps` each. Their seeds count up from `seed`."""


def checked_outcome(reward: Any, duration: Any) -> tuple[float, float]:
    """A step's reward and duration as floats, or the error that names what is wrong with them."""
    if isinstance(reward, _NUMBERS) and isinstance(duration, _NUMBERS):
        reward, duration = float(reward), float(duration)
        if abs(reward) <= MAX_MAGNITUDE and 0 < duration <= MAX_MAGNITUDE:
            return reward, duration
    reward, duration = _one_number("reward", reward), _one_number("duration", duration)
    if duration <= 0:
        raise InputError(f"the duration of a step must be positive, got {duration}")
    return reward, duration


def _one_number(name: str, value: Any) -> float:
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise InputError(f"the {name} must be one number, got {value!r}")
    if not abs(array.item()) <= MAX_MAGNITUDE:
        raise InputError(
            f"the {name} is {array.item()}: it must not be NaN, infinite or past {MAX_MAGNITUDE:g}"
        )
    return float(array.item())


def explain(batch: Batch, sensors: Sensors) -> None:
    """Raise the error for a batch that a kernel refused."""
    sensors.check(batch.points)
    real = batch.outcomes["real"]
    sensors.check(batch.arrivals[real])
    for outcome in batch.outcomes[real]:
        checked_outcome(outcome["reward"], outcome["duration"])
