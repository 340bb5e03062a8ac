"""What every driver offers: practice for a learner, and episodes of a fixed policy."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from dynamatch.learning.core import Core

NO_LIMIT_CUTOFF = 10_000  # Steps after which an episode is ended, if the env declares no limit.
FULL_EFFORT_ENVS = 16  # A vector env with more than this gets less replay for each step.
_SMALL_BUDGET = 300_000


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
