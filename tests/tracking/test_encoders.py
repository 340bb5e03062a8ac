"""While the delay is unknown, an encoder may pass for prompt and for late by turns. No error may stay."""

from collections import deque

import numpy as np
import pytest

import dynamatch as dm

HEADS = pytest.mark.parametrize(
    ("moves", "obeys"), [(None, "position"), (None, "velocity"), ("position",) * 2, ("velocity",) * 2]
)
PLACE = np.array([25.0, 5.0])


def last_error(tracker, obeys, delay, visible, is_read):
    """The largest distance from PLACE at the end, for a head that starts at the origin."""
    on_the_way, position, errors = deque([None] * delay), np.zeros(2), []
    noise = np.random.default_rng(delay).normal(0, 0.1, (400, 2))
    for frame in range(400):
        offset = PLACE - position + noise[frame] if visible else None
        on_the_way.append(tracker.step(frame / 30, offset, position if is_read(frame) else None))
        if command := on_the_way.popleft():
            position = command.position if obeys == "position" else position + command.velocity / 30
        errors.append(np.hypot(*(PLACE - position)))
    return max(errors[-60:])


@HEADS
@pytest.mark.parametrize("visible", [True, False], ids=["target", "home"])
@pytest.mark.parametrize(
    "is_read",
    [lambda _: True, lambda frame: not 5 < frame < 20, lambda frame: frame % 6 == 0],
    ids=["always", "with a gap", "seldom"],
)
def test_it_comes_to_rest_in_the_right_place(moves, obeys, visible, is_read):
    camera = dm.Camera((60, 34), 300, home=None if visible else PLACE, moves=moves)
    for delay in (2, 4, 8, 15):
        assert last_error(dm.Tracker(camera, 1 / 30, seed=0), obeys, delay, visible, is_read) < 0.5


def test_a_dead_band_does_not_keep_it_from_home():
    tracker = dm.Tracker(dm.Camera((60, 34), 300, home=PLACE), 1 / 30, dead_band=2)
    assert last_error(tracker, "position", 0, False, lambda _: True) < 0.5


def test_a_head_that_is_switched_on_late_is_not_driven_timidly():
    tracker, position = dm.Tracker(dm.Camera((60, 34), 300), 1 / 30, seed=0), np.zeros(2)
    for frame in range(240):
        target = np.array([20 * np.sin(frame / 20), 5])
        error, command = np.hypot(*(target - position)), tracker.step(frame / 30, target - position, position)
        position = command.position if frame > 120 else position
    assert error < 0.5
