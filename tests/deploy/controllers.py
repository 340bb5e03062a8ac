"""Controllers to export, and ways to run them."""

import shutil
import types

import numpy as np
import pytest
from gymnasium import spaces

import dynamatch as dm
from dynamatch.deploy.small_tree import SmallTree
from dynamatch.deploy.tree import Branch, Condition, Law, visits
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.sensors import Sensors


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def random_tree(seed, leaves=16, sensors=8, action_space=None, laws=False):
    """Every test has four terms, with all the digits that single precision holds."""
    rng = np.random.default_rng(seed)
    actions = (Actions if laws else Levels)(action_space or spaces.Discrete(4, start=-1))

    def grow(size):
        if size == 1 and laws:
            gains = rng.normal(0, 0.1, (actions.size, sensors)) * rng.integers(
                2, size=(actions.size, sensors)
            )
            return Law.of(gains, rng.normal(0, 0.2, actions.size))
        if size == 1:
            return tuple(rng.integers(actions.heads[:-1], actions.heads[1:]).tolist())
        tested, weights = rng.permutation(sensors)[:4].tolist(), rng.normal(size=4).tolist()
        condition = Condition(tuple(tested), tuple(weights), rng.normal(0, 0.3))
        return Branch(condition, grow(size // 2), grow(size - size // 2))

    return SmallTree(grow(leaves), Sensors(spaces.Box(-9, 9, (sensors,))), actions)


def on_the_edges(small):
    """Points moved onto each test's boundary, with their neighbours in single precision."""
    points, edges = np.random.default_rng(0).normal(size=(600, small.policy.sensors.size)), []
    for _, node, rows in visits(small.root, points):
        if isinstance(node, Branch):
            (first, *_), (weight, *_), threshold = node.condition
            moved = points[rows[:12]]
            moved[:, first] += (threshold - node.condition.sums(moved)) / weight
            for units in range(-2, 3):
                edges.append(moved.astype(np.float32))
                edges[-1][:, first] += units * np.spacing(edges[-1][:, first])
    return np.vstack([points.astype(np.float32), *edges])


def python_module(controller, **options):
    module = types.ModuleType("policy")
    exec(dm.export(controller, "python", **options), vars(module))
    return module


def python_act(controller, **options):
    return python_module(controller, **options).act


def own_actions(controller, observations):
    return np.array([np.ravel(controller.act(each)) for each in observations])
