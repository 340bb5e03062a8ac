import dataclasses
import math

import numpy as np
import pytest

import dynamatch as dm


def test_plain_servoing_goes_to_the_sighting_at_the_speed_limit():
    tracker = dm.Tracker(dm.Camera(300, (40, 100)), period=0.5, lookahead=0)
    command = tracker.step(7, (30, -10), (100, 200))
    assert (list(command.position), list(command.velocity), command.state) == (
        [120, 190],
        [40, -20],
        "following",
    )


@pytest.mark.parametrize(("latency", "delays"), [(0, None), (2.4, None), (40, None), (0, (0.5, 2.9, 1.2))])
def test_aims_one_period_past_the_moment_that_the_command_acts(latency, delays):
    tracker, velocity = dm.Tracker(dm.Camera(1e4, 1e3, latency), 1.0, seed=0), np.array([3.0, -2.0])
    for frame in range(150):
        delay = delays[frame % 3] if delays else latency
        now = {"now": frame + delay} if delays else {}
        command = tracker.step(frame, velocity * frame, (0, 0), **now)
    assert command.position == pytest.approx(velocity * (149 + delay + 1), abs=0.01)


def test_copes_with_uneven_frames(orbit):
    tracker = dm.Tracker(dm.Camera(1e4, 1e5, latency=1.5), 1.0, seed=0)
    times = np.random.default_rng(0).uniform(0.5, 1.5, 500).cumsum()
    aims = [
        tracker.step(time, target, (0, 0)).position
        for time, target in zip(times, orbit(times, 40), strict=True)
    ]
    assert np.abs(aims - orbit(times + 2.5, 40))[300:].mean() < 1  # The target moves 150 in that time.


@pytest.mark.parametrize(("length", "second"), [(2.0**-30, 1.0), (2.0**30, 2.0**-10)])
def test_units_do_not_matter(fly, orbit, length, second):
    targets = orbit(range(400), 45) + np.random.default_rng(0).normal(0, 2, (400, 2))
    targets[200:215] = np.nan

    def path(length, second):
        camera = dm.Camera(
            400 * length, 45 * length / second, 2 * second, acceleration=20 * length / second**2
        )
        return fly(camera, targets * length, period=second).positions / length

    assert path(length, second) == pytest.approx(path(1, 1), abs=1e-3)


def test_the_origins_of_time_and_space_do_not_matter(orbit):
    tracker, far = dm.Tracker(dm.Camera(1e4, 1e9), 0.01, seed=0), np.array([5e6, -7e6])
    for frame, target in enumerate(orbit(range(300), 40)):
        command = tracker.step(1.7e9 + frame / 100, target, far)
    assert command.position - far == pytest.approx(orbit([300], 40)[0], abs=0.1)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"time": 3.0}, "backwards"),
        ({"time": math.nan}, "time"),
        ({"time": None}, "time"),
        ({"offset": (math.nan, 0)}, "offset"),
        ({"offset": np.zeros((2, 2))}, "offset"),
        ({"offset": "12"}, "offset"),
        ({"offset": 3}, "offset"),
        ({"position": (0, math.inf)}, "position"),
        ({"position": (1, 2, 3)}, "position"),
        ({"view": (0, 1)}, "view"),
        ({"position_time": 1.7e9}, "one clock"),
        ({"position_time": math.nan}, "position_time"),
        ({"now": 9.0}, "now"),
        ({"now": math.nan}, "now"),
        ({"now": 1.7e9}, "one clock"),
    ],
)
def test_a_bad_frame_is_refused_and_changes_nothing(fault, words):
    upset, calm = (dm.Tracker(dm.Camera(100, 10), 1.0, seed=0) for _ in range(2))
    for frame in range(20):
        good = {"time": frame, "offset": (frame**2 / 10, 1), "position": (0, 0)}
        if frame == 10:
            with pytest.raises(dm.InputError, match=words):
                upset.step(**good | fault)
        assert list(upset.step(**good).position) == list(calm.step(**good).position)


def test_a_frame_delivered_twice_gets_the_same_command():
    tracker = dm.Tracker(dm.Camera(100, 10), 1.0)
    assert (
        list(tracker.step(1, (3, 4), (0, 0)).position)
        == list(tracker.step(1, (9, 9), (0, 0)).position)
        == [3, 4]
    )


@pytest.mark.parametrize(
    "fault",
    [
        {"period": 0},
        {"lookahead": -1},
        {"lookahead": 1.5},
        {"budget": 0},
        {"dead_band": -1},
        {"dead_band": 50},
        {"seed": -1},
        {"lost": "sweep"},
        {"patience": -1},
        {"camera": (1, 1)},
    ],
)
def test_bad_settings_are_named(fault):
    with pytest.raises(dm.InputError, match=next(iter(fault))):
        dm.Tracker(**{"camera": dm.Camera(100, 10), "period": 1.0, **fault})


def test_latency_in_milliseconds_is_caught():
    with pytest.raises(dm.InputError, match="in seconds"):
        dm.Tracker(dm.Camera(100, 10, latency=80), period=1 / 30)


def test_a_new_camera_takes_effect_or_is_refused():
    tracker = dm.Tracker(dm.Camera((60, 34), 100), 1 / 30)
    tracker.step(0.0, (5, 0), (0, 0))
    tracker.camera = dm.Camera((6, 3.4), 10)
    assert list(tracker.step(0.1, (2, 0), (3, 0)).velocity) == [10, 0]
    with pytest.raises(dm.InputError, match="moves"):
        tracker.camera = dataclasses.replace(tracker.camera, moves="blocking")
    assert tracker.camera.moves is None


def test_a_zoomed_view_lasts_and_decides_whether_a_target_has_left():
    def states(**zoom):
        tracker, position, found = dm.Tracker(dm.Camera(200, 1), 1.0, seed=0), np.zeros(2), set()
        for frame in range(40):
            offset = (1.5 * frame, 0) - position if frame < 20 else None
            command = tracker.step(frame, offset, position, **zoom if frame == 5 else {})
            position, found = command.position, found | {command.state}
        return found

    assert states(view=20) - states() == {"searching"}


def test_a_zoom_lasts_until_a_camera_brings_another_view():
    tracker = dm.Tracker(dm.Camera(200, 1), 1.0)
    tracker.step(0, None, view=20)
    for camera, view in ((dm.Camera(200, 2), 20), (dm.Camera(100, 2), 100)):
        tracker.camera = camera
        assert tracker.snapshot().arrays["view"].tolist() == [view, view]


def test_a_new_target_may_be_picked_in_the_same_frame():
    tracker = dm.Tracker(dm.Camera(200, 5), 1.0)
    for frame in range(20):
        last = tracker.step(frame, (50, 0)).position
    tracker.reset()
    assert last[0] > 10
    assert tracker.step(19, (0, 0)).position == pytest.approx(last)
