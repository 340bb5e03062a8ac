"""The shared loops, compiled with this learner's routines."""

import numpy as np

from dynamatch.jit import kernel
from dynamatch.learning.adaptive.deciding import decide
from dynamatch.learning.adaptive.state import State
from dynamatch.learning.adaptive.updating import update
from dynamatch.learning.adaptive.values import Values, evaluate_at, find, greedy
from dynamatch.learning.drivers import loops


@kernel(allocates=False)
def turn(state: State, batch: loops.Batch, orders: int) -> bool:
    return loops.turn(decide, update, state, batch, orders)


@kernel(allocates=False)
def choose(
    values: Values, points: np.ndarray, masks: np.ndarray, actions: np.ndarray, limits: np.ndarray
) -> float:
    return loops.choose(greedy, values, points, masks, actions, limits)


@kernel(allocates=False)
def play(values: Values, world: loops.World, steps: int, time_constant: float) -> bool:
    return loops.play(greedy, values, world, steps, time_constant)


@kernel(allocates=False)
def score(values: Values, points: np.ndarray, scores: np.ndarray, cells: np.ndarray) -> None:
    for row in range(len(points)):
        find(values, points[row], values.cells)
        evaluate_at(values, points[row])
        loops.copy(values.q[0, : scores.shape[1]], scores[row])
        cells[row] = values.cells[0]
