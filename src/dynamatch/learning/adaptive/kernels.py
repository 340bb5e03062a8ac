"""The shared loops, compiled with this learner's routines."""

from typing import NamedTuple

import numpy as np

from dynamatch.jit import reference, routine
from dynamatch.learning.adaptive.deciding import decide
from dynamatch.learning.adaptive.state import State
from dynamatch.learning.adaptive.updating import update
from dynamatch.learning.adaptive.values import Values, evaluate_at, find, greedy
from dynamatch.learning.drivers import loops
from dynamatch.learning.drivers.addresses import call_turn


@loops.loop_kernel
def turn(state: State, batch: loops.Batch, orders: int) -> bool:
    return loops.turn(decide, update, reference(state), batch, orders)


class _Remote(NamedTuple):
    """The address of `turn` and its arguments. A second copy of the learner would take seconds to compile."""

    turn: int
    state: State
    batch: loops.Batch


@routine
def _decide_remotely(remote: _Remote, batch: loops.Batch, stream: int) -> None:
    call_turn(remote.turn, remote.state, remote.batch, loops.DECIDE)


@routine
def _update_remotely(remote: _Remote, batch: loops.Batch, stream: int) -> None:
    call_turn(remote.turn, remote.state, remote.batch, loops.UPDATE)


@loops.long_kernel
def train(state: State, world: loops.World, steps: int, returns: np.ndarray) -> tuple[int, int, bool]:
    remote = reference(_Remote(world.turn, state, world.batch))
    return loops.train(_decide_remotely, _update_remotely, remote, reference(world), steps, returns)


@loops.loop_kernel
def choose(
    values: Values, points: np.ndarray, masks: np.ndarray, actions: np.ndarray, limits: np.ndarray
) -> float:
    return loops.choose(greedy, reference(values), points, masks, actions, limits)


@loops.loop_kernel
def play(values: Values, world: loops.World, steps: int, time_constant: float) -> bool:
    return loops.play(greedy, reference(values), reference(world), steps, time_constant)


@loops.loop_kernel
def score(values: Values, points: np.ndarray, scores: np.ndarray, cells: np.ndarray) -> None:
    for row in range(len(points)):
        find(reference(values), points[row], values.cells)
        evaluate_at(reference(values), points[row])
        loops.copy(values.q[0, : scores.shape[1]], scores[row])
        cells[row] = values.cells[0]
