import copy
import math
import pickle

import numpy as np
import pytest

import dynamatch as dm
from dynamatch import storage

KNOBS = {"horizon": [5, 10, 20, 40], "gains": [(1, 2.5), None, "auto"]}


def drive(matcher, trials, contextual, seed):
    rng, tried = np.random.default_rng(seed), []
    for _ in range(trials):
        speed = rng.random()
        trial = matcher.ask([speed] if contextual else None)
        horizon = trial.settings["horizon"]
        cost = 1 + abs(math.log(horizon / (20 if speed > 0.5 else 5))) + 0.1 * rng.random()
        matcher.tell(trial, cost, horizon * rng.uniform(5e-4, 8e-4, 12))
        tried.append(trial.settings)
    return tried


@pytest.mark.parametrize(
    ("options", "contextual", "trials"),
    [
        ({}, False, 0),
        ({"deadline": 0.02, "allowed": lambda each: each["horizon"] != 10}, False, 37),
        ({"deadline": 0.02}, True, 4500),
        ({"strategy": "paper"}, False, 40),
    ],
)
def test_resumes_exactly(tmp_path, options, contextual, trials):
    matcher = dm.Matcher(KNOBS, **options, seed=3)
    drive(matcher, trials, contextual, seed=0)
    matcher.save(tmp_path / "loop.npz")
    twins = [dm.load(tmp_path / "loop.npz"), copy.deepcopy(matcher), pickle.loads(pickle.dumps(matcher))]
    expected = drive(matcher, 300, contextual, seed=1)
    for twin in twins:
        assert drive(twin, 300, contextual, seed=1) == expected
        assert repr(twin) == repr(matcher)


def test_objects_are_refused_by_name(tmp_path):
    with pytest.raises(dm.InputError, match="knob 'solver'"):
        dm.Matcher({"solver": [min, max]}).save(tmp_path / "loop.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("status", "start", 12),
        ("status", "trials", 7),
        ("status", "max_groups", 0),
        ("trials", "setting", -1),
        ("trials", "ticks", 0),
        ("costs", "surface", 64),
        ("times", "surface", 1),
        ("surfaces", "former", 12),
        ("surfaces", "credit", math.inf),
        ("cells", "child", 1),
        ("beliefs", ..., math.nan),
        ("weights", ..., -1.0),
        ("allowed", ..., False),
    ],
)
def test_impossible_files_are_refused(tmp_path, name, field, value):
    matcher, path = dm.Matcher(KNOBS, deadline=0.02, seed=0), tmp_path / "loop.npz"
    drive(matcher, 20, True, seed=0)
    matcher.save(path)
    saved = storage.read(path)
    saved.arrays[name][field] = value
    storage.write(path, saved)
    with pytest.raises(dm.InputError, match="cannot load"):
        dm.load(path)
