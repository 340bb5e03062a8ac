import math

import numpy as np
import pytest

import dynamatch as dm


def test_one_number_serves_both_axes():
    camera = dm.Camera(
        np.array([4, 3]), 10, acceleration=(1, 2), travel=[[0, 5], [-math.inf, 1]], home=[1, 1]
    )
    assert (camera.view, camera.speed, camera.acceleration) == ((4, 3), (10, 10), (1, 2))
    assert (camera.travel, camera.home) == (((0, 5), (-math.inf, 1)), (1, 1))


@pytest.mark.parametrize(
    "fault",
    [
        {"view": (1, 0)},
        {"view": (1, 2, 3)},
        {"view": "wide"},
        {"speed": -1},
        {"speed": math.nan},
        {"speed": 1e200},
        {"latency": -0.1},
        {"acceleration": 0},
        {"travel": (0, 1)},
        {"travel": ((1, 0), (0, 1))},
        {"travel": ((0, math.nan), (0, 1))},
        {"home": (0, math.inf)},
        {"moves": "relative"},
        {"moves": np.array(["position", "velocity"])},
        {"wrap": 0},
        {"wrap": 360, "travel": ((-170, 170), (0, 90))},
        {"home": (2, 0), "travel": ((0, 1), (0, 1))},
    ],
)
def test_impossible_limits_are_named(fault):
    with pytest.raises(dm.InputError, match=next(iter(fault))):
        dm.Camera(**{"view": (4, 3), "speed": 1, **fault})


@pytest.mark.parametrize(
    ("pixel", "field", "angles"),
    [
        ((320, 240), 90, (0, 0)),
        ((640, 240), 90, (45, 0)),
        ((480, 240), 90, (26.565051, 0)),  # atan(1/2), where a linear scale would give 22.5
        ((320, 0), 90, (0, 36.869898)),  # atan(3/4)
        ((320, 480), (90, 50), (0, -25)),
        ((0, 0), (90, 90), (-45, 35.264390)),  # the diagonal of a cube
    ],
)
def test_pixel_to_angle(pixel, field, angles):
    assert dm.pixel_to_angle(pixel, (640, 480), field) == pytest.approx(angles)


@pytest.mark.parametrize("tilt", [-80, -30, 0, 60])
def test_pixel_to_angle_undoes_the_projection_of_a_tilted_head(tilt):
    pan, elevation, pitch = np.radians([20, tilt + 5, tilt])
    ray = np.cos(elevation) * np.array([np.sin(pan), np.cos(pan), np.tan(elevation)])
    forward, up = np.array([0, np.cos(pitch), np.sin(pitch)]), np.array([0, -np.sin(pitch), np.cos(pitch)])
    pixel = (320, 240) + 320 * np.array([ray[0], -ray @ up]) / (ray @ forward)
    assert dm.pixel_to_angle(pixel, (640, 480), 90, tilt) == pytest.approx((20, 5))


def test_a_pinhole_cannot_see_half_the_world():
    with pytest.raises(dm.InputError, match="under 180"):
        dm.pixel_to_angle((0, 0), (640, 480), 180)
