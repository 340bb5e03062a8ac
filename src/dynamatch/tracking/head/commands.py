"""The commands sent so far, and the path that they describe for a head with no delay.

Every command, the peers' too, passes through `issue`, which is the one place that enforces the limits.
"""

import math

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.arithmetic import clamp
from dynamatch.tracking.camera import LARGEST, Camera, endless_pan

QUEUE = 2048  # Commands remembered, which must cover the longest delay and the latest encoder.

COMMANDS = np.dtype(
    [
        ("view", np.float64, (2,)),
        ("speed", np.float64, (2,)),  # Per frame.
        ("acceleration", np.float64, (2,)),
        ("travel", np.float64, (2, 2)),
        ("span", np.float64),  # Frames for which a command's velocity lasts, if no other follows.
        ("issued", np.int64),  # The number of the latest command. Number 0 is to rest.
        ("times", np.float64, (QUEUE,)),
        ("origins", np.float64, (QUEUE, 2)),
        ("velocities", np.float64, (QUEUE, 2)),
        ("durations", np.float64, (QUEUE, 2)),  # The span, or less if an end stop comes first.
    ]
)


def set_limits(commands: np.void, camera: Camera, period: float) -> None:
    """Copy a camera's limits into a COMMANDS record."""
    commands["view"], commands["speed"] = camera.view, np.multiply(camera.speed, period)
    commands["acceleration"] = np.multiply(camera.acceleration or math.inf, period * period)
    commands["travel"] = camera.travel or (-math.inf, math.inf)
    if endless_pan(camera):
        commands["travel"][0] = -math.inf, math.inf
    commands["span"] = LARGEST if camera.moves == "velocity" else 1.0


def start_at(commands: np.void, position: np.ndarray) -> None:
    """Be at rest before frame 0, at the nearest point within the travel."""
    commands["issued"], commands["times"][0], commands["velocities"][0] = 0, -1.0, 0.0
    commands["origins"][0] = np.clip(position, *commands["travel"].T)


@routine
def in_force(commands: np.void, time: float, number: int) -> int:
    """The number of the last command sent by `time`, looking back from `number`."""
    while number > 0 and number > commands["issued"] - QUEUE + 1 and commands["times"][number % QUEUE] > time:
        number -= 1
    return number


@routine
def commanded(commands: np.void, number: int, time: float, axis: int) -> float:
    """Where the command of this `number` takes a head with no delay by `time`."""
    slot = number % QUEUE
    acted = clamp(time - commands["times"][slot], 0.0, commands["durations"][slot, axis])
    return commands["origins"][slot, axis] + acted * commands["velocities"][slot, axis]


@routine
def lagged(output: float, before: float, after: float, elapsed: float, lag: float) -> float:
    """The output of a first-order lag, after its input has ramped from `before` to `after`."""
    kept = math.exp(-elapsed / lag) if lag > 0.0 else 0.0
    return after + kept * (output - before) - (after - before) * (1.0 - kept) * lag / elapsed


@routine
def in_view(commands: np.void, offset_x: float, offset_y: float) -> bool:
    """Whether a target at this offset from the centre is in the picture. NaN is not."""
    return abs(offset_x) <= 0.5 * commands["view"][0] and abs(offset_y) <= 0.5 * commands["view"][1]


@routine
def allowed_velocities(commands: np.void, time: float, axis: int, position: float) -> tuple[float, float]:
    """The range for a command at `time`, such that the head can still brake before the end of its travel."""
    last, speed, acceleration = (
        commands["issued"] % QUEUE,
        commands["speed"][axis],
        commands["acceleration"][axis],
    )
    elapsed, velocity = time - commands["times"][last], commands["velocities"][last, axis]
    change = acceleration * clamp(elapsed, 0.0, 1.0) if acceleration < math.inf else math.inf
    stopped = elapsed - max(commands["durations"][last, axis], 1.0)
    if commands["span"] > 1.0 and stopped > 0.0:  # It has stood at an end stop for so long.
        velocity -= clamp(velocity, -acceleration * stopped, acceleration * stopped)
    lowest, highest = clamp(velocity - change, -speed, speed), clamp(velocity + change, -speed, speed)
    backwards = _safe_speed(position - commands["travel"][axis, 0], acceleration)
    forwards = _safe_speed(commands["travel"][axis, 1] - position, acceleration)
    return clamp(-backwards, lowest, highest), clamp(forwards, lowest, highest)


@routine
def _safe_speed(room: float, acceleration: float) -> float:
    """The v at which v + v² / (2 acceleration) = room. It is negative past the end of the travel."""
    return 2.0 * room / (1.0 + math.sqrt(1.0 + 2.0 * abs(room) / acceleration)) if room < math.inf else room


@routine
def issue(commands: np.void, time: float, wanted: np.ndarray, drift: np.ndarray) -> None:
    """Queue the allowed command nearest to the `wanted` velocity, for a head that is `drift` off the path."""
    last, slot = commands["issued"], (commands["issued"] + 1) % QUEUE
    for axis in range(2):
        origin = commands["origins"][slot, axis] = commanded(commands, last, time, axis)
        lowest, highest = allowed_velocities(commands, time, axis, origin + drift[axis])
        velocity = 0.0 if math.isnan(wanted[axis]) else wanted[axis]
        velocity = commands["velocities"][slot, axis] = clamp(velocity, lowest, highest)
        duration = commands["span"]
        if duration > 1.0 and velocity != 0.0:
            room = commands["travel"][axis, int(velocity > 0.0)] - origin - drift[axis]
            duration = clamp(room / velocity, 0.0, duration)
        commands["durations"][slot, axis] = duration
    commands["times"][slot], commands["issued"] = max(time, commands["times"][last % QUEUE]), last + 1
