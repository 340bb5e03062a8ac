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
_COLUMNS = {  # A file's name for each field, and its type there.
    "thresholds": ("threshold", np.float64),
    "slants": ("slant", np.float64),
    "sensors": ("feature", np.int64),
    "partners": ("partner", np.int64),
    "children": ("child", np.int64),
}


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


def node_arrays(name: str, nodes: np.ndarray) -> dict[str, np.ndarray]:
    """Trees as a file holds them."""
    return {f"{name}_{column}": nodes[field].astype(kind) for column, (field, kind) in _COLUMNS.items()}


def read_nodes(saved: Saved, name: str, features: int, trees: int = 1) -> np.ndarray:
    """The nodes that `node_arrays` gave, refusing anything that is not a set of trees."""
    columns = {
        field: saved.array(f"{name}_{each}", kind, (None,)) for each, (field, kind) in _COLUMNS.items()
    }
    nodes = np.zeros(len(columns["child"]), NODE)
    require(
        trees <= len(nodes) and {len(each) for each in columns.values()} == {len(nodes)},
        f"{name} is cut short",
    )
    parents = np.flatnonzero(columns["child"])
    children = columns["child"][parents]
    each_has_one_parent = np.array_equal(np.sort(children), np.arange(trees, len(nodes), 2))
    is_forest = each_has_one_parent and (len(nodes) - trees) % 2 == 0 and (children > parents).all()
    require(is_forest, f"{name} is not a tree")
    tested = np.append(columns["feature"], columns["partner"])
    require(tested.min() >= 0 and tested.max() < features, f"{name} tests an unknown feature")
    for field, column in columns.items():
        nodes[field] = column
    return nodes
