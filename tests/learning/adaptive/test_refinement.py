import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynamatch as dm
from dynamatch.learning.adaptive.refinement import refine
from dynamatch.learning.adaptive.state import SPLITTING
from dynamatch.learning.adaptive.values import REACH
from tests.learning.tasks import PLANE, THREE, Homing, run_loop


@given(st.integers(0, 1000))
def test_a_split_changes_neither_actions_nor_values(seed):
    env, rng = Homing(dimensions=2), np.random.default_rng(seed)
    agent = dm.Agent(env.observation_space, env.action_space, seed=seed, levels=3)
    run_loop(agent, env, int(rng.integers(300, 900)), seed)
    probes, before = rng.normal(0, 2, (40, 2)), agent.cells
    while agent.cells == before:
        while agent.core.state.status[0]["phase"] != SPLITTING:
            run_loop(agent, env, 1, int(rng.integers(1000)))
        before, answers = agent.cells, [(agent.act(x).tolist(), agent.value(x)) for x in probes]
        with np.errstate(over="ignore"):  # The routine runs as Python here, and the random state wraps round.
            refine(agent.core.state)
    assert [(agent.act(x).tolist(), agent.value(x)) for x in probes] == answers


def test_compiled_values_match_the_formula():
    agent = dm.learn(Homing(dimensions=2), steps=3000, levels=3)
    values = agent.policy.data
    for point in np.random.default_rng(0).normal(size=(20, 2)):
        q = np.zeros(8)
        for node in values.roots:
            while (test := values.nodes[node])["child"]:
                node = test["child"] + (
                    point[test["feature"]] + test["slant"] * point[test["partner"]] > test["threshold"]
                )
            mean, scale, coefficients = np.split(values.table[node], [4, 8])
            q += np.append(1, np.clip((point - mean[:2]) * scale[:2], -REACH, REACH)) @ coefficients.reshape(
                3, 8
            )
        assert agent.value(point) == pytest.approx(values.offset[0] + q[:3].max() + q[3:6].max())
        assert agent.act(point).tolist() == [q[:3].argmax() - 1, q[3:6].argmax() - 1]


def test_one_cell_splits_until_it_fits_a_curve():
    agent, rng = dm.Agent(PLANE, THREE), np.random.default_rng(0)
    assert agent.cells == len(agent.policy.data.roots)
    for point in rng.uniform(-1, 1, (4000, 2)):
        agent.observe(point, rng.integers(3), np.sin(6 * point[1]), point, terminated=True)
    heights = np.linspace(-0.9, 0.9, 19)
    assert [agent.value([0.3, height]) for height in heights] == pytest.approx(np.sin(6 * heights), abs=0.15)
