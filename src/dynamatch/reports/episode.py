"""One episode, as a film if the env can draw itself, and as plots of its sensors if not."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from dynamatch import storage
from dynamatch.controller import as_controller
from dynamatch.deploy.teacher import Teacher
from dynamatch.errors import InputError
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Driver, Episode
from dynamatch.learning.env_names import EnvName, as_name
from dynamatch.learning.environments import driving
from dynamatch.learning.evaluation import episode_seed
from dynamatch.reports.page import Margins, Picture, animation, panels

_MOST_FRAMES, _LONGEST_SIDE, _LONGEST_SECONDS = 150, 640, 20
_PICTURES = {"render_mode": "rgb_array"}
_MOST_SENSORS, _MOST_ACTIONS = 8, 3
_PLOT_FRAMES, _PLOT_FPS = 40, 10


def _draws(env: Any) -> bool:
    return isinstance(env, gymnasium.Env) and "rgb_array" in env.metadata.get("render_modes", ())


@contextmanager
def _drawing(env: Any) -> Iterator[Driver]:
    """A driver for an env, made again with a `render_mode` if it can be, since some prepare to draw then."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # Or pygame looks for a screen, and complains.
    name = as_name(env)
    with ExitStack() as stack:
        driver = stack.enter_context(driving(env))
        if name and _draws(driver.env):
            stack.close()
            try:
                driver = stack.enter_context(driving(EnvName(name.name, {**name.options, **_PICTURES})))
            except InputError:
                driver = stack.enter_context(driving(name))
        yield driver


class Film:
    """Evenly spaced frames of an env, thinned as they come so that a long episode takes no more memory."""

    def __init__(self, env: Any, most_fps: float) -> None:
        self.frames: list[Image.Image] = []
        self.excuse = ""  # Why there are no frames.
        self._env, self._pace, self._calls = env, env.metadata.get("render_fps") or 30, 0
        self._stride = max(1, math.ceil(self._pace / most_fps))
        if _draws(env):
            env.unwrapped.render_mode = "rgb_array"
        else:
            self.excuse = "The env does not draw itself"

    def shoot(self, last: bool = False) -> None:
        """Offer the present moment."""
        self._calls += 1
        if self.excuse or ((self._calls - 1) % self._stride and not last):
            return
        try:
            frame = Image.fromarray(np.asarray(self._env.render(), np.uint8)).convert("RGB")
        except Exception as error:  # A film is not worth losing the rest of the report for.
            self.excuse = f"The env cannot draw itself ({type(error).__name__}: {error})"
            return
        # Resampling, and the palette that a GIF would otherwise get, each take longer than drawing does.
        frame = frame.reduce(math.ceil(max(frame.size) / _LONGEST_SIDE))
        self.frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
        if len(self.frames) > _MOST_FRAMES and not last:
            self.frames, self._stride = self.frames[::2], 2 * self._stride

    @property
    def fps(self) -> float:
        """The env's own pace, unless the film would then be too long to watch."""
        return max(self._pace / self._stride, len(self.frames) / _LONGEST_SECONDS)


class Recording(NamedTuple):
    """What happened at each step."""

    episode: Episode
    names: list[str]
    points: np.ndarray  # (steps, sensors)
    actions: np.ndarray  # (steps, heads)
    film: Film

    @property
    def caption(self) -> str:
        """A sentence about the episode."""
        ending = "" if self.episode.ended else ", cut off there"
        return (
            f"An episode with a return of {self.episode.total:.5g} in {self.episode.steps:,} steps{ending}."
        )


def record(
    controller: Any, env: Any, seed: int = 0, max_steps: int | None = None, most_fps: float = math.inf
) -> Recording:
    """The first episode that `evaluate` plays with this seed."""
    with _drawing(env) as driver:
        teacher, film = (
            Teacher(as_controller(controller, "what is recorded"), driver),
            Film(driver.env, most_fps),
        )
        steps = []

        def watch(points: np.ndarray, masks: np.ndarray, actions: np.ndarray) -> None:
            steps.append((points[0].copy(), actions[0].copy()))
            film.shoot()

        cutoff = max_steps or driver.limit or NO_LIMIT_CUTOFF
        episode = driver.play(teacher.controller, episode_seed(seed), cutoff, math.inf, watch)[0]
        film.shoot(last=True)
    points, actions = map(np.array, zip(*steps[: episode.steps], strict=True))
    names = getattr(controller, "feature_names", teacher.sensors.names)[: teacher.sensors.readings]
    return Recording(episode, names, points, actions, film)


def traces(recording: Recording) -> Figure:
    """The first few sensors and actions, against the step. Sensors that never changed come last."""
    readings = zip(recording.names, recording.points.T, strict=False)  # A point may also hold the past.
    sensors = sorted(readings, key=lambda each: np.ptp(each[1]) == 0)[:_MOST_SENSORS]
    heads = recording.actions.shape[1]
    actions = [
        ("action" if heads == 1 else f"action[{head}]", recording.actions[:, head]) for head in range(heads)
    ]
    rows = sensors + actions[:_MOST_ACTIONS]
    figure, drawn = panels(len(rows), 1, 0.6, Margins(left=0.8, below=0.05, above=0.22, foot=0.5))
    for row, (axes, (name, values)) in enumerate(zip(drawn, rows, strict=True)):
        colour, style = ("tab:blue", "default") if row < len(sensors) else ("tab:orange", "steps-post")
        axes.plot(
            values, linewidth=1.2, marker="." if len(values) < 30 else None, color=colour, drawstyle=style
        )
        axes.text(0.5, 1, name[:80], ha="center", va="bottom", transform=axes.transAxes, parse_math=False)
        axes.locator_params(axis="y", nbins=2)
        axes.spines[["top", "right"]].set_visible(False)
    for axes in drawn[:-1]:
        axes.set_xticks([])
    drawn[-1].set_xlabel("step")
    return figure


def moving_picture(recording: Recording, comment: str = "") -> Picture:
    """The film or, without one, the plots as they are drawn."""
    film = recording.film
    if not film.excuse:
        return animation(film.frames, film.fps, recording.caption, comment)
    figure = traces(recording)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    whole = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").quantize(64)
    for axes in figure.axes:
        axes.lines[0].set_alpha(0.15)
    canvas.draw()
    faint = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    faint = faint.quantize(palette=whole, dither=Image.Dither.NONE)
    frames = []
    left, right = figure.axes[0].bbox.intervalx
    for edge in np.linspace(left, right, _PLOT_FRAMES).astype(int).tolist():
        faint.paste(whole.crop((0, 0, edge, whole.height)))
        frames.append(faint.copy())
    return animation(
        frames, _PLOT_FPS, f"{recording.caption} {film.excuse}, so this shows its sensors.", comment
    )


def write_gif(
    path: storage.PathLike, controller: Any, env: Any, seed: int = 0, max_steps: int | None = None
) -> str:
    """Record an episode as a GIF: the env's own pictures, or else plots of the sensors and the action.

    Args:
        path: The file, which is replaced whole or not at all.
        controller: An agent, a small tree, or a function from an observation to an action.
        env: An id, an Env or a Simulator.
        seed: The episode is the first that `evaluate` plays with this seed.
        max_steps: The env steps after which it is cut off. By default the env's limit, or else 10,000.

    Returns:
        A sentence with the episode's return and length.
    """
    name = as_name(env)
    comment = f"dynamatch episode of {name.name if name else 'an unnamed env'}."
    picture = moving_picture(record(controller, env, seed, max_steps), comment)
    with storage.replacing(path) as file:
        file.write(picture.data)
    return picture.caption
