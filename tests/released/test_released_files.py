"""Files as each released format wrote them, with the answers that they gave then. Never make them again."""

import json
from pathlib import Path

import numpy as np
import pytest

import dynamatch as dm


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
