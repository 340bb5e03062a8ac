import gymnasium
import pytest
from gymnasium import spaces, wrappers

import dynamatch as dm


def without_speeds():
    positions = spaces.Box(-9, 9, (2,))
    return wrappers.TransformObservation(gymnasium.make("CartPole-v1"), lambda x: x[::2], positions)


def test_hidden_speeds_are_pointed_out_unless_there_is_a_history():
    assert "try history=2" in repr(dm.learn(without_speeds(), 4000))
    assert "history" not in repr(dm.learn(without_speeds(), 4000, history=2))


@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1", "FrozenLake-v1"])
def test_a_whole_state_needs_no_history(name):
    assert dm.learn(name, 3000).suggested_history is None
