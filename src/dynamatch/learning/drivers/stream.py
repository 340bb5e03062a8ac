"""One sequence of steps, handed over from Python: by a user's own loop, or by the driver of an Env."""

from typing import Any

from dynamatch.learning.core import Core
from dynamatch.learning.drivers.checks import checked_outcome
from dynamatch.learning.drivers.loops import ADVISED, DECIDE


class Stream:
    """Holds the step in hand. `point`, `choice` and `arrival` are views that a caller fills."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._batch = core.new_batch(1)
        self.point, self.choice, self.arrival = (
            self._batch.points[0],
            self._batch.choices[0],
            self._batch.arrivals[0],
        )

    def set_outcome(self, reward: Any, duration: Any, terminated: Any, truncated: Any) -> float:
        """Note how the step went, and return its reward as a float."""
        reward, duration = checked_outcome(reward, duration)
        self._batch.outcomes[0] = (reward, duration, bool(terminated), bool(truncated), True)
        return reward

    def turn(self, orders: int) -> None:
        """Learn from the step, choose the next action, or both."""
        self._core.turn(self._batch, orders)

    def explore(self, observation: Any) -> Any:
        """The action to try."""
        core = self._core
        self.point[:] = core.sensors.point(observation)
        if not (guide := core.guide):
            self.turn(DECIDE)
            return core.actions.action(self.choice)
        core.sensors.check(self.point)
        action, advised = guide.advise(observation, self.point)
        self.choice[:] = advised
        self.turn(DECIDE | ADVISED)
        return action if self.choice.tolist() == advised else core.actions.action(self.choice)
