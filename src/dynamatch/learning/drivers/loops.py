"""The compiled loops that every learner shares. A learner passes in its own routines:

- `decide(state, batch, stream)` fills the stream's row of `batch.actions` with the action to try.
- `update(state, batch, stream)` learns from the stream's step.
- `greedy(data, point, mask, action)` fills `action` with a policy's, and returns its value.

A stream is one env's sequence of steps. Actions are real numbers: a learner that needs levels rounds them.
Every record arrives pinned, and no loop allocates.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dynamatch.jit import inlined, kernel, pin, routine
from dynamatch.learning.discounting import SPAN_FIELDS, begin_span, extend_span
from dynamatch.learning.precision import round_to
from dynamatch.learning.sensors import MAX_MAGNITUDE

OUTCOME = np.dtype(
    [
        ("reward", "f8"),
        ("duration", "f8"),
        ("terminated", "?"),
        ("truncated", "?"),
        ("real", "?"),  # A vector env's reset step is not.
        ("demonstrated", "?"),  # The action was the baseline's, or very near it.
    ],
    align=True,
)
EPISODE = np.dtype([*SPAN_FIELDS, ("ended", "?"), ("terminated", "?")], align=True)
UPDATE, DECIDE = 1, 2  # What `turn` is to do.


class Batch(NamedTuple):
    """The latest step of n streams. Masks have no columns unless the env gives some."""

    points: np.ndarray  # (n, sensors): where each stream is.
    masks: np.ndarray  # (n, levels) bool: what it may do there.
    actions: np.ndarray  # (n, actions): what it does.
    arrivals: np.ndarray  # (n, sensors): where that led.
    next_masks: np.ndarray  # (n, levels) bool: all false if it is not known.
    outcomes: np.ndarray  # (n,) OUTCOME
    limits: np.ndarray  # (2, sensors): the readings accepted.


class World(NamedTuple):
    """A simulator, with the step and the episode in progress."""

    reset: Callable[..., None]
    step: Callable[..., tuple[float, bool, float]]
    observe: Callable[..., None]
    rng: np.random.Generator
    state: np.ndarray
    action: np.ndarray  # (1,) or (1, actions): its one item, a number or a row, is what `step` is given.
    sensor_precision: np.ndarray  # See `precision`.
    action_precision: np.ndarray
    batch: Batch
    episode: np.ndarray  # (1,) EPISODE
    travel: np.ndarray  # (2, actions): the last action played, and the episode's summed changes.
    max_steps: np.ndarray  # (1,) int64


class Turn(NamedTuple):
    """A `function_pointer` to a learner's `turn` kernel."""

    call: Callable[..., bool]


def new_batch(streams: int, actions: int, limits: np.ndarray) -> Batch:
    """A batch with no step in it yet, and no masks."""
    points, masks = np.zeros((streams, limits.shape[1])), np.zeros((streams, 0), bool)
    outcomes = np.zeros(streams, OUTCOME)
    return pin(Batch(points, masks, np.zeros((streams, actions)), points.copy(), masks, outcomes, limits))


def with_masks(batch: Batch, levels: int) -> Batch:
    """The same batch with room for masks, which allow everything."""
    masks = np.ones((len(batch.points), levels), bool)
    return batch._replace(masks=masks, next_masks=masks.copy())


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
def same(left: np.ndarray, right: np.ndarray) -> bool:
    """Whether two points, or two actions, are equal."""
    equal = True
    for index in range(len(left)):
        equal &= left[index] == right[index]
    return equal


