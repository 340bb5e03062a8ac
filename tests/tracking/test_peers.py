import math

import cv2
import numpy as np
import pytest

import dynamatch as dm
from dynamatch.tracking.peers import KALMAN_LEAD, PAPER, PID, replay_peer
from dynamatch.tracking.replay import score, stage


def fixed(peer, **gains):
    once = {"coast": (0,), "give_up": (math.inf,)}
    return peer._replace(gains={name: (value,) for name, value in gains.items()}, on_loss=once)


def test_the_pid_by_hand():
    scene = stage(np.arange(4.0), np.array([[0.0, 0], [8, 0], [8, 0], [8, 0]]))
    path, _ = replay_peer(fixed(PID, p=0.5, i=0.125, d=0.25), scene, dm.Camera(100, 100))
    # It moves 4 + 1 + 2, and then with an error of 1, 0.5 + 1.125 - 1.75.
    assert list(path[:, 0]) == [0, 0, 7, 6.875]


def test_the_kalman_lead_agrees_with_opencv():
    targets = np.random.default_rng(0).normal(0, 1, (60, 2)).cumsum(axis=0)
    path, _ = replay_peer(
        fixed(KALMAN_LEAD, agility=0.5), stage(np.arange(60.0), targets), dm.Camera(1e3, 1e3, 2)
    )
    kalman = cv2.KalmanFilter(2, 1, 0, cv2.CV_64F)
    kalman.transitionMatrix, kalman.measurementMatrix = np.array([[1.0, 1], [0, 1]]), np.array([[1.0, 0]])
    kalman.processNoiseCov, kalman.errorCovPost = 0.25 * np.array([[0.25, 0.5], [0.5, 1]]), np.diag([1, 1e3])
    kalman.statePost = np.array([[targets[0, 0]], [0]])
    for frame in range(1, 57):
        kalman.predict()
        position, velocity = kalman.correct(targets[frame, :1, None].copy())[:, 0]
        assert path[frame + 3, 0] == pytest.approx(position + 3 * velocity)


@pytest.mark.parametrize("peer", [PID, KALMAN_LEAD])
def test_tuning_removes_the_lag_behind_a_steady_mover(peer):
    scene, camera = stage(np.arange(300.0), np.outer(np.arange(300), (3.0, 1))), dm.Camera(200, 20, latency=2)
    assert score(scene, camera, replay_peer(peer, scene, camera, skip=100)[0], skip=100).rms_error < 0.01


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_the_papers_tracker_learns_in_any_unit(orbit, unit):
    scene, camera = stage(np.arange(3000.0), unit * orbit(range(3000), 24)), dm.Camera(400 * unit, 150 * unit)
    path, settings = replay_peer(PAPER, scene, camera, skip=2000)
    assert settings["lookahead"] >= 1
    assert score(scene, camera, path, skip=2000).rms_error < 10 * unit  # Servoing lags by 76.
