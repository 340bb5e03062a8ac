"""Exporting, distilling and reporting on an agent whose action may take any value."""

import re

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import dynamatch as dm
from benchmarks.deploy_toolchains import build, c_actions, caller, on_avr, on_cortex_m0
from dynamatch.reports.learning import write_report
from tests.deploy.controllers import needs, own_actions, python_act

SEEN = np.random.default_rng(0).uniform(-1, 1, (60, 2)).astype(np.float32)


class Match(gymnasium.Env):
    """The best action is (x - y / 2, 10 + y), wherever the last one was."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Box(np.float32([-2, 8]), np.float32([2, 12]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.point, {}

    def step(self, action):
        x, y = self.point
        reward = -float(np.square(action - np.array([x - y / 2, 10 + y])).sum())
        return self.reset()[0], reward, False, False, {}


def match():
    return gymnasium.wrappers.TimeLimit(Match(), 10)


@pytest.fixture(scope="module")
def agent():
    return dm.learn(match(), 1500, time_constant=0.5)


@needs("gcc")
@pytest.mark.parametrize("precision", ["single", "double"])
def test_c_and_python_act_as_the_network_does(agent, precision):
    wanted, header = own_actions(agent, SEEN), dm.export(agent, "c", precision=precision)
    assert np.ptp(wanted, axis=0).min() > 1
    assert c_actions(agent, header, SEEN) == pytest.approx(wanted, abs=1e-4)
    assert np.array(list(map(python_act(agent), SEEN))) == pytest.approx(wanted, abs=1e-4)
    assert c_actions(agent, header, [[np.nan, 0]]).tolist() == [[0, 8]]


@needs("g++")
@needs("simavr")
@needs("arm-none-eabi-gcc")
def test_the_network_needs_no_library_and_the_room_that_it_states(agent, tmp_path):
    header = dm.export(agent, "c")
    assert build(header, caller(header), ["g++", "-std=c++20", "-c"], tmp_path / "a.o").exists()
    flash, static_ram, stack, called = on_cortex_m0(header)
    stated = [int(each.replace(",", "")) for each in re.findall(r"about ([\d,]+) bytes", header)]
    assert stated == [pytest.approx(flash, rel=0.05), pytest.approx(stack, rel=0.2)]
    assert all(re.fullmatch(r"__aeabi_(?!mem)\w+", name) for name in called)
    actions, avr_ram = on_avr(agent, header, SEEN[:5])
    assert actions == pytest.approx(own_actions(agent, SEEN[:5]), abs=1e-4)
    assert static_ram == 0 and avr_ram < 20


@needs("gcc")
def test_history_and_rate_limits_reach_the_exports_and_the_tree():
    agent = dm.learn(match(), 600, history=2, rate_limits=[0.25, None])
    own_actions(agent, SEEN)  # The tree must not inherit these steps.
    tree = dm.distill(agent, match(), 2, steps=1000)
    agent.reset()
    for controller in agent, tree:
        wanted = own_actions(controller, SEEN)
        assert np.abs(np.diff(wanted[:, 0])).max() == pytest.approx(0.25, abs=1e-6)
        assert c_actions(controller, dm.export(controller, "c"), SEEN) == pytest.approx(wanted, abs=1e-3)
        assert np.array(list(map(python_act(controller), SEEN))) == pytest.approx(wanted, abs=1e-3)


def test_one_leaf_is_the_state_feedback_that_the_task_needs(agent):
    law = dm.distill(agent, leaves=1).root
    assert np.array(law.gains) == pytest.approx(np.array([[1, -0.5], [0, 1]]), abs=0.25)
    assert law.offsets == pytest.approx([0, 10], abs=0.2)


def test_rules_of_a_network_are_refused_with_the_languages_on_offer(agent):
    with pytest.raises(dm.InputError, match="choose from c, python"):
        dm.export(agent, "rules")


def test_it_has_a_report(agent, tmp_path):
    write_report(tmp_path / "page.html", agent, match())
    page = (tmp_path / "page.html").read_text()
    assert (page.count("data:image/png"), "cells" in page.lower().split("base64")[0]) == (3, False)


def test_the_networks_python_imports_only_struct(agent):
    assert re.findall(r"^(?:from|import) (\w+)", dm.export(agent, "python"), re.MULTILINE) == ["struct"]


@needs("gcc")
def test_an_actuator_that_is_pinned_to_one_value_does_not_stop_an_export():
    pinned = spaces.Box(np.array([-1, 0.1]), np.array([1, 0.1]), dtype=np.float64)
    agent = dm.Agent(Match.observation_space, pinned)
    for point in SEEN:
        agent.observe(point, agent.explore(point), 1.0, point, True)
    assert c_actions(agent, dm.export(agent, "c"), SEEN)[:, 1] == pytest.approx(0.1)


def test_keys_that_numpy_made_are_written_as_plain_text():
    space = spaces.Dict({key: spaces.Box(-1, 1, (1,)) for key in np.array(["tilt", "rate"])})
    act = python_act(dm.Agent(space, Match.action_space))
    assert act({"tilt": [0.0], "rate": [0.0]}) == [0, 10]
