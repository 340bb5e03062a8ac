"""The compiled loops that every learner shares. A learner passes in its own routines:

- `decide(state, stream, point, choice, advised)` fills `choice` with the action to try. If `advised`,
  `choice` arrives holding the baseline's.
- `absorb(state, stream, point, choice, arrival, outcome)` learns from one step.
- `greedy(data, point, choice)` fills `choice` with a policy's action and returns its value.

A stream is one env's sequence of steps.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import overload

from dynamatch.jit import cached, inlined, routine
from dynamatch.learning.discounting import SPAN_FIELDS, begin_span, extend_span
from dynamatch.learning.drivers.addresses import NO_FUNCTION, call_observe, call_reset, call_step
from dynamatch.learning.sensors import MAX_MAGNITUDE

OUTCOME = np.dtype(
    [("reward", "f8"), ("duration", "f8"), ("terminated", "?"), ("truncated", "?"), ("real", "?")], align=True
)
EPISODE = np.dtype([*SPAN_FIELDS, ("ended", "?")], align=True)
ABSORB, DECIDE, ADVISED = 1, 2, 4  # What `turn` is to do.
Played = tuple[bool, float, float, int, bool]  # Soundness, and then the fields of an `Episode`.


class Batch(NamedTuple):
    """The latest step of n streams."""

    points: np.ndarray  # (n, sensors): where each stream is.
    choices: np.ndarray  # (n, heads) int64: what it does there.
    arrivals: np.ndarray  # (n, sensors): where that led.
    outcomes: np.ndarray  # (n,) OUTCOME. A vector env's reset step is not `real`.
    limits: np.ndarray  # (2, sensors): the readings accepted.


class World(NamedTuple):
    """A simulator, with the step and the episode in progress. For its functions, see `addresses`."""

    reset: int
    step: int
    observe: int
    rng: np.ndarray
    state: np.ndarray
    action: np.ndarray | None  # Room for what `step` is given, unless that is an int.
    levels: np.ndarray  # What each choice means.
    batch: Batch
    episode: np.ndarray  # (1,) EPISODE
    max_steps: int
    turn: int = NO_FUNCTION  # The `turn` kernel of the learner that practises here.


def loop_kernel(function: Any, nogil: bool = False) -> Any:
    """A kernel that runs one of these loops. It cannot allocate, and so borrows its arrays without counting.

    Counting references to dozens of arrays would cost more than a decision does. Unless the loop is long,
    it keeps the GIL, since winning that back can take milliseconds.
    """
    return cached(numba.njit(function, nogil=nogil, _nrt=False, error_model="numpy", no_cfunc_wrapper=True))


long_kernel = partial(loop_kernel, nogil=True)


def new_batch(streams: int, heads: int, limits: np.ndarray) -> Batch:
    """A batch with no step in it yet."""
    points = np.zeros((streams, limits.shape[1]))
    return Batch(
        points, np.zeros((streams, heads), np.int64), points.copy(), np.zeros(streams, OUTCOME), limits
    )


@routine
def readable(point: np.ndarray, limits: np.ndarray) -> bool:
    """Whether every reading is within its limits, which NaN is not."""
    good = True
    for sensor in range(len(point)):
        good &= (point[sensor] >= limits[0, sensor]) & (point[sensor] <= limits[1, sensor])
    return good


@routine
def _sound(outcome: Any, arrival: np.ndarray, limits: np.ndarray) -> bool:
    timely = 0.0 < outcome["duration"] <= MAX_MAGNITUDE
    return timely and abs(outcome["reward"]) <= MAX_MAGNITUDE and readable(arrival, limits)


@routine
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    for index in range(len(destination)):
        destination[index] = source[index]


@inlined
def turn(decide: Callable, absorb: Callable, state: Any, batch: Batch, orders: int) -> bool:
    """Learn from each stream's step and move on to its arrival, then choose its next action.

    If any number is impossible, return False with nothing changed.
    """
    points, choices, arrivals, outcomes, limits = batch
    for stream in range(len(points)):
        stepped = orders & ABSORB and outcomes[stream]["real"]
        if not readable(points[stream], limits) or (
            stepped and not _sound(outcomes[stream], arrivals[stream], limits)
        ):
            return False
    for stream in range(len(points)):
        if orders & ABSORB and outcomes[stream]["real"]:
            absorb(state, stream, points[stream], choices[stream], arrivals[stream], outcomes[stream])
            _copy(arrivals[stream], points[stream])
        if orders & DECIDE:
            decide(state, stream, points[stream], choices[stream], orders & ADVISED != 0)
    return True


@inlined
def choose(greedy: Callable, data: Any, points: np.ndarray, choices: np.ndarray, limits: np.ndarray) -> float:
    """Fill `choices` for points laid end to end. Return the last one's value, or NaN for a bad point."""
    sensors = limits.shape[1]
    count = len(points) // sensors
    heads = len(choices) // count
    value = math.nan
    for row in range(count):
        point = points[row * sensors : (row + 1) * sensors]
        if not readable(point, limits):
            return math.nan
        value = greedy(data, point, choices[row * heads : (row + 1) * heads])
    return value


