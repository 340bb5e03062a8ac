"""Imitating an agent, most closely where its choice matters most."""

import numpy as np

from dynamatch.deploy.agents import gaps, scorer
from dynamatch.deploy.search.fitting import Fitter
from dynamatch.deploy.search.tidying import tidied
from dynamatch.deploy.tree import Tree
from dynamatch.errors import InputError
from dynamatch.learning.policy import Policy

_POINTS_A_FIT = 6000
_LARGEST_READING = 1e30
_LARGE_GAP = 0.95  # Gaps are capped at this quantile. The largest come from values that are barely learned.
_TEMPERING = 0.5  # A power of the gaps. A close call that is always made wrongly adds up.


class Pupil:
    """Gathers points, and fits trees to what the teacher would do at them."""

    def __init__(self, teacher: Policy, terms: int, rng: np.random.Generator) -> None:
        self.teacher, self._scores, self._terms, self._rng = teacher, scorer(teacher), terms, rng
        self.points = np.empty((0, teacher.sensors.size))

    def add(self, points: np.ndarray, most: int) -> None:
        """Keep a sample of these points."""
        if np.abs(points).max(initial=0) > _LARGEST_READING:
            raise InputError(
                f"a small tree works in single precision, so readings must stay under {_LARGEST_READING:g}: "
                "use larger units"
            )
        self.points = np.vstack([self.points, self.sample(points, most)])

    def fit(self, leaves: int, start: Tree | None = None) -> Tree:
        """A tree for a new sample of the points."""
        points = self.sample(self.points, _POINTS_A_FIT)
        return tidied(self._fitter(points).fit(leaves, start), points)

    def cost(self, tree: Tree) -> float:
        """What a tree loses over all the points."""
        return self._fitter(self.points).cost(tree)

    def agreement(self, policy: Policy, points: np.ndarray) -> float:
        """The share of points at which a policy chooses as the teacher does."""
        return float((policy.choices(points) == self.teacher.choices(points)).all(axis=1).mean())

    def sample(self, points: np.ndarray, most: int) -> np.ndarray:
        """Some of these points, in a random order."""
        return points[self._rng.permutation(len(points))[:most]]

    def _fitter(self, points: np.ndarray) -> Fitter:
        return Fitter(points, self._costs(points), self.teacher.actions.heads, self._terms, self._rng)

    def _costs(self, points: np.ndarray) -> np.ndarray:
        """(n, levels) from 0 to 1: how much worse each level is than the best of its head."""
        losses = gaps(self._scores(points), self.teacher.actions.heads)
        if not losses.any():
            return losses
        return np.minimum(losses / np.quantile(losses[losses > 0], _LARGE_GAP), 1.0) ** _TEMPERING
