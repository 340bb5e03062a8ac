"""The shared loops, compiled with a small tree as the policy."""

from typing import Any

import numpy as np

from dynamatch.compiling import live_kernel, routine
from dynamatch.deploy.tree import FlatTree
from dynamatch.learning.drivers import loops


@routine
def greedy(tree: FlatTree, point: np.ndarray, choice: np.ndarray) -> float:
    """Fill `choice` with the leaf that a point reaches. A tree holds no values, so this returns 0."""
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


@live_kernel
def choose(tree: FlatTree, points: np.ndarray, choices: np.ndarray, limits: np.ndarray) -> float:
    return loops.choose(greedy, tree, points, choices, limits)


@live_kernel
def play(
    tree: FlatTree,
    world: loops.World,
    step: Any,
    observe: Any,
    action: Any,
    rng: Any,
    batch: loops.Batch,
    steps: int,
    time_constant: float,
) -> bool:
    return loops.play(greedy, tree, world, step, observe, action, rng, batch, steps, time_constant)
