import itertools
import math

import numpy as np
import pytest

from dynamatch.errors import InputError
from dynamatch.matching.knobs import Grid


@pytest.mark.parametrize(
    ("knobs", "cause"),
    [
        ({}, "must map names"),
        ([5, 10], "must map names"),
        ({1: [5]}, "name must be a string"),
        ({"a": 5}, "list of values"),
        ({"a": "abc"}, "list of values"),
        ({"a": {"x", "y"}}, "list of values"),
        ({"a": []}, "no values"),
        ({"a": [1, 2, 1.0]}, "twice"),
        ({"a": ["x", "y", "x"]}, "twice"),
        ({"a": [1, math.nan]}, "NaN"),
        ({"a": np.eye(2)}, "arrays"),
        ({"a": itertools.count()}, "more than 65,536"),
        ({"a": map(str, range(129))}, "more than 128"),
        ({"a": range(1000), "b": range(1000)}, "1,000,000 settings"),
        ({str(name): [0] for name in range(17)}, "17 knobs"),
    ],
)
def test_bad_knobs_name_the_cause(knobs, cause):
    with pytest.raises(InputError, match=cause):
        Grid(knobs)


def test_settings_are_numbered_without_those_not_allowed():
    grid = Grid({"a": np.array([1, 2]), "b": ["x", "y"]}, lambda each: each != {"a": 1, "b": "y"})
    assert grid.settings == [{"a": 1, "b": "x"}, {"a": 2, "b": "x"}, {"a": 2, "b": "y"}]
    assert type(grid.settings[0]["a"]) is int
    assert grid.number("start", {"b": "y", "a": 2}) == 2
    for wrong, cause in [
        ({"a": 1, "b": "y"}, "rejects"),
        ({"a": 3, "b": "x"}, "not among"),
        ({"a": 1}, "each"),
    ]:
        with pytest.raises(InputError, match=cause):
            grid.number("start", wrong)


@pytest.mark.parametrize("allowed", [lambda _: False, [1]])
def test_allowed_must_be_a_function_that_allows_something(allowed):
    with pytest.raises(InputError, match="allowed"):
        Grid({"a": [1]}, allowed)


def test_numbers_lie_by_rank_and_only_counts_are_guessed_to_take_time():
    places, sizes, work = Grid({"steps": [8, 2, 4]}).geometry()
    np.testing.assert_allclose(places, [[0.5, -0.5, 0.0]])
    np.testing.assert_allclose([sizes, work], [[[math.log(2), -math.log(2), 0.0]]] * 2, atol=1e-12)
    assert not Grid({"tolerance": [0.1, 0.01]}).geometry()[2].any()
