import itertools
import math

import numpy as np
import pytest

from dynamatch.errors import InputError
from dynamatch.matching.knobs import Range
from dynamatch.matching.space import Space


@pytest.mark.parametrize(
    ("knobs", "cause"),
    [
        ({}, "must map names"),
        ([5, 10], "must map names"),
        ({1: [5]}, "name must be a string"),
        ({"a": 5}, "list of values"),
        ({"a": "abc"}, "list of values"),
        ({"a": {"x", "y"}}, "list of values"),
        ({"a": (0.1, 10.0)}, r"ambiguous; write dm.Range\(0.1, 10.0\).*\[0.1, 10.0\]"),
        ({"a": (0, 0.5)}, "ambiguous"),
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
        Space(knobs)


def test_two_values_may_be_listed():
    assert len(Space({"a": [0.1, 10.0], "b": (5, 10), "c": (0.1, 1.0, 10.0)}).settings) == 12


@pytest.mark.parametrize(
    ("ends", "options", "cause"),
    [
        ((1, 1), {}, "low below high"),
        ((2, 1), {}, "low below high"),
        ((0, math.inf), {}, "high must be a finite"),
        (("0", 1), {}, "low must be a finite"),
        ((0, 1), {"log": True}, "above zero"),
        ((0.5, 3), {"integer": True}, "whole number for low"),
        ((1, 3), {"log": "yes"}, "True or False"),
    ],
)
def test_bad_ranges_name_the_cause(ends, options, cause):
    with pytest.raises(InputError, match=cause):
        Range(*ends, **options)


def test_settings_are_numbered_without_those_not_allowed():
    space = Space({"a": np.array([2, 1]), "b": ["x", "y"]}, lambda each: each != {"a": 2, "b": "y"})
    assert space.settings == [{"a": 2, "b": "x"}, {"a": 1, "b": "x"}, {"a": 1, "b": "y"}]
    assert [space.decode(row) for row in space.grid] == space.settings
    assert type(space.settings[0]["a"]) is int
    assert space.number(space.encode("start", {"b": "y", "a": 1})) == 2
    assert space.number(space.encode("start", {"b": "y", "a": 2})) == -1
    for wrong, cause in [({"a": 3, "b": "x"}, "not among"), ({"a": 1}, "each")]:
        with pytest.raises(InputError, match=cause):
            space.encode("start", wrong)


@pytest.mark.parametrize(
    ("knob", "given", "meant"),
    [
        ([0.1, 0.1 + 0.2, 0.5], 0.3, 0.1 + 0.2),
        ([0.1, 0.3], np.float32(0.3), 0.3),
        ([-0.1, 0.3 - 0.2 - 0.1, 0.1], 0, 0.3 - 0.2 - 0.1),
        ([1e-20, 2e-20], 2.0000001e-20, 2e-20),
        (Range(0.1, 0.3), 0.1 + 0.2, 0.3),
        (Range(1, 9, integer=True), 3.0000000001, 3),
    ],
)
def test_a_value_is_matched_within_rounding_and_no_further(knob, given, meant):
    space = Space({"a": knob})
    assert space.decode(space.encode("start", {"a": given})) == {"a": meant}
    with pytest.raises(InputError, match="which is not"):
        space.encode("start", {"a": (given or 0.01) * 1.001})


@pytest.mark.parametrize("allowed", [lambda _: False, [1]])
def test_allowed_must_be_a_function_that_allows_something(allowed):
    with pytest.raises(InputError, match="allowed"):
        Space({"a": [1]}, allowed)


def test_time_is_modelled_along_the_logs_and_only_counts_are_guessed_to_take_it():
    space = Space({"steps": [8, 2, 4], "tolerance": [0.1, 0.01], "horizon": Range(1, 9, integer=True)})
    np.testing.assert_allclose(space.sizes[0, :3], [-math.log(2), 0.0, math.log(2)], atol=1e-12)
    assert space.axes["count"].tolist() == [1, 0, 1]
