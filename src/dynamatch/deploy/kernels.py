"""The shared loops, compiled with a small tree as the policy."""

from typing import NamedTuple

import numpy as np

from dynamatch.deploy.tree import FlatTree, Tree, flatten
from dynamatch.jit import reference, routine
from dynamatch.learning.drivers import loops


class Walker(NamedTuple):
    """A tree, and room to note the first points at which it is asked."""

    tree: FlatTree
    trail: np.ndarray  # (room, sensors)
    noted: np.ndarray  # (1,) int64


def new_walker(tree: Tree, sensors: int, room: int = 0) -> Walker:
    """A walker that has noted nothing yet."""
    return Walker(flatten(tree), np.empty((room, sensors)), np.zeros(1, np.int64))


@routine
def greedy(walker: Walker, point: np.ndarray, choice: np.ndarray) -> float:
    """Fill `choice` with the leaf that a point reaches. A tree holds no values, so this returns 0."""
    tree, trail, noted = walker
    if noted[0] < len(trail):
        for sensor in range(len(point)):
            trail[noted[0], sensor] = point[sensor]
        noted[0] += 1
    node = 0
    while node < len(tree.tests):
        test = tree.tests[node]
        total = np.float32(0.0)
        for term in range(test["first"], test["last"]):
            total += tree.weights[term] * np.float32(point[tree.sensors[term]])
        node = test["above"] if total > test["threshold"] else test["below"]
    for head in range(len(choice)):
        choice[head] = tree.choices[node - len(tree.tests), head]
    return 0.0


@loops.loop_kernel
def choose(walker: Walker, points: np.ndarray, choices: np.ndarray, limits: np.ndarray) -> float:
    return loops.choose(greedy, walker, points, choices, limits)


@loops.loop_kernel
def play(walker: Walker, world: loops.World, steps: int, time_constant: float) -> loops.Played:
    return loops.play(greedy, walker, reference(world), steps, time_constant)
