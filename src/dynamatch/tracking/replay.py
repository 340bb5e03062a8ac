"""Replay a recorded track under a simulated camera, and score the result."""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.errors import InputError
from dynamatch.tracking.camera import LARGEST, Camera
from dynamatch.tracking.tracker import Tracker

_LONGEST_PAUSE = 1000  # Frames that stand in for one hole in a recording.


class Scene(NamedTuple):
    """A recording as a live camera meets it: a frame every period or so, from the first sighting."""

    times: np.ndarray  # (n,) seconds, from 0
    targets: np.ndarray  # (n, 2), NaN where the target cannot be seen from anywhere
    period: float

    def first(self, frames: int) -> "Scene":
        """The opening frames."""
        return Scene(self.times[:frames], self.targets[:frames], self.period)


class Score(NamedTuple):
    """Over the frames in which the target exists. Each frame's error is capped at the width of the view."""

    in_view: float
    rms_error: float
    p95_error: float
    losses: int  # Times that the target left the view.
    jerk: float  # RMS, per second cubed.


def stage(times: np.ndarray, positions: np.ndarray) -> Scene:
    """Make a scene of rising `times` and (n, 2) `positions`. Where rows are absent, empty frames go in."""
    present = np.flatnonzero(~np.isnan(positions).any(axis=1))
    if len(present) < 2 or np.abs(positions[present]).max() >= LARGEST:
        raise InputError(f"a track needs at least two positions, and all must be smaller than {LARGEST:g}")
    times, positions = times[present[0] :] - times[present[0]], positions[present[0] :]
    steps = np.diff(times)
    usual = np.quantile(steps, 0.5, method="lower")
    period = float(steps[(steps > 0.5 * usual) & (steps < 1.5 * usual)].mean())
    # However many holes there are, the scene stays within a fixed multiple of the recording.
    holes = int(np.count_nonzero(steps >= 1.75 * period))
    longest = min(_LONGEST_PAUSE, 2 + (100_000 + len(times)) // max(holes, 1))
    counts = np.append(np.clip(steps / period + 0.25, 1, longest).astype(np.int64), 1)
    rows = np.cumsum(counts) - counts
    targets = np.full((rows[-1] + 1, 2), np.nan)
    targets[rows] = positions
    return Scene(np.interp(np.arange(len(targets)), rows, times), targets, period)


def replay(scene: Scene, tracker: Tracker, latency: float | None = None, lag: float = 0.0) -> np.ndarray:
    """The (n, 2) path of a camera that starts on the target and obeys a new `tracker`.

    By default the head has just the latency that the tracker was told, and reports its position. Given a
    `latency` of its own and a `lag`, in seconds, it reports nothing, and the tracker has to learn both.
    """
    return tracker._simulate(scene.times, scene.targets, latency, lag)


def errors(scene: Scene, camera: Camera, path: np.ndarray) -> np.ndarray:
    """Each frame's distance from the target, capped at the width of the view. NaN where there is none."""
    return np.minimum(np.hypot(*(scene.targets - path).T), camera.view[0])


def visible(scene: Scene, camera: Camera, path: np.ndarray) -> np.ndarray:
    """Whether each frame shows the target."""
    return (np.abs(scene.targets - path) <= np.divide(camera.view, 2)).all(axis=1)


def score(scene: Scene, camera: Camera, path: np.ndarray, skip: int = 0) -> Score:
    """Score a camera's path, leaving out the first `skip` frames."""
    counted = skip + np.flatnonzero(~np.isnan(scene.targets[skip:, 0]))
    distances, seen = errors(scene, camera, path)[counted], visible(scene, camera, path)[counted]
    rates, times = path[skip:], scene.times[skip:]
    for _ in range(3):
        rates, times = np.diff(rates, axis=0) / np.diff(times)[:, None], (times[1:] + times[:-1]) / 2
    return Score(
        in_view=float(seen.mean()),
        rms_error=math.sqrt(np.mean(distances**2)),
        p95_error=float(np.quantile(distances, 0.95)),
        losses=int(np.count_nonzero(seen[:-1] & ~seen[1:])),
        jerk=math.sqrt(np.sum(rates**2) / max(len(rates), 1)),
    )
