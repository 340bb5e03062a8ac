import numpy as np
import pytest

import dynamatch as dm
from benchmarks.simulated_heads import Servo, Visca, closed_loop, rms, tracker_for, waypoints


@pytest.mark.parametrize("acceleration", [None, 2])
def test_holds_still_moves_once_and_holds_again(fly, acceleration):
    targets = np.random.default_rng(0).uniform(-6, 6, (600, 2))
    targets[200:, 0] += np.minimum(np.arange(400), 30) * 3
    flight = fly(dm.Camera(300, 20, 2, acceleration), targets, start=(0, 0), dead_band=10)
    assert not flight.positions[:200].any()
    assert not flight.positions[:, 1].any()
    assert not flight.velocities[300:].any()
    assert flight.positions[-1, 0] == pytest.approx(90, abs=5)


def test_follows_a_steady_mover_without_stuttering(fly):
    flight = fly(dm.Camera(300, 20), np.outer(np.arange(200), (2.0, 0.0)), dead_band=10)
    assert flight.velocities[30:, 0] == pytest.approx(2, abs=0.05)


def test_a_noisy_encoder_does_not_move_the_command():
    tracker, random = dm.Tracker(dm.Camera(300, 20), 1.0, dead_band=10), np.random.default_rng(0)
    commands = [tracker.step(frame, (4, -3), random.normal(0, 0.5, 2)) for frame in range(100)]
    assert len({tuple(command.position) for command in commands}) == 1


@pytest.mark.parametrize("kind", [Servo, Visca])
def test_rests_on_a_still_target_without_being_told_a_band(kind):
    head, targets = kind(0.15), waypoints([0, 30], [8.3, 8.3])
    path = closed_loop(head, tracker_for(head), targets)[120:]
    assert np.abs(path - targets[0]).max() < 1
    assert np.mean(np.abs(np.diff(path, axis=0)).max(axis=1) < 1e-4) > 0.9


@pytest.mark.parametrize("kind", [Servo, Visca])
@pytest.mark.parametrize("pans", [(5, 5), (-20, 60)], ids=["still", "walking"])
def test_a_detector_that_jumps_to_someone_else_moves_it_less_than_it_moves_a_p_controller(kind, pans):
    targets = waypoints([0, 10], pans)
    detections = targets + np.outer((np.arange(300) - 200) // 3 == 0, (15, 3))

    def disturbance(controller):
        paths = [
            closed_loop(kind(0.15), controller(), targets, detections=each) for each in (detections, targets)
        ]
        return np.abs(paths[0] - paths[1]).max()

    assert disturbance(lambda: tracker_for(kind(0))) < disturbance(lambda: 2.0)


@pytest.mark.parametrize("kind", [Servo, Visca])
def test_one_false_detection_in_ten_costs_little_in_a_typical_run(kind):
    targets, ratios = waypoints([0, 4, 8, 10, 16], [3, 3, -30, -30, 25]), []
    for seed in range(5):
        random = np.random.default_rng([seed, 1])
        false = (random.random((len(targets), 1)) < 0.1) * random.uniform(-1, 1, targets.shape) * (25, 14)
        cluttered, clean = (
            rms(closed_loop(kind(0.15), tracker_for(kind), targets, 1, seed, each), targets, 90)
            for each in (targets + false, targets)
        )
        ratios.append(cluttered / clean)
    assert np.median(ratios) < 1.5


def test_a_jump_that_lasts_is_followed_without_overshoot(fly):
    targets = np.zeros((200, 2))
    targets[100:] = 20, 0
    detections = targets + np.random.default_rng(0).normal(0, 0.2, targets.shape)
    flight = fly(dm.Camera(60, 300, latency=0.2), targets, detections, period=1 / 30)
    assert flight.positions[:, 0].max() < 21.5
    assert flight.errors[120:].max() < 1.5


@pytest.mark.parametrize(("dead_band", "noise"), [(2, 0), (0, 0.5)])
def test_a_band_does_not_outlast_a_zoom_that_would_lose_the_target(dead_band, noise):
    tracker = dm.Tracker(dm.Camera((60, 34), 300), 1 / 30, dead_band=dead_band)
    position, random = np.zeros(2), np.random.default_rng(0)
    for frame in range(600):
        zoom, offset = 1 if frame < 200 else 20, (0, 0.01 * max(frame - 200, 0)) - position
        assert abs(offset[1]) < 17 / zoom
        seen = offset + random.normal(0, noise / zoom, 2)
        position = tracker.step(frame / 30, seen, view=(60 / zoom, 34 / zoom)).position


@pytest.mark.parametrize("seed", range(3))
def test_a_servo_that_cannot_reach_the_target_exactly_soon_stops_trying(seed):
    targets = waypoints([0, 40], [5.2 + seed / 4] * 2)
    path = closed_loop(Servo(), tracker_for(Servo()), targets, seed=seed)[450:]
    assert np.abs(np.diff(path, axis=0)).sum() < 2.5
    assert np.abs(path[-1] - targets[0]).max() < 1
