import numpy as np
import pytest

import dynamatch as dm
from dynamatch.tracking.replay import replay, score, stage

NAN = np.nan


def test_a_scene_starts_at_the_first_sighting_and_has_a_frame_for_each_absent_row():
    scene = stage(np.array([9.0, 10, 11, 12, 15, 16]), np.array([[NAN, NAN], *([x, 0] for x in range(5))]))
    assert (list(scene.times), scene.period) == ([0, 1, 2, 3, 4, 5, 6], 1)
    np.testing.assert_array_equal(scene.targets[:, 0], [0, 1, 2, NAN, NAN, 3, 4])


def test_long_pauses_cost_little_memory():
    times = np.tile([1.0, 1.0, 1e6], 10_000).cumsum()
    assert len(stage(times, np.zeros((30_000, 2))).times) < 200_000


def test_scores_by_hand():
    scene = stage(np.arange(5.0), np.array([[0, 0], [3, 4], [NAN, NAN], [99, 0], [1, 0]]))
    path = np.array([[0, 0], [0, 0], [0, 0], [0, 0], [1.0, 0]])
    result = score(scene, dm.Camera(10, 1), path)
    # The errors are 0, 5, 10 once capped, and 0. The third differences are 0 and 1.
    assert result == pytest.approx((0.75, (125 / 4) ** 0.5, 9.25, 1, 0.5**0.5))
    assert score(scene, dm.Camera(10, 1), path, skip=3).in_view == 0.5


def test_a_replay_is_what_a_live_loop_would_do(fly, orbit):
    targets = orbit(range(500), 50) + np.random.default_rng(0).normal(0, 2, (500, 2))
    targets[300:320] = NAN
    camera = dm.Camera(400, 42, latency=2)
    path = replay(stage(np.arange(500.0), targets), dm.Tracker(camera, 1.0, seed=0))
    assert path == pytest.approx(fly(camera, targets).positions, abs=1e-3)


def test_half_a_frame_of_latency_moves_the_camera_half_as_far_by_the_next():
    scene = stage(np.arange(4.0), np.array([[0.0, 0], [8, 0], [8, 0], [8, 0]]))
    path = replay(scene, dm.Tracker(dm.Camera(100, 100, latency=0.5), 1.0, lookahead=0))
    assert list(path[:, 0]) == [0, 0, 4, 8]
