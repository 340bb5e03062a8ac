import numpy as np
import pytest

import dynamatch as dm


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
