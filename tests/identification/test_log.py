import numpy as np
import pandas as pd
import pytest

import dynamatch as dm


def test_one_dimension_is_one_column_and_the_arrays_are_copied():
    heat = np.array([0.0, 1.0, 1.0])
    log = dm.Log(heat, [[20, 5], [21, np.nan], [22, 7]], period=5)
    heat[0] = 9
    assert log.inputs.tolist() == [[0], [1], [1]]
    assert (len(log), log.period, log.disturbances.shape) == (3, 5.0, (3, 0))
    assert (log.input_names, log.output_names, log.output_units) == (("u1",), ("y1", "y2"), ("", ""))


def test_a_slice_keeps_names_and_period():
    frame = pd.DataFrame({"valve": [1, 2, 3, 4], "level": [5, 6, 7, 8], "feed": [0, 0, 1, 1]})
    part = dm.Log(frame["valve"], frame[["level"]], 2, frame["feed"], output_units=["m"])[1:3]
    assert np.hstack([part.inputs, part.outputs, part.disturbances]).tolist() == [[2, 6, 0], [3, 7, 1]]
    assert "2 samples, 2 s apart" in repr(part) and "level (m)" in repr(part)
    with pytest.raises(dm.InputError, match="consecutive"):
        part[::2]


@pytest.mark.parametrize(
    ("inputs", "outputs", "period", "cause"),
    [
        ([1, 2], [1, 2, 3], 1, "2 rows and outputs has 3"),
        ([1, 2], [1, np.inf], 1, r"outputs\[1\] is infinite"),
        ([1, 2], [np.nan, np.nan], 1, "nothing but NaN"),
        (["a", "b"], [1, 2], 1, "real numbers"),
        ([1j, 2], [1, 2], 1, "complex"),
        ([], [], 1, "shape"),
        (np.zeros((2, 100)), np.zeros((2, 100)), 1, "transpose"),
        ([1, 2], [1, 2], 0, "period must be positive"),
    ],
)
def test_bad_arrays_are_refused(inputs, outputs, period, cause):
    with pytest.raises(dm.InputError, match=cause):
        dm.Log(inputs, outputs, period)
