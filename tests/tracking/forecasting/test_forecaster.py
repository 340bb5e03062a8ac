import numpy as np
import pytest

import dynamatch as dm

FRAMES = np.arange(900.0)


def miss(truth, detections=None, lead=4, first=500):
    """The RMS error of forecasts `lead` frames ahead, read from a camera that has no limits to speak of."""
    tracker, aims = dm.Tracker(dm.Camera(1e6, 1e9, latency=lead - 1), 1.0, seed=0), []
    for frame, detection in enumerate(truth if detections is None else detections):
        aims.append(tracker.step(frame, None if np.isnan(detection[0]) else detection, (0, 0)).position)
    return np.sqrt(np.mean(np.sum((aims[:-lead] - truth[lead:])[first:] ** 2, axis=1)))


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (5 + 0 * FRAMES, 0 * FRAMES),
        (3 * FRAMES, 40 * FRAMES - 0.05 * FRAMES**2),
        (100 * np.sin(FRAMES / 1.3), 100 * np.sin(FRAMES / 8) + 30 * np.sin(FRAMES / 3.3)),
        (200 * abs(FRAMES % 31 / 31 - 0.5), 100 * (FRAMES % 31 < 9)),
    ],
    ids=["at rest", "ballistic", "three tones", "corners and steps"],
)
def test_learns_lawful_motion(x, y):
    assert miss(np.column_stack([x, y])) < 1


def test_sees_through_noise(orbit):
    truth = orbit(FRAMES, 83)
    assert (
        miss(truth, truth + np.random.default_rng(0).normal(0, 10, truth.shape)) < 7
    )  # A sighting is 14 off.


def test_locks_on_from_scattered_sightings(orbit):
    truth = orbit(FRAMES, 7.3)
    detections = np.where(np.random.default_rng(0).random((900, 1)) < 0.5, truth, np.nan)
    assert miss(truth, detections) < 10  # It moves up to 340 in a frame.


def test_falls_back_to_servoing_on_a_random_walk():
    walk = np.random.default_rng(0).normal(0, 1, (900, 2)).cumsum(axis=0)
    servoing = np.sqrt(np.mean(np.sum((walk[4:] - walk[:-4])[500:] ** 2, axis=1)))
    assert miss(walk) < 1.03 * servoing


def test_follows_a_kicked_ball_nearly_as_well_as_its_last_velocity_would():
    random = np.random.default_rng(0)
    truth = np.repeat(random.normal(0, 10, (30, 2)), random.multinomial(900, [1 / 30] * 30), 0).cumsum(axis=0)
    detections = truth + random.normal(0, 0.2, truth.shape)
    extrapolated = detections[1:-4] + 4 * np.diff(detections, axis=0)[:-4]  # The best that can be done.
    assert miss(truth, detections) < 1.1 * np.sqrt(np.mean(np.sum((extrapolated - truth[5:])[499:] ** 2, 1)))


def test_learns_a_new_motion(orbit):
    truth = np.vstack([orbit(range(600), 60), orbit(range(300), 25)])
    assert miss(truth, first=750) < 2


@pytest.mark.parametrize(("share", "seed"), [(0.003, 1), *((0.1, seed) for seed in range(6))])
def test_ignores_false_detections(orbit, share, seed):
    random, truth = np.random.default_rng(seed), orbit(FRAMES, 150)
    clean = truth + random.normal(0, 1, truth.shape)
    false = random.random((900, 1)) < share
    false[700] = True
    assert (
        miss(truth, clean + false * random.uniform(-200, 200, truth.shape))
        < 2 * miss(truth, clean) + 30 * share
    )


def test_believes_a_real_jump():
    truth = np.zeros((100, 2))
    truth[60:] = 500
    assert miss(truth, lead=1, first=62) < 5
