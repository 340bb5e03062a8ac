import copy
import pickle

import numpy as np
import pytest
from gymnasium import spaces

import dynamatch as dm
from dynamatch import storage
from dynamatch.deploy.small_tree import SmallTree
from dynamatch.deploy.tree import Branch, Condition, Law
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.env_names import EnvName
from dynamatch.learning.history import History
from dynamatch.learning.returns import Evaluation
from dynamatch.learning.sensors import Sensors


@pytest.fixture
def small():
    root = Branch(Condition((0,), (1.0,), 0.5), Branch(Condition((1, 0), (1.0, -2.0), 0.0), (0,), (1,)), (2,))
    return SmallTree(root, Sensors(spaces.Box(-9, 9, (2,))), Levels(spaces.Discrete(3, start=10)), ["a", "b"])


def test_a_test_passes_only_above_its_threshold(small):
    assert small.leaves == 3
    assert [small.act(each) for each in ([0.6, 0], [0.5, 1], [0.5, 1.1], [-1, -3])] == [12, 10, 11, 10]


def test_nan_is_refused(small):
    with pytest.raises(dm.InputError, match="NaN"):
        small.act([np.nan, 0])
    assert small.act([1, 0]) == 12


def test_a_file_holds_all_of_it(small, tmp_path):
    small.env_name, small.agreement, small.steps = EnvName("Some-v0", {"size": 2}), 0.75, 120
    small.evidence, small.agent_evidence = (
        Evaluation(np.array([1.0, 3.0]), 1),
        Evaluation(np.array([2.0, 4.0])),
    )
    small.save(tmp_path / "small.npz")
    loaded = dm.load(tmp_path / "small.npz")
    for name in ("root", "env_name", "agreement", "steps", "feature_names", "action_space"):
        assert getattr(loaded, name) == getattr(small, name)
    assert repr(loaded) == repr(small)
    assert "return 2 +/- 1 over 2 episodes (1 cut off); the agent's is 3" in repr(loaded)


def chain(depth):
    leaf = {"choice": [0]}
    return (
        {"sensors": [0], "weights": [1], "threshold": 0, "above": leaf, "below": chain(depth - 1)}
        if depth
        else leaf
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sensors": [2]}, "a test's sensor"),
        ({"sensors": [0, 1]}, "malformed"),
        ({"weights": [1e39]}, "a test's number"),
        ({"threshold": float("nan")}, "a test's number"),
        ({"above": {"choice": [3]}}, "a leaf's action"),
        ({"above": {"choice": [0, 0]}}, "a leaf is malformed"),
        ({"above": chain(16)}, "16 tests deep"),
    ],
)
def test_an_impossible_file_is_refused(small, tmp_path, change, words):
    path = tmp_path / "small.npz"
    small.save(path)
    saved = storage.read(path)
    saved.fields["tree"].update(change)
    storage.write(path, saved)
    with pytest.raises(dm.InputError, match=words):
        dm.load(path)


def test_laws_with_memory_survive_a_file_a_pickle_and_a_copy(tmp_path):
    actions = Actions(spaces.Box(-9, 9, (1,)))
    sensors = History(Sensors(spaces.Box(-9, 9, (1,))), actions, depth=2)
    # A point is the reading, the last action, the reading before, and the action before that.
    small = SmallTree(
        Law(((2.0, 0.5, -1.0, 0.0),), (0.0,)), sensors, actions, ["gap"], np.array([1.0, 0, 1, 0])
    )
    small.save(tmp_path / "small.npz")
    for each in (
        small,
        dm.load(tmp_path / "small.npz"),
        pickle.loads(pickle.dumps(small)),
        copy.deepcopy(small),
    ):
        assert [each.act([reading]).item() for reading in (2, 3, 1)] == [1, 3.5, -0.25]
        each.reset()
        assert each.act([2]) == 1
    assert "2.0 * (gap - 1.0) + 0.5 * action.lag1 - (gap.lag1 - 1.0)" in dm.export(small, "rules")
