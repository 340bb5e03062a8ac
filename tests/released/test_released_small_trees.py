"""Small trees as format 2 wrote them, with the answers that they gave then. Never make them again."""

import json
from pathlib import Path

import numpy as np
import pytest

import dynamatch as dm

FOLDER = Path(__file__).with_name("format-2")


@pytest.mark.parametrize("name", ["tree_of_laws", "tree_of_preferences"])
def test_a_released_small_tree_acts_and_reads_as_it_did(name):
    tree, answers = dm.load(FOLDER / f"{name}.npz"), json.loads((FOLDER / f"{name}.json").read_text())
    assert repr(tree) == answers["repr"]
    for observation, mask, action in answers["steps"]:
        assert np.array_equal(tree.act(observation, mask), action)
