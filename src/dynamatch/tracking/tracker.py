"""`dm.Tracker`: the checks and the bookkeeping around the compiled loop."""

import math
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynamatch.errors import InputError, finite_number, positive_number, whole_number
from dynamatch.jit import specialised
from dynamatch.randomness import random_state
from dynamatch.tracking.attention import STATES, prepare_attention
from dynamatch.tracking.camera import LARGEST, Camera, point
from dynamatch.tracking.forecasting.forecaster import prepare_forecaster
from dynamatch.tracking.forecasting.leads import choose_leads
from dynamatch.tracking.head import prepare_head
from dynamatch.tracking.loop import COLUMNS, LOOP, run_frames
from dynamatch.tracking.pacing import LOOKAHEADS, Pacer

MAX_DELAY = 500  # Frames of latency.
MAX_LOOKAHEAD = 500

_UNKNOWN = (math.nan, math.nan)
_SAME_FRAME = 1e-6  # Of a period.
_CHUNK = 20_000  # Frames per call of compiled code, during which Ctrl-C has to wait.


class Command(NamedTuple):
    """What the head should do for one period, from the moment that the command starts to act."""

    position: np.ndarray  # (2,) where it should be at the end of that period
    velocity: np.ndarray  # (2,) per second, on the way there
    state: str  # "following", "coasting", "searching" or "home"


class Tracker:
    """Keeps a target in a camera's view by forecasting its path and planning within the camera's limits.

    Args:
        camera: The view and limits.
        period: The usual time between frames, in seconds.
        seed: For the search pattern and the Matcher.
        lookahead: Frames to plan over. By default a Matcher chooses as it runs. 0 is plain servoing.
        budget: Seconds that `step` may take. The Matcher then trades look-ahead against planning effort.
        dead_band: An offset, one number or a pair, within which an axis at rest stays at rest.
    """

    def __init__(
        self,
        camera: Camera,
        period: float,
        seed: int | None = None,
        *,
        lookahead: int | None = None,
        budget: float | None = None,
        dead_band: ArrayLike = 0.0,
    ) -> None:
        if not isinstance(camera, Camera):
            raise InputError(f"camera must be a dm.Camera, got {camera!r}")
        self.camera = camera
        self.period = finite_number("period", positive_number("period", period), 1 / LARGEST, LARGEST)
        self._check_delay("latency", camera.latency)
        if lookahead is not None:
            lookahead = whole_number("lookahead", lookahead, 0, MAX_LOOKAHEAD)
        self._timed = budget is not None
        self._loops = np.zeros(1, LOOP)
        loop = self._loops[0]
        prepare_head(loop["head"], camera, self.period)
        prepare_attention(loop["attention"], camera, self.period, random_state(seed))
        loop["dead_bands"]["width"], loop["dead_bands"]["holding"] = _dead_band(dead_band, camera), True
        stopping = np.divide(camera.speed, camera.acceleration or math.inf) / self.period
        loop["braking"] = np.minimum(np.ceil(1.5 * stopping), 100_000)
        leads = choose_leads(camera.latency / self.period, lookahead or LOOKAHEADS[-1])
        self._ring = prepare_forecaster(loop["forecaster"], leads)
        self._pacer = Pacer(loop, lookahead, positive_number("budget", budget) if self._timed else None, seed)
        self._frame = np.zeros((1, COLUMNS))
        self._run_frames = specialised(run_frames, self._loops, self._ring, self._frame, False)
        self._time = -math.inf
        self._latest: Any = None

    @property
    def lookahead(self) -> int:
        """The look-ahead that has done best so far, in frames."""
        return self._pacer.lookahead

    def step(
        self,
        time: float,
        offset: ArrayLike | None,
        position: ArrayLike | None = None,
        *,
        now: float | None = None,
    ) -> Command:
        """Take in one frame and return its command. A call that raises changes nothing.

        Args:
            time: When the frame was captured, in seconds. A repeated time gets the same command again.
            offset: The target relative to the centre of the view, or None if it was not seen.
            position: The camera's position at `time`, or None to assume that commands were obeyed.
            now: When this command starts to act, in place of `time + camera.latency`.
        """
        began = perf_counter()
        if not (isinstance(time, float) and -LARGEST < time < LARGEST):
            time = finite_number("time", time, -LARGEST, LARGEST)
        if time < self._time:
            raise InputError(
                f"time ran backwards, from {self._time!r} to {time!r}. Use a clock that never does, such as "
                "time.monotonic(), or make a new Tracker for a new recording"
            )
        offset_x, offset_y = _UNKNOWN if offset is None else point("offset", offset)
        camera_x, camera_y = _UNKNOWN if position is None else point("position", position)
        delay = (
            self.camera.latency
            if now is None
            else self._check_delay("now - time", finite_number("now", now) - time)
        )
        if time - self._time > _SAME_FRAME * self.period:
            self._time = time
            self._frame[0] = time, delay, offset_x, offset_y, camera_x, camera_y
            self._latest = self._run_frames(self._loops, self._ring, self._frame, False)
            self._pacer.count(1)
        x, y, velocity_x, velocity_y, state = self._latest
        command = Command(np.array((x, y)), np.array((velocity_x, velocity_y)), STATES[state])
        if self._timed:
            self._pacer.ticks.append(perf_counter() - began)
        return command

    def simulate(self, frames: np.ndarray) -> None:
        """Run a table of frames under a simulated camera, as `run_frames` describes. For `replay`."""
        frames = np.require(frames, np.float64, ["C", "W"]).reshape(
            -1, COLUMNS
        )  # The kernel checks no types.
        done = 0
        while done < len(frames):
            chunk = frames[done : done + int(min(self._pacer.frames_left, _CHUNK))]
            self._run_frames(self._loops, self._ring, chunk, True)
            self._pacer.count(len(chunk))
            done += len(chunk)

    def __repr__(self) -> str:
        return f"Tracker({self.camera}, period={self.period:g}, lookahead={self.lookahead})"

    def _check_delay(self, name: str, delay: float) -> float:
        if not 0.0 <= delay <= MAX_DELAY * self.period:
            raise InputError(
                f"{name} must be from 0 to {MAX_DELAY} periods ({MAX_DELAY * self.period:g} s), "
                f"got {delay:g}. Give all times in seconds, on one clock"
            )
        return delay


def _dead_band(value: Any, camera: Camera) -> list[float]:
    pair = list(value) if np.iterable(value) and not isinstance(value, str) else [value, value]
    if len(pair) != 2:
        raise InputError(f"dead_band must be one number or two, (x, y); got {value!r}")
    widths = [finite_number("dead_band", width, least=0.0) for width in pair]
    if any(width >= view / 2 for width, view in zip(widths, camera.view, strict=True)):
        raise InputError(
            f"dead_band must be under half the view {camera.view}, or the target is lost before the "
            f"camera moves; got {value!r}"
        )
    return widths
