"""The tracker of section 4.1 of Ogawa, Sakaguchi, Namiki and Ishikawa, one frame at a time.

The caller owns two float64 arrays: `model`, (2, 3), which is [A | B] in x(t+1) = A x(t) + B, and
`plan`, (at least the look-ahead, 4), which is scratch space. In each frame it calls `follow` if the
target was seen and `search` if not, and `learn` if the target was seen in this frame and the last.
Points and limits are (x, y) tuples of floats.
"""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.randomness import uniform

Point = tuple[float, float]

_PREDICTED, _PLANNED = 0, 2  # The first of the two columns of `plan` that hold each path.


class Tuning(NamedTuple):
    """The paper's constants. Two of them suit a target some 400 units from the origin, as the paper's is."""

    model_step: float = 1e-6  # beta_s, per squared unit of length. The paper prints 1e-9.
    plan_step: float = 0.1  # mu
    iterations: int = 9  # n
    lookahead_cost: int = 1  # nu: the planner's iterations lost to each step of look-ahead.
    search_step: float = 100.0  # The distance moved in a frame while the target is lost.
    printed_gradient: bool = False  # Eq. 1 as printed, with x(t) where the gradient has x(t-1).


@routine
def predict(model: np.ndarray, target: Point) -> Point:
    """Eq. 3: where the target will be one frame later."""
    x, y = target
    return model[0, 0] * x + model[0, 1] * y + model[0, 2], model[1, 0] * x + model[1, 1] * y + model[1, 2]


@routine
def learn(model: np.ndarray, before: Point, after: Point, tuning: Tuning) -> None:
    """Eqs. 1 and 2: one gradient step on the error of predicting `after` from `before`."""
    predicted = predict(model, before)
    x, y = after if tuning.printed_gradient else before
    for axis in range(2):
        change = tuning.model_step * (predicted[axis] - after[axis])
        model[axis, 0] -= change * x
        model[axis, 1] -= change * y
        model[axis, 2] -= change


@routine
def follow(
    model: np.ndarray,
    target: Point,
    camera: Point,
    limit: Point,
    lookahead: int,
    tuning: Tuning,
    plan: np.ndarray,
) -> Point:
    """Where the camera goes next, at most `limit` away on each axis.

    A look-ahead of 0 is plain visual servoing. To allow for latency, pass `target` through `predict`
    once per frame of it.
    """
    if lookahead == 0:
        return move_towards(camera, target, limit)
    for ahead in range(lookahead):
        target = predict(model, target)
        plan[ahead, _PREDICTED], plan[ahead, _PREDICTED + 1] = target
    _plan_path(plan, camera, limit, lookahead, tuning)
    return plan[0, _PLANNED], plan[0, _PLANNED + 1]


@routine
def search(camera: Point, limit: Point, tuning: Tuning, random: np.ndarray) -> Point:
    """Where the camera goes next while the target is lost: one step in a random direction."""
    return move_towards(camera, wander(camera, tuning.search_step, uniform(random)), limit)


@routine
def wander(point: Point, distance: float, turn: float) -> Point:
    """The point `distance` away, in the direction that is the share `turn` of a full circle."""
    angle = 2.0 * math.pi * turn
    return point[0] + distance * math.cos(angle), point[1] + distance * math.sin(angle)


@routine
def move_towards(camera: Point, goal: Point, limit: Point) -> Point:
    """The point nearest to `goal` that the camera can reach in one frame."""
    return _within(goal[0], camera[0], limit[0]), _within(goal[1], camera[1], limit[1])


@inlined
def _plan_path(plan: np.ndarray, camera: Point, limit: Point, lookahead: int, tuning: Tuning) -> None:
    """A straight line towards the furthest prediction (eq. 4), bent towards the others (eq. 5)."""
    for axis in range(2):
        stride = _within(
            (plan[lookahead - 1, _PREDICTED + axis] - camera[axis]) / lookahead, 0.0, limit[axis]
        )
        for ahead in range(lookahead):
            plan[ahead, _PLANNED + axis] = camera[axis] + (ahead + 1) * stride
    for _ in range(tuning.iterations - tuning.lookahead_cost * lookahead):
        previous = camera
        for ahead in range(lookahead):
            x, y = plan[ahead, _PLANNED], plan[ahead, _PLANNED + 1]
            x += tuning.plan_step * (plan[ahead, _PREDICTED] - x)
            y += tuning.plan_step * (plan[ahead, _PREDICTED + 1] - y)
            previous = move_towards(previous, (x, y), limit)
            plan[ahead, _PLANNED], plan[ahead, _PLANNED + 1] = previous


@routine
def _within(value: float, centre: float, limit: float) -> float:
    """Clamp to centre ± limit. NaN, from a model that has diverged, becomes the centre."""
    return centre if math.isnan(value) else min(max(value, centre - limit), centre + limit)
