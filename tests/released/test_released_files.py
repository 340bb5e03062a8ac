"""Files as each released format wrote them, with the answers that they gave then. Never make them again."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import pytest

import dynamatch as dm
from dynamatch import storage


def released(*names):
    files = [file for name in names for file in sorted(Path(__file__).parent.glob(f"format-*/{name}.npz"))]
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parent.name}-{file.stem}")


def answers(file):
    return json.loads(file.with_name("answers.json").read_text())[file.stem]


@released("agent", "grid", "table")
def test_a_released_agent_acts_and_values_as_it_did_and_learns_on(file):
    agent = dm.load(file)
    for observation, action, value in answers(file):
        assert np.array_equal(agent.act(observation), action)
        assert agent.value(observation) == pytest.approx(value, rel=1e-12)
    steps = agent.steps
    agent.observe(observation, agent.explore(observation), 0.0, observation)
    assert agent.steps == steps + 1


@released("small_tree")
def test_a_released_small_tree_acts_as_it_did(file):
    tree = dm.load(file)
    for observation, action in answers(file):
        assert tree.act(observation) == action


@released("matcher", "paper_matcher")
def test_a_released_matcher_recommends_what_it_did_and_learns_on(file):
    matcher = dm.load(file)
    for context, best in answers(file):
        assert matcher.best(context) == best
    trials = matcher.trials
    for _ in range(300):
        matcher.tell(matcher.ask(context), 1.0, elapsed=0.001)
    assert matcher.trials == trials + 300


def test_an_agent_that_followed_its_baseline_asks_for_it_and_then_acts_as_it_did():
    file = Path(__file__).parent / "format-1" / "guided.npz"
    agent = dm.load(file)
    with pytest.raises(dm.InputError, match="give it back"):
        agent.act([0.0])
    agent.baseline = lambda observation: np.clip(-4 * np.array(observation), -1, 1)
    for observation, action, value in answers(file):
        assert agent.act(observation).tolist() == action
        assert agent.value(observation) == pytest.approx(value, rel=1e-12)


@released("agent", "grid", "table")
def test_a_released_agent_is_saved_again_as_plain_arrays(file, tmp_path):
    agent = dm.load(file)
    agent.save(tmp_path / "again")
    assert {array.dtype.kind for array in storage.read(tmp_path / "again").arrays.values()} <= set("biuf")
    assert repr(dm.load(tmp_path / "again")) == repr(agent)


@released("agent")
def test_no_flipped_bit_in_the_directory_drops_part_of_a_file(file, tmp_path):
    whole, expected = file.read_bytes(), dm.load(file).snapshot()
    for entry in re.finditer(b"PK\x01\x02", whole):
        damaged = bytearray(whole)
        damaged[entry.start() + 33] ^= 0x40  # The length of the entry's comment.
        (tmp_path / "damaged").write_bytes(damaged)
        with contextlib.suppress(dm.InputError):
            assert dm.load(tmp_path / "damaged").snapshot().fields == expected.fields
