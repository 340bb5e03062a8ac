"""The page that `dynamatch track --report` writes."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image, ImageDraw, ImageFont

from dynamatch.reports.page import Picture, Section, Table, animation, still, write_page
from dynamatch.storage import PathLike
from dynamatch.tracking.camera import Camera
from dynamatch.tracking.comparison import SMALL_PRINT, SWEEP_FRAMES, Run, Sweep, conditions, table
from dynamatch.tracking.replay import Scene, errors, visible

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")
_TARGET, _LOST = "#1c2430", "#d62718"
_SHOWN = 240  # Frames in the close-up and the animation.
_MOST_POINTS = 600  # In a curve over the whole recording.
_PANEL = (440, 300)
_ENOUGH = 0.95


def write_report(
    path: PathLike, title: str, description: str, scene: Scene, camera: Camera, runs: list[Run], sweep: Sweep
) -> None:
    """Write the scores, the motor needed, the paths, the errors and an animation."""
    header, *rows = table(runs)
    stretch = _busiest(scene)
    result: list[str | Table] = [
        description,
        conditions(scene, camera, runs[0]),
        Table(header, rows),
        " ".join(SMALL_PRINT),
    ]
    sections = [
        Section("Result", result),
        Section("How fast a motor", [_motor_needed(scene, sweep), _speed_picture(camera, sweep)]),
        Section("Animation", [_animation(scene, camera, runs, stretch)]),
        Section("Paths", [_path_picture(scene, runs, stretch)]),
        Section("Error over time", [_error_picture(scene, camera, runs)]),
    ]
    write_page(path, title, sections)


def _busiest(scene: Scene) -> slice:
    """The frames over which the target travels furthest."""
    steps = np.nan_to_num(np.hypot(*np.diff(scene.targets, axis=0).T))
    travelled, length = np.append(0.0, np.cumsum(steps)), min(_SHOWN, len(scene.times))
    first = int(np.argmax(travelled[length - 1 :] - travelled[: len(travelled) - length + 1]))
    return slice(first, first + length)


def _motor_needed(scene: Scene, sweep: Sweep) -> str:
    needs = []
    for name, shares in sweep.in_view.items():
        from_here_on = np.minimum.accumulate(shares[::-1])[::-1]  # A lucky slow run is no promise.
        enough = np.compress(from_here_on >= _ENOUGH, sweep.speeds)
        needs.append(f"{name}, {enough[0]:g}" if len(enough) else f"{name}, none")
    scope = f" over the first {SWEEP_FRAMES:,} frames" if len(scene.times) > SWEEP_FRAMES else ""
    return f"The lowest speed tried that keeps {_ENOUGH:.0%} in view{scope}: {'; '.join(needs)}."


def _speed_picture(camera: Camera, sweep: Sweep) -> Picture:
    figure = Figure(figsize=(8.8, 3.8), layout="constrained")
    axes = figure.subplots()
    for order, (name, shares) in enumerate(sweep.in_view.items()):
        axes.plot(sweep.speeds, shares, "o-", markersize=4, label=name, **_style(order))
    axes.axvline(max(camera.speed), color=_TARGET, linestyle=":", label="this camera")
    axes.set(xscale="log", xlabel="Speed limit, per axis and second", ylabel="Frames in view", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3, which="both")
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return still(
        figure, "The share in view against the camera's speed. The peers are tuned again at each speed."
    )


def _path_picture(scene: Scene, runs: list[Run], stretch: slice) -> Picture:
    figure = Figure(figsize=(8.8, 4.6), layout="constrained")
    panels = figure.subplot_mosaic("px;py", width_ratios=(2, 3))
    for panel, (across, up) in {"p": (1, 2), "x": (0, 1), "y": (0, 2)}.items():
        axes = panels[panel]
        target = np.column_stack([scene.times[stretch], scene.targets[stretch]])
        axes.plot(
            target[:, across], target[:, up], ".", color=_TARGET, markersize=3, label="target", zorder=9
        )
        for order, run in enumerate(runs):
            centre = np.column_stack([scene.times[stretch], run.path[stretch]])
            axes.plot(
                centre[:, across],
                centre[:, up],
                label=run.name,
                scalex=order == 0,
                scaley=order == 0,
                **_style(order),
            )
            if order == 0:
                axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # A lost peer may wander off the plot.
        axes.set(xlabel=("Seconds", "x")[across], ylabel="xy"[up - 1])
    figure.legend(
        *panels["p"].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    return still(figure, "The target and the centre of each camera's view, over the busiest stretch.")


def _error_picture(scene: Scene, camera: Camera, runs: list[Run]) -> Picture:
    figure = Figure(figsize=(8.8, 3.6), layout="constrained")
    axes = figure.subplots()
    width = -(-len(scene.times) // _MOST_POINTS)
    starts = np.arange(0, len(scene.times), width)
    for order, run in enumerate(runs):
        worst = np.fmax.reduceat(errors(scene, camera, run.path), starts)
        axes.plot(scene.times[starts], worst, label=run.name, **_style(order))
    axes.set(xlabel="Seconds from the first sighting", ylabel="Distance from the centre", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    detail = f"The largest error in every {width:,} frames" if width > 1 else "The error in each frame"
    return still(figure, f"{detail}. A break is a gap in the recording.")


def _style(order: int) -> dict:
    """The tracker's own line is bold, and on top."""
    return {"color": _COLOURS[order], "linewidth": 1.0 if order else 1.8, "zorder": 8 - order}


