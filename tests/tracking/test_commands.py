import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynamatch as dm

limits = st.tuples(st.floats(0.1, 100), st.floats(0.1, 100))


@given(
    speed=limits,
    acceleration=st.none() | limits,
    room=st.none() | limits,
    latency=st.floats(0, 0.5),
    options=st.sampled_from(
        [
            {},
            {"lookahead": 0},
            {"lookahead": 40},
            {"budget": 1e-9},
            {"dead_band": 2.0},
            {"lost": "search", "patience": 1},
            {"lost": "home"},
        ]
    ),
    encoders=st.sampled_from(["none", "true", "knocked"]),
    seed=st.integers(0, 1000),
)
def test_no_command_breaks_a_limit(speed, acceleration, room, latency, options, encoders, seed):
    random, period = np.random.default_rng(seed), 0.1
    travel = room and ((-room[0], room[0]), (-room[1] / 2, room[1]))
    tracker = dm.Tracker(dm.Camera((20, 10), speed, latency, acceleration, travel), period, seed, **options)
    time, position, velocity, drift = 0.0, np.zeros(2), np.zeros(2), random.normal(0, 3, 2)
    for frame in range(500):
        elapsed = period * random.choice([1, 1, 1, 0.3, 1.4, 7])
        time += elapsed
        offset = None if frame % 400 > 120 or random.random() < 0.2 else drift + random.standard_cauchy(2)
        if encoders == "knocked" and random.random() < 0.05:
            position = random.normal(0, 80, 2)
        command = tracker.step(time, offset, None if encoders == "none" else position)
        assert np.all(np.abs(command.velocity) <= speed)
        if acceleration:
            most = np.multiply(acceleration, min(elapsed, period) if frame else period)
            assert np.all(np.abs(command.velocity - velocity) <= most * (1 + 1e-9))
        if travel:
            assert np.all(
                (np.transpose(travel)[0] <= command.position) & (command.position <= np.transpose(travel)[1])
            )
        assert np.isfinite(command.position).all()
        position, velocity = command.position, command.velocity
    assert copy.deepcopy(tracker).head == tracker.head  # Whatever it has been through, it can be saved.


@given(acceleration=st.floats(0.05, 5), latency=st.integers(0, 4), seed=st.integers(0, 1000))
def test_the_path_itself_brakes_before_the_end_of_travel(fly, acceleration, latency, seed):
    targets = np.random.default_rng(seed).normal(0, 12, (300, 2)).cumsum(axis=0)
    camera = dm.Camera(2000, 9, latency, acceleration, travel=((-40, 60), (0, 25)))
    path = fly(camera, targets, start=(0, 0)).positions
    assert np.abs(np.diff(path, axis=0)).max() <= 9 + 1e-9
    assert np.abs(np.diff(path, 2, axis=0)).max() <= acceleration + 1e-9
    assert np.all((path >= (-40, 0)) & (path <= (60, 25)))


def test_a_head_without_encoders_is_taken_to_obey(fly, orbit):
    camera, targets = dm.Camera(600, 60, latency=2, home=(400, 0)), orbit(range(200), 50)
    assert fly(camera, targets, encoders=False).positions == pytest.approx(fly(camera, targets).positions)


@pytest.mark.parametrize("told", [False, True])
@pytest.mark.parametrize("obeys", ["position", "velocity"])
def test_either_kind_of_head_settles_after_a_knock(obeys, told):
    tracker, position = (
        dm.Tracker(dm.Camera(200, 10, 3, moves=obeys if told else None), 1.0, seed=0),
        np.zeros(2),
    )
    commands = []
    for frame in range(80):
        position = position + (35 if frame == 40 else 0)
        commands.append(tracker.step(frame, -position, position))
        if frame >= 3:
            due = commands[frame - 3]
            position = position + (
                due.velocity if obeys == "velocity" else np.clip(due.position - position, -10, 10)
            )
    assert position == pytest.approx(0, abs=1e-6)
    assert np.array([command.velocity for command in commands[70:]]) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("pan", "end"), [((-270, 270), 270), ((0, np.inf), 400), ((0, 360), 40), ((-np.inf, np.inf), 40)]
)
def test_a_travel_wider_than_a_turn_is_a_limit_and_one_turn_is_not(pan, end):
    tracker = dm.Tracker(dm.Camera(400, 10, travel=(pan, (-9, 9)), wrap=360), 1.0, lookahead=0)
    reading = np.zeros(2)
    for frame in range(120):
        offset = (min(4 * frame, 400) - reading[0] + 180) % 360 - 180
        command = tracker.step(frame, (offset, 0), reading)
        reading = (command.position + 180) % 360 - 180
    assert command.position[0] == pytest.approx(end, abs=0.01)


@pytest.mark.parametrize("acceleration", [None, 100])
@pytest.mark.parametrize("encoder", [False, True])
def test_after_a_pause_a_velocity_head_is_taken_to_stand_at_its_end_stop(acceleration, encoder):
    camera = dm.Camera((60, 34), 100, 0, acceleration, ((-50, 50), (-20, 20)), moves="velocity")
    tracker, position, pans = dm.Tracker(camera, 1 / 30, seed=0), np.zeros(2), []
    for frame in [*range(30), *range(900, 990)]:
        target = np.array([min(frame * 2 / 3, 45), 0])  # It walks off, and stops 5 short of the end.
        command = tracker.step(frame / 30, target - position, position if encoder else None)
        position = np.clip(position + command.velocity * (871 if frame == 29 else 1) / 30, -50, 50)
        pans.append(position[0])
    assert pans[29] == 50
    assert min(pans[30:]) > 43
    assert pans[-1] == pytest.approx(45, abs=0.1)
