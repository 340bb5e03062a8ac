"""Exports under offsets, narrow doubles, bad readings, and a memory of past steps."""

import itertools

import numpy as np
import pytest
from gymnasium import spaces

import dynamatch as dm
from benchmarks.deploy_toolchains import build, c_actions, caller, on_avr
from dynamatch.deploy.small_tree import SmallTree
from dynamatch.deploy.source.checking import check
from dynamatch.deploy.tree import Branch, Condition, Law
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.description import interface_of
from dynamatch.learning.env_names import EnvName
from dynamatch.learning.history import History
from dynamatch.learning.sensors import Sensors
from tests.deploy.controllers import needs, own_actions, python_act, python_module, random_tree

NORTHING = 5.4e6
POINTS = np.random.default_rng(0).uniform(-0.2, 0.2, (1500, 2))


def taught_a_line(offset, kind=dm.Agent, **options):
    """Action 1 pays where the first reading is above the second, but for its offset."""
    shift = np.array([offset, 0.0])
    agent = kind(spaces.Box(shift - 0.2, shift + 0.2, dtype=np.float64), spaces.Discrete(2), **options)
    for point in POINTS:
        action = agent.explore(point + shift)
        agent.observe(point + shift, action, float(action == (point[0] > point[1])), shift, terminated=True)
    return agent


@pytest.fixture(scope="module", params=["agent", "grid", "tree"])
def far_north(request):
    if request.param == "grid":
        return taught_a_line(NORTHING, dm.GridAgent, divisions=6, exploration=0.5)
    agent = taught_a_line(NORTHING)
    return agent if request.param == "agent" else dm.distill(agent, leaves=2)


@needs("gcc")
def test_c_that_would_lose_a_reading_to_its_offset_is_refused_and_doubles_keep_it(far_north):
    with pytest.raises(dm.InputError, match=r'northing is near 5400000, .* precision="double"'):
        dm.export(far_north, "c", feature_names=["northing", "speed"])
    seen = POINTS[:300] + np.array([NORTHING, 0])
    wanted = own_actions(far_north, seen)
    assert (wanted[:, 0] == (POINTS[:300, 0] > POINTS[:300, 1])).mean() > 0.85
    assert np.array_equal(c_actions(far_north, dm.export(far_north, "c", precision="double"), seen), wanted)
    assert np.array_equal(list(map(python_act(far_north), seen)), wanted[:, 0])


@needs("simavr")
def test_what_needs_wide_doubles_does_not_compile_without_them(far_north):
    with pytest.raises(RuntimeError, match="needs_64_bit_doubles"):
        on_avr(far_north, dm.export(far_north, "c", precision="double"), POINTS[:1])


def test_the_check_notices_an_export_that_is_wrong():
    agent = taught_a_line(0.0)
    module, interface = dm.export(agent, "python"), agent.describe().interface
    states, alike, needs_doubles = check(module, interface, agent.policy, takes_floats=False)
    assert (states >= 100, alike, needs_doubles) == (True, states, False)
    with pytest.raises(dm.InputError, match="would act otherwise"):
        check(module.replace("max(own)", "min(own)"), interface, agent.policy, takes_floats=False)


def test_the_check_finds_a_few_close_calls_that_its_sample_misses():
    agent = dm.GridAgent(spaces.Box(0, 1, (1,), np.float64), spaces.Discrete(2), divisions=10)
    for reading, action in itertools.product([0.25, 0.35] * 20, [0, 1]):
        agent.observe([reading], action, float(action == (reading > 0.3)), [0.0], terminated=True)
    points = np.full((2000, 1), 0.25)
    points[1::100] = 0.3 - 1e-10  # As a float, this is above 0.3.
    interface = interface_of(agent.policy, points)
    module = dm.export(agent, "python")
    assert check(module, interface, agent.policy, takes_floats=False)[:2] == (120, 120)
    with pytest.raises(dm.InputError, match=r"on 1\.0% of the states"):
        check(module, interface, agent.policy, takes_floats=True)


def test_the_check_tells_levels_apart_however_wide_their_box():
    tree = Branch(Condition((0,), (1.0,), 0.0), (0,), (1,))
    small = SmallTree(tree, Sensors(spaces.Box(-1, 1, (2,))), Levels(spaces.Box(-1e6, 1e6, (1,)), [-1, 1]))
    small.examples = POINTS
    wrong = dm.export(small, "python").replace("max(own)", "min(own)")
    with pytest.raises(dm.InputError, match="would act otherwise"):
        check(wrong, small.describe().interface, small.policy, takes_floats=False)


