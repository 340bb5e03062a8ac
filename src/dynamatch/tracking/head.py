"""The pan-tilt head: its limits, the commands still on their way to it, and where they will take it.

Every command, the peers' too, passes through `issue`, which is the one place that enforces the limits.
"""

import math

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.camera import Camera

QUEUE = 1024  # Commands remembered, which must cover the latency.

HEAD = np.dtype(
    [
        ("period", np.float64),
        ("view", np.float64, (2,)),
        ("speed", np.float64, (2,)),
        ("acceleration", np.float64, (2,)),
        ("travel", np.float64, (2, 2)),
        ("time", np.float64),  # The capture time of the latest frame.
        ("position", np.float64, (2,)),  # The position then.
        ("misfits", np.float64, (2,)),  # Of the encoders, to a head that obeys positions or velocities.
        ("issued", np.int64),  # The number of the latest command. Number 0 is to rest.
        ("acting", np.int64),  # The number of the command in force at `time`.
        ("starts", np.float64, (QUEUE,)),
        ("goals", np.float64, (QUEUE, 2)),
        ("velocities", np.float64, (QUEUE, 2)),
    ]
)


def prepare_head(head: np.void, camera: Camera, period: float) -> None:
    """Copy the limits into a zeroed HEAD record."""
    head["period"], head["view"], head["speed"] = period, camera.view, camera.speed
    head["acceleration"] = camera.acceleration or math.inf
    head["travel"] = camera.travel or (-math.inf, math.inf)


@routine
def clamp(value: float, low: float, high: float) -> float:
    """The nearest value in [low, high]."""
    return min(max(value, low), high)


@routine
def place_head(head: np.void, time: float, x: float, y: float) -> None:
    """Start at rest, at the nearest point within the travel."""
    head["time"], head["starts"][0] = time, time - head["period"]
    for axis in range(2):
        position = clamp(y if axis else x, head["travel"][axis, 0], head["travel"][axis, 1])
        head["position"][axis] = head["goals"][0, axis] = position


@routine
def locate(head: np.void, time: float, x: float, y: float) -> None:
    """Move on to a new frame. The position is the encoders' (x, y), or if that is NaN, as commanded."""
    misfits = head["misfits"]
    for axis in range(2):
        by_position, by_velocity = _carry(head, axis, time)
        measured = y if axis else x
        if math.isnan(measured):
            head["position"][axis] = by_velocity if misfits[1] < misfits[0] else by_position
        else:
            misfits[0] = 0.95 * misfits[0] + abs(measured - by_position)
            misfits[1] = 0.95 * misfits[1] + abs(measured - by_velocity)
            head["position"][axis] = measured
    head["time"] = time
    while head["acting"] < head["issued"] and head["starts"][(head["acting"] + 1) % QUEUE] <= time:
        head["acting"] += 1


@routine
def position_at(head: np.void, axis: int, time: float) -> float:
    """Where the commands already issued will have taken the head by `time`."""
    by_position, by_velocity = _carry(head, axis, time)
    return by_velocity if head["misfits"][1] < head["misfits"][0] else by_position


@routine
def _carry(head: np.void, axis: int, until: float) -> tuple[float, float]:
    """Where two heads are at `until`: one goes to each goal and stops, and one holds each velocity.

    They differ after a knock or a late frame, and assuming the wrong one makes a delayed loop ring.
    """
    by_position = by_velocity = head["position"][axis]
    starts = head["starts"]
    for number in range(head["acting"], head["issued"] + 1):
        slot = number % QUEUE
        begin = max(starts[slot], head["time"])
        span = (until if number == head["issued"] else min(starts[(slot + 1) % QUEUE], until)) - begin
        if span > 0.0:
            reach, left = head["speed"][axis] * span, starts[slot] + head["period"] - begin
            move = (head["goals"][slot, axis] - by_position) * span / max(left, span)
            by_position += clamp(move, -reach, reach)
            by_velocity += head["velocities"][slot, axis] * span
    return by_position, by_velocity


@routine
def in_view(head: np.void, offset_x: float, offset_y: float) -> bool:
    """Whether a target at this offset from the centre is in the picture. NaN is not."""
    return abs(offset_x) <= 0.5 * head["view"][0] and abs(offset_y) <= 0.5 * head["view"][1]


@routine
def since_last_command(head: np.void, start: float) -> float:
    """The time that a command starting at `start` has to change the velocity in: a period at most."""
    return clamp(start - head["starts"][head["issued"] % QUEUE], 0.0, head["period"])


@routine
def allowed_velocities(
    head: np.void, axis: int, position: float, velocity: float, elapsed: float
) -> tuple[float, float]:
    """The range for the next command, such that the head can still brake before the end of its travel."""
    speed, acceleration = head["speed"][axis], head["acceleration"][axis]
    change = acceleration * elapsed if acceleration < math.inf else math.inf
    lowest, highest = max(velocity - change, -speed), min(velocity + change, speed)
    backwards = _safe_speed(position - head["travel"][axis, 0], acceleration, head["period"])
    forwards = _safe_speed(head["travel"][axis, 1] - position, acceleration, head["period"])
    return clamp(-backwards, lowest, highest), clamp(forwards, lowest, highest)


@routine
def _safe_speed(room: float, acceleration: float, period: float) -> float:
    """The v at which v period + v² / (2 acceleration) = room. It is negative past the end of the travel."""
    if room == math.inf:
        return room
    return 2.0 * room / (period + math.sqrt(period * period + 2.0 * abs(room) / acceleration))


@routine
def issue(head: np.void, start: float, origin: tuple[float, float], wanted: tuple[float, float]) -> None:
    """Queue the allowed command nearest to the `wanted` velocity, for a head at `origin` at `start`."""
    last, slot = head["issued"] % QUEUE, (head["issued"] + 1) % QUEUE
    elapsed = since_last_command(head, start)
    for axis in range(2):
        lowest, highest = allowed_velocities(
            head, axis, origin[axis], head["velocities"][last, axis], elapsed
        )
        velocity = clamp(0.0 if math.isnan(wanted[axis]) else wanted[axis], lowest, highest)
        goal = origin[axis] + velocity * head["period"]
        jitter = min(0.02 * head["view"][axis], head["speed"][axis] * head["period"])
        if velocity == 0.0 and abs(goal - head["goals"][last, axis]) < jitter:
            goal = head["goals"][last, axis]  # A head at rest must not chase its own encoder's noise.
        head["velocities"][slot, axis] = velocity
        head["goals"][slot, axis] = clamp(goal, head["travel"][axis, 0], head["travel"][axis, 1])
    head["starts"][slot] = max(start, head["starts"][last])
    head["issued"] += 1
    head["acting"] = max(head["acting"], head["issued"] - QUEUE + 1)
