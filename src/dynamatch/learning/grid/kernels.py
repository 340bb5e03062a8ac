"""The shared loops, compiled with this learner's routines."""

import numpy as np

from dynamatch.jit import reference
from dynamatch.learning.drivers import loops
from dynamatch.learning.grid.method import State, absorb, catch_up, decide
from dynamatch.learning.grid.table import Table, greedy


@loops.loop_kernel
def turn(state: State, batch: loops.Batch, orders: int) -> bool:
    for stream in range(len(batch.points)):
        if loops.readable(batch.points[stream], batch.limits):
            catch_up(reference(state), stream, batch.points[stream])
    return loops.turn(decide, absorb, reference(state), batch, orders)


@loops.long_kernel
def practise(state: State, world: loops.World, steps: int, returns: np.ndarray) -> tuple[int, int, bool]:
    catch_up(reference(state), 0, world.batch.points[0])
    return loops.practise(decide, absorb, reference(state), reference(world), steps, returns)


@loops.loop_kernel
def choose(table: Table, points: np.ndarray, choices: np.ndarray, limits: np.ndarray) -> float:
    return loops.choose(greedy, reference(table), points, choices, limits)


@loops.loop_kernel
def play(table: Table, world: loops.World, steps: int, time_constant: float) -> loops.Played:
    return loops.play(greedy, reference(table), reference(world), steps, time_constant)
