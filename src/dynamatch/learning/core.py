"""What drivers and training need from a learner, whichever way it holds its values."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from dynamatch.description import Description
from dynamatch.jit import function_pointer, pin, specialised
from dynamatch.learning.actions import Actions
from dynamatch.learning.drivers import loops
from dynamatch.learning.drivers.checks import explain
from dynamatch.learning.policy import Policy
from dynamatch.learning.sensors import Sensors
from dynamatch.storage import Saved


class Core(ABC):
    """A pinned `state`, with a module whose `turn` kernel changes it: see `drivers.loops`.

    `latest` is the greedy policy, which follows further learning. `state.random` is its random state.
    """

    name: str  # In saved files.
    latest: Policy

    def __init__(self, sensors: Sensors, actions: Actions, kernels: ModuleType, state: Any) -> None:
        self.sensors, self.actions, self.kernels, self.state = sensors, actions, kernels, pin(state)
        self._turn = specialised(kernels.turn, self.state, self.new_batch(1), 0, short_loops=True)

    def turn(self, batch: loops.Batch, orders: int) -> None:
        """Learn from each stream's step, choose its next action, or both. A bad number changes nothing."""
        if not self._turn(self.state, batch, orders):
            explain(batch, self.sensors)

    def trainer(self) -> tuple[Any, ...]:
        """The kernel that runs `loops.train` for this learner, and its arguments before the world."""
        return loops.train_by_pointer, self._turn_pointer, self.state

    @cached_property
    def _turn_pointer(self) -> loops.Turn:
        return pin(loops.Turn(function_pointer(self.kernels.turn, (self.state, self.new_batch(1), 0), True)))

    def new_batch(self, streams: int) -> loops.Batch:
        """Room for one step of each stream."""
        return loops.new_batch(streams, self.actions.size, self.sensors.limits)

    def draw_seed(self) -> int:
        """A seed for an env, from the learner's own random state, so that a loaded agent draws the same."""
        words = np.random.SeedSequence(int(self.state.random[0])).generate_state(2, np.uint64)
        self.state.random[0] = words[0]
        return int(words[1]) % 2**30

    @property
    def hold(self) -> int:
        """The steps that one decision usually lasts."""
        return 1

    @property
    def largest_reward(self) -> float:
        """The most that a reward is believed to be, either way, unless it ends an episode."""
        return math.inf

    def reserve(self, steps: int) -> None:  # noqa: B027
        """Make room for this many more steps, since kernels cannot allocate. It may replace `state`."""

    @abstractmethod
    def arrange(self, streams: int, effort: float) -> None:
        """Get ready for this many envs at once, and to spend this share of the usual work on each step."""

    @property
    @abstractmethod
    def steps(self) -> int:
        """The steps learned from."""

    @property
    @abstractmethod
    def cells(self) -> int:
        """The cells that hold values."""

    @property
    @abstractmethod
    def time_constant(self) -> float:
        """T, in the unit of the durations."""

    @abstractmethod
    def visited(self) -> np.ndarray:
        """(n, sensors): points where it has been."""

    def visited_masks(self) -> np.ndarray:
        """(n, levels): what was allowed at each of those. It has no columns if no mask is known."""
        return np.zeros((len(self.visited()), 0), bool)

    def without_outliers(self, readings: np.ndarray) -> np.ndarray:
        """(..., readings), with any that it takes for a glitch moved to the edge of the usual range."""
        return readings

    @abstractmethod
    def freeze(self) -> Policy:
        """A copy of the latest policy, which learning no longer changes."""

    @abstractmethod
    def describe(self, policy: Policy, subject: str | None, summary: list[str]) -> Description:
        """One of its policies as plain data, for export."""

    @abstractmethod
    def contents(self, best: Policy | None) -> dict[str, Any]:
        """Arrays and JSON values: all that is needed to carry on, and a frozen policy if there is one."""

    @abstractmethod
    def restore(self, saved: Saved, with_best: bool) -> Policy | None:
        """Take on the state that `contents` gave, checking it, and return the frozen policy."""
