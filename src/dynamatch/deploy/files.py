"""A tree in a saved file: nested JSON objects, each a test, a `choice` of levels, or a law's `gains`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dynamatch.deploy.tree import MAX_DEPTH, MAX_LEAVES, Branch, Condition, Law, Tree, count_leaves
from dynamatch.errors import finite_number, whole_number
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.sensors import Sensors
from dynamatch.storage import require

_LARGEST = float(np.finfo(np.float32).max)


def tree_fields(tree: Tree) -> dict[str, Any]:
    """A tree as plain data."""
    if isinstance(tree, Branch):
        sensors, weights, threshold = tree.condition
        sides = {"below": tree_fields(tree.below), "above": tree_fields(tree.above)}
        return {"sensors": sensors, "weights": weights, "threshold": threshold, **sides}
    return {"gains": tree.gains, "offsets": tree.offsets} if isinstance(tree, Law) else {"choice": tree}


def restore_tree(node: Any, sensors: Sensors, actions: Actions, depth: int = 0) -> Tree:
    """The tree that `tree_fields` described, with every number checked."""
    require(depth <= MAX_DEPTH, f"it is more than {MAX_DEPTH} tests deep")
    if "threshold" in node:
        tested = tuple(whole_number("a test's sensor", each, 0, sensors.size - 1) for each in node["sensors"])
        require(0 < len(set(tested)) == len(tested) == len(node["weights"]), "a test is malformed")
        condition = Condition(
            tested, _numbers("test", node["weights"]), *_numbers("test", [node["threshold"]])
        )
        tree = Branch(
            condition, *(restore_tree(node[side], sensors, actions, depth + 1) for side in ("below", "above"))
        )
        require(count_leaves(tree) <= MAX_LEAVES, f"it has more than {MAX_LEAVES} leaves")
        return tree
    if isinstance(actions, Levels):
        order = tuple(
            whole_number("a leaf's action", each, 0, len(actions.levels) - 1) for each in node["choice"]
        )
        require(len(set(order)) == len(order) >= actions.size, "a leaf is malformed")
        return order
    law = Law(tuple(_numbers("leaf", gains) for gains in node["gains"]), _numbers("leaf", node["offsets"]))
    sizes = [len(law.offsets), *map(len, law.gains)]
    require(sizes == [actions.size, *[sensors.size] * actions.size], "a leaf is malformed")
    return law


def _numbers(owner: str, numbers: Iterable[Any]) -> tuple[float, ...]:
    return tuple(finite_number(f"a {owner}'s number", each, -_LARGEST, _LARGEST) for each in numbers)
