import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import dynamatch as dm


def make(**options):
    return gymnasium.make("dynamatch/Camera-v0", **options).unwrapped


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("target", ["ellipse", "brownian"])
def test_passes_the_env_checker(target):
    check_env(make(target=target, render_mode="rgb_array"))


def test_aiming_at_the_next_position_gives_the_papers_error():
    env, total = make(limit=355), 0.0
    observation, _ = env.reset(seed=0)
    for frame in range(1, 31):
        phase = np.pi / 12 + (frame - 1) * np.pi / 3
        goal = np.array([400 * np.cos(phase), 100 * np.sin(phase)])
        observation, reward, terminated, truncated, _ = env.step((goal - observation[3:]) / 355)
        assert (observation[2], terminated, truncated) == (1, False, frame == 30)
        total += reward
    assert -total * 150**2 == pytest.approx(9840.976, abs=0.05)


def test_a_target_out_of_view_is_hidden():
    env = make()
    env.reset(seed=0)
    assert env.step([0, 0])[0] == pytest.approx([103.528, 96.593, 1, 282.843, -70.711], abs=1e-3)
    assert env.step([0, 0])[0] == pytest.approx([0, 0, 0, 282.843, -70.711], abs=1e-3)


def test_the_brownian_target_moves_100_times_its_pace():
    env = make(target="brownian", pace=0.5, view=1e4)
    offsets = [env.reset(seed=1)[0][:2]] + [env.step([0, 0])[0][:2] for _ in range(9)]
    assert np.linalg.norm(np.diff(offsets, axis=0), axis=1) == pytest.approx([50] * 9, abs=1e-3)


@given(st.lists(st.tuples(st.floats(), st.floats()), max_size=30))
def test_no_action_breaks_the_limit_or_the_bounds(actions):
    env = make(limit=40)
    before, _ = env.reset(seed=0)
    for action in actions:
        after = env.step(action)[0]
        assert np.abs(after[3:] - before[3:]).max() <= 40.001
        assert after in env.observation_space
        before = after


def test_the_view_turns_red_when_the_target_is_lost():
    env = make(render_mode="rgb_array")
    env.reset(seed=0)
    red = []
    for _ in range(2):
        env.step([0, 0])
        red.append((env.render() == (255, 0, 0)).all(axis=-1).any())
    assert red == [False, True]


@pytest.mark.parametrize("options", [{"target": "square"}, {"limit": -1}, {"view": np.nan}, {"frames": 0}])
def test_bad_options_are_named(options):
    with pytest.raises(dm.InputError, match=next(iter(options))):
        make(**options)
