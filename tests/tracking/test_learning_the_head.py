import math
from collections import deque

import numpy as np
import pytest

import dynamatch as dm
from benchmarks.simulated_heads import Blocking, Servo, Visca, closed_loop, rms, tracker_for, waypoints
from benchmarks.tracking_heads import still_swing, swing_after_a_jump
from dynamatch.tracking.head.commands import lagged

TIMES, PANS = [0, 2, 5, 8, 13, 16, 20], [4, 4, 40, 40, -20, -20, 10]
WALK = waypoints(TIMES, PANS)


def test_a_lag_answers_a_ramp_as_the_textbook_says():
    assert lagged(0.0, 0.0, 3.0, 3.0, 2.0) == pytest.approx(3 - 2 * (1 - math.exp(-1.5)))
    assert lagged(5.0, 1.0, 3.0, 1.0, 0.0) == 3


@pytest.mark.parametrize(("kind", "sluggishness"), [(Servo, 0.05), (Visca, 0.02)])
@pytest.mark.parametrize(("delay", "scale", "best_gain"), [(0.03, 0.8, 8), (0.2, 1.2, 2.5), (0.5, 0.8, 1.7)])
def test_learns_a_head_that_it_is_told_nothing_about(kind, sluggishness, delay, scale, best_gain):
    tracker = tracker_for(kind(delay), scale)
    error = rms(closed_loop(kind(delay), tracker, WALK, scale), WALK, 90)
    assert tracker.head.latency + tracker.head.lag == pytest.approx(delay + sluggishness, abs=0.05)
    assert tracker.head.gain == pytest.approx(scale, rel=0.2)
    assert error < 0.8 * rms(closed_loop(kind(delay), best_gain, WALK, scale), WALK, 90)


@pytest.mark.parametrize("guess", [0, 0.08, 5 / 30, 0.23, 0.6])
def test_no_first_guess_makes_it_hunt(guess):
    assert max(still_swing(Servo(), seed, camera={"latency": guess}) for seed in range(3)) < 3


@pytest.mark.parametrize("kind", [Servo, Visca])
@pytest.mark.parametrize("delays", [(0.04, 0.25), (0.1, 0.5), (0.4, 0.05)])
def test_settles_after_the_delay_jumps(kind, delays):
    assert swing_after_a_jump(kind, *delays, seed=0) < 3


@pytest.mark.parametrize(("head", "scale"), [(Servo(3.2), 1), (Servo(0.1, lag=0.8), 1), (Visca(0.2), 3)])
def test_calms_down_on_a_head_that_no_candidate_fits(head, scale):
    targets = waypoints([0, 40], [6, 6])
    path = closed_loop(head, tracker_for(head), targets, scale)
    assert np.abs(path - targets)[750:].max() < 3


def test_following_a_cycle_well_does_not_wear_away_a_right_model(fly, orbit):
    camera = dm.Camera(600, 100, 2, home=(400, 0))
    early, flight = (fly(camera, orbit(range(frames), 40), encoders=False) for frames in (100, 900))
    assert flight.tracker.head == pytest.approx(early.tracker.head, abs=0.01)
    assert flight.tracker.head == pytest.approx((2, 0, 1), abs=0.15)
    assert flight.rms(400) < 1


@pytest.mark.parametrize("age", [0, 8])
@pytest.mark.parametrize("stamped", [True, False])
def test_an_endless_pan_with_an_encoder_that_may_be_late(age, stamped):
    head, targets, readings = (
        Visca(0.15),
        waypoints([0, 1, 13, 17, 22], [0, 0, 180, 180, 240]),
        deque(maxlen=age + 1),
    )

    def read(time):
        readings.append((time, ((head.angle.real + 180) % 360 - 180, head.angle.imag)))
        return {"position": readings[0][1], "position_time": readings[0][0] if stamped else None}

    tracker = tracker_for(head, camera={"wrap": 360, "moves": "velocity"})
    assert rms(closed_loop(head, tracker, targets, each_frame=read), targets, 90) < 1.5
    if stamped:
        assert tracker.step(22, None).position[0] == pytest.approx(-117, abs=3)


def test_a_late_encoder_keeps_a_drifting_head_within_its_travel():
    class Fast(Visca):
        def obey(self, command):
            self.send(1.3 * command.velocity)

    head, targets, readings = Fast(0.1), waypoints([0, 10, 14], [0, 60, 60]), deque(maxlen=7)

    def read(time):
        readings.append({"position": (head.angle.real, head.angle.imag), "position_time": time})
        return readings[0]

    tracker = tracker_for(head, camera={"travel": ((-40, 40), (-20, 20)), "moves": "velocity"})
    assert closed_loop(head, tracker, targets, each_frame=read)[-1, 0] == pytest.approx(40, abs=1)


def test_blocking_moves_beat_a_p_controller_and_their_time_is_learned():
    targets, tracker = waypoints(TIMES, PANS, fps=5), tracker_for(Blocking(0))
    errors = [rms(closed_loop(Blocking(0.25), each, targets), targets, 15) for each in (tracker, 1.0)]
    assert errors[0] < errors[1]
    assert tracker.head.latency == pytest.approx(0.5, abs=0.15)  # The delay, the settling and half a frame.


def test_a_blocking_move_is_sent_once_and_stays_within_the_travel():
    tracker = dm.Tracker(dm.Camera(60, 60, moves="blocking", travel=((-15, 15), (-9, 9))), 0.2)
    assert list(tracker.step(0.0, (20, 4)).move) == [15, 4]
    later = [tracker.step(0.0, (20, 4)), tracker.step(0.2, None), tracker.step(0.4, None)]
    later.append(tracker.step(0.6, (5, 0)))
    assert [command.move for command in later] == [None] * 4


def test_a_reset_keeps_the_head_and_forgets_the_target_and_the_clock():
    tracker = tracker_for(Servo())
    closed_loop(Servo(0.3), tracker, WALK[:240])
    learned, last = tracker.head, tracker.step(8, None).position
    tracker.reset()
    command = tracker.step(9, None)
    assert (tracker.head, command.state) == (learned, "home")
    assert command.position == pytest.approx(last)
    tracker.reset()
    path = closed_loop(Servo(0.3), tracker, WALK[:60])
    assert path[:, 0].max() < 6.5  # It knows the delay from the start, so it does not overshoot.
