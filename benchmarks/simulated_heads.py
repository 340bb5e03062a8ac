"""Pan-tilt heads with the faults of real ones, and a closed loop for them. Degrees and seconds.

Nothing here shares code with the tracker's own model of a head. Pan and tilt are one complex number.
"""

import math
from collections import deque

import numpy as np

import dynamatch as dm

VIEW = np.array([60.0, 34.0])
_TICKS = 5  # Steps of the mechanics in a thirtieth of a second.


def _each(function, *pairs):
    return complex(function(*(pair.real for pair in pairs)), function(*(pair.imag for pair in pairs)))


def _within(pair, limit):
    return complex(max(-limit, min(pair.real, limit)), max(-limit, min(pair.imag, limit)))


class Head:
    """An order arrives `delay` after the frame that it answers."""

    fps, blind = 30, False

    def __init__(self, delay):
        self.delay, self.angle, self.order, self.time, self._queue = delay, 0j, 0j, 0.0, deque()

    def send(self, order):
        self._queue.append((self.time + self.delay, complex(*order)))

    def next_frame(self):
        tick = 1 / (30 * _TICKS)
        for _ in range(round(1 / (self.fps * tick))):
            while self._queue and self._queue[0][0] < self.time + tick / 2:
                self.order = self.accept(self._queue.popleft()[1])
            self.move(tick)
            self.time += tick


class Servo(Head):
    """Hobby servos: positions in whole degrees, a lag, a degree of backlash, and no encoder."""

    limits = (("speed", 300), ("travel", ((-90, 90), (-90, 90))))

    def __init__(self, delay=0.12, lag=0.06):
        super().__init__(delay)
        self.lag, self._shaft = lag, 0j

    def accept(self, order):
        return _within(_each(round, order), 90)

    def move(self, tick):
        self._shaft += _within((self.order - self._shaft) * -math.expm1(-tick / self.lag), 300 * tick)
        self.angle = self._shaft + _within(self.angle - self._shaft, 0.5)

    def obey(self, command):
        self.send(command.position)

    def proportional(self, offset, gain):
        self._integral = _within(getattr(self, "_integral", 0j) + gain * _past(offset, 0.7) / self.fps, 90)
        self.send((self._integral.real, self._integral.imag))


class Visca(Head):
    """Velocities in 24 steps from 1 to 100 degrees a second, with a limit on acceleration."""

    limits = (("speed", 100), ("acceleration", 300))
    _velocity = 0j

    def accept(self, order):
        def nearest(velocity):
            step = min(round(23 * math.log(max(abs(velocity), 1), 100)), 23)
            return math.copysign(100 ** (step / 23), velocity) if abs(velocity) > 0.5 else 0.0

        return _each(nearest, order)

    def move(self, tick):
        self._velocity += _within(self.order - self._velocity, 300 * tick)
        self.angle += self._velocity * tick

    def obey(self, command):
        self.send(command.velocity)

    def proportional(self, offset, gain):
        velocity = gain * _past(offset, 0.7)
        self.send((velocity.real, velocity.imag))


class Blocking(Head):
    """One relative move at a time, at 5 frames a second, and blind until each has settled."""

    fps, limits, _idle_at = 5, (("speed", 60), ("moves", "blocking")), -1.0

    @property
    def blind(self):
        return self.time < self._idle_at

    def send(self, order):
        if not self.blind:
            super().send(order)
            self._idle_at = self.time + self.delay + max(map(abs, order)) / 60 + 0.15

    def accept(self, order):
        return order

    def move(self, tick):
        stride = _within(self.order, 60 * tick)
        self.order, self.angle = self.order - stride, self.angle + stride

    def obey(self, command):
        if command.move is not None:
            self.send(command.move)

    def proportional(self, offset, gain):
        if max(abs(offset.real), abs(offset.imag)) > 2:
            self.send((gain * offset.real, gain * offset.imag))


def _past(offset, band):
    return offset - _within(offset, band)


def tracker_for(head, scale=1.0, seed=0, kind=dm.Tracker, camera=None, **options):
    """A tracker that knows the head's limits, and takes the view to be `scale` times what it is."""
    return kind(dm.Camera(VIEW * scale, **dict(head.limits) | (camera or {})), 1 / head.fps, seed, **options)


def closed_loop(head, controller, targets, scale=1.0, seed=0, detections=None, each_frame=None):
    """The head's (n, 2) path under a Tracker, or under a proportional controller with this gain.

    The detector reports `detections`, which are the `targets` by default, with noise and 5% of dropouts.
    `each_frame(time)` may change the head, and return more arguments for `step`.
    """
    random, path, missed = np.random.default_rng(seed), [], 0
    noise = random.normal(0, 0.3, (len(targets), 2)) @ (1, 1j)
    noise[random.random(len(targets)) < 0.05] = math.nan
    reports = (targets if detections is None else detections) @ (1, 1j)
    for frame, (report, jitter) in enumerate(zip(reports.tolist(), noise.tolist(), strict=True)):
        time, offset = frame / head.fps, report + jitter - head.angle
        more = each_frame(time) if each_frame else None
        seen = abs((offset.real + 180) % 360 - 180) <= 30 and abs(offset.imag) <= 17 and not head.blind
        offset, missed = (
            scale * complex((offset.real + 180) % 360 - 180, offset.imag),
            0 if seen else missed + 1,
        )
        path.append((head.angle.real, head.angle.imag))
        if isinstance(controller, dm.Tracker):
            head.obey(controller.step(time, (offset.real, offset.imag) if seen else None, **more or {}))
        elif seen or missed > 6:
            head.proportional(offset if seen else 0j, controller)
        head.next_frame()
    return np.array(path)


def waypoints(times, pans, fps=30, tilt=2.4):
    """A target that goes straight from each pan to the next."""
    frames = np.arange(round(times[-1] * fps)) / fps
    return np.column_stack([np.interp(frames, times, pans), np.full(len(frames), tilt)])


def rms(path, targets, first=0):
    return math.sqrt(np.mean(np.sum((path - targets)[first:] ** 2, axis=1)))
