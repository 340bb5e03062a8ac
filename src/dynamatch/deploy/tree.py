"""A small decision tree as nested values, which is the form that the search edits and people read.

Its arithmetic is single precision, term by term from the left, since that is what a microcontroller has.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

MAX_LEAVES = 256
MAX_DEPTH = 16  # Deeper rules are unreadable, and MicroPython's compiler runs out of stack on them.

Leaf = tuple[int, ...]  # A choice: see `Actions`.
Path = tuple[bool, ...]  # From the root: whether each test passed.


class Condition(NamedTuple):
    """Whether a weighted sum of some sensors is above a threshold."""

    sensors: tuple[int, ...]
    weights: tuple[float, ...]
    threshold: float

    def sums(self, points: np.ndarray) -> np.ndarray:
        """(n,) sums for (n, sensors) points."""
        return points[:, self.sensors] @ np.array(self.weights)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """(n,) bool. This is in double precision, which is near enough for fitting."""
        return self.sums(points) > self.threshold


class Branch(NamedTuple):
    """A test, with what to do when it fails and when it passes."""

    condition: Condition
    below: "Tree"
    above: "Tree"


Tree = Branch | Leaf

TEST = np.dtype([("threshold", "f4"), ("first", "i4"), ("last", "i4"), ("below", "i4"), ("above", "i4")])


class FlatTree(NamedTuple):
    """A tree as tables. Nodes count through the tests and then on through the leaves, so the root is 0."""

    tests: np.ndarray  # (tests,) TEST: each owns the terms from `first` up to, but not including, `last`.
    sensors: np.ndarray  # (terms,) uint8
    weights: np.ndarray  # (terms,) float32
    choices: np.ndarray  # (leaves, heads) int64


def nodes(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Tree]]:
    """Every subtree, parents first."""
    yield path, tree
    if isinstance(tree, Branch):
        yield from nodes(tree.above, (*path, True))
        yield from nodes(tree.below, (*path, False))


def count_leaves(tree: Tree) -> int:
    """The size of a tree."""
    return count_leaves(tree.below) + count_leaves(tree.above) if isinstance(tree, Branch) else 1


def visits(tree: Tree, points: np.ndarray) -> Iterator[tuple[Path, Tree, np.ndarray]]:
    """Every subtree, parents first, with the row numbers of the points that reach it."""
    stack: list[tuple[Path, Tree, np.ndarray]] = [((), tree, np.arange(len(points)))]
    while stack:
        path, node, rows = stack.pop()
        yield path, node, rows
        if isinstance(node, Branch):
            passed = node.condition.holds(points[rows])
            stack += [((*path, False), node.below, rows[~passed]), ((*path, True), node.above, rows[passed])]


def grafted(tree: Tree, path: Path, subtree: Tree) -> Tree:
    """A copy with another subtree at the end of a path."""
    if not path:
        return subtree
    assert isinstance(tree, Branch)
    if path[0]:
        return Branch(tree.condition, tree.below, grafted(tree.above, path[1:], subtree))
    return Branch(tree.condition, grafted(tree.below, path[1:], subtree), tree.above)


def flatten(tree: Tree) -> FlatTree:
    """The tables that compiled code walks."""
    branches = {path: node for path, node in nodes(tree) if isinstance(node, Branch)}
    leaves = {path: node for path, node in nodes(tree) if not isinstance(node, Branch)}
    numbers = {path: number for number, path in enumerate([*branches, *leaves])}
    tests: list[tuple] = []
    sensors: list[int] = []
    weights: list[float] = []
    for path, (condition, _, _) in branches.items():
        terms = len(sensors), len(sensors) + len(condition.sensors)
        tests.append((condition.threshold, *terms, numbers[*path, False], numbers[*path, True]))
        sensors += condition.sensors
        weights += condition.weights
    choices = np.array(list(leaves.values()), np.int64)
    return FlatTree(
        np.array(tests, TEST), np.array(sensors, np.uint8), np.array(weights, np.float32), choices
    )
