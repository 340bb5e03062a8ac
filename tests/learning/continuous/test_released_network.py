"""A file as format 2 first wrote it, with the answers that it gave then. Never make it again."""

import json
from pathlib import Path

import pytest

import dynamatch as dm
from tests.learning.tasks import Homing

FOLDER = Path(__file__).parents[2] / "released" / "format-2"


def test_a_released_network_acts_and_values_as_it_did_and_learns_on():
    agent = dm.load(FOLDER / "network.npz")
    for observation, action, value in json.loads((FOLDER / "network.json").read_text()):
        # Processors round float32 sums differently.
        assert [*agent.act(observation), agent.value(observation)] == pytest.approx(
            [*action, value], abs=1e-4
        )
    assert dm.evaluate(agent.learn(Homing(), 600), Homing(), 30).mean > -3.3
