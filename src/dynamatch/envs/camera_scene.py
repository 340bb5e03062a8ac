"""The physics of the look-ahead paper's task, in millimetres and frames. Points are (x, y) tuples."""

import math
from typing import NamedTuple

from dynamatch.errors import InputError, finite_number, whole_number
from dynamatch.jit import routine
from dynamatch.tracking.paper import Point, move_towards, wander

RADII = (400.0, 100.0)
_FIRST_PHASE = math.pi / 12  # At frame 1.
_TURN = math.pi / 3  # Per frame.
_BROWNIAN_STEP = 100.0


class Scene(NamedTuple):
    """The target and the camera. The defaults are the paper's."""

    limit: float = 255.0  # D: the camera's largest move, per axis and frame.
    view_size: float = 300.0  # The side of its square view.
    pace: float = 1.0  # The target's speed, as a multiple of the paper's.
    brownian: bool = False  # A random walk, in place of the ellipse.
    frames: int = 30


def checked_scene(
    target: str = "ellipse",
    limit: float = 255.0,
    view_size: float = 300.0,
    pace: float = 1.0,
    frames: int = 30,
) -> Scene:
    """A scene from a user's values."""
    if target not in ("ellipse", "brownian"):
        raise InputError(f"target must be 'ellipse' or 'brownian', got {target!r}")
    return Scene(
        finite_number("limit", limit, least=1e-3, most=1e6),
        finite_number("view", view_size, least=1e-3, most=1e6),
        finite_number("pace", pace, least=1e-3, most=1e3),
        target == "brownian",
        whole_number("frames", frames, most=100_000),
    )


@routine
def first_position(scene: Scene) -> Point:
    """Eq. 12: where the target, and the camera on it, stand at frame 0."""
    phase = _FIRST_PHASE - _TURN * scene.pace
    return (0.0, 0.0) if scene.brownian else (RADII[0] * math.cos(phase), RADII[1] * math.sin(phase))


@routine
def ellipse_matrix(scene: Scene) -> tuple[Point, Point]:
    """Eq. 10: the rows of A, which carries the target from one frame of the ellipse to the next. B is 0."""
    cosine, sine, aspect = math.cos(_TURN * scene.pace), math.sin(_TURN * scene.pace), RADII[0] / RADII[1]
    return (cosine, -aspect * sine), (sine / aspect, cosine)


@routine
def next_position(scene: Scene, matrix: tuple[Point, Point], target: Point, chance: float) -> Point:
    """Where the target is a frame later. `matrix` is its `ellipse_matrix`, and `chance` is in [0, 1)."""
    if scene.brownian:
        return wander(target, _BROWNIAN_STEP * scene.pace, chance)
    x, y = target
    return matrix[0][0] * x + matrix[0][1] * y, matrix[1][0] * x + matrix[1][1] * y


@routine
def move_camera(scene: Scene, camera: Point, goal: Point) -> Point:
    """As far towards `goal` as the actuators allow."""
    return move_towards(camera, goal, (scene.limit, scene.limit))


@routine
def in_view(scene: Scene, target: Point, camera: Point) -> bool:
    """Whether the camera sees the target."""
    return max(abs(target[0] - camera[0]), abs(target[1] - camera[1])) <= scene.view_size / 2


@routine
def squared_distance(first: Point, second: Point) -> float:
    """One frame's share of the error."""
    return (first[0] - second[0]) ** 2 + (first[1] - second[1]) ** 2
