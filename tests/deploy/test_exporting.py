import json
import re
import subprocess

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import dynamatch as dm
from benchmarks.deploy_toolchains import build, c_actions, caller, on_avr, on_cortex_m0
from dynamatch.deploy.small_tree import SmallTree
from dynamatch.deploy.tree import Branch, Condition, Law
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.sensors import Sensors
from tests.deploy.controllers import needs, on_the_edges, own_actions, python_act, python_module, random_tree

FUSING = ("-O3", "-march=native", "-ffp-contract=fast")
PLANE = spaces.Box(-1, 1, (2,))
NESTED = spaces.Dict(
    {
        "arm": spaces.Tuple([spaces.Box(-1, 1, (2, 1)), spaces.Discrete(3, start=-1)]),
        "it's": spaces.Box(0, 1, ()),
    }
)


@pytest.fixture(
    scope="module",
    params=["forest", "nested", "table", "grid", "blank grid", "blank", "tree", "leaf", "laws"],
)
def case(request, taught):
    """Each kind of controller, with observations to try it on."""
    kind = request.param
    if kind in ("tree", "leaf", "laws"):
        small = random_tree(
            0, 1 if kind == "leaf" else 16, 8, spaces.Box(-0.3, 0.7, (2,)), laws=kind == "laws"
        )
        return small, list(on_the_edges(small))
    agent = {
        "nested": lambda: dm.Agent(NESTED, spaces.Box(-0.3, 0.7, (2, 1)), levels=3),
        "table": lambda: dm.Agent(spaces.MultiDiscrete([5, 3]), spaces.MultiDiscrete([2, 3])),
        "grid": lambda: dm.GridAgent(
            PLANE, spaces.Discrete(3, start=5), 5, bounds=(-0.9, 0.9), exploration=0.5
        ),
        "blank grid": lambda: dm.GridAgent(PLANE, spaces.Discrete(3)),
    }.get(kind, lambda: dm.Agent(PLANE, spaces.Discrete(3, start=-1)))()
    if "blank" in kind:
        return agent, [PLANE.sample()]
    agent, seen = taught(agent)
    if kind == "grid":
        agent.refine(([0, -1], [1, 0.5]))
        agent.refine(([-1, -1], [-0.5, 0]), inherit=False)
        taught(agent, 60)
    assert len(np.unique(own_actions(agent, seen), axis=0)) > 1
    return agent, seen[:500]


def test_python_chooses_as_the_original_does(case):
    controller, seen = case
    act = python_act(controller)
    for observation in seen:
        assert np.array_equal(act(observation), controller.act(observation))


@needs("gcc")
def test_c_chooses_as_the_original_does_and_as_python_does_on_nan(case):
    controller, seen = case
    sensors = controller.policy.sensors
    points = [sensors.point(each) for each in seen]
    broken = [
        np.where(np.arange(sensors.size) == sensor, reading, points[0])
        for sensor in range(sensors.size)
        for reading in (np.nan, np.inf, -np.inf)
    ]
    actions = c_actions(controller, dm.export(controller, "c"), points + broken, FUSING)
    assert np.array_equal(actions[: len(seen)], own_actions(controller, seen).astype(np.float32))
    nearest_zero = controller.policy.actions.nearest(np.zeros(actions.shape[1]))
    assert (actions[len(seen) :] == nearest_zero.astype(np.float32)).all()
    if sensors.space is not NESTED:
        assert np.array_equal(
            actions[len(seen) :], [np.ravel(each) for each in map(python_act(controller), broken)]
        )


@needs("g++")
def test_c_compiles_as_cpp_when_included_twice(case, tmp_path):
    controller, _ = case
    program = '#include "policy.h"\n' + caller(header := dm.export(controller, "c"))
    assert build(header, program, ["g++", "-std=c++20", "-c"], tmp_path / "a.o").exists()


@needs("arm-none-eabi-gcc")
def test_c_needs_only_the_compilers_arithmetic_on_a_cortex_m0(case):
    controller, _ = case
    flash, static_ram, stack, called = on_cortex_m0(header := dm.export(controller, "c"))
    stated_flash, stated_ram = (
        int(each.replace(",", "")) for each in re.findall(r"about ([\d,]+) bytes", header)
    )
    assert static_ram == 0
    assert stack <= stated_ram < stack + 200
    assert 0.9 * flash < stated_flash < flash + 1000
    assert all(re.fullmatch(r"__aeabi_(?!mem)\w+", name) for name in called)


