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
        self.steps, self._gaps = first.take(slice(0)), np.zeros((0, first.masks.shape[1]))
        self._whole: Objective | None = None
        self.add(first)
        self.origin = _origin(first.points)

    def add(self, steps: Steps) -> None:
        """Learn from these too."""
        if np.abs(steps.points).max(initial=0) > _LARGEST_READING:
            raise InputError(
                f"a small tree works in single precision, so readings must stay under {_LARGEST_READING:g}: "
                "use larger units"
            )
        self.steps, self._whole = Steps.joined([self.steps, steps]), None
        if self.teacher.levels:
            self._gaps = np.concatenate([self._gaps, self.teacher.gaps(steps)])

    def fit(self, leaves: int, start: Tree | None = None) -> Tree:
        """A tree for a new sample of the states. Its shape is sought on a part of that sample."""
        count = len(self.steps.points)
        rows = self._rng.choice(count, min(IMITATION.states_a_fit, count), replace=False)
        few = rows[: max(IMITATION.least_states, IMITATION.states_a_leaf * leaves)]
        objective = self._objective()
        tree = self._fitter(objective.part(few)).fit(leaves, start)
        objective = objective.part(rows)
        return tidied(self._fitter(objective).settle(tree), objective.points)

    def constants(self) -> list[Tree]:
        """Some trees that read no sensor."""
        objective = self._objective()
        return [tidied(leaf, objective.points) for leaf in objective.constants()]

    def cost(self, tree: Tree) -> float:
        """What a tree loses over all the states."""
        return self._fitter(self._objective()).cost(tree)

    def agreement(self, policy: Policy) -> float:
        """The share of the states at which a policy acts as the teacher does, or, with no levels, nearly."""
        (points, masks, wanted), actions = self.steps, self.teacher.actions
        near = IMITATION.near * action_ranges(wanted, np.array([actions.low, actions.high]))
        errors = np.abs(policy.actions_at(points, masks) - actions.nearest(wanted))
        return float((errors <= (0.0 if self.teacher.levels else near)).all(axis=1).mean())

    def _fitter(self, objective: Objective) -> Fitter:
        return Fitter(objective, self._terms, self._rng)

    def _objective(self) -> Objective:
        if self._whole is None:
            steps, actions, costs = self.steps, self.teacher.actions, self._gaps
            points = steps.points - self.origin
            if self.teacher.levels is None:
                self._whole = ActionErrors(points, steps.actions, np.array([actions.low, actions.high]))
            else:
                if costs.any():
                    costs = np.minimum(costs / np.quantile(costs[costs > 0], IMITATION.large_gap), 1.0)
                heads = self.teacher.levels.heads
                self._whole = LevelCosts(points, costs**IMITATION.tempering, steps.masks, heads)
        return self._whole


def _origin(points: np.ndarray) -> np.ndarray:
    """(sensors,): zero, but for a sensor whose offset would use up the digits of single precision."""
    centres, spreads = np.median(points, axis=0), points.std(axis=0)
    is_offset = (np.ptp(points, axis=0) > 0) & (np.abs(centres) > IMITATION.offset_ratio * spreads)
    origin = np.zeros(len(centres))
    for sensor in np.flatnonzero(is_offset):
        origin[sensor] = to_nearest(centres[sensor], 10 * spreads[sensor])
    return origin
