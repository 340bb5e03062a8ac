"""A spoilt file is refused, or else gives an object that works. Set MUTATIONS to try more for each kind."""

import contextlib
import os
import random

import pytest

import dynamatch as dm
from tests.faults.mutations import NAMES, RELEASED, loaded, mutated, mutations, original, use

COUNT = int(os.environ.get("MUTATIONS", "25"))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Absurd numbers may overflow.
@pytest.mark.parametrize("name", NAMES)
def test_a_file_with_a_changed_value_is_refused_or_works(name):
    saved = original(name)
    changes = list(mutations(saved))
    random.Random(0).shuffle(changes)
    assert loaded(saved) is not None
    for change in changes[:COUNT]:
        print(change)
        if (subject := loaded(mutated(saved, *change))) is not None:
            use(subject)


@pytest.mark.parametrize("file", sorted(RELEASED.glob("*.npz")), ids=lambda file: file.stem)
def test_a_file_with_changed_bytes_is_refused_or_the_same(file, tmp_path):
    whole, rng, fields = file.read_bytes(), random.Random(0), repr(dm.load(file).snapshot().fields)
    for _ in range(COUNT):
        # The headers are at the start, and the archive's index is at the end.
        place = rng.choice(
            [rng.randrange(len(whole)), rng.randrange(300), len(whole) - rng.randrange(1, 300)]
        )
        removed = rng.choice([0, 1, 1, 4, len(whole)])
        added = rng.randbytes(rng.choice([0, min(removed, 4)]))
        (tmp_path / "spoilt").write_bytes(whole[:place] + added + whole[place + removed :])
        with contextlib.suppress(dm.InputError):
            assert repr(dm.load(tmp_path / "spoilt").snapshot().fields) == fields