@routine
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Fill the start of `destination`. Assigning a slice takes far longer to compile."""
    for index in range(len(source)):
        destination[index] = source[index]


@inlined
def turn(decide: Callable, update: Callable, state: Any, batch: Batch, orders: int) -> bool:
    """Learn from each stream's step and move on to its arrival, then choose its next action.

    If any number is impossible, return False with nothing changed.
    """
    points, arrivals, outcomes, limits = batch.points, batch.arrivals, batch.outcomes, batch.limits
    for stream in range(len(points)):
        stepped = orders & UPDATE and outcomes[stream]["real"]
        if not readable(points[stream], limits) or (
            stepped and not _sound(outcomes[stream], arrivals[stream], limits)
        ):
            return False
    for stream in range(len(points)):
        if orders & UPDATE and outcomes[stream]["real"]:
            update(state, batch, stream)
            copy(arrivals[stream], points[stream])
            copy(batch.next_masks[stream], batch.masks[stream])
        if orders & DECIDE:
            decide(state, batch, stream)
    return True


@inlined
def choose(
    greedy: Callable,
    data: Any,
    points: np.ndarray,
    masks: np.ndarray,
    actions: np.ndarray,
    limits: np.ndarray,
) -> float:
    """Fill `actions` for points and masks laid end to end. Return the last value, or NaN for a bad point."""
    sensors = limits.shape[1]
    count = len(points) // sensors
    levels, size = len(masks) // count, len(actions) // count
    value = math.nan
    for row in range(count):
        point, mask = points[row * sensors : (row + 1) * sensors], masks[row * levels : (row + 1) * levels]
        if not readable(point, limits):
            return math.nan
        value = greedy(data, point, mask, actions[row * size : (row + 1) * size])
    return value


@routine
def _read(world: World, point: np.ndarray) -> None:
    world.observe(world.state, point)
    if len(world.sensor_precision):
        round_to(world.sensor_precision, point)


@routine
def begin_episode(world: World) -> bool:
    """Reset a simulator, and return whether its first observation is sound."""
    point = world.batch.points[0]
    world.reset(world.state, world.rng)
    _read(world, point)
    begin_span(world.episode[0])
    world.episode[0]["ended"] = world.episode[0]["terminated"] = False
    return readable(point, world.batch.limits)


@routine
def _step(world: World) -> bool:
    """Step a simulator with the batch's action, and return whether what came back is sound."""
    action = world.batch.actions[0]
    if world.action.ndim > 1:
        round_to(world.action_precision, action)
    for index in range(len(action)):
        world.action.flat[index] = action[index]
    reward, terminated, duration = world.step(world.state, world.action[0], world.rng)
    outcome, arrival = world.batch.outcomes[0], world.batch.arrivals[0]
    _read(world, arrival)
    outcome["reward"], outcome["terminated"], outcome["duration"] = reward, terminated, duration
    outcome["truncated"] = world.episode[0]["steps"] + 1 >= world.max_steps[0]
    outcome["real"] = True
    return _sound(outcome, arrival, world.batch.limits)


@inlined
def train(
    decide: Callable, update: Callable, state: Any, world: World, steps: int, returns: np.ndarray
) -> tuple[int, int, bool]:
    """Learn on a simulator until `steps` are taken or `returns` is full of finished episodes.

    Return the steps taken, the episodes finished, and whether all numbers were sound.
    """
    batch, episode = world.batch, world.episode[0]
    point, arrival, outcome = batch.points[0], batch.arrivals[0], batch.outcomes[0]
    # Once it knows these, the compiler drops every test of a mask, and every loop over heads.
    assert batch.masks.shape[1] == 0 and batch.next_masks.shape[1] == 0
    if world.action.ndim == 1:
        assert batch.actions.shape[1] == 1
    taken = finished = 0
    while taken < steps and finished < len(returns):
        if episode["ended"] and not begin_episode(world):
            return taken, finished, False
        decide(state, batch, 0)
        taken += 1
        if not _step(world):
            return taken, finished, False
        update(state, batch, 0)
        copy(arrival, point)
        episode["steps"] += 1
        episode["payment"] += outcome["reward"]
        if outcome["terminated"] or outcome["truncated"]:
            episode["ended"] = True
            returns[finished] = episode["payment"]
            finished += 1
    return taken, finished, True


@routine
def _decide_by_pointer(learner: tuple[Turn, Any], batch: Batch, stream: int) -> None:
    learner[0].call(learner[1], batch, DECIDE)


@routine
def _update_by_pointer(learner: tuple[Turn, Any], batch: Batch, stream: int) -> None:
    learner[0].call(learner[1], batch, UPDATE)


@kernel(allocates=False, nogil=True)
def train_by_pointer(
    turn: Turn, state: Any, world: World, steps: int, returns: np.ndarray
) -> tuple[int, int, bool]:
    """`train` for any learner. A second copy of the learner in here would take seconds to compile."""
    return train(_decide_by_pointer, _update_by_pointer, (turn, state), world, steps, returns)


@inlined
def play(greedy: Callable, data: Any, world: World, steps: int, time_constant: float) -> bool:
    """Follow a policy for `steps` more at most, adding to `world.episode`. Return whether all was sound."""
    batch, episode, travel = world.batch, world.episode[0], world.travel
    point, action, outcome = batch.points[0], batch.actions[0], batch.outcomes[0]
    for _ in range(steps):
        greedy(data, point, batch.masks[0], action)
        for index in range(len(action)):
            moved = travel[1, index] + abs(action[index] - travel[0, index])
            travel[0, index], travel[1, index] = action[index], moved if episode["steps"] else 0.0
        if not _step(world):
            return False
        copy(batch.arrivals[0], point)
        extend_span(episode, outcome["reward"], outcome["duration"], time_constant)
        if outcome["terminated"] or outcome["truncated"]:
            episode["ended"], episode["terminated"] = True, outcome["terminated"]
            break
    return True