@needs("arm-none-eabi-gcc")
@pytest.mark.parametrize("optimise", ["-Os", "-O2"])
def test_sixteen_full_leaves_take_under_a_kilobyte(optimise):
    small = random_tree(1)
    assert on_cortex_m0(dm.export(small, "c"), optimise)[0] < 1000


@needs("simavr")
@pytest.mark.parametrize("case", ["table", "grid", "tree", "laws"], indirect=True)
def test_an_avr_chooses_as_the_original_does_with_no_table_in_ram(case):
    controller, seen = case
    seen = seen[-60:]
    points = [controller.policy.sensors.point(each) for each in seen]
    actions, ram = on_avr(controller, dm.export(controller, "c"), points)
    assert np.array_equal(actions, own_actions(controller, seen))
    assert ram < 20  # The test's own digits.


@needs("gcc")
@pytest.mark.parametrize("case", ["forest", "table", "grid"], indirect=True)
def test_an_agents_exports_obey_a_mask(case):
    agent, seen = case
    rng, heads = np.random.default_rng(0), agent.policy.actions.heads
    masks = rng.random((len(seen), heads[-1])) < 0.4
    np.put_along_axis(masks, rng.integers(heads[:-1], heads[1:], (len(seen), len(heads) - 1)), True, axis=1)
    wanted = [np.ravel(agent.act(*each)) for each in zip(seen, masks, strict=True)]
    assert not np.array_equal(wanted, own_actions(agent, seen))
    assert np.array_equal([np.ravel(each) for each in map(python_act(agent), seen, masks)], wanted)
    assert np.array_equal(c_actions(agent, dm.export(agent, "c"), seen, masks=masks), wanted)


@needs("micropython")
def test_micropython_chooses_as_the_original_does(case, tmp_path):
    controller, seen = case
    (tmp_path / "seen").write_text("\n".join(json.dumps(each, default=lambda x: x.tolist()) for each in seen))
    (tmp_path / "policy.py").write_text(dm.export(controller, "python"))
    script = "import json, policy\nfor line in open('seen'): print(policy.act(json.loads(line)))"
    printed = subprocess.check_output(["micropython", "-c", script], cwd=tmp_path)
    actions = [np.ravel(json.loads(line)) for line in printed.splitlines()]
    assert np.allclose(actions, own_actions(controller, seen))


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(2, 40))
def test_any_tree_matches_its_python_at_every_threshold(seed, leaves):
    small = random_tree(seed, leaves)
    points = on_the_edges(small)
    assert list(map(python_act(small), points)) == own_actions(small, points).ravel().tolist()


def test_rules_are_in_the_users_names():
    inner = Branch(Condition((1, 0), (-1.0, 0.25), 3.0), (0,), (1,))
    root = Branch(Condition((0,), (1.0,), 0.1), inner, (2,))
    small = SmallTree(root, Sensors(PLANE), Levels(spaces.Box(-1.5, 1.5, (1,))), ["angle", "speed (m/s)"])
    assert dm.export(small, "rules").splitlines()[3:] == [
        "if angle > 0.1:",
        "    action = 1.5",
        'elif "speed (m/s)" - 0.25 * angle < -3.0:',
        "    action = 0.0",
        "else:",
        "    action = -1.5",
    ]
    assert python_act(small)([np.nan, -9.0]) == [0.0]


def test_a_law_reads_as_state_feedback_and_a_preference_as_a_list():
    root = Branch(Condition((0,), (1.0,), 0.5), Law(((0.0, 0.0),), (0.25,)), Law(((-2.0, 1.0),), (-0.5,)))
    small = SmallTree(
        root, Sensors(PLANE), Actions(spaces.Box(-1, 1, (1,))), ["a", "b"], np.array([100.0, 0])
    )
    assert dm.export(small, "rules").splitlines()[3:] == [
        "if (a - 100.0) > 0.5:",
        "    action = clip(-2.0 * (a - 100.0) + b - 0.5, -1.0, 1.0)",
        "else:",
        "    action = clip(0.25, -1.0, 1.0)",
    ]
    assert list(map(python_act(small), [[101, 2], [101, 9], [0, 0]])) == [[-0.5], [1.0], [0.25]]
    small = SmallTree((2, 0), Sensors(PLANE), Levels(spaces.Discrete(4, start=10)))
    assert dm.export(small, "rules").endswith("action = first_allowed(12, 10)\n")
    masks = [[1, 1, 1, 1], [1, 1, 0, 1], [0, 1, 0, 1]]
    assert [small.act([0, 0], mask) for mask in masks] == [12, 10, 11]
    assert [python_module(small).act([0, 0], mask) for mask in masks] == [12, 10, 11]


