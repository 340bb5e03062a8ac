"""The shared loops, compiled with this learner's routines."""

import numpy as np

from dynamatch.jit import kernel
from dynamatch.learning.continuous.acting import Greedy, decide, greedy
from dynamatch.learning.continuous.state import State
from dynamatch.learning.continuous.training import update
from dynamatch.learning.drivers import loops


@kernel(allocates=False)
def turn(state: State, batch: loops.Batch, orders: int) -> bool:
    return loops.turn(decide, update, state, batch, orders)


@kernel(allocates=False)
def choose(
    policy: Greedy, points: np.ndarray, masks: np.ndarray, actions: np.ndarray, limits: np.ndarray
) -> float:
    return loops.choose(greedy, policy, points, masks, actions, limits)


@kernel(allocates=False)
def play(policy: Greedy, world: loops.World, steps: int, time_constant: float) -> bool:
    return loops.play(greedy, policy, world, steps, time_constant)
