"""`dm.Tracker`: the checks and the bookkeeping around the compiled loop."""

import math
from dataclasses import asdict
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynamatch.errors import InputError, finite_number, positive_number, whole_number
from dynamatch.jit import specialised
from dynamatch.randomness import random_state
from dynamatch.storage import Saved, Storable
from dynamatch.tracking import saving
from dynamatch.tracking.camera import LARGEST, Camera, endless_pan, per_axis, point
from dynamatch.tracking.head.model import learned_head
from dynamatch.tracking.head.simulated import SIMULATED, capture, prepare_simulated
from dynamatch.tracking.loop import Loop
from dynamatch.tracking.migration import from_format_2
from dynamatch.tracking.planner import LOOKAHEAD
from dynamatch.tracking.search.states import STATES, WHEN_LOST
from dynamatch.tracking.state import Settings, forget_target, new_state, place, set_camera

MAX_DELAY = 500  # Frames of latency, and between an encoder's reading and a frame.
MAX_LOOKAHEAD = 500

_UNKNOWN = (math.nan, math.nan)
_SAME_FRAME = 1e-6  # Of a period.


class Command(NamedTuple):
    """What the head should do for one period, from the moment that the command starts to act.

    No command breaks a limit of the camera. If the head is knocked, so that `position` and `velocity`
    conflict, each keeps its own limits.

    Attributes:
        position: The (x, y) at which it should be at the end of that period, or of a blocking move, in the
            camera's unit.
        velocity: The (x, y) velocity that takes it there, in units per second. Zero for a blocking head.
        state: "following" if the target was seen. "coasting" on the forecast, for 64 frames at most.
            "searching" if it left the view, is only ever glimpsed, or `lost="search"` applies. "holding"
            where it vanished. "home" before a first sighting, or if `lost="home"` applies.
        move: For a blocking head, the relative (x, y) move to send now. None if there is nothing to send.
    """

    position: np.ndarray
    velocity: np.ndarray
    state: str
    move: np.ndarray | None = None


class Head(NamedTuple):
    """What a tracker has learned of its own head. Both axes share it.

    Attributes:
        latency: Seconds from a frame's capture until its command starts to act. For blocking moves, the
            seconds that a move takes besides its travel.
        lag: The time constant with which the head then follows, in seconds. The sum of the two is surer than
            either.
        gain: The offset that a unit of commanded motion takes away. It is 1.2 if the view was taken for 20%
            wider than it is.
    """

    latency: float
    lag: float
    gain: float


