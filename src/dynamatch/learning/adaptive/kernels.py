"""The shared loops, compiled with this learner's routines."""

from typing import Any, NamedTuple

import numpy as np

from dynamatch.jit import reference, routine
from dynamatch.learning.adaptive.experience import absorb
from dynamatch.learning.adaptive.exploration import decide
from dynamatch.learning.adaptive.state import State
from dynamatch.learning.adaptive.values import Values, greedy
from dynamatch.learning.drivers import loops
from dynamatch.learning.drivers.addresses import call_turn


@loops.loop_kernel
def turn(state: State, batch: loops.Batch, orders: int) -> bool:
    return loops.turn(decide, absorb, reference(state), batch, orders)


class _Remote(NamedTuple):
    """The address of `turn` and its arguments. A second copy of the learner would take seconds to compile."""

    turn: int
    state: State
    batch: loops.Batch


@routine
def _decide_remotely(remote: _Remote, stream: int, point: Any, choice: Any, advised: bool) -> None:
    call_turn(remote.turn, remote.state, remote.batch, loops.DECIDE)


@routine
def _absorb_remotely(
    remote: _Remote, stream: int, point: Any, choice: Any, arrival: Any, outcome: Any
) -> None:
    call_turn(remote.turn, remote.state, remote.batch, loops.ABSORB)


@loops.long_kernel
def practise(state: State, world: loops.World, steps: int, returns: np.ndarray) -> tuple[int, int, bool]:
    remote = reference(_Remote(world.turn, state, world.batch))
    return loops.practise(_decide_remotely, _absorb_remotely, remote, reference(world), steps, returns)


@loops.loop_kernel
def choose(values: Values, points: np.ndarray, choices: np.ndarray, limits: np.ndarray) -> float:
    return loops.choose(greedy, reference(values), points, choices, limits)


@loops.loop_kernel
def play(values: Values, world: loops.World, steps: int, time_constant: float) -> loops.Played:
    return loops.play(greedy, reference(values), reference(world), steps, time_constant)
