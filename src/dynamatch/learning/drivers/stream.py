"""One sequence of steps, handed over from Python: by a user's own loop, or by the driver of an Env."""

from typing import Any

import numpy as np

from dynamatch.learning.core import Core
from dynamatch.learning.drivers.checks import checked_outcome
from dynamatch.learning.drivers.loops import DECIDE, UPDATE, Batch, with_masks
from dynamatch.learning.history import History
from dynamatch.learning.supervisor import Supervisor

Outcome = tuple[Any, Any, Any, Any]  # The reward, duration, termination and truncation, as they were given.


class Stream:
    """Holds the step in hand, in a batch of one.

    `command` is what the learner asked for and `applied` what was left of that after any rate limits, which
    the learner takes to be part of the plant.
    """

    def __init__(self, core: Core) -> None:
        self._core, self._sensors, self._actions = core, core.sensors, core.actions
        self._history = core.sensors if isinstance(core.sensors, History) else None
        self._use(core.new_batch(1))
        self.applied = np.zeros_like(self.command) if self._history else self.command
        self.in_episode = False  # `point` follows on from earlier steps.
        self.demonstrated = False

    def locate(self, readings: np.ndarray, mask: Any) -> None:
        """Say where the plant is now, and what it allows."""
        if self._history and self.in_episode:
            self.point[: len(readings)] = readings
        else:
            self.point[:] = self._sensors.start(readings)
        if mask is not None or self._masked:
            self._set_mask("masks", mask, needed=True)

    def decide(self, observation: Any, supervisor: Supervisor | None, proposed: bool = False) -> Any:
        """The action to try from there. The learner may have `proposed` one already."""
        if not proposed:
            self._core.turn(self.batch, DECIDE)
        self.demonstrated = False
        if supervisor:
            self.demonstrated = supervisor.steer(
                0, observation, self.point, self.batch.masks[0], self.command
            )
        if self._history:
            self.applied[:] = self.command
            self._history.limit(self.point, self.applied)
        return self._actions.action(self.applied)

    def update(self, readings: np.ndarray, mask: Any, outcome: Outcome, orders: int) -> float:
        """Learn from what came of the action, and move on. Return the reward as a float."""
        reward, duration, terminated, truncated = outcome
        reward, duration = checked_outcome(reward, duration)
        self.batch.outcomes[0] = (
            reward,
            duration,
            bool(terminated),
            bool(truncated),
            True,
            self.demonstrated,
        )
        self._arrival[:] = self._sensors.advance(self.point, self.applied, readings)
        if mask is not None or self._masked:
            self._set_mask("next_masks", mask, needed=orders != UPDATE)
        self._core.turn(self.batch, orders)
        self.in_episode = not (terminated or truncated)
        if self._history:
            self._history.note_duration(duration)
        return reward

    def _set_mask(self, name: str, mask: Any, needed: bool) -> None:
        flags = np.ones(1, bool) if mask is None else self._actions.mask(mask, needed)
        if not self._masked:
            self._use(with_masks(self.batch, len(flags)))
        getattr(self.batch, name)[0] = flags

    def _use(self, batch: Batch) -> None:
        self.batch, self._masked = batch, batch.masks.size > 0
        self.point, self.command, self._arrival = batch.points[0], batch.actions[0], batch.arrivals[0]
