"""With NUMBA_DISABLE_JIT=1, every feature runs without a warning, and gives what its machine code does.

Run as a program, this prints the results of those named. Runs are short, so rounding cannot part the two.
"""

import json
import os
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import dynamatch as dm
from dynamatch.control.recipe import RECIPE
from dynamatch.deploy.small_tree import SmallTree
from dynamatch.deploy.tree import Branch, Condition

POINT = np.array([0.3, -0.2])


def reset(state, rng):
    state[0], state[1] = rng.uniform(-1, 1), 0.0


def push(state, action, rng):
    state[1] = 0.5 * state[1] + 0.1 * action[0] + rng.normal(0.0, 0.01)
    state[0] += state[1]
    return -abs(state[0]), False, 1.0


def slider():
    return dm.Simulator(reset, push, spaces.Box(-9, 9, (2,)), spaces.Box(-1, 1, (1,)), max_steps=10)


def trees():
    env = slider()
    agent = pickle.loads(pickle.dumps(dm.learn(env, steps=600, levels=3)))
    return [agent.value(POINT), *dm.evaluate(agent, env, 2).returns]


def table():
    agent = dm.learn("FrozenLake-v1", steps=300)
    return [agent.value(0), agent.act(4), agent.cells]


def continuous():
    """Plain Python is slow at training networks, so this stops soon after they first move the action."""
    env, moved = slider(), 0
    agent = dm.Agent(env.observation_space, env.action_space, seed=0)
    observation, _ = env.reset(seed=0)
    while moved < 2:
        action = agent.explore(observation)
        following, reward, _, truncated, _ = env.step(action)
        agent.observe(observation, action, reward, following, False, truncated)
        observation = env.reset()[0] if truncated else following
        moved += agent.act(POINT)[0] != 0.0
        assert agent.steps < 2000
    return [agent.steps, *agent.act(POINT), agent.value(POINT)]


def grid():
    env = gymnasium.make("dynamatch/Soccer-v0")
    agent = dm.GridAgent(env.observation_space, env.action_space, divisions=2)
    agent.learn(env, steps=300)
    agent.refine()
    agent.learn(gymnasium.Wrapper(env), steps=100)
    return [agent.cells, *dm.evaluate(agent, env, 1).returns, len(dm.export(agent, "rules"))]


def small_tree():
    env = slider()
    found = dm.distill(dm.learn(env, steps=300, levels=3), env, leaves=3, steps=1500).delegate
    # A tie that rounding breaks sends the search elsewhere, so the tree that is compared is a fixed one.
    tree = SmallTree(Branch(Condition((0, 1), (1.0, 0.5), 0.1), (2,), (0,)), found.sensors, found.actions)
    return [*tree.act(POINT), *dm.evaluate(tree, env, 2).returns]


def matching():
    results = []
    for options in {"deadline": 0.0035}, {"strategy": "paper"}:
        matcher = dm.Matcher({"depth": [1, 2, 3, 4]}, seed=0, **options)
        for _ in range(12):
            trial = matcher.ask()
            results.append(depth := trial.settings["depth"])
            matcher.tell(trial, 1.0 / depth, elapsed=[0.001 * depth] * 5)
    return results


def tracking():
    tracker, position = dm.Tracker(dm.Camera(view=(60, 40), speed=120), period=1 / 30, seed=0), np.zeros(2)
    for frame in range(40):
        offset = np.array([20 * np.sin(frame / 15), 0.1 * frame]) - position
        position = tracker.step(frame / 30, None if 30 <= frame < 33 else offset, position).position
    return list(position)


def camera_env():
    env = gymnasium.make("dynamatch/Camera-v0")
    env.reset(seed=0)
    return list(env.step(np.float32([0.5, 0.0]))[0])


def lookahead_paper():
    from dynamatch.papers.lookahead.simulation import Setup, run

    return list(run(Setup(), seed=0).errors[:5])


def predictive_control():
    rng = np.random.default_rng(0)
    inputs, outputs = np.repeat(rng.uniform(-1, 1, 15), 8), np.zeros(120)
    for sample in range(119):
        outputs[sample + 1] = 0.8 * outputs[sample] + 0.4 * inputs[sample]
    model = dm.identify(dm.Log(inputs, outputs + rng.normal(0.0, 0.01, 120), period=1.0))
    hasty = {
        "trials": 1,
        "least_hold": 8,
        "rises_held": 1.0,
        "long_hold": 0,
        "rises_held_long": 1.0,
        "knots": 3,
    }
    with mock.patch.dict(vars(RECIPE), hasty), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # So short a rehearsal may find no robust tuning.
        mpc = dm.MPC(model, input_limits=[(-1, 1)], lookahead=6)
    mpc.reset([0.0], [0.0])
    return [*model.simulate(np.ones(20))[-1], *mpc.step([0.0], [0.3]), *mpc.step([0.1], [0.3])]


FEATURES = [
    trees,
    table,
    continuous,
    grid,
    small_tree,
    matching,
    tracking,
    camera_env,
    lookahead_paper,
    predictive_control,
]


@pytest.fixture(scope="module")
def plain(request):
    """Another process works out those that were selected, while this one compiles."""
    names = [item.callspec.id for item in request.session.items if item.module is request.module]
    command = [sys.executable, "-W", "error::RuntimeWarning", __file__, *names]
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(subprocess.check_output, command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})


@pytest.mark.parametrize("feature", FEATURES)
def test_plain_python_gives_the_same(feature, plain):
    compiled = feature()
    assert json.loads(plain.result())[feature.__name__] == pytest.approx(compiled, rel=1e-3, abs=1e-6)


if __name__ == "__main__":
    print(json.dumps({name: list(map(float, globals()[name]())) for name in sys.argv[1:]}))
