"""Imitating a teacher on the states that the student visits, most closely where the choice matters most.

The first is DAgger: Ross, Gordon and Bagnell (2011), "A reduction of imitation learning and structured
prediction to no-regret online learning". The second is VIPER: Bastani, Pu and Solar-Lezama (2018),
"Verifiable reinforcement learning via policy extraction".
"""

import numpy as np

from dynamatch.deploy.search.fitting import Fitter
from dynamatch.deploy.search.leaves import ActionErrors, LevelCosts, Objective, action_ranges
from dynamatch.deploy.search.tidying import tidied, to_nearest
from dynamatch.deploy.search.tuning import IMITATION
from dynamatch.deploy.teacher import Steps, Teacher
from dynamatch.deploy.tree import Tree
from dynamatch.errors import InputError
from dynamatch.learning.policy import Policy

_LARGEST_READING = 1e30


class Student:
    """Gathers states with the teacher's actions, and fits trees to them. Trees read `points - origin`."""

    def __init__(self, teacher: Teacher, first: Steps, terms: int, rng: np.random.Generator) -> None:
        self.teacher, self._terms, self._rng = teacher, terms, rng
        self.steps = first.take(slice(0))
        self.add(first)
        self.origin = _origin(first.points)

    def add(self, steps: Steps) -> None:
        """Learn from these too."""
        if np.abs(steps.points).max(initial=0) > _LARGEST_READING:
            raise InputError(
                f"a small tree works in single precision, so readings must stay under {_LARGEST_READING:g}: "
                "use larger units"
            )
        self.steps = Steps.joined([self.steps, steps])

    def fit(self, leaves: int, start: Tree | None = None) -> Tree:
        """A tree for a new sample of the states."""
        objective = self._objective(self.steps.sample(IMITATION.states_a_fit, self._rng))
        return tidied(Fitter(objective, self._terms, self._rng).fit(leaves, start), objective.points)

    def constants(self) -> list[Tree]:
        """Some trees that read no sensor."""
        objective = self._objective(self.steps)
        return [tidied(leaf, objective.points) for leaf in objective.constants()]

    def cost(self, tree: Tree) -> float:
        """What a tree loses over all the states."""
        return Fitter(self._objective(self.steps), self._terms, self._rng).cost(tree)

    def agreement(self, policy: Policy) -> float:
        """The share of the states at which a policy acts as the teacher does, or, with no levels, nearly."""
        (points, masks, wanted), actions = self.steps, self.teacher.actions
        near = IMITATION.near * action_ranges(wanted, np.array([actions.low, actions.high]))
        errors = np.abs(policy.actions_at(points, masks) - actions.nearest(wanted))
        return float((errors <= (0.0 if self.teacher.levels else near)).all(axis=1).mean())

    def _objective(self, steps: Steps) -> Objective:
        points, actions = steps.points - self.origin, self.teacher.actions
        if self.teacher.levels is None:
            return ActionErrors(points, steps.actions, np.array([actions.low, actions.high]))
        costs = self.teacher.gaps(steps)
        if costs.any():
            costs = np.minimum(costs / np.quantile(costs[costs > 0], IMITATION.large_gap), 1.0)
        return LevelCosts(points, costs**IMITATION.tempering, steps.masks, self.teacher.levels.heads)


def _origin(points: np.ndarray) -> np.ndarray:
    """(sensors,): zero, but for a sensor whose offset would use up the digits of single precision."""
    centres, spreads = np.median(points, axis=0), points.std(axis=0)
    is_offset = (np.ptp(points, axis=0) > 0) & (np.abs(centres) > IMITATION.offset_ratio * spreads)
    origin = np.zeros(len(centres))
    for sensor in np.flatnonzero(is_offset):
        origin[sensor] = to_nearest(centres[sensor], 10 * spreads[sensor])
    return origin
