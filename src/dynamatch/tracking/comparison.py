"""The tracker beside its peers on one recording, as plain records to print or draw."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dynamatch.tracking.camera import Camera
from dynamatch.tracking.peers import KALMAN_LEAD, PAPER, PID, replay_peer
from dynamatch.tracking.replay import Scene, Score, replay, score
from dynamatch.tracking.tracker import Head, Tracker

SWEEP_FRAMES = 20_000  # Of a long recording, a sweep replays only the opening.
SMALL_PRINT = (
    "dynamatch runs untuned. The others are tuned in hindsight on this recording, with settings in frames.",
    "Errors are in the unit of the recording, and each is capped at the width of the view.",
)


class Run(NamedTuple):
    """One controller's replay."""

    name: str
    path: np.ndarray  # (n, 2) the centre of the view
    score: Score
    settings: dict[str, float]
    lag: float | None = None  # Of a head that the tracker was told nothing about,
    head: Head | None = None  # and what it learned.


class Sweep(NamedTuple):
    """The share of frames in view, against the camera's speed."""

    speeds: list[float]
    in_view: dict[str, list[float]]  # By controller.


def compare(scene: Scene, camera: Camera, lag: float | None = None, **options: Any) -> list[Run]:
    """The run of a Tracker made with `options`, then those of the peers, each tuned in hindsight.

    With a `lag`, the head follows its commands with that time constant, and the tracker must learn it.
    """
    told = lag is None
    tracker = Tracker(camera if told else replace(camera, latency=0.0), scene.period, **options)
    path = replay(scene, tracker, None if told else camera.latency, lag or 0.0)
    chosen = {"lookahead": float(tracker.lookahead)}
    runs = [Run("dynamatch", path, score(scene, camera, path), chosen, lag, None if told else tracker.head)]
    for peer in (PID, KALMAN_LEAD, PAPER):
        path, chosen = replay_peer(peer, scene, camera, lag=lag or 0.0)
        runs.append(Run(peer.name, path, score(scene, camera, path), chosen))
    return runs


def compile_peers() -> None:
    """Compile what a comparison needs beside the tracker's own loop."""
    replay_peer(PAPER, Scene(np.arange(2.0), np.zeros((2, 2)), 1.0), Camera(1, 1))


def sweep_speed(scene: Scene, camera: Camera, lag: float | None = None, **options: Any) -> Sweep:
    """Compare at speeds from far too slow for this target to ample, and at the camera's own."""
    scene, own = scene.first(SWEEP_FRAMES), max(camera.speed)
    present = ~np.isnan(scene.targets[:, 0])
    paces = np.abs(np.diff(scene.targets[present], axis=0)).max(axis=1) / np.diff(scene.times[present])
    brisk = np.quantile(paces[paces > 0], 0.95) if paces.any() else own
    speeds = sorted({own, *(float(f"{speed:.2g}") for speed in brisk * np.geomspace(1 / 16, 2, 11))})
    in_view: dict[str, list[float]] = {}
    for speed in speeds:
        faster = replace(camera, speed=(camera.speed[0] * speed / own, camera.speed[1] * speed / own))
        for run in compare(scene, faster, lag, **options):
            in_view.setdefault(run.name, []).append(run.score.in_view)
    return Sweep(speeds, in_view)


def conditions(scene: Scene, camera: Camera, run: Run) -> str:
    """A few sentences on the camera, and on what the tracker learned of it in its `run`."""
    limits = [
        f"a view of {camera.view[0]:g} x {camera.view[1]:g}",
        f"a speed of {max(camera.speed):g} a second",
    ]
    if camera.acceleration:
        limits.append(f"an acceleration of {max(camera.acceleration):g}")
    if camera.travel:
        limits.append("travel of " + " by ".join(f"{low:g} to {high:g}" for low, high in camera.travel))
    delay = f"{camera.latency:g} s of latency ({camera.latency / scene.period:.3g} frames)"
    sentence = f"The camera has {', '.join(limits)} and {delay}."
    if run.head is None:
        return sentence
    return (
        f"{sentence} Its head lags by {run.lag:g} s and has no encoders. Told none of this, dynamatch "
        f"learned a latency of {run.head.latency:.2g} s, a lag of {run.head.lag:.2g} s and a gain of "
        f"{run.head.gain:.2g}. The others were told."
    )


def table(runs: list[Run]) -> list[list[str]]:
    """The scores as text, under a header."""
    rows = [["Controller", "In view", "RMS error", "p95 error", "Losses", "RMS jerk", "Settings"]]
    for name, _, (in_view, rms, p95, losses, jerk), settings, *_ in runs:
        share = f"{min(in_view, 0.999) if in_view < 1 else 1:.1%}"  # Rounding must not hide a loss.
        chosen = ", ".join(
            f"{key.replace('_', ' ')} {value:.3g}" for key, value in settings.items() if value < np.inf
        )
        rows.append([name, share, f"{rms:.4g}", f"{p95:.4g}", f"{losses:,}", f"{jerk:.3g}", chosen])
    return rows


def as_text(scene: Scene, camera: Camera, runs: list[Run]) -> str:
    """What the command prints."""
    rows = table(runs)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), settings])
        for name, *figures, settings in rows
    ]
    return "\n".join([conditions(scene, camera, runs[0]), "", *lines, "", *SMALL_PRINT])
