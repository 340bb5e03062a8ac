"""The shared loops, compiled with this learner's routines."""

from typing import Any

import numpy as np

from dynamatch.compiling import kernel, live_kernel
from dynamatch.learning.adaptive.experience import absorb
from dynamatch.learning.adaptive.exploration import decide
from dynamatch.learning.adaptive.state import State
from dynamatch.learning.adaptive.values import Values, greedy
from dynamatch.learning.drivers import loops
from dynamatch.references import reference


@live_kernel
def turn(state: State, batch: loops.Batch, orders: int) -> bool:
    return loops.turn(decide, absorb, reference(state), batch, orders)


@kernel
def practise(
    state: State,
    world: loops.World,
    reset: Any,
    step: Any,
    observe: Any,
    action: Any,
    rng: Any,
    batch: loops.Batch,
    steps: int,
    returns: np.ndarray,
) -> tuple[int, int, bool]:
    return loops.practise(
        decide, absorb, reference(state), world, reset, step, observe, action, rng, batch, steps, returns
    )


@live_kernel
def choose(values: Values, points: np.ndarray, choices: np.ndarray, limits: np.ndarray) -> float:
    return loops.choose(greedy, reference(values), points, choices, limits)


@live_kernel
def play(
    values: Values,
    world: loops.World,
    step: Any,
    observe: Any,
    action: Any,
    rng: Any,
    batch: loops.Batch,
    steps: int,
    time_constant: float,
) -> bool:
    return loops.play(
        greedy, reference(values), world, step, observe, action, rng, batch, steps, time_constant
    )
