import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import dynamatch as dm

SEEDS = [
    "t,x,y\n0,1,2\n0.1,2,3\n0.2,0,0\n0.3,4,5\n",
    "1,1,5,5,9,9,1\n1,2,7,7,9,8,1\n2,1,6,5,9,9,1\n2,2,8,7,9,8,1\n",
    "scorer,n,n,n,n\nbodyparts,a,a,b,b\ncoords,x,y,x,y\n0,1,2,3,4\n1,2,3,4,5\n",
    "# t tx ty tz qx qy qz qw\n0.5 1 2 3 0 0 0 1\n0.6 2 3 4 0 0 0 1\n",
    "time;id;x;y;visible\n0:01,5;a;1,5;2;yes\n0:02,5;a;2,5;3;yes\n",
    "5\t6\t7\t8\n4\t5\t8\t9\nNaN\n",
]
PIECES = [
    *',;\t "#\n\r-.:/(0xy1é',
    "",
    "nan",
    "inf",
    "1e308",
    "1e-320",
    "9" * 400,
    "True",
    "id",
    "2024-01-01",
]
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "fps": st.just(30),
        "id": st.sampled_from([1, "a"]),
        "columns": st.sampled_from(["1,2", "1,2,3", "id=1", "frame=2", "time=", "x=2,y=3,visible=1"]),
        "time_unit": st.sampled_from(["ms", "frames"]),
    },
)
EDITS = st.lists(st.tuples(st.integers(0, 80), st.integers(0, 6), st.sampled_from(PIECES)), max_size=5)


@settings(max_examples=400)
@given(st.sampled_from(SEEDS), EDITS, OPTIONS)
def test_a_damaged_file_gives_a_sound_track_or_an_input_error(tmp_path_factory, text, edits, options):
    for place, removed, piece in edits:
        text = text[:place] + piece + text[place + removed :]
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes(text.encode())
    try:
        track = dm.read_track(path, **options)
    except dm.InputError as error:
        assert str(error).startswith(f"cannot read {path}: ")
    else:
        assert track.positions.shape == (len(track.times), 2)
        assert np.isfinite(track.times).all()
        assert (np.diff(track.times) > 0).all()
        assert not np.isinf(track.positions).any()
        assert (np.isnan(track.positions[:, 0]) == np.isnan(track.positions[:, 1])).all()
