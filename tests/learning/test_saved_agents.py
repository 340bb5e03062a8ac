import contextlib
import sys

import numpy as np
import pytest
from gymnasium import wrappers

import dynamatch as dm
from dynamatch import storage
from tests.learning.tasks import Corridor, Homing, reloaded, run_loop

ENVS = {"sensors": lambda: Homing(dimensions=2, rate=3), "table": lambda: wrappers.TimeLimit(Corridor(), 20)}
OPTIONS = {"sensors": {"levels": 3}, "table": {}}


def contents(agent, folder):
    agent.save(folder / "contents")
    saved = storage.read(folder / "contents")
    return saved.fields, {name: array.tobytes() for name, array in saved.arrays.items()}


@pytest.mark.parametrize("kind", ENVS)
def test_a_loaded_agent_learns_on_exactly_as_the_original(kind, tmp_path):
    agent = dm.learn(ENVS[kind](), steps=3000, **OPTIONS[kind])
    copy = reloaded(agent, tmp_path)
    assert repr(copy) == repr(agent)
    for each in agent, copy:
        each.learn(ENVS[kind](), steps=2000)
    assert contents(copy, tmp_path) == contents(agent, tmp_path)


def test_an_own_loop_can_be_saved_at_any_step(tmp_path):
    env = ENVS["sensors"]()
    agent, copy = (dm.Agent(env.observation_space, env.action_space, levels=3) for _ in range(2))
    observation, _ = env.reset(seed=0)
    for step in range(2500):
        action = agent.explore(observation)
        assert np.array_equal(copy.explore(observation), action)
        if step % 37 == 0:
            copy = reloaded(copy, tmp_path)
        following, reward, _, truncated, _ = env.step(action)
        for each in agent, copy:
            each.observe(observation, action, reward, following, truncated=truncated)
        observation = env.reset()[0] if truncated else following
    assert contents(copy, tmp_path) == contents(agent, tmp_path)


def test_episodes_of_one_step_can_be_saved(tmp_path):
    agent = dm.learn(Homing(limit=1), steps=1000, levels=3)
    assert repr(reloaded(agent, tmp_path)) == repr(agent)


def test_a_file_that_names_a_module_imports_nothing(tmp_path):
    dm.learn("CartPole-v1", steps=10).save(tmp_path / "agent")
    saved = storage.read(tmp_path / "agent")
    storage.write(
        tmp_path / "agent", storage.Saved("Agent", {**saved.fields, "env": ["this:Env-v0", {}]}, saved.arrays)
    )
    assert dm.load(tmp_path / "agent").env_name.name == "this:Env-v0"
    assert "this" not in sys.modules


@pytest.mark.parametrize("kind", ENVS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_tampered_file_is_refused_or_is_safe_to_use(kind, tmp_path):
    """Bounds are checked in tests, so a stray index in a kernel raises IndexError."""
    rng, refused = np.random.default_rng(0), 0
    agent = dm.learn(ENVS[kind](), steps=1500, **OPTIONS[kind])
    for _ in range(150):
        agent.learn(ENVS[kind](), steps=7).save(tmp_path / "agent")
        saved = storage.read(tmp_path / "agent")
        name = rng.choice([*saved.arrays, *["replay", "stream", "survey"] * 8])
        value = rng.choice([-(2.0**40), -1, 0, 1, 2, 5, 255, 60_000, 2.0**62, np.inf])
        if name in saved.fields:
            saved.fields[name][rng.choice(list(saved.fields[name]))] = float(value)
        elif (array := saved.arrays[name]).size:
            array[tuple(rng.integers(array.shape))] = np.array(value).astype(array.dtype)
        storage.write(tmp_path / "agent", saved)
        try:
            loaded = dm.load(tmp_path / "agent")
        except dm.InputError:
            refused += 1
            continue
        with contextlib.suppress(dm.InputError):
            run_loop(loaded, ENVS[kind](), 120)
    assert 15 < refused < 135