@needs("simavr")
def test_a_forest_runs_from_an_avrs_flash():
    agent = dm.Agent(spaces.Box(-1, 1, (2,)), spaces.Discrete(2))
    for point in POINTS[:400]:
        action = agent.explore(point)
        agent.observe(point, action, float(action == (point[0] > point[1])), point, terminated=True)
    actions, ram = on_avr(agent, dm.export(agent, "c"), POINTS[:40])
    assert np.array_equal(actions, own_actions(agent, POINTS[:40]))
    assert 0 < actions.mean() < 1
    assert ram < 20


@needs("simavr")
def test_32_bit_doubles_keep_a_reading_at_a_grids_upper_bound_in_its_last_cell():
    agent = dm.GridAgent(spaces.Box(0, 1, (1,)), spaces.Discrete(2), 4, exploration=1.0)
    for point in np.tile([[0.1], [0.9]], (40, 1)):
        action = agent.explore(point)
        agent.observe(point, action, float(action == (point[0] > 0.5)), point, terminated=True)
    assert on_avr(agent, dm.export(agent, "c"), [[0.0], [0.9], [1.0], [7.0]])[0].tolist() == [
        [0],
        [1],
        [1],
        [1],
    ]


@needs("gcc")
def test_a_bad_reading_gives_the_safe_action_and_the_caller_can_tell(tmp_path):
    sensors = Sensors(spaces.Tuple([spaces.Box(0, 500, ()), spaces.Discrete(3)]))
    heater = SmallTree(
        Branch(Condition((0,), (1.0,), 350.0), (2,), (1,)), sensors, Levels(spaces.Box(0, 100, (1,)))
    )
    seen = [(300, 0), (400, 2), (np.nan, 0), (-np.inf, 0), (300, 3), (300, np.nan)]
    for options, safe in ({}, 0), ({"safe_action": 12.5}, 12.5):
        module, header = python_module(heater, **options), dm.export(heater, "c", **options)
        wanted = [[100], [50], [safe], [safe], [safe], [safe]]
        assert list(map(module.act, seen)) == c_actions(heater, header, seen).tolist() == wanted
    told = header + "#define policy_act(x, out) (*out = (float)policy_readings_ok(x))\n"
    assert (
        list(map(module.readings_ok, seen))
        == c_actions(heater, told, seen)[:, 0].tolist()
        == [1, 1, 0, 0, 0, 0]
    )
    with pytest.raises(RuntimeError, match="removes the checks for NaN"):
        build(header, caller(header), ["gcc", "-c", "-ffast-math"], tmp_path / "a.o")


@needs("gcc")
@pytest.mark.parametrize("precision", ["single", "double"])
def test_an_agent_with_history_is_exported_with_its_memory(precision):
    agent = dm.Agent(spaces.Box(-1, 1, (2,)), spaces.Discrete(2), history=3)
    for before, point, arrival in zip(POINTS, POINTS[1:], POINTS[2:], strict=False):
        action = agent.explore(point)
        agent.observe(point, action, float(action == (point[0] > before[0])), arrival)
    agent.reset()
    seen = POINTS[:200].astype(np.float32)
    wanted, module = own_actions(agent, seen), python_module(agent)
    assert 0.2 < wanted.mean() < 0.8
    assert np.array_equal(c_actions(agent, dm.export(agent, "c", precision=precision), seen), wanted)
    for _ in range(2):
        assert list(map(module.act, seen)) == wanted[:, 0].tolist()
        module.reset()


@needs("gcc")
def test_a_rate_limit_holds_in_exports_even_on_the_way_to_the_safe_action():
    actions = Actions(spaces.Box(-9, 9, (2,)))
    sensors = History(Sensors(spaces.Box(-9, 9, (1,))), actions, 1, rate_limits=[4, None])
    sensors.note_duration(0.25)
    small = SmallTree(Law(((1.0, 0.0, 0.0), (1.0, 0.0, 0.0)), (0.0, 0.0)), sensors, actions)
    seen, wanted = (
        [[5], [5], [2.5], [np.nan], [np.nan], [-3]],
        [[1, 5], [2, 5], [2.5, 2.5], [1.5, 0], [0.5, 0], [-0.5, -3]],
    )
    assert own_actions(small, seen[:3]).tolist() == wanted[:3]
    assert (
        list(map(python_act(small), seen)) == c_actions(small, dm.export(small, "c"), seen).tolist() == wanted
    )


def test_an_envs_name_stays_a_comment():
    small, plain = random_tree(0), dm.export(random_tree(0), "python")
    small.env_name = EnvName("coding=utf-7 */\nimport os", {})
    assert len(dm.export(small, "python").splitlines()) == len(plain.splitlines())
    assert (
        compile(dm.export(small, "python").encode(), "", "exec").co_names
        == compile(plain, "", "exec").co_names
    )
    assert dm.export(small, "c").count("*/") == dm.export(random_tree(0), "c").count("*/")
