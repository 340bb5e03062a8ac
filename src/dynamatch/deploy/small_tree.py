"""The controller that `dm.distill` makes."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from dynamatch.controller import Controller
from dynamatch.deploy import kernels
from dynamatch.deploy.files import restore_tree, tree_fields
from dynamatch.deploy.format1 import migrate
from dynamatch.deploy.tree import Tree, count_leaves, flatten
from dynamatch.description import Description, checked_names
from dynamatch.errors import finite_number, whole_number
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.description import interface_of
from dynamatch.learning.env_names import EnvName
from dynamatch.learning.history import restore_sensors, sensor_fields
from dynamatch.learning.policy import Policy
from dynamatch.learning.returns import Evaluation
from dynamatch.learning.sensors import Sensors
from dynamatch.storage import Saved, Storable, require, split_contents

_CODE_BYTES_A_SUM = 24


class TreePolicy(Policy):
    """A tree in the form that the drivers run."""

    data: kernels.Walker

    def __init__(self, tree: Tree, sensors: Sensors, actions: Actions, origin: np.ndarray) -> None:
        if isinstance(actions, Levels):
            heads, levels = actions.heads, actions.levels
        else:
            heads, levels = np.zeros(0, np.int64), np.zeros(0)
        flat, bounds = flatten(tree, len(levels)), np.array([actions.low, actions.high])
        walker = kernels.Walker(flat, origin, heads, levels, bounds, *_room(0, sensors.size, len(levels)))
        super().__init__(copy.copy(sensors), actions, kernels, walker)  # Sensors may hold a memory.

    def with_tree(self, tree: Tree, room: int = 0) -> "TreePolicy":
        """Another tree, which notes this many of the states that it meets."""
        _, origin, heads, levels, bounds, *_ = self.data
        notes = _room(room, len(origin), len(levels))
        return self.with_data(
            kernels.Walker(flatten(tree, len(levels)), origin, heads, levels, bounds, *notes)
        )

    def set_numbers(self, weights: np.ndarray, constants: np.ndarray) -> None:
        """Become another tree of the same shape. This is far quicker than `with_tree`."""
        self.data.tree.weights[:], self.data.tree.constants[:] = weights, constants


def _room(states: int, sensors: int, levels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.empty((states, sensors)), np.zeros((states, levels), bool), np.zeros(1, np.int64)


class SmallTree(Controller, Storable):
    """A few rules, made by `distill`. Each compares a sensor, or a weighted sum of a few, with a threshold.

    Attributes:
        evidence: Its return, in the env's units of reward, on episodes that played no part in the search.
            None if there was no env, or the steps were too few.
        agent_evidence: The agent's return on the same episodes, or None.
        falls_short: Whether it loses over 10% of the agent's lead over the best constant action.
        agreement: The share of visited states, from 0 to 1, on which the two choose the same action, or one
            within 5% of the range for a Box. It may be low for a good tree, as many choices hardly matter.
        steps: The env steps that distilling took.
        feature_names: What rules and exported code call each sensor.
        env_name: The id and options of the env that it was made for, or None if they are not known.
        observation_space: The Gymnasium space that it reads.
        action_space: The Gymnasium space that it acts in.
    """

    def __init__(
        self,
        root: Tree,
        sensors: Sensors,
        actions: Actions,
        feature_names: Sequence[str] | None = None,
        origin: np.ndarray | None = None,
    ) -> None:
        self.root, self.origin = root, np.zeros(sensors.size) if origin is None else origin
        self.policy = TreePolicy(root, sensors, actions, self.origin)
        self.observation_space, self.action_space = sensors.space, actions.space
        self.feature_names = checked_names(
            feature_names or sensors.names[: sensors.readings], sensors.readings
        )
        self.env_name: EnvName | None = None
        self.evidence: Evaluation | None = None
        self.agent_evidence: Evaluation | None = None
        self.falls_short = False
        self.agreement: float | None = None
        self.steps = 0  # The env steps that distilling took.
        self.examples = np.empty((0, sensors.size))  # Points on which an export is checked.

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The action at the leaf that an observation reaches.

        Args:
            observation: As the env gives it, in the sensors' own units.
            mask: A flag for each value of a discrete action, true where it is allowed.

        Returns:
            An action, as the env takes it.

        Raises:
            InputError: If a reading is NaN, infinite, or discrete and out of range.
        """
        return self.policy.act(observation, mask)

    def reset(self) -> None:
        """Forget the past readings and actions, if it has `history` or `rate_limits`, as a run starts."""
        self.policy.reset()

    def check_fits(self, observation_space: Any, action_space: Any) -> None:
        self.policy.check_fits(observation_space, action_space)

    @property
    def delegate(self) -> Controller:
        return self.policy

    @property
    def leaves(self) -> int:
        """How many leaves, or rules, it has."""
        return count_leaves(self.root)

    def describe(self) -> Description:
        """Itself as plain data, for `dm.export`."""
        summary = [f"A decision tree with {self._size}."]
        if self.evidence and self.agent_evidence:
            summary += [
                f"Return: {self.evidence}.",
                f"The agent that it was distilled from: {self.agent_evidence}.",
            ]
            ours, theirs = self.evidence.chatter, self.agent_evidence.chatter
            if ours is not None and theirs is not None:
                summary.append(
                    f"Its action moves {ours:.1%} of its range a step, and the agent's {theirs:.1%}."
                )
        else:
            summary.append("Its return has not been measured.")
        if self.falls_short:
            summary.append("This tree is far worse than that agent.")
        flat = self.policy.data.tree
        tables = {"weights": flat.weights, "sensors": flat.sensors, "ranks": flat.ranks}
        below, above = flat.children.T.tolist()
        fields = {"tests": len(below), "below": below, "above": above}
        return Description(
            "tree",
            self.env_name and str(self.env_name),
            summary,
            tables | ({"origin": self.origin} if self.origin.any() else {}),
            fields | {"starts": flat.starts, "constants": flat.constants},
            code_bytes=_CODE_BYTES_A_SUM * len(flat.constants),
            interface=interface_of(self.policy, self.examples, self.feature_names),
        )

    def snapshot(self) -> Saved:
        contents = {
            **sensor_fields(self.policy.sensors),
            "actions": self.policy.actions.description,
            "names": self.feature_names,
            "env": self.env_name and self.env_name.to_fields(),
            "tree": tree_fields(self.root),
            "origin": self.origin,
            "examples": self.examples,
            "agreement": self.agreement,
            "falls_short": self.falls_short,
            "steps": self.steps,
        }
        for name, evaluation in (("evidence", self.evidence), ("agent_evidence", self.agent_evidence)):
            contents |= evaluation.contents(name) if evaluation else {}
        return split_contents("SmallTree", contents)

    @classmethod
    def restore(cls, saved: Saved) -> "SmallTree":
        saved = migrate(saved) if saved.version == 1 else saved
        fields = saved.fields
        actions = Actions.restore(fields["actions"])
        sensors = restore_sensors(fields, actions)
        origin = saved.array("origin", np.float64, (sensors.size,))
        require(np.isfinite(origin).all(), "its origin is infinite")
        small = cls(restore_tree(fields["tree"], sensors, actions), sensors, actions, fields["names"], origin)
        small.examples = saved.array("examples", np.float64, (None, sensors.size))
        sensors.check(small.examples)
        small.steps, small.falls_short = (
            whole_number("its steps", fields["steps"], 0),
            bool(fields["falls_short"]),
        )
        if fields["agreement"] is not None:
            small.agreement = finite_number("its agreement", fields["agreement"], 0, 1)
        small.env_name = EnvName.from_fields(fields["env"]) if fields["env"] else None
        small.evidence = Evaluation.restore(saved, "evidence")
        small.agent_evidence = Evaluation.restore(saved, "agent_evidence")
        return small

    def __repr__(self) -> str:
        if not (self.evidence and self.agent_evidence):
            return f"<SmallTree: {self._size}, not evaluated>"
        comparison = "far below the agent's" if self.falls_short else "the agent's is"
        return f"<SmallTree: {self._size}, return {self.evidence}; {comparison} {self.agent_evidence}>"

    @property
    def _size(self) -> str:
        return f"{self.leaves} {'leaf' if self.leaves == 1 else 'leaves'}"
