"""`explore` and `observe`: learning in a loop that the user runs."""

from typing import Any

import numpy as np

from dynamatch.errors import InputError
from dynamatch.learning.drivers.loops import UPDATE
from dynamatch.learning.drivers.stream import Outcome, Stream
from dynamatch.learning.supervisor import Supervisor


class OwnLoop:
    """Pairs each `observe` with the `explore` before it, if there was one."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor, self._core = supervisor, supervisor.core
        self.stream, self._history = Stream(supervisor.core), supervisor.policy.history
        self.explored = False  # The step in hand was chosen here,
        self.steered = False  # and the supervisor saw it.
        self.mask: np.ndarray | None = None
        self._shown: Any = None  # The latest object that held an observation.
        self._several = False  # More than one `explore` is unanswered, as when one agent serves two plants.

    def explore(self, observation: Any, mask: Any) -> Any:
        """The action to try."""
        supervisor, stream, point = self._supervisor, self.stream, self.stream.point.tobytes()
        flags = None if mask is None else self._core.actions.mask(mask)
        if steered := supervisor.best is not None or supervisor.guards:
            supervisor.check_ready()
        try:
            stream.locate(self._core.sensors.point(observation), flags)
            action = stream.decide(observation, supervisor if steered else None)
        except InputError:
            stream.point[:] = np.frombuffer(point)
            raise
        self._several = self.explored
        self.explored, self.steered, self.mask, self._shown = True, steered, flags, observation
        return action

    def observe(
        self, observation: Any, action: Any, following: Any, next_mask: Any, outcome: Outcome
    ) -> None:
        """Learn from a step."""
        core, stream, supervisor = self._core, self.stream, self._supervisor
        readings, arrival = core.sensors.point(observation), core.sensors.point(following)
        vector, mask = core.actions.vector(action), self.mask if self.explored else None
        if self._was_overwritten(observation, following, readings, arrival):
            readings = stream.point[: len(readings)].copy()
        if mask is not None and next_mask is None:
            next_mask = np.zeros_like(mask)  # Not known until the next `explore`.
        # For a step that is refused. Bytes are quicker to take than copies.
        in_hand = stream.point.tobytes(), stream.command.tobytes(), stream.applied.tobytes()
        demonstrated = stream.demonstrated
        try:
            stream.locate(readings, mask)
            if not (self.explored and self._is_as_issued(vector)):
                stream.command[:] = stream.applied[:] = vector
                stream.demonstrated = False
            core.reserve(1)
            start = stream.point.copy() if self._history else readings
            reward = stream.update(arrival, next_mask, outcome, UPDATE)
        except InputError:
            stream.point[:], stream.command[:], stream.applied[:] = map(np.frombuffer, in_hand)
            stream.demonstrated = demonstrated
            raise
        if self._history:  # So that `act` can take over a running plant without a jump.
            self._history.last = (start, stream.applied.copy()) if stream.in_episode else None
        if in_round := self.explored and self.steered:
            supervisor.score(0, reward, not stream.in_episode)
        if supervisor.best:
            supervisor.review_age(in_round)
        self.explored, self._shown = False, following

    def _is_as_issued(self, vector: list[float]) -> bool:
        if not (self.stream.demonstrated or self._history):
            return False  # It makes no difference.
        return vector == self._core.actions.vector(self._core.actions.action(self.stream.applied))

    def _was_overwritten(
        self, observation: Any, following: Any, readings: np.ndarray, arrival: np.ndarray
    ) -> bool:
        """Whether a driver has refilled the observation's array, so that only our copy is right."""
        if self.explored:
            return observation is self._shown or (
                not self._several and readings.tobytes() == arrival.tobytes()
            )
        return self.stream.in_episode and observation is following is self._shown
