import json

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from dynamatch import InputError
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.sensors import Sensors
from dynamatch.learning.spaces import rebuild

ARRAYS = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 9), start=st.integers(-5, 5)),
    st.builds(spaces.MultiBinary, st.sampled_from([1, 3, (2, 2)])),
    st.builds(spaces.MultiDiscrete, st.just([2, 4]), start=st.sampled_from([None, [-1, 3]])),
    st.builds(
        spaces.Box,
        st.just(-3),
        st.just(7),
        st.sampled_from([(), (1,), (3,), (2, 2)]),
        st.sampled_from([np.float32, np.float64, np.int64]),
    ),
)
NESTED = st.recursive(
    ARRAYS,
    lambda members: (
        st.lists(members, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("cab"), members, min_size=1).map(
            lambda d: spaces.Dict(list(d.items()))
        )
    ),
    max_leaves=5,
)


@given(NESTED)
def test_an_observation_survives_flattening_and_a_file(space):
    space.seed(0)
    sensors, observation = Sensors(space), space.sample()
    point = sensors.point(observation)
    assert np.array_equal(
        spaces.flatten(space, sensors.observation(point)), spaces.flatten(space, observation)
    )
    restored = Sensors(rebuild(json.loads(json.dumps(sensors.description))))
    assert restored.space == space
    assert np.array_equal(restored.point(observation), point)
    assert len(set(restored.names)) == len(point)


@given(ARRAYS)
def test_an_action_maps_to_a_member_of_its_space_and_back(space):
    space.seed(0)
    actions, action = Actions.restore(json.loads(json.dumps(Levels(space).description))), space.sample()
    vector = np.array(actions.vector(action))
    assert np.array_equal(actions.action(vector), action)
    assert actions.action(actions.nearest(vector)) in space


def test_a_box_action_counts_as_its_nearest_level():
    actions = Levels(spaces.Box(-1, 1, (2,)), [[-1, 0, 1], [0.25, 0.75]])
    assert actions.nearest(np.array([0.6, -4.0])).tolist() == [1.0, 0.25]


@pytest.mark.parametrize(
    ("space", "levels", "cause"),
    [
        (spaces.Box(-np.inf, np.inf, (1,)), None, "no bounds"),
        (spaces.Box(-1, 1, (1,)), [0, 2], "outside"),
        (spaces.Box(-1, 1, (2,)), [[0], [0], [0]], "2 lists"),
        (spaces.Box(-1, 1, (1,)), [0, np.nan], "finite"),
        (spaces.Discrete(10**12), None, "1,024"),
        (spaces.Box(-1, 1, (900,)), None, "1,024"),
        (spaces.Text(5), None, "must be a Box"),
    ],
)
def test_impossible_actions_are_refused(space, levels, cause):
    with pytest.raises(InputError, match=cause):
        Levels(space, levels)


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        (spaces.Box(0, 1, (257,)), "256"),
        (spaces.Box(0, 255, (8, 8), np.uint8), "image"),
        (spaces.Text(5), "cannot"),
    ],
)
def test_impossible_observations_are_refused(space, cause):
    with pytest.raises(InputError, match=cause):
        Sensors(space)
