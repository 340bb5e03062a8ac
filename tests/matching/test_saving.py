import copy
import math
import pickle

import numpy as np
import pytest

import dynamatch as dm
from dynamatch import storage

KNOBS = {"horizon": [5, 10, 20, 40], "gains": [(1, 2.5), None, "auto"]}
RANGED = KNOBS | {"horizon": dm.Range(5, 40, log=True)}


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
        ({"knobs": RANGED}, False, 0),
        ({"knobs": RANGED, "start": {"horizon": 7, "gains": None}, "max_step": 0.2}, False, 30),
        ({"knobs": RANGED, "deadline": 0.02}, True, 900),
    ],
)
def test_resumes_exactly(tmp_path, options, contextual, trials):
    matcher = dm.Matcher(**{"knobs": KNOBS, **options}, seed=3)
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


def test_copies_keep_values_that_a_file_cannot():
    matcher = dm.Matcher({"solver": [min], "taps": [[1, 2]]})
    for twin in (copy.deepcopy(matcher), pickle.loads(pickle.dumps(matcher))):
        assert twin.best() == {"solver": min, "taps": [1, 2]}


def test_a_file_holds_plain_arrays_only():
    matcher = dm.Matcher(RANGED, deadline=0.02, seed=0)
    drive(matcher, 20, True, seed=0)
    assert {array.dtype.kind for array in matcher.snapshot().arrays.values()} <= set("biuf")


def is_short(settings):
    return settings["horizon"] < 9


def test_allowed_is_kept_by_copies_and_asked_for_by_a_file(tmp_path):
    matcher = dm.Matcher(RANGED, seed=0, allowed=is_short)
    drive(matcher, 20, False, seed=0)
    matcher.save(tmp_path / "loop.npz")
    given_back, without = dm.load(tmp_path / "loop.npz"), dm.load(tmp_path / "loop.npz")
    with pytest.raises(dm.InputError, match="rejects settings"):
        given_back.allowed = lambda _: False
    given_back.allowed = is_short
    twins = [given_back, copy.deepcopy(matcher), pickle.loads(pickle.dumps(matcher))]
    expected = drive(matcher, 50, False, seed=1)
    assert all(drive(twin, 50, False, seed=1) == expected for twin in twins)
    with pytest.warns(UserWarning, match="matcher.allowed = "):
        assert all(map(is_short, drive(without, 50, False, seed=1)))


def test_the_function_that_is_given_back_must_pass_the_candidates_too(tmp_path):
    dm.Matcher({"gain": dm.Range(0, 1)}, seed=0, allowed=bool).save(tmp_path / "loop.npz")
    with pytest.raises(dm.InputError, match="rejects settings"):
        dm.load(tmp_path / "loop.npz").allowed = lambda each: each["gain"] <= 0.5


class Owner:
    def __init__(self):
        self.matcher = dm.Matcher(RANGED, seed=0, allowed=self.allows)

    def allows(self, settings):
        return is_short(settings)


def test_allowed_may_be_a_method_of_the_object_that_holds_the_matcher():
    twin = pickle.loads(pickle.dumps(Owner()))
    assert twin.matcher.allowed == twin.allows


def test_a_lambda_survives_deepcopy_and_does_not_stop_pickle():
    matcher = dm.Matcher(RANGED, seed=0, allowed=lambda each: is_short(each))
    assert copy.deepcopy(matcher).allowed is matcher.allowed
    assert "without its allowed" in repr(pickle.loads(pickle.dumps(matcher)))


@pytest.mark.parametrize("knobs", [KNOBS, RANGED], ids=["lists", "ranges"])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("start", 12),
        ("trials", 7),
        ("features", None),
        ("max_step", -1.0),
        ("trial_settings", -1),
        ("trial_settings", 5000),
        ("trial_ticks", 0),
        ("cost_surfaces", 64),
        ("time_surfaces", 1),
        ("first_candidates", 40),
        ("last_told", -1),
        ("fit_credits", math.inf),
        ("cell_children", 1),
        ("means", math.nan),
        ("weights", -1.0),
        ("allowed settings", 0),
    ],
)
def test_impossible_files_are_refused(tmp_path, knobs, name, value):
    matcher, path = dm.Matcher(knobs, deadline=0.02, seed=0), tmp_path / "loop.npz"
    drive(matcher, 20, True, seed=0)
    saved = matcher.snapshot()
    if name in saved.fields:
        saved.fields[name] = value
    else:
        next(saved.arrays[each] for each in name.split() if each in saved.arrays)[...] = value
    storage.write(path, saved)
    with pytest.raises(dm.InputError, match="cannot load"):
        dm.load(path)
