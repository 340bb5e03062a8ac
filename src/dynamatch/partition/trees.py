"""Partitions of a space into cells, as binary trees in flat arrays.

A cell is a leaf, known by its node number. Whoever owns a partition keeps values in arrays with one row
per node, and calls `inherit` after `split`, so that a split changes nothing until more is learned.
"""

from typing import Any, NamedTuple

import numpy as np

from dynamatch.jit import routine
from dynamatch.storage import Saved, require

NODE = np.dtype(
    [("threshold", "f8"), ("slant", "f8"), ("feature", "u2"), ("partner", "u2"), ("child", "i4")], align=True
)


class Partition(NamedTuple):
    """One or more trees, rooted at the first nodes.

    A point goes to `child` if `point[feature] + slant * point[partner]` is at most `threshold`, and
    otherwise to `child + 1`. A cut along an axis has no slant. A leaf has child 0.
    """

    nodes: np.ndarray  # (capacity,) NODE
    size: np.ndarray  # (1,) int64: the nodes in use


def new_partition(capacity: int, trees: int = 1) -> Partition:
    """Trees of one cell each, with room for `capacity` nodes in all."""
    return Partition(np.zeros(capacity, NODE), np.array([trees], np.int64))


@routine
def locate(nodes: np.ndarray, node: Any, point: np.ndarray) -> int:
    """The cell that holds `point`, searching down from `node`: a root, or a cell that once held it."""
    while nodes[node]["child"]:
        test = nodes[node]
        position = point[test["feature"]] + test["slant"] * point[test["partner"]]
        node = test["child"] + (position > test["threshold"])
    return node


@routine
def has_room(partition: Partition) -> bool:
    """Whether one more split fits."""
    return partition.size[0] + 2 <= len(partition.nodes)


@routine
def split(partition: Partition, cell: int, feature: int, threshold: float) -> int:
    """Cut a cell in two along an axis and return the lower child. The caller checks `has_room` first."""
    child = partition.size[0]
    partition.size[0] += 2
    node = partition.nodes[cell]
    node["feature"], node["threshold"], node["child"] = feature, threshold, child
    return child


@routine
def inherit(values: np.ndarray, parent: int, child: int) -> None:
    """Copy a parent's row of a (nodes, n) array to both of its children."""
    for column in range(values.shape[1]):
        values[child, column] = values[child + 1, column] = values[parent, column]


def used_nodes(partition: Partition) -> np.ndarray:
    """The nodes in use, which is all that a file needs."""
    return partition.nodes[: partition.size[0]]


def leaves(partition: Partition) -> np.ndarray:
    """The node numbers of all cells."""
    return np.flatnonzero(used_nodes(partition)["child"] == 0)


def restore_partition(
    saved: Saved, name: str, features: int, trees: int = 1, capacity: int | None = None
) -> Partition:
    """Rebuild a partition from its saved `used_nodes`, refusing anything that is not a set of trees."""
    nodes = saved.array(name, NODE, (None,))
    capacity = len(nodes) if capacity is None else capacity
    require(trees <= len(nodes) <= capacity, f"{name} has an impossible number of nodes")
    parents = np.flatnonzero(nodes["child"])
    children = nodes["child"][parents]
    each_has_one_parent = np.array_equal(np.sort(children), np.arange(trees, len(nodes), 2))
    is_forest = each_has_one_parent and (len(nodes) - trees) % 2 == 0 and (children > parents).all()
    require(is_forest, f"{name} is not a tree")
    require(
        max(nodes["feature"].max(), nodes["partner"].max()) < features, f"{name} tests an unknown feature"
    )
    partition = new_partition(capacity, trees)
    partition.nodes[: len(nodes)] = nodes
    partition.size[0] = len(nodes)
    return partition