@routine
def _read(world: World, point: np.ndarray) -> None:
    if world.observe == NO_FUNCTION:
        _copy(world.state, point)
    else:
        call_observe(world.observe, world.state, point)


@routine
def begin_episode(world: World) -> bool:
    """Reset a simulator, and return whether its first observation is sound."""
    point = world.batch.points[0]
    call_reset(world.reset, world.state, world.rng)
    _read(world, point)
    begin_span(world.episode[0])
    world.episode[0]["ended"] = False
    return readable(point, world.batch.limits)


def _apply_number(world: Any, action: Any) -> Any:
    return call_step(world.step, world.state, int(world.levels[0]) + world.batch.choices[0, 0], world.rng)


def _apply_array(world: Any, action: Any) -> Any:
    for head in range(len(action)):
        action[head] = world.levels[world.batch.choices[0, head]]
    return call_step(world.step, world.state, action, world.rng)


def _apply(world: Any, action: Any) -> Any:
    """Call `step` with an int if `action` is None, and otherwise with that array, filled in."""
    return _apply_number if action == types.none else _apply_array


# Numba calls `_apply` with the arguments' types, and compiles the function that it returns.
overload(_apply, jit_options={"_nrt": False, "forceinline": True, "no_cfunc_wrapper": True})(_apply)


@routine
def _step(world: World) -> bool:
    """Step a simulator with the batch's choice, and return whether what came back is sound."""
    reward, terminated, duration = _apply(world, world.action)
    outcome, arrival = world.batch.outcomes[0], world.batch.arrivals[0]
    _read(world, arrival)
    outcome["reward"], outcome["terminated"], outcome["duration"] = reward, terminated, duration
    outcome["truncated"] = world.episode[0]["steps"] + 1 >= world.max_steps
    outcome["real"] = True
    return _sound(outcome, arrival, world.batch.limits)


@inlined
def practise(
    decide: Callable, absorb: Callable, state: Any, world: World, steps: int, returns: np.ndarray
) -> tuple[int, int, bool]:
    """Learn on a simulator until `steps` are taken or `returns` is full of finished episodes.

    Return the steps taken, the episodes finished, and whether all numbers were sound.
    """
    batch, episode = world.batch, world.episode[0]
    point, choice, arrival, outcome = batch.points[0], batch.choices[0], batch.arrivals[0], batch.outcomes[0]
    if world.action is None:
        assert len(choice) == 1  # Once it knows this, the compiler drops every loop over heads.
    taken = finished = 0
    while taken < steps and finished < len(returns):
        if episode["ended"] and not begin_episode(world):
            return taken, finished, False
        decide(state, 0, point, choice, False)
        taken += 1
        if not _step(world):
            return taken, finished, False
        absorb(state, 0, point, choice, arrival, outcome)
        _copy(arrival, point)
        episode["steps"] += 1
        episode["payment"] += outcome["reward"]
        if outcome["terminated"] or outcome["truncated"]:
            episode["ended"] = True
            returns[finished] = episode["payment"]
            finished += 1
    return taken, finished, True


@inlined
def play(greedy: Callable, data: Any, world: World, steps: int, time_constant: float) -> Played:
    """Follow a policy for `steps` more at most. Return whether all was sound, and the episode so far."""
    batch, episode, sound = world.batch, world.episode[0], True
    point, outcome = batch.points[0], batch.outcomes[0]
    for _ in range(steps):
        greedy(data, point, batch.choices[0])
        sound = _step(world)
        if not sound:
            break
        _copy(batch.arrivals[0], point)
        extend_span(episode, outcome["reward"], outcome["duration"], time_constant)
        if outcome["terminated"] or outcome["truncated"]:
            episode["ended"] = True
            break
    return sound, episode["payment"], episode["reward"], episode["steps"], episode["ended"]
