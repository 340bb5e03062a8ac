"""The shared loops, compiled with a small tree as the policy."""

from typing import NamedTuple

import numpy as np

from dynamatch.deploy.tree import FlatTree
from dynamatch.jit import kernel, routine
from dynamatch.learning.actions import allows
from dynamatch.learning.drivers import loops


class Walker(NamedTuple):
    """A tree, what its numbers mean, and room to note the first states at which it is asked."""

    tree: FlatTree
    origin: np.ndarray  # (sensors,): taken from a point before it is rounded to single precision.
    heads: np.ndarray  # See `Levels`. These two are empty if the leaves are laws.
    levels: np.ndarray
    bounds: np.ndarray  # (2, actions)
    points: np.ndarray  # (room, sensors)
    masks: np.ndarray  # (room, levels or 0) bool
    noted: np.ndarray  # (1,) int64


@routine
def _sum(walker: Walker, number: int, point: np.ndarray) -> np.float32:
    tree, total = walker.tree, np.float32(0.0)
    for term in range(tree.starts[number], tree.starts[number + 1]):
        sensor = tree.sensors[term]
        total += tree.weights[term] * np.float32(point[sensor] - walker.origin[sensor])
    return total


@routine
def _preferred(walker: Walker, leaf: int, head: int, mask: np.ndarray) -> float:
    best, highest = walker.heads[head], -1
    for level in range(walker.heads[head], walker.heads[head + 1]):
        if walker.tree.ranks[leaf, level] > highest and allows(mask, level):
            best, highest = level, walker.tree.ranks[leaf, level]
    return walker.levels[best]


@routine
def greedy(walker: Walker, point: np.ndarray, mask: np.ndarray, action: np.ndarray) -> float:
    """Fill `action` from the leaf that a point reaches. A tree holds no values, so this returns 0."""
    tree, row = walker.tree, walker.noted[0]
    if row < len(walker.points):
        loops.copy(point, walker.points[row])
        loops.copy(mask[: walker.masks.shape[1]], walker.masks[row])
        walker.noted[0] += 1
    node, tests = 0, len(tree.children)
    while node < tests:
        node = tree.children[node, 1 if _sum(walker, node, point) > tree.constants[node] else 0]
    for head in range(len(action)):
        if len(walker.levels):
            action[head] = _preferred(walker, node - tests, head, mask)
        else:
            number = tests + (node - tests) * len(action) + head
            value, low = float(_sum(walker, number, point) + tree.constants[number]), walker.bounds[0, head]
            action[head] = min(value, walker.bounds[1, head]) if value > low else low
    return 0.0


@kernel(allocates=False)
def choose(
    walker: Walker, points: np.ndarray, masks: np.ndarray, actions: np.ndarray, limits: np.ndarray
) -> float:
    return loops.choose(greedy, walker, points, masks, actions, limits)


@kernel(allocates=False)
def play(walker: Walker, world: loops.World, steps: int, time_constant: float) -> bool:
    return loops.play(greedy, walker, world, steps, time_constant)
