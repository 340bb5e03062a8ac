"""A user's own controller, which drives at first, and what stands in for it once the agent is loaded.

A file cannot hold a function, so it holds the answers that the function gave. The function is never asked
about made-up observations, since it may have a state of its own, such as an integrator.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dynamatch.errors import InputError
from dynamatch.learning.actions import Actions
from dynamatch.learning.sensors import MAX_MAGNITUDE, Sensors
from dynamatch.storage import Saved, require

_MOST_ANSWERS = 1 << 14
_NEIGHBOURS = 64
_RIDGE = 1e-3


def scales_of(points: np.ndarray) -> np.ndarray:
    """One over each sensor's deviation, or 0 where it has none."""
    spread = points.std(axis=0) if len(points) else np.zeros(points.shape[1])
    return 1 / np.where(spread > 0, spread, np.inf)


class Baseline:
    """`function`, or else its answers. With `any_level`, its Box actions are not rounded to the levels."""

    def __init__(
        self, sensors: Sensors, actions: Actions, function: Callable[[Any], Any] | None, any_level: bool
    ) -> None:
        self.function, self._any_level = function, any_level
        self._sensors, self._actions = sensors, actions
        self._points = np.empty((_MOST_ANSWERS, sensors.size))
        self._answers = np.empty((_MOST_ANSWERS, actions.size))
        self._kept, self._asked, self._stride = 0, 0, 1
        # For the stand-in: one over each sensor's deviation, and the points in those units.
        self._scales = self._scaled = np.empty(0)

    def action(self, observation: Any) -> Any:
        """Its action, as that is to be applied."""
        return self._advice(observation)[0]

    def advise(self, observation: Any, point: np.ndarray) -> tuple[Any, list[int]]:
        """Its action while the agent explores, which is remembered, and the choice that this counts as."""
        action, choice = self._advice(observation)
        if self.function is not None:
            self._remember(point, action)
        return action, choice

    def sample(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `most` evenly spaced points at which it was asked, and the choices that it made there."""
        rows = range(0, self._kept, 1 + self._kept // most)
        return self._points[rows], np.array([self._actions.choice(self._answers[row]) for row in rows])

    def arrays(self) -> dict[str, np.ndarray]:
        """What a file needs."""
        return {
            "baseline_points": self._points[: self._kept],
            "baseline_answers": self._answers[: self._kept],
            "baseline_any_level": np.array([self._any_level]),
        }

    @classmethod
    def restore(cls, saved: Saved, sensors: Sensors, actions: Actions) -> "Baseline | None":
        """The stand-in for the baseline that a saved agent had, if one still had a say."""
        if "baseline_points" not in saved.arrays:
            return None
        points = saved.array("baseline_points", np.float64, (None, sensors.size))
        answers = saved.array("baseline_answers", np.float64, (len(points), actions.size))
        sound = all((np.abs(each) <= MAX_MAGNITUDE).all() for each in (points, answers))
        require(sound and len(points) <= _MOST_ANSWERS, "its baseline's answers are impossible")
        baseline = cls(sensors, actions, None, bool(saved.array("baseline_any_level", np.bool_, (1,))[0]))
        baseline._kept = kept = len(points)
        baseline._points[:kept], baseline._answers[:kept] = points, answers
        baseline._scales = scales_of(points)
        baseline._scaled = np.ascontiguousarray((points * baseline._scales).T)
        return baseline

    def _advice(self, observation: Any) -> tuple[Any, list[int]]:
        action = (self._stand_in if self.function is None else self.function)(observation)
        choice = self._actions.choice(action)
        applied = self._actions.member(action) if self._any_level else self._actions.action(np.array(choice))
        return applied, choice

    def _remember(self, point: np.ndarray, action: Any) -> None:
        """Keep evenly spaced answers, thinning them when there is no more room."""
        self._asked += 1
        if self._asked % self._stride:
            return
        if self._kept == _MOST_ANSWERS:
            self._kept, self._stride = _MOST_ANSWERS // 2, 2 * self._stride
            for array in self._points, self._answers:
                array[: self._kept] = array[::2]
        self._points[self._kept], self._answers[self._kept] = point, np.ravel(action)
        self._kept += 1

    def _stand_in(self, observation: Any) -> np.ndarray:
        """The answer given at this point or, failing that, a linear fit to the nearest answers."""
        if self._kept <= _NEIGHBOURS:
            raise InputError(
                "this agent was saved before it had seen enough of its baseline to stand in for it, and a "
                "file cannot hold a function: give it back, with agent.baseline = your_function"
            )
        offsets = self._scaled - (self._sensors.point(observation) * self._scales)[:, None]
        distances = np.einsum("ij,ij->j", offsets, offsets)
        nearest = np.argpartition(distances, _NEIGHBOURS)[:_NEIGHBOURS]
        answers, distances = self._answers[nearest], distances[nearest]
        if distances.min() < 1e-12:
            return answers[distances.argmin()]
        design = np.vstack([np.ones(_NEIGHBOURS), offsets[:, nearest]])
        weighted, ridge = design / distances, _RIDGE * np.diag(np.arange(len(design)) > 0)
        shares = np.linalg.lstsq(weighted @ design.T + ridge, weighted)[0][0]  # Of each answer, at the point.
        if self._any_level:
            return shares @ answers
        votes = (answers[:, None] == answers).all(axis=2) @ shares
        return answers[votes.argmax()]
