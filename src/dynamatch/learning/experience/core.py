"""The part of a `Core` that its buffer answers for."""

import math
from abc import ABC

import numpy as np

from dynamatch.learning.core import Core
from dynamatch.learning.experience.buffer import CAPACITY, Buffer, new_streams, oldest, stored
from dynamatch.learning.experience.tuning import TUNING


class ReplayCore(Core, ABC):
    """A core whose state has a `buffer`."""

    @property
    def buffer(self) -> Buffer:
        """The steps in memory."""
        return self.state.buffer

    def arrange(self, streams: int, effort: float) -> None:
        if streams != len(self.buffer.streams.records):
            fresh = new_streams(streams, self.sensors.size, self.actions.size)
            self.state = self.state._replace(buffer=self.buffer._replace(streams=fresh))

    @property
    def hold(self) -> int:
        return self.buffer.status["hold"].item()

    @property
    def steps(self) -> int:
        return self.buffer.status["steps"].item()

    @property
    def time_constant(self) -> float:
        return self.buffer.status["time_constant"].item()

    @property
    def largest_reward(self) -> float:
        return TUNING.reward_fence * self.buffer.status["second_reward"].item() or math.inf

    def visited(self) -> np.ndarray:
        return self.buffer.points[: stored(self.buffer), : self.sensors.size].copy()

    def visited_masks(self) -> np.ndarray:
        masks = self.buffer.masks[: stored(self.buffer)]
        known = self.buffer.entries["masked"][: len(masks)] & masks.any(axis=1)
        return masks | ~known[:, None] if known.any() else masks[:, :0]

    def without_outliers(self, readings: np.ndarray) -> np.ndarray:
        signals = self.buffer.signals[: self.sensors.readings]
        usual, widths = np.clip(readings, signals["low"], signals["high"]), signals["high"] - signals["low"]
        return np.where(np.abs(readings - usual) > TUNING.fence * widths, usual, readings)

    def demonstrations(self) -> tuple[np.ndarray, np.ndarray]:
        """The points from which demonstrated transitions start, and their actions."""
        buffer = self.buffer
        entries = buffer.entries[: stored(buffer)]
        shown = np.flatnonzero(
            entries["demonstrated"] & (entries["steps"] > 0) & (entries["previous"] >= oldest(buffer))
        )
        starts = entries["previous"][shown] % CAPACITY
        return buffer.points[starts, : self.sensors.size], buffer.actions[shown]
