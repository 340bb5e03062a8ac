import itertools

import numpy as np
import pytest

import dynamatch as dm
from benchmarks.simulated_heads import Servo, Visca, closed_loop, tracker_for, waypoints


def line(frames):
    return np.outer(np.arange(frames), (4.0, 1.0))


def test_coasts_goes_home_and_reacquires_without_wind_up(fly):
    targets = line(800)
    targets[100:700], targets[700:] = np.nan, (-30, 60)
    flight = fly(dm.Camera(200, 40, latency=1, acceleration=20, home=(-50, 20)), targets, lost="home")
    order = [state for state, _ in itertools.groupby(flight.states)]
    assert order == ["following", "coasting", "searching", "home", "following"]
    assert list(flight.positions[699]) == pytest.approx([-50, 20])
    assert flight.errors[700:].max() <= flight.errors[700] + 1e-6
    assert flight.errors[712:].max() < 1


@pytest.mark.parametrize("motion", ["line", "orbit"])
def test_coasts_through_an_occlusion(fly, orbit, motion):
    targets = line(400) if motion == "line" else orbit(range(400), 47)
    detections = targets + np.random.default_rng(0).normal(0, 0.3, (400, 2))
    detections[300:340] = np.nan
    flight = fly(dm.Camera(120, 80), targets, detections)
    assert set(flight.states[300:340]) == {"coasting"}
    assert flight.errors[300:].max() < 12


@pytest.mark.parametrize("dropped", [0.3, 0.7])
def test_an_unreliable_detector_starts_no_search(fly, dropped):
    detections = line(1500)
    detections[20:][np.random.default_rng(0).random(1480) < dropped] = np.nan
    flight = fly(dm.Camera(100, 30), line(1500), detections)
    assert set(flight.states) == {"following", "coasting"}
    assert flight.rms(100) < 0.1


@pytest.mark.parametrize("leap", [(130, 0), (-90, 120), (0, -150)])
def test_told_to_search_it_finds_a_target_that_has_leapt_out_of_view(fly, leap):
    targets = np.zeros((400, 2))
    targets[50:] = leap
    assert fly(dm.Camera(100, 25), targets, lost="search", patience=5).errors[-1] < 1


@pytest.mark.parametrize(("dash", "speed"), [(slice(50, 72), 1.8), (slice(2, 14), 3.0)])
def test_chases_a_target_that_outruns_it_and_then_stops(fly, dash, speed):
    found = 0
    for seed in range(20):
        speeds, heading = np.zeros(300), np.array([np.cos(seed), np.sin(seed)])
        speeds[dash] = speed  # It stops within two views of where it was last seen.
        found += fly(dm.Camera(15, 1), np.outer(speeds.cumsum(), heading), seed=seed).errors[-1] < 1
    assert found >= 18


@pytest.mark.parametrize("seed", range(4))
def test_a_detector_that_strays_and_then_fails_does_not_send_the_search_far_off(fly, seed):
    targets = line(260) / 4
    detections = targets.copy()
    detections[148:150] -= (0, 28)
    detections[150:] = np.nan
    flight = fly(dm.Camera(60, 15), targets, detections, seed=seed)
    assert np.abs(flight.positions[150:] - targets[150]).max() < 3 * 60


@pytest.mark.parametrize("seed", range(8))
def test_does_not_run_away_after_a_target_that_darts_off_and_vanishes(fly, seed):
    targets = np.full((600, 2), np.nan)
    targets[:8] = np.outer(np.arange(8), (10, -50))
    flight = fly(dm.Camera(500, 20), targets, seed=seed)
    assert np.abs(flight.positions - targets[7]).max() < 3 * 500


@pytest.mark.parametrize("kind", [Servo, Visca])
def test_waits_for_a_still_target_that_is_hidden(kind):
    head, targets = kind(0.15), waypoints([0, 25], [5.3, 5.3])
    detections = targets.copy()
    detections[150:600] = np.nan
    path = closed_loop(head, tracker_for(head), targets, detections=detections)
    assert np.abs(path - targets)[140:].max() < 1.5


def test_returns_to_where_a_slow_target_vanished(fly):
    targets = line(400) / 8
    targets[100:] = np.nan
    flight = fly(dm.Camera(100, 25), targets)
    assert [state for state, _ in itertools.groupby(flight.states)] == ["following", "coasting", "holding"]
    assert flight.positions[-1] == pytest.approx(targets[99])


