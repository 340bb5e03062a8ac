import math

import numpy as np
import pytest

from dynamatch.jit import kernel
from dynamatch.matching.boltzmann import Rates, draw, fill_probabilities, update
from dynamatch.randomness import random_state


@kernel
def count_draws(probabilities, random, counts):
    for _ in range(20_000):
        counts[draw(probabilities, random)] += 1


def test_probabilities_follow_equation_8():
    out = np.empty(2)
    fill_probabilities(np.array([0.0, math.log(3)]), 2, Rates(), out)
    assert out == pytest.approx([0.25, 0.75])


def test_large_values_do_not_overflow():
    out = np.empty(3)
    fill_probabilities(np.array([1e3, 0.0, 1e3]), 600, Rates(), out)
    assert out.tolist() == [0.5, 0.0, 0.5]


def test_update_follows_equation_6():
    row = np.array([1.0, 3.0])
    update(row, 0, 2.0, Rates(step=0.1, discount=0.5))
    assert row == pytest.approx([1.0 + 0.1 * (2.0 + 0.5 * (3.0 - 1.0)), 3.0])


def test_draws_match_the_probabilities():
    counts = np.zeros(4)
    count_draws(np.array([0.0, 0.2, 0.8, 0.0]), random_state(0), counts)
    assert counts[0] == counts[3] == 0
    assert counts[1] / 20_000 == pytest.approx(0.2, abs=0.01)
