import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynamatch as dm
from dynamatch.learning.env_names import EnvName, make_env

KEYS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.binary(max_size=3)
VALUES = st.recursive(
    KEYS | st.complex_numbers(allow_nan=False),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS | st.tuples(KEYS), inner),
    max_leaves=8,
)


def through_json(name):
    return EnvName.from_fields(json.loads(json.dumps(name.to_fields())))


@given(VALUES)
def test_options_come_back_exactly(value):
    assert repr(through_json(EnvName("Rig-v0", {"option": value})).options) == repr({"option": value})


def test_arrays_and_sets_come_back():
    options = through_json(EnvName("Rig-v0", {"gain": np.eye(2, dtype="f4"), "on": {1, "a"}})).options
    assert (options["gain"].dtype, options["gain"].tolist(), options["on"]) == (
        "f4",
        [[1, 0], [0, 1]],
        {1, "a"},
    )


def test_format_1_is_read_and_code_is_refused():
    assert EnvName.from_fields(["Rig-v0", {"gains": {"dict": 1}}]) == ("Rig-v0", {"gains": {"dict": 1}})
    with pytest.raises(dm.InputError, match="plain data"):
        EnvName("Rig-v0", {"reward": print}).to_fields()


def test_the_same_env_by_another_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = EnvName("rig.py:make", {"a": 1, "b": 2})
    assert name.same_as(EnvName(f"{tmp_path}/rig.py:make", {"b": 2, "a": 1}))
    assert not name.same_as(EnvName("other/rig.py:make", name.options))
    assert not name.same_as(EnvName(name.name, {"a": 1, "b": 3}))


def test_each_file_imports_its_own_neighbours(tmp_path):
    for size in (1, 2):
        (tmp_path / str(size)).mkdir()
        (tmp_path / str(size) / "rig_sizes.py").write_text(f"SIZE = {size}")
        (tmp_path / str(size) / "rig.py").write_text("from rig_sizes import SIZE")
    assert [make_env(f"{tmp_path}/{size}/rig.py:SIZE", {}) for size in (1, 2, 1)] == [1, 2, 1]
