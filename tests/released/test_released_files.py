"""Files as each released format wrote them, with the answers that they gave then. Never make them again."""

import json
from pathlib import Path

import numpy as np
import pytest

import dynamatch as dm


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parent.glob("format-*/*.npz")), ids=lambda file: file.stem
)
def test_a_released_file_acts_and_values_as_it_did_and_learns_on(file):
    agent = dm.load(file)
    for observation, action, value in json.loads(file.with_name("answers.json").read_text())[file.stem]:
        assert np.array_equal(agent.act(observation), action)
        assert agent.value(observation) == pytest.approx(value, rel=1e-12)
    steps = agent.steps
    agent.observe(observation, agent.explore(observation), 0.0, observation)
    assert agent.steps == steps + 1
