import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynamatch.jit import kernel
from dynamatch.randomness import random_state
from dynamatch.tracking.paper import Tuning, follow, learn, search

ROOT_3 = math.sqrt(3)
ELLIPSE_MODEL = np.array([[0.5, -2 * ROOT_3, 0.0], [ROOT_3 / 8, 0.5, 0.0]])


def ellipse(frame):
    phase = math.pi / 12 + (frame - 1) * math.pi / 3
    return 400 * math.cos(phase), 100 * math.sin(phase)


@kernel
def move(model, target, camera, limit, lookahead, random):
    if lookahead < 0:
        return search(camera, limit, Tuning(1e-6, 0.1, 9, 1, 100.0, False), random)
    return follow(
        model, target, camera, limit, lookahead, Tuning(1e-6, 0.1, 9, 1, 100.0, False), np.empty((3, 4))
    )


@pytest.mark.parametrize(
    ("lookahead", "limit", "expected"),
    [
        (1, 355.0, [386.370, 103.528, -251.472, -386.370]),
        (2, 255.0, [293.970, 72.650, -182.350, -269.938]),
        (1, 255.0, [386.370, 131.370, -123.630]),
        (0, 255.0, [282.843, 386.370, 131.370]),
    ],
)
def test_camera_path_on_the_ellipse(lookahead, limit, expected):
    camera = ellipse(0)
    for frame, x in enumerate(expected):
        camera = move(ELLIPSE_MODEL, ellipse(frame), camera, (limit, limit), lookahead, random_state(0))
        assert camera[0] == pytest.approx(x, abs=1e-3)


@pytest.mark.parametrize(("printed", "row"), [(False, [0.2, 0.4, 0.2]), (True, [0.4, 0.0, 0.2])])
def test_learning_steps_down_the_gradient(printed, row):
    model = np.zeros((2, 3))
    learn(model, (1.0, 2.0), (2.0, 0.0), Tuning(model_step=0.1, printed_gradient=printed))
    assert model == pytest.approx(np.array([row, [0, 0, 0]]))


@given(st.lists(st.floats(), min_size=6, max_size=6), st.integers(-1, 3), st.integers(0, 99))
def test_no_model_makes_the_camera_break_its_limit(coefficients, lookahead, seed):
    model = np.reshape(coefficients, (2, 3))
    x, y = move(model, (50.0, -80.0), (0.0, 0.0), (30.0, 5.0), lookahead, random_state(seed))
    assert abs(x) <= 30
    assert abs(y) <= 5
