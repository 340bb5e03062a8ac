"""Lanes give the same numbers compiled and in plain Python."""

import numpy as np
import pytest

from dynamatch.jit import kernel
from dynamatch.jit.lanes import clip, least, load, smaller, spread, store, total, with_item


def arithmetic(table, offset):
    left, right = load(table, offset), load(table, 0)
    store(table, 8, (left + right) * spread(2) - left / right)
    store(table, 12, clip(left, spread(-1.0), spread(3.0)))
    return total(left), least(smaller(left, right)), with_item((7, 8, 9), offset - 3, offset)


both = pytest.mark.parametrize("function", [arithmetic, kernel(arithmetic)], ids=["plain", "compiled"])


@both
def test_each_primitive_against_values_worked_by_hand(function):
    table = np.zeros((4, 4))
    table[:2] = [1, 2, 4, -8], [-2, 2, 6, 4]
    assert function(table, 4) == (10, -8, (7, 4, 9))
    assert table[2:].tolist() == [[0, 7, 18.5, -7.5], [-1, 2, 3, 3]]


@both
def test_clip_replaces_nan(function):
    table = np.ones((4, 4))
    table[1, 2] = np.nan
    function(table, 4)
    assert table[3].tolist() == [1, 1, -1, 1]


@both
def test_lanes_past_the_end_are_caught_where_bounds_are_checked(function, monkeypatch):
    monkeypatch.setattr("numba.config.BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        (function if function is arithmetic else kernel(arithmetic))(np.ones((1, 15)), 4)
