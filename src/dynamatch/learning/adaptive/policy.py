"""The greedy policy of the tree learner."""

import numpy as np

from dynamatch.learning.actions import Levels
from dynamatch.learning.adaptive import kernels
from dynamatch.learning.adaptive.values import Values
from dynamatch.learning.policy import Policy
from dynamatch.learning.sensors import Sensors


class ForestPolicy(Policy):
    """The level of each head with the greatest Q."""

    actions: Levels
    data: Values

    def __init__(self, sensors: Sensors, actions: Levels, values: Values) -> None:
        super().__init__(sensors, actions, kernels, values)

    def scores(self, points: np.ndarray) -> np.ndarray:
        """(n, levels): Q at (n, sensors) points, but for a constant."""
        return self._survey(points)[0]

    def cells_at(self, points: np.ndarray) -> np.ndarray:
        """(n,): the cell of the first tree that holds each point."""
        return self._survey(points)[1]

    def _survey(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, cells = np.empty((len(points), len(self.actions.levels))), np.empty(len(points), np.int64)
        kernels.score(self.data, np.ascontiguousarray(points, np.float64), scores, cells)
        return scores, cells
