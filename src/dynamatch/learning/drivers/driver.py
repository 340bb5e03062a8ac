"""What every driver offers: training for a learner, and episodes of a fixed controller."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces

from dynamatch.controller import Controller
from dynamatch.learning.core import Core

if TYPE_CHECKING:
    from dynamatch.learning.supervisor import Supervisor

NO_LIMIT_CUTOFF = 10_000  # Steps after which an episode is ended, if the env declares no limit.
FULL_EFFORT_ENVS = 16  # A vector env with more than this gets less replay for each step.
_SMALL_BUDGET = 300_000
Watch = Callable[[np.ndarray, np.ndarray, np.ndarray], None]


class Episode(NamedTuple):
    """One episode of a fixed controller."""

    total: float
    discounted: float
    steps: int
    ended: bool  # False if it was cut off before the env ended it.
    terminated: bool = False
    travel: float = np.nan  # The summed changes of a Box action, as a mean share of its ranges.


class Driver(ABC):
    """Steps an env, and counts every step."""

    width = 1  # The env steps that are taken at once.
    chunk = 256  # Steps between progress reports; a kernel cannot be interrupted.

    def __init__(self, env: Any, observation_space: Any, action_space: Any, limit: int | None) -> None:
        self.env, self.observation_space, self.action_space = env, observation_space, action_space
        self.limit = limit  # The steps in an episode at most, if the env says.
        self.steps = 0
        self.continuous = isinstance(action_space, spaces.Box)
        self._seed: int | None = None  # Set while training has no episode in progress.

    def check_fits(self, controller: Controller) -> None:
        """Refuse a controller that was made for other spaces."""
        controller.check_fits(self.observation_space, self.action_space)

    def effort(self, budget: int | None) -> float:
        """The share of the usual replay that suits the cost of this env's steps."""
        return 1.0

    @staticmethod
    def _affordable_effort(effort: float, budget: int | None) -> float:
        """Less replay needs more steps, so a small budget gets more of it however cheap its steps are."""
        return min(1.0, max(effort, _SMALL_BUDGET / budget if budget else 0.0))

    def _share_of_range(self, changes: np.ndarray) -> Any:
        """The mean of (..., actions) changes over their ranges. An action with no range is still."""
        if not self.continuous:
            return np.full(changes.shape[:-1], np.nan)
        ranges = np.ravel(self.action_space.high).astype(np.float64) - np.ravel(self.action_space.low)
        return (changes / np.where(ranges > 0, ranges, np.inf)).mean(axis=-1)

    def restart(self, seed: int) -> None:
        """Have training begin with a new episode. This is needed at first, and after `play`."""
        self._seed = seed

    @abstractmethod
    def train(self, core: Core, steps: int, supervisor: "Supervisor | None" = None) -> list[float]:
        """Explore and learn for up to `steps`. Return the sums of the episodes that ended."""

    @abstractmethod
    def play(
        self, controller: Controller, seed: int, steps: int, time_constant: float, watch: Watch | None = None
    ) -> list[Episode]:
        """Play one episode, or several at once, of up to `steps` each. Their seeds count up from `seed`.

        Before each step of a `Fitted` controller, `watch` is shown rows of points, masks and actions.
        """
