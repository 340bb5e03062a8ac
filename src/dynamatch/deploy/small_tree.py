"""The controller that `dm.distill` makes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dynamatch import storage
from dynamatch.deploy import kernels
from dynamatch.deploy.tree import MAX_DEPTH, MAX_LEAVES, Branch, Condition, Tree, count_leaves
from dynamatch.errors import InputError, finite_number, whole_number
from dynamatch.learning.actions import Actions
from dynamatch.learning.environments import EnvName
from dynamatch.learning.evaluation import Evaluation
from dynamatch.learning.policy import Policy
from dynamatch.learning.sensors import Sensors

_LARGEST = float(np.finfo(np.float32).max)
_EVALUATIONS = ("evidence", "agent_evidence")


def tree_policy(tree: Tree, sensors: Sensors, actions: Actions) -> Policy:
    """A tree in the form that the drivers run."""
    return Policy(sensors, actions, kernels, kernels.new_walker(tree, sensors.size))


def checked_names(names: Sequence[str], count: int) -> list[str]:
    """One distinct name for each sensor."""
    listed = list(names) if np.iterable(names) and not isinstance(names, str) else []
    if (
        not all(isinstance(name, str) and name for name in listed)
        or not len(set(listed)) == len(listed) == count
    ):
        raise InputError(f"expected {count} different names, one for each sensor, got {names!r}")
    return listed


class SmallTree:
    """A few rules. Each compares a sensor, or a weighted sum of a few, with a threshold.

    `evidence` and `agent_evidence` are its returns and its teacher's, on the same new episodes, or None if
    none were played. `agreement` is the share of visited states on which the two choose the same action.
    """

    def __init__(
        self, root: Tree, sensors: Sensors, actions: Actions, feature_names: Sequence[str] | None = None
    ) -> None:
        self.root = root
        self.policy = tree_policy(root, sensors, actions)
        self.observation_space, self.action_space = sensors.space, actions.space
        self.feature_names = checked_names(feature_names or sensors.names, sensors.size)
        self.env_name: EnvName | None = None
        self.evidence: Evaluation | None = None
        self.agent_evidence: Evaluation | None = None
        self.agreement: float | None = None
        self.steps = 0  # The env steps that distilling took.

    def act(self, observation: Any) -> Any:
        """The action at the leaf that an observation reaches."""
        return self.policy.act(observation)

    @property
    def leaves(self) -> int:
        """How many rules it has."""
        return count_leaves(self.root)

    def save(self, path: storage.PathLike) -> None:
        """Write it atomically. `dm.load` reads it."""
        evaluations = {name: getattr(self, name) for name in _EVALUATIONS if getattr(self, name)}
        fields = {
            "sensors": self.policy.sensors.description,
            "actions": self.policy.actions.description,
            "names": self.feature_names,
            "env": self.env_name,
            "tree": _describe(self.root),
            "agreement": self.agreement,
            "steps": self.steps,
            "cut_off": {name: each.cut_off for name, each in evaluations.items()},
        }
        arrays = {name: each.returns for name, each in evaluations.items()}
        storage.write(path, storage.Saved("SmallTree", fields, arrays))

    @classmethod
    def restore(cls, saved: storage.Saved) -> "SmallTree":
        """Rebuild a tree from a file's contents."""
        fields = saved.fields
        sensors, actions = Sensors.restore(fields["sensors"]), Actions.restore(fields["actions"])
        root = _rebuild(fields["tree"], sensors.size, actions.heads.tolist(), depth=0)
        storage.require(count_leaves(root) <= MAX_LEAVES, f"it has more than {MAX_LEAVES} leaves")
        small = cls(root, sensors, actions, fields["names"])
        small.steps = whole_number("its steps", fields["steps"], least=0)
        if fields["agreement"] is not None:
            small.agreement = finite_number("its agreement", fields["agreement"], 0, 1)
        if fields["env"]:
            small.env_name = EnvName(str(fields["env"][0]), dict(fields["env"][1]))
        for name in saved.arrays.keys() & _EVALUATIONS:
            returns = saved.array(name, np.float64, (None,))
            storage.require(len(returns), f"its {name} is empty")
            setattr(small, name, Evaluation(returns, int(fields["cut_off"][name])))
        return small

    def __repr__(self) -> str:
        size = f"{self.leaves} {'leaf' if self.leaves == 1 else 'leaves'}"
        if self.evidence and self.agent_evidence:
            return f"<SmallTree: {size}, return {self.evidence}; the agent's is {self.agent_evidence}>"
        return f"<SmallTree: {size}, not evaluated>"


def _describe(tree: Tree) -> dict[str, Any]:
    if isinstance(tree, Branch):
        return tree.condition._asdict() | {"below": _describe(tree.below), "above": _describe(tree.above)}
    return {"choice": tree}


def _rebuild(node: Any, sensors: int, heads: list[int], depth: int) -> Tree:
    storage.require(depth <= MAX_DEPTH, f"it is more than {MAX_DEPTH} tests deep")
    if "choice" in node:
        levels = zip(node["choice"], heads[:-1], heads[1:], strict=True)
        return tuple(whole_number("a leaf's action", level, first, end - 1) for level, first, end in levels)
    tested = tuple(whole_number("a test's sensor", each, 0, sensors - 1) for each in node["sensors"])
    storage.require(0 < len(set(tested)) == len(tested) == len(node["weights"]), "a test is malformed")
    *weights, threshold = (
        finite_number("a test's number", each, -_LARGEST, _LARGEST)
        for each in [*node["weights"], node["threshold"]]
    )
    children = (_rebuild(node[side], sensors, heads, depth + 1) for side in ("below", "above"))
    return Branch(Condition(tested, tuple(weights), threshold), *children)