@pytest.mark.parametrize("case", ["forest", "table", "grid", "blank grid"], indirect=True)
def test_following_an_agents_rules_gives_its_action(case):
    agent, seen = case
    text = dm.export(agent, "rules")
    reach = re.search(r"clip limits a number to \+/- (\S+)\.", text)
    rules = compile(
        re.sub("the value with the highest score.*", "max(score, key=score.get)", text), "", "exec"
    )
    for observation in seen[:200]:
        names = {"x": observation.tolist(), "score": dict.fromkeys([-1, 0, 1], 0.0)}
        exec(rules, {"clip": lambda z: np.clip(z, -float(reach[1]), float(reach[1]))}, names)
        assert np.array_equal(names["action"], agent.act(observation))


AWKWARD = [
    "a*/ x /*",
    "two\nlines\r",
    "ends\\",
    "what??/",
    '"""q\'',
    "\u202eright",
    "角度\x00",
    "{{ 1 }}\ud800",
]


@needs("gcc")
def test_feature_names_stay_inside_comments():
    small = random_tree(2)
    points = on_the_edges(small)[:50]
    header = dm.export(small, "c", feature_names=AWKWARD)
    comments = re.compile(r"/\*.*?\*/", re.DOTALL)
    assert comments.sub("", header) == comments.sub("", dm.export(small, "c"))
    assert "角度" in header
    assert np.array_equal(c_actions(small, header, points), own_actions(small, points))
    assert python_act(small, feature_names=AWKWARD).__code__.co_code == python_act(small).__code__.co_code
    assert len(dm.export(small, "rules", feature_names=AWKWARD).splitlines()) == len(
        dm.export(small, "rules").splitlines()
    )


def test_awkward_keys_are_read_from_a_dict():
    sensors = Sensors(spaces.Dict({name: spaces.Box(-1, 1, (1,)) for name in AWKWARD}))
    small = SmallTree(Branch(Condition((3,), (1.0,), 0.0), (0,), (1,)), sensors, Levels(spaces.Discrete(2)))
    act = python_act(small)
    for sign in (-1, 1):
        assert act(sensors.observation(sign * np.where(np.arange(8) == 3, 1.0, -1.0))) == (sign > 0)


@needs("gcc")
def test_two_controllers_share_a_program(tmp_path):
    header = dm.export(random_tree(0), "c", name="left") + dm.export(random_tree(1), "c", name="Left")
    program = '#include "policy.h"\nint both(const float *x) { return left_act(x) + Left_act(x); }\n'
    assert build(header, program, ["gcc", "-std=c99", "-c"], tmp_path / "a.o").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"to": "java"}, "choose from c, python, rules"),
        *(
            ({"to": "c", "name": name}, "the name must be")
            for name in ["", "2d", "a b", "a\n", "a();", "é", None]
        ),
        *(
            ({"to": "c", "safe_action": bad}, "safe action must be")
            for bad in [3, 0.5, [0, 0], "off", np.nan]
        ),
        ({"to": "c", "precision": "half"}, "precision must be"),
        ({"to": "rules", "feature_names": ["a"]}, "expected 8 different names"),
        ({"to": "rules", "feature_names": "abcdefgh"}, "expected 8 different names"),
    ],
)
def test_bad_arguments_are_named(arguments, words):
    with pytest.raises(dm.InputError, match=words):
        dm.export(random_tree(0), **arguments)


def test_python_refuses_the_wrong_number_of_readings():
    with pytest.raises(ValueError, match="expected 8 readings, got 2"):
        python_act(random_tree(0))([0, 1])
