"""The shared loops, compiled with this learner's routines."""

import numpy as np

from dynamatch.jit import reference
from dynamatch.learning.drivers import loops
from dynamatch.learning.grid.method import State, catch_up, decide, update
from dynamatch.learning.grid.table import Table, greedy


@loops.loop_kernel
def turn(state: State, batch: loops.Batch, orders: int) -> bool:
    for stream in range(len(batch.points)):
        if loops.readable(batch.points[stream], batch.limits):
            catch_up(reference(state), batch, stream)
    return loops.turn(decide, update, reference(state), batch, orders)


@loops.long_kernel
def train(state: State, world: loops.World, steps: int, returns: np.ndarray) -> tuple[int, int, bool]:
    catch_up(reference(state), world.batch, 0)
    return loops.train(decide, update, reference(state), reference(world), steps, returns)


@loops.loop_kernel
def choose(
    table: Table, points: np.ndarray, masks: np.ndarray, actions: np.ndarray, limits: np.ndarray
) -> float:
    return loops.choose(greedy, reference(table), points, masks, actions, limits)


@loops.loop_kernel
def play(table: Table, world: loops.World, steps: int, time_constant: float) -> bool:
    return loops.play(greedy, reference(table), reference(world), steps, time_constant)
