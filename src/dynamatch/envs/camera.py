"""`dynamatch/Camera-v0`: the look-ahead paper's tracking task, with the camera's moves left to the agent."""

from typing import ClassVar

import numpy as np
from gymnasium import spaces
from PIL import Image, ImageDraw

from dynamatch.envs.camera_scene import (
    RADII,
    Scene,
    checked_scene,
    ellipse_matrix,
    first_position,
    in_view,
    move_camera,
    next_position,
    squared_distance,
)
from dynamatch.errors import InputError
from dynamatch.jit import routine
from dynamatch.learning.simulator import Simulator

# The state holds the target's x and y, the camera's, then the scene, so one compilation serves all scenes.
_SCENE = 4
_PICTURE = (600, 360)  # Pixels.


class CameraEnv(Simulator):
    """A camera with a limited view and speed follows a target. Lengths are in mm.

    The observation is the target's offset from the camera (0, 0 while it is out of view), whether it is in
    view, and the camera's position. The action is the move on each axis, as a share of `limit`. The reward
    is minus the squared distance to the target, in units of half the view.
    """

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 4}  # type: ignore[misc]

    def __init__(
        self,
        target: str = "ellipse",
        limit: float = 255.0,
        view: float = 300.0,
        pace: float = 1.0,
        frames: int = 30,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be None or 'rgb_array', got {render_mode!r}")
        self.render_mode = render_mode
        self.scene = scene = checked_scene(target, limit, view, pace, frames)
        half, reach = scene.view_size / 2, RADII[0] + scene.frames * scene.limit
        low, high = np.array([[-half, -half, 0, -reach, -reach], [half, half, 1, reach, reach]], np.float32)
        super().__init__(
            _reset,
            _step,
            spaces.Box(low, high),
            spaces.Box(-1.0, 1.0, (2,)),
            max_steps=scene.frames,
            observe=_observe,
            state_size=_SCENE + len(scene),
        )
        self.state[_SCENE:] = scene

    def render(self) -> np.ndarray | None:
        """The target as a dot and the view as a square, which turns red when the target is lost."""
        if self.render_mode is None:
            return None
        target, camera = self.state[:2], self.state[2:_SCENE]
        half = self.scene.view_size / 2
        # Zoom out only once the view or the target would leave the picture.
        extent = np.max([np.add(RADII, 2 * half), np.abs(target) + half, np.abs(camera) + half], axis=0)
        scale = np.min(np.array(_PICTURE) / (2.1 * extent))

        def box(centre: np.ndarray, radii: float | tuple[float, float]) -> list[float]:
            middle, size = np.array(_PICTURE) / 2 + scale * centre * (1, -1), scale * np.array(radii)
            return [*(middle - size), *(middle + size)]

        picture = Image.new("RGB", _PICTURE, "white")
        pen = ImageDraw.Draw(picture)
        if not self.scene.brownian:
            pen.ellipse(box(np.zeros(2), RADII), outline="lightgray", width=2)
        seen = in_view(self.scene, tuple(target), tuple(camera))
        pen.rectangle(box(camera, half), outline="steelblue" if seen else "red", width=3)
        pen.ellipse(box(target, 6 / scale), fill="black")
        return np.array(picture)


@routine
def _scene(state: np.ndarray) -> Scene:
    limit, view_size, pace = state[_SCENE], state[_SCENE + 1], state[_SCENE + 2]
    return Scene(limit, view_size, pace, state[_SCENE + 3] > 0, int(state[_SCENE + 4]))


def _reset(state: np.ndarray, rng: np.random.Generator) -> None:
    state[0], state[1] = state[2], state[3] = first_position(_scene(state))


def _step(state: np.ndarray, action: np.ndarray, rng: np.random.Generator) -> tuple[float, bool, float]:
    scene = _scene(state)
    goal = state[2] + scene.limit * action[0], state[3] + scene.limit * action[1]
    camera = move_camera(scene, (state[2], state[3]), goal)
    target = next_position(scene, ellipse_matrix(scene), (state[0], state[1]), rng.random())
    state[0], state[1], state[2], state[3] = target + camera
    return -squared_distance(target, camera) / (scene.view_size / 2) ** 2, False, 1.0


def _observe(state: np.ndarray, out: np.ndarray) -> None:
    seen = in_view(_scene(state), (state[0], state[1]), (state[2], state[3]))
    for axis in range(2):
        out[axis] = state[axis] - state[2 + axis] if seen else 0.0
        out[3 + axis] = state[2 + axis]
    out[2] = seen