def test_with_no_patience_it_stops_at_once(fly):
    targets = line(200)
    targets[100:] = np.nan
    flight = fly(dm.Camera(100, 25), targets, patience=0)
    assert np.abs(flight.positions[102:] - targets[99]).max() < 1e-6


def test_patience_says_when_to_go_home(fly):
    targets = np.full((100, 2), 30.0)
    targets[50:] = np.nan
    flight = fly(dm.Camera(100, 250), targets, start=(0, 0), period=0.1, lost="home", patience=1.95)
    assert flight.states.index("home") == 69
    assert flight.positions[[68, 75]].tolist() == [pytest.approx([30, 30]), pytest.approx([0, 0])]


def test_an_empty_room_moves_nothing(fly):
    flight = fly(dm.Camera(100, 25), np.full((1000, 2), np.nan), start=(7, 3))
    assert set(flight.states) == {"home"}
    assert np.all(flight.positions == (7, 3))


@pytest.mark.parametrize("every", [3, 6])
def test_a_detector_that_runs_on_some_frames_starts_no_search(fly, every):
    targets = np.vstack([np.zeros((400, 2)), line(400) / 4])
    detections = targets + np.random.default_rng(0).normal(0, 0.3, targets.shape)
    detections[np.arange(800) % every > 0] = np.nan
    flight = fly(dm.Camera(60, 10), targets, detections)
    assert "searching" not in flight.states
    assert flight.rms(500) < 1.5


def test_told_to_search_it_waits_for_a_first_sighting_and_then_looks_for_one(fly):
    flight = fly(dm.Camera(100, 25), np.full((400, 2), 80.0), start=(0, 0), lost="search")
    assert set(flight.states[:60]) == {"home"}
    assert not flight.positions[:60].any()
    assert flight.errors[-1] < 1


@pytest.mark.parametrize(("seed", "start"), [(0, None), (1, (0, 0)), (73017, (0, 0)), (3, (0, 200))])
def test_acquires_the_papers_ellipse_from_glimpses(fly, orbit, seed, start):
    targets = orbit(range(2500), 6, phase=np.pi / 12 - np.pi / 3)
    assert fly(dm.Camera(300, 205), targets, start=start, seed=seed).seen[1500:].mean() >= 0.95


@pytest.mark.parametrize("latency", [0, 2])
def test_chases_a_target_that_is_struck_out_of_view_while_the_gate_doubts_it(fly, latency):
    speeds = np.zeros(200)
    speeds[100:104] = 35  # One sighting on the way, which looks like a false detection.
    targets = np.outer(speeds.cumsum(), (1, 0))
    detections = targets + np.random.default_rng(0).normal(0, 0.3, targets.shape)
    assert fly(dm.Camera(100, 40, latency), targets, detections).errors[130:].max() < 5


def test_a_false_detection_between_the_frames_of_a_slow_detector_starts_no_search(fly):
    detections = np.random.default_rng(0).normal(0, 0.3, (300, 2))
    detections[np.arange(300) % 6 > 0], detections[180] = np.nan, (25, 0)
    flight = fly(dm.Camera(60, 10), np.zeros((300, 2)), detections)
    assert "searching" not in flight.states
    assert flight.errors[100:].max() < 1


def test_a_flickering_pixel_casts_no_doubt_on_a_target_that_is_struck_out_of_view(fly):
    targets = np.outer(35 * np.clip(np.arange(200) - 99, 0, 4), (1, 0))
    detections = targets + np.outer(np.arange(200) % 11 == 5, (0, 1))
    assert fly(dm.Camera(100, 40), targets, detections).errors[130:].max() < 5


def test_in_clutter_a_false_detection_just_before_the_target_is_hidden_starts_no_search(fly):
    random = np.random.default_rng(0)
    detections = random.normal(0, 0.3, (260, 2))
    detections[random.choice(range(10, 190, 3), 18, replace=False)] = random.uniform(-25, 25, (18, 2))
    detections[200], detections[201:240] = (25, 0), np.nan
    flight = fly(dm.Camera(60, 10), np.zeros((260, 2)), detections)
    assert "searching" not in flight.states[100:]
    assert flight.errors[200:].max() < 2
