"""What distilling and reports ask of a controller."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dynamatch.controller import Controller
from dynamatch.errors import InputError
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.baseline import Baseline
from dynamatch.learning.drivers.driver import Driver
from dynamatch.learning.policy import Fitted, Policy
from dynamatch.learning.sensors import Sensors


class Steps(NamedTuple):
    """States, and what was done in them."""

    points: np.ndarray  # (n, sensors)
    masks: np.ndarray  # (n, levels) bool. Actions that have no levels have no columns.
    actions: np.ndarray  # (n, actions)

    @classmethod
    def joined(cls, parts: Sequence["Steps"]) -> "Steps":
        """One after another."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray | slice) -> "Steps":
        """Some of them."""
        return Steps(*(column[rows] for column in self))

    def sample(self, most: int, rng: np.random.Generator) -> "Steps":
        """Some of them, in a random order."""
        return self.take(rng.choice(len(self.points), min(most, len(self.points)), replace=False))


class Teacher:
    """Whatever gives a controller's actions now. One that does not know its spaces takes the env's.

    `policy` gives its action at any point. A user's function has none: it may have a state of its own,
    such as an integrator, so it is only ever watched while it drives.
    """

    def __init__(self, source: Controller, driver: Driver | None = None) -> None:
        controller = source.delegate
        if not isinstance(controller, Fitted):
            if driver is None:
                raise InputError("a function can only be distilled by watching it drive: pass an env")
            space = driver.action_space
            actions = Actions(space) if np.dtype(space.dtype).kind == "f" else Levels(space)
            controller = Baseline(Sensors(driver.observation_space), actions, controller, rounds=False)
        if driver:
            driver.check_fits(controller)
        self.source, self.controller = source, controller
        self.policy = controller if isinstance(controller, Policy) else None
        self.sensors, self.actions = controller.sensors, controller.actions
        self.levels = self.actions if isinstance(self.actions, Levels) else None

    def steps(self, points: np.ndarray, masks: Any = (), actions: np.ndarray | None = None) -> Steps:
        """A copy of some states, with its own `actions` unless they are given. An empty mask allows all."""
        allowed = np.ones((len(points), len(self.levels.levels) if self.levels else 0), bool)
        if np.size(masks):
            allowed &= masks | ~masks.any(axis=1, keepdims=True)
        if actions is None:
            actions = (
                self.policy.actions_at(points, allowed)
                if self.policy
                else np.zeros((len(points), self.actions.size))
            )
        return Steps(points.copy(), allowed, actions.copy())

    def experience(self, most: int, rng: np.random.Generator) -> Steps:
        """A sample of the states in an agent's memory or, while its baseline acts, what that did."""
        agent: Any = self.source
        if not hasattr(agent, "core"):
            raise InputError("only an agent has stored experience to imitate: pass an env")
        if self.policy:
            points, masks = agent.core.visited(), agent.core.visited_masks()
            rows = rng.choice(len(points), min(most, len(points)), replace=False)
            steps = self.steps(points[rows], masks[rows] if masks.size else ())
        else:
            points, actions = agent.demonstrations()
            steps = self.steps(points, actions=actions).sample(most, rng)
        if not len(steps.points):
            raise InputError(
                "this agent has no stored experience to imitate: pass an env, or let it explore first"
            )
        return steps

    def gaps(self, steps: Steps) -> np.ndarray:
        """(n, levels): how much worse each allowed level is than its choice, by its values if it has any."""
        assert self.levels
        chosen = self.levels.choices(steps.actions).repeat(np.diff(self.levels.heads), axis=1)
        if self.policy and hasattr(self.policy, "scores"):
            scores = self.policy.scores(steps.points)
            return np.maximum(np.take_along_axis(scores, chosen, axis=1) - scores, 0.0) * steps.masks
        distances = np.abs(np.arange(chosen.shape[1]) - chosen).astype(float)
        return (distances**2 if self.actions.continuous else np.minimum(distances, 1.0)) * steps.masks
