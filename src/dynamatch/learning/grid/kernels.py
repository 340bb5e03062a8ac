"""The shared loops, compiled with this learner's routines."""

import numpy as np

from dynamatch.jit import kernel
from dynamatch.learning.drivers import loops
from dynamatch.learning.grid.method import State, catch_up, decide, update
from dynamatch.learning.grid.table import Table, greedy


@kernel(allocates=False)
def turn(state: State, batch: loops.Batch, orders: int) -> bool:
    for stream in range(len(batch.points)):
        if loops.readable(batch.points[stream], batch.limits):
            catch_up(state, batch, stream)
    return loops.turn(decide, update, state, batch, orders)


@kernel(allocates=False, nogil=True)
def train(state: State, world: loops.World, steps: int, returns: np.ndarray) -> tuple[int, int, bool]:
    catch_up(state, world.batch, 0)
    return loops.train(decide, update, state, world, steps, returns)


@kernel(allocates=False)
def choose(
    table: Table, points: np.ndarray, masks: np.ndarray, actions: np.ndarray, limits: np.ndarray
) -> float:
    return loops.choose(greedy, table, points, masks, actions, limits)


@kernel(allocates=False)
def play(table: Table, world: loops.World, steps: int, time_constant: float) -> bool:
    return loops.play(greedy, table, world, steps, time_constant)