class Tracker(Storable):
    """Keeps a target in a camera's view. It learns how its head obeys, forecasts the target, and plans.

    The first one on a machine compiles in its constructor, so make it before opening a live stream.

    Args:
        camera: The view and limits.
        period: The usual seconds between calls of `step`. Frames may be uneven or skipped.
        seed: Makes the search for a lost target repeatable.
        lost: What to do once the target has been gone for `patience`: "hold" where it vanished, go "home",
            or "search" ever wider, up to six views away, until it is found.
        patience: Seconds for which it coasts and waits for a hidden target, or chases one that left the view.
            With 0 it does neither. By default 150 frames, or for a chase 24 crossings of the view at full
            speed if that is longer.
        lookahead: Frames to plan over, 24 by default and 500 at most. 0 aims at the last sighting.
        budget: Seconds that `step` may take, in 95% of frames. A `Matcher` then finds how much planning fits.
            There is always a command.
        dead_band: An offset, one number or a pair, within which an axis at rest stays at rest. With 0, or
            while a zoom leaves it outside the view, the band follows the detector's noise, and a resting
            axis now and then trims its aim.

    Raises:
        InputError: If an argument is impossible.
    """

    def __init__(
        self,
        camera: Camera,
        period: float,
        seed: int | None = None,
        *,
        lost: str = "hold",
        patience: float | None = None,
        lookahead: int | None = None,
        budget: float | None = None,
        dead_band: ArrayLike = 0.0,
    ) -> None:
        self._camera = _checked(camera)
        self._period = finite_number("period", positive_number("period", period), 1 / LARGEST, LARGEST)
        self._check_delay("latency", camera.latency)
        if not isinstance(lost, str) or lost not in WHEN_LOST:
            raise InputError(f'lost must be "hold", "home" or "search", got {lost!r}')
        self._settings = settings = Settings(
            lost=lost,
            patience=None if patience is None else finite_number("patience", patience, least=0.0),
            lookahead=None if lookahead is None else whole_number("lookahead", lookahead, 0, MAX_LOOKAHEAD),
            budget=None if budget is None else positive_number("budget", budget),
            dead_band=_dead_band(dead_band, camera),
        )
        self._whole, self._ring = new_state(camera, self._period, settings, random_state(seed))
        self._state = self._whole[0]
        self._run = Loop(self._whole, self._ring).run
        self._pacer = None
        if settings.budget is not None:
            from dynamatch.tracking.pacing import Pacer  # Only a budget needs the Matcher compiled.

            self._pacer = Pacer(self._state["steering"], settings.lookahead, settings.budget, seed)
        # The times of the first frame since a reset, of the latest frame and of the latest encoder reading.
        self._epoch: float | None = None
        self._time: float | None = None
        self._read_at: float | None = None
        self._latest: Any = None

    @property
    def camera(self) -> Camera:
        """The view and limits. Assign a new one to change the view, limits and home from the next step.

        A zoom lasts if its `view` is the same as the old camera's. Another `latency`, `wrap` or `moves`
        raises InputError.
        """
        return self._camera

    @camera.setter
    def camera(self, camera: Camera) -> None:
        for name in ("latency", "moves", "wrap"):
            if getattr(_checked(camera), name) != getattr(self._camera, name):
                raise InputError(
                    f"a tracker's camera cannot change its {name}, which is {getattr(self._camera, name)!r}; "
                    "keep it, as with dataclasses.replace(tracker.camera, speed=...), or make a new Tracker"
                )
        _dead_band(self._settings.dead_band, camera)
        view = self._state["commands"]["view"].copy() if camera.view == self._camera.view else camera.view
        self._camera = camera
        set_camera(self._state, camera, self._period, self._settings)
        self._state["commands"]["view"] = view  # A zoom lasts, unless the new camera has another view.

    @property
    def period(self) -> float:
        """The usual time between frames, in seconds."""
        return self._period

    @property
    def head(self) -> Head:
        """What it has learned of its own head."""
        delay, lag, gain = learned_head(self._state["model"])
        if self._camera.moves == "blocking":
            delay = float(self._state["blocking"]["latency"])
        return Head(delay * self._period, lag * self._period, gain)

    @property
    def lookahead(self) -> int:
        """The frames that it plans over. Under a budget, the most that have been found to fit."""
        if self._pacer:
            return self._pacer.lookahead
        return LOOKAHEAD if self._settings.lookahead is None else self._settings.lookahead

    def step(
        self,
        time: float,
        offset: ArrayLike | None,
        position: ArrayLike | None = None,
        *,
        position_time: float | None = None,
        view: ArrayLike | None = None,
        now: float | None = None,
    ) -> Command:
        """Take in one frame and return its command.

        Args:
            time: When the frame was captured, in seconds. A repeated time gets the same command again,
                without its `move`.
            offset: The target's (x, y) from the centre of the view, in the camera's unit, or None if it was
                not seen.
            position: The head's (x, y) by its encoders. It may jump. With None, the head is taken to start
                at `home`, or else at the origin.
            position_time: When `position` was read, in seconds, if not at `time`. At most 500 frames apart.
            view: The view's (width, height) from this frame on, if the camera zooms.
            now: When you expect this command to start acting, in seconds, in place of
                `time + camera.latency`. Use it if your own delay varies.

        Returns:
            What to send to the head.

        Raises:
            InputError: If a value is not finite, or time runs backwards. The call then changes nothing.
        """
        began, period = perf_counter(), self._period
        if not (isinstance(time, float) and -LARGEST < time < LARGEST):
            time = finite_number("time", time, -LARGEST, LARGEST)
        elapsed = math.inf if self._epoch is None or self._time is None else time - self._time
        if elapsed < 0.0:
            raise InputError(
                f"time ran backwards, from {self._time!r} to {time!r}. Use a clock that never does, such as "
                "time.monotonic(), or call reset() before a new recording"
            )
        seen = _UNKNOWN if offset is None else point("offset", offset)
        reading = _UNKNOWN if position is None else point("position", position)
        read_at = time if position_time is None else self._check_reading(position_time, time)
        sent = time
        if now is not None:
            sent += self._check_delay("now - time", finite_number("now", now) - time) - self._camera.latency
        if view is not None:
            self._state["commands"]["view"] = per_axis("view", view)
        fresh = elapsed > _SAME_FRAME * period
        if fresh:
            epoch = self._begin(time, reading) if self._epoch is None else self._epoch
            self._time, self._read_at = time, read_at
            self._latest = self._run(
                (time - epoch) / period, (sent - epoch) / period, *seen, (read_at - epoch) / period, *reading
            )
        command = self._command(fresh)
        if self._pacer:
            self._pacer.count(perf_counter() - began)
        return command

    def reset(self) -> None:
        """Forget the target and the clock, and keep what has been learned of the head.

        Call it for a new target, or after loading a tracker under a clock that has started again. Without
        encoders, the head is taken to be where it was last sent, or back at its start if the clock is.
        """
        forget_target(self._whole, self._camera, self._period, self._settings)
        self._ring[:] = 0
        self._epoch = None

    def snapshot(self) -> Saved:
        """All that is needed to carry on exactly. Under a budget, the planner's times are measured afresh."""
        clock = {"epoch": self._epoch, "time": self._time, "position_time": self._read_at}
        fields = {
            "camera": asdict(self._camera),
            "period": self._period,
            "settings": self._settings._asdict(),
        }
        arrays = saving.arrays(self._state, self._ring)
        return Saved("Tracker", fields | clock | {"command": self._latest}, arrays, saving.VERSION)

    @classmethod
    def restore(cls, saved: Saved) -> "Tracker":
        """The tracker that `dm.load` has read."""
        saved = from_format_2(saved) if saved.version == 2 else saved
        fields = saved.fields
        tracker = cls(Camera(**fields["camera"]), fields["period"], 0, **fields["settings"])
        saving.restore(saved, tracker._whole, tracker._ring)
        tracker._epoch, tracker._time, tracker._read_at, tracker._latest = saving.clock(fields)
        return tracker

    def __repr__(self) -> str:
        learned = "latency {:.3g} s, lag {:.3g} s, gain {:.3g}".format(*self.head)
        return f"Tracker({self._camera}, period={self._period:g}), whose head has {learned}"

    def _begin(self, time: float, reading: tuple[float, float]) -> float:
        carrying_on = self._time is not None and time >= self._time
        start = self._latest[:2] if carrying_on else self._camera.home or (0.0, 0.0)
        place(self._state, np.array(start if math.isnan(reading[0]) else reading))
        if not carrying_on or self._settings.lost != "home":
            self._state["loss"]["home"] = self._camera.home or self._state["goal"]
        self._epoch = time
        return time

    def _command(self, fresh: bool) -> Command:
        x, y, move_x, move_y, state = self._latest
        camera = self._camera
        if camera.wrap and (turn := endless_pan(camera)):
            x = (x - turn[0]) % camera.wrap + turn[0]
        if camera.moves == "blocking":  # A repeated frame must not send its move twice.
            move = np.array((move_x, move_y)) if fresh and (move_x or move_y) else None
            return Command(np.array((x, y)), np.zeros(2), STATES[state], move)
        (most_x, most_y), along_x, along_y = camera.speed, move_x / self._period, move_y / self._period
        if not (-most_x <= along_x <= most_x and -most_y <= along_y <= most_y):  # By rounding.
            along_x, along_y = max(-most_x, min(along_x, most_x)), max(-most_y, min(along_y, most_y))
        return Command(np.array((x, y)), np.array((along_x, along_y)), STATES[state])

    def _simulate(
        self, times: np.ndarray, targets: np.ndarray, latency: float | None, lag: float
    ) -> np.ndarray:
        """The path of a simulated head that obeys this new tracker, as `replay` describes."""
        delay = self._camera.latency if latency is None else self._check_delay("latency", latency)
        head, commands, period = np.zeros(1, SIMULATED), self._whole["commands"], self._period
        targets, path = (
            np.require(targets, float, ["C", "W"]),
            np.empty((len(times), 2)),
        )  # Kernels check no types.
        self._begin(0.0, tuple(targets[0]))
        prepare_simulated(head[0], commands[0], delay / period, self._check_delay("lag", lag) / period)
        take_frame, run = (
            specialised(capture, head, commands, 0.0, targets, path, 0, short_loops=True),
            self._run,
        )
        for frame, time in enumerate(map(float, times / period)):
            offset_x, offset_y, x, y = take_frame(head, commands, time, targets, path, frame)
            self._latest = run(time, time, offset_x, offset_y, time, x if latency is None else math.nan, y)
        self._time = float(times[-1])
        return path

    def _check_delay(self, name: str, delay: float) -> float:
        if not 0.0 <= delay <= MAX_DELAY * self._period:
            raise InputError(
                f"{name} must be from 0 to {MAX_DELAY} periods ({MAX_DELAY * self._period:g} s), "
                f"got {delay:g}. Give all times in seconds, on one clock"
            )
        return delay

    def _check_reading(self, position_time: float, time: float) -> float:
        read_at = finite_number("position_time", position_time)
        if read_at != self._read_at:  # The last reading may grow as old as it likes.
            self._check_delay("the gap between position_time and time", abs(read_at - time))
        return read_at


def _checked(camera: Any) -> Camera:
    if not isinstance(camera, Camera):
        raise InputError(f"camera must be a dm.Camera, got {camera!r}")
    return camera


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