def _animation(scene: Scene, camera: Camera, runs: list[Run], stretch: slice) -> Picture:
    """One panel per controller, all on one map."""
    places = np.concatenate([scene.targets[stretch], runs[0].path[stretch]])
    low, high = np.nanmin(places, axis=0), np.nanmax(places, axis=0)
    scale = min(np.subtract(_PANEL, 40) / (high - low + camera.view))

    def to_pixels(points: np.ndarray) -> np.ndarray:
        return np.clip((points - (low + high) / 2) * (scale, -scale) + np.divide(_PANEL, 2), -1e4, 1e4)

    targets, half_view = to_pixels(scene.targets[stretch]), np.multiply(camera.view, scale / 2)
    frames = [Image.new("P", (2 * _PANEL[0] + 4, 2 * _PANEL[1] + 4)) for _ in targets]
    for order, run in enumerate(runs):
        centres, seen = to_pixels(run.path[stretch]), visible(scene, camera, run.path)[stretch]
        corner = (order % 2 * (_PANEL[0] + 4), order // 2 * (_PANEL[1] + 4))
        blank = _blank_panel(run.name, order)
        for index, frame in enumerate(frames):
            panel = blank.copy()
            view = [*(centres[index] - half_view), *(centres[index] + half_view)]
            _draw(
                ImageDraw.Draw(panel),
                view,
                _COLOURS[order],
                targets[max(index - 12, 0) : index + 1],
                seen[index],
            )
            frame.putpalette(blank.getpalette() or [])
            frame.paste(panel, corner)
    caption = "The busiest stretch, with y upwards. The box is the view, and the target turns red outside it."
    return animation(frames, min(max(1 / scene.period, 10), 30), caption)


def _blank_panel(name: str, order: int) -> Image.Image:
    """A titled panel. All share one palette, which spares the GIF encoder from choosing colours."""
    panel = Image.new("P", _PANEL)
    panel.putpalette(
        bytes.fromhex("".join(each[1:] for each in ("#ffffff", "#f3f5f8", _TARGET, _LOST, *_COLOURS)))
    )
    draw = ImageDraw.Draw(panel)
    draw.rectangle((0, 0, *_PANEL), fill="#f3f5f8")
    draw.text((8, 6), name, fill=_COLOURS[order], font=ImageFont.load_default(16))
    return panel


def _draw(draw: ImageDraw.ImageDraw, view: list[float], colour: str, trail: np.ndarray, seen: bool) -> None:
    draw.rectangle(view, outline=colour, width=2)
    for age, (x, y) in enumerate(trail[::-1]):
        if not np.isnan(x):
            radius = 1 if age else 5
            draw.ellipse(
                (x - radius, y - radius, x + radius, y + radius), fill=_TARGET if age or seen else _LOST
            )
