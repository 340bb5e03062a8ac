from typing import NamedTuple

import numpy as np
import pytest

import dynamatch as dm


class Flight(NamedTuple):
    positions: np.ndarray
    velocities: np.ndarray
    states: list
    seen: np.ndarray
    errors: np.ndarray
    tracker: object

    def rms(self, first):
        return np.sqrt(np.nanmean(self.errors[first:] ** 2))


def _fly(camera, targets, detections=None, start=None, encoders=True, period=1.0, seed=0, **options):
    """A closed loop that shares no code with the library's replay. The latency is in whole frames."""
    tracker = dm.Tracker(camera, period, seed, **options)
    queue = [np.array(targets[0] if start is None else start, float)] * (round(camera.latency / period) + 1)
    rows = []
    for frame, detection in enumerate(targets if detections is None else detections):
        position = queue.pop(0)
        seen = bool(np.all(np.abs(detection - position) <= np.divide(camera.view, 2)))
        offset = detection - position if seen else None
        command = tracker.step(frame * period, offset, position if encoders else None)
        queue.append(command.position)
        rows.append((position, command.velocity, command.state, seen))
    positions, velocities, states, seen = zip(*rows, strict=True)
    errors = np.hypot(*(targets - positions).T)
    return Flight(np.array(positions), np.array(velocities), list(states), np.array(seen), errors, tracker)


@pytest.fixture(scope="session")
def fly():
    return _fly


@pytest.fixture(scope="session")
def orbit():
    """An ellipse of 400 by 100, given the times and the cycle's length."""

    def path(times, cycle, phase=0.0):
        angles = 2 * np.pi * np.asarray(times) / cycle + phase
        return np.column_stack([400 * np.cos(angles), 100 * np.sin(angles)])

    return path
