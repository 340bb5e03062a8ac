"""A small decision tree as nested values, which is the form that the search edits and people read.

Its arithmetic is single precision, term by term from the left, since that is what a microcontroller has.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

MAX_LEAVES = 256
MAX_DEPTH = 16  # Deeper rules are unreadable, and MicroPython's compiler runs out of stack on them.

# Numbers of levels (see `Levels`), best first. Each head takes the first of its own that a mask allows,
# or else its lowest that is allowed. A tree that has met no masks lists one level for each head.
Preference = tuple[int, ...]
Path = tuple[bool, ...]  # From the root: whether each test passed.


class Condition(NamedTuple):
    """Whether a weighted sum of some sensors is above a threshold."""

    sensors: tuple[int, ...]
    weights: tuple[float, ...]
    threshold: float

    @classmethod
    def of(cls, weights: np.ndarray, threshold: float) -> "Condition":
        """From a weight for every sensor. Those at zero are left out."""
        (sensors,) = weights.nonzero()
        return cls(tuple(sensors.tolist()), tuple(weights[sensors].tolist()), float(threshold))

    def sums(self, points: np.ndarray) -> np.ndarray:
        """(n,) sums for (n, sensors) points."""
        return np.dot(self.weights, points.T[list(self.sensors)])

    def holds(self, points: np.ndarray) -> np.ndarray:
        """(n,) bool. This is in double precision, which is near enough for fitting."""
        return self.sums(points) > self.threshold


class Law(NamedTuple):
    """Affine state feedback: action = gains @ point + offsets, clipped to the action's bounds."""

    gains: tuple[tuple[float, ...], ...]
    offsets: tuple[float, ...]

    @classmethod
    def of(cls, gains: np.ndarray, offsets: np.ndarray) -> "Law":
        """From (actions, sensors) and (actions,) arrays."""
        return cls(tuple(map(tuple, gains.tolist())), tuple(offsets.tolist()))

    def sums(self, points: np.ndarray) -> np.ndarray:
        """(n, actions) for (n, sensors) points, before clipping."""
        return np.dot(self.gains, points.T).T + self.offsets


class Branch(NamedTuple):
    """A test, with what to do when it fails and when it passes."""

    condition: Condition
    below: "Tree"
    above: "Tree"


Leaf = Any  # A Preference or a Law. All the leaves of one tree are alike.
Tree = Branch | Preference | Law


class FlatTree(NamedTuple):
    """A tree as tables. Nodes count through the tests and then on through the leaves, so the root is 0.

    There is a weighted sum for each test, and then for each action of each leaf that is a law.
    """

    children: np.ndarray  # (tests, 2) int64: where to go if the test fails, and if it passes.
    starts: np.ndarray  # (sums + 1,) int64: the first term of each sum.
    sensors: np.ndarray  # (terms,) uint8
    weights: np.ndarray  # (terms,) float32
    constants: np.ndarray  # (sums,) float32: a threshold or an offset.
    ranks: np.ndarray  # (leaves, levels) int64: the highest that is allowed wins. Laws have no levels.


def nodes(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Tree]]:
    """Every subtree, parents first."""
    yield path, tree
    if isinstance(tree, Branch):
        yield from nodes(tree.above, (*path, True))
        yield from nodes(tree.below, (*path, False))


def count_leaves(tree: Tree) -> int:
    """The size of a tree."""
    return count_leaves(tree.below) + count_leaves(tree.above) if isinstance(tree, Branch) else 1


def subset(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some rows of an (n, k) table, stored by columns. NumPy is far quicker along n than along k."""
    return table.T.take(rows, axis=1).T if table.flags.f_contiguous else np.asfortranarray(table[rows])


def visits(tree: Tree, points: np.ndarray) -> Iterator[tuple[Path, Tree, np.ndarray]]:
    """Every subtree, parents first, with the row numbers of the points that reach it."""
    stack: list[tuple[Path, Tree, np.ndarray]] = [((), tree, np.arange(len(points)))]
    while stack:
        path, node, rows = stack.pop()
        yield path, node, rows
        if isinstance(node, Branch):
            passed = node.condition.holds(subset(points, rows))
            stack += [((*path, False), node.below, rows[~passed]), ((*path, True), node.above, rows[passed])]


def grafted(tree: Tree, path: Path, subtree: Tree) -> Tree:
    """A copy with another subtree at the end of a path."""
    if not path:
        return subtree
    assert isinstance(tree, Branch)
    if path[0]:
        return Branch(tree.condition, tree.below, grafted(tree.above, path[1:], subtree))
    return Branch(tree.condition, grafted(tree.below, path[1:], subtree), tree.above)


def ranking(leaves: Sequence[Preference], levels: int) -> np.ndarray:
    """(leaves, levels): higher for a level that comes earlier, and 0 for one that is not listed."""
    ranks = np.zeros((len(leaves), levels), np.int64)
    for row, leaf in enumerate(leaves):
        for rank, level in enumerate(reversed(leaf), 1):
            ranks[row, level] = rank
    return ranks


def weighted_sums(tree: Tree) -> list[tuple[Path, Condition]]:
    """Each test, and then each action of each law, whose offset is in the place of a threshold."""
    sums = [(path, node.condition) for path, node in nodes(tree) if isinstance(node, Branch)]
    for path, law in nodes(tree):
        for gains, offset in zip(*law, strict=True) if isinstance(law, Law) else ():
            sums.append((path, Condition.of(np.array(gains), offset)))
    return sums


def with_sums(tree: Tree, sums: Sequence[tuple[Path, Condition]], path: Path = ()) -> Tree:
    """A tree of the same shape, with other `weighted_sums`."""
    own = [each for place, each in sums if place == path]
    if isinstance(tree, Branch):
        below, above = with_sums(tree.below, sums, (*path, False)), with_sums(tree.above, sums, (*path, True))
        return Branch(own[0], below, above)
    if not isinstance(tree, Law):
        return tree
    gains = np.zeros(np.shape(tree.gains))
    for action, each in enumerate(own):
        gains[action, list(each.sensors)] = each.weights
    return Law.of(gains, np.array([each.threshold for each in own]))


def flatten(tree: Tree, levels: int) -> FlatTree:
    """The tables that compiled and exported code walk. `levels` is 0 if the leaves are laws."""
    branches = [path for path, node in nodes(tree) if isinstance(node, Branch)]
    leaves: dict[Path, Leaf] = {path: node for path, node in nodes(tree) if not isinstance(node, Branch)}
    numbers = {path: number for number, path in enumerate([*branches, *leaves])}
    sums = [each for _, each in weighted_sums(tree)]
    children = [numbers[child] for path in branches for child in ((*path, False), (*path, True))]
    return FlatTree(
        np.array(children, np.int64).reshape(-1, 2),
        np.cumsum([0, *(len(each.sensors) for each in sums)], dtype=np.int64),
        np.array([sensor for each in sums for sensor in each.sensors], np.uint8),
        np.array([weight for each in sums for weight in each.weights], np.float32),
        np.array([each.threshold for each in sums], np.float32),
        ranking([leaf if levels else () for leaf in leaves.values()], levels),
    )
