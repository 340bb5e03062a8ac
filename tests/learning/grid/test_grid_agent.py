import math

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import dynamatch as dm
from dynamatch import storage

LINE, PLANE, ONE, TWO = spaces.Box(0, 1, (1,)), spaces.Box(0, 1, (2,)), spaces.Discrete(1), spaces.Discrete(2)


def start(state, rng):
    state[0] = 0.0


def walk(state, action, rng):
    """A corridor of 64 steps of 0.125 s. Action 1 goes on, and action 0 gives up."""
    state[0] += 1 / 64
    return 1.0 * (action == 1 and state[0] >= 1), action == 0 or state[0] >= 1, 0.125


@pytest.fixture(scope="module")
def corridor():
    return dm.Simulator(start, walk, LINE, TWO)


def finish(agent, place, reward, action=0):
    agent.observe(place, action, reward, place, terminated=True)


def plain(space=PLANE, actions=ONE, divisions=2, **options):
    """An agent whose value for a cell is the last reward that ended an episode there."""
    return dm.GridAgent(space, actions, divisions, discount=1, learning_rate=1, **options)


@pytest.mark.parametrize("divisions", [2, 4, 8])
def test_corridor_values_depend_on_the_grid_only_under_a_fixed_discount(corridor, divisions):
    timed = dm.GridAgent(LINE, TWO, divisions, time_constant=10, learning_rate=1).learn(corridor, 50_000)
    fixed = dm.GridAgent(LINE, TWO, divisions, discount=0.9, learning_rate=1).learn(corridor, 50_000)
    for place in 0.0, 0.5:
        assert timed.value([place]) == pytest.approx(math.exp(-8 * (1 - place) / 10))
        assert fixed.value([place]) == pytest.approx(0.9 ** (divisions * (1 - place) - 1))
    assert dm.evaluate(timed, corridor, episodes=3).mean == 1


def test_one_update_covers_the_whole_stay_in_a_cell():
    agent = dm.GridAgent(LINE, ONE, 2, time_constant=2, learning_rate=0.5)
    agent.observe([0.9], 0, 8, [0.9], terminated=True, duration=2)
    later = 0.5 * 8 * math.exp(-1)
    agent.observe([0.1], 0, 3, [0.3], duration=1)
    assert agent.value([0.1]) == 0
    agent.observe([0.3], 0, 5, [0.6], truncated=True, duration=3)
    assert agent.value([0.1]) == pytest.approx(0.5 * (3 * math.exp(-0.5) + (5 + later) * math.exp(-2)))


def test_a_change_of_action_or_a_gap_in_a_log_ends_the_stay():
    agent = plain(LINE, TWO)
    agent.observe([0.1], 0, 3, [0.2])
    agent.observe([0.2], 1, 4, [0.3])
    assert agent.value([0.1]) == 3
    finish(agent, [0.9], 100)
    assert (agent.value([0.1]), agent.act([0.1])) == (3 + 4, 1)


@pytest.mark.parametrize(("max_hold", "run"), [(None, 20), (5, 5)])
def test_an_action_is_held_until_the_cell_changes(max_hold, run):
    agent = dm.GridAgent(LINE, spaces.Discrete(1000), 4, exploration=1, max_hold=max_hold)
    places, actions = (np.arange(81)[:, None] + 0.5) / 80, []
    for step in range(80):
        actions.append(agent.explore(places[step]))
        agent.observe(places[step], actions[-1], 0, places[step + 1])
    assert (1 + np.flatnonzero(np.diff(actions))).tolist() == list(range(run, 80, run))


def test_an_interlocks_action_is_not_held():
    agent = plain(LINE, TWO, exploration=0)
    finish(agent, [0.1], 1, action=1)
    agent.observe([0.1], 1 - agent.explore([0.1]), 0, [0.2])
    assert agent.explore([0.2]) == 1


def test_ties_break_evenly():
    agent = plain(LINE, spaces.Discrete(4), exploration=0)
    finish(agent, [0.1], -1, action=1)
    counts = np.bincount([agent.explore([0.1]) for _ in range(3000)])
    assert counts == pytest.approx([1000, 0, 1000, 1000], rel=0.1)


def test_refining_a_region_leaves_the_other_cells_whole():
    agent = plain()
    finish(agent, [0.1, 0.1], 1)
    finish(agent, [0.6, 0.1], 2)
    agent.refine(([0, 0], [0.5, 0.5]))
    finish(agent, [0.1, 0.1], 3)
    finish(agent, [0.6, 0.1], 4)
    places = [[0.2, 0.2], [0.3, 0.2], [0.2, 0.3], [0.4, 0.4], [0.9, 0.4], [0.1, 0.6]]
    assert [agent.value(place) for place in places] == [3, 1, 1, 1, 4, 0]
    agent.refine(([0.4, 0.4], [0.4, 0.4]), inherit=False)
    assert [agent.value(place) for place in places] == [3, 1, 1, 0, 4, 0]


EIGHTHS = st.integers(0, 8)
SIXTEENTHS = st.tuples(st.integers(0, 15), st.integers(0, 15))


@given(
    st.lists(st.one_of(SIXTEENTHS, st.tuples(EIGHTHS, EIGHTHS, EIGHTHS, EIGHTHS)), max_size=12).filter(
        lambda events: sum(len(each) == 4 for each in events) <= 5
    )
)
def test_it_matches_a_list_of_squares_that_are_split_at_once(events):
    def holder(x, y):
        return next(s for s in squares if s[0] <= x < s[0] + s[2] and s[1] <= y < s[1] + s[2])

    agent, squares = plain(divisions=1), {(0, 0, 1): 0}
    for number, event in enumerate(events, 1):
        if len(event) == 2:
            place = (np.array(event) + 0.3) / 16
            finish(agent, place, number)
            squares[holder(*place)] = number
        elif event[0] != event[1] and event[2] != event[3]:
            (left, right), (bottom, top) = np.sort(np.reshape(event, (2, 2))) / 8
            agent.refine(([left, bottom], [right, top]))
            for x, y, side in list(squares):
                if x < right and left < x + side and y < top and bottom < y + side:
                    value, half = squares.pop((x, y, side)), side / 2
                    squares |= {(x + i, y + j, half): value for i in (0, half) for j in (0, half)}
    for place in (np.argwhere(np.ones((16, 16))) + 0.3) / 16:
        assert agent.value(place) == squares[holder(*place)]


def test_memory_follows_the_cells_visited(tmp_path):
    agent = plain(spaces.Box(0, 1, (30,)), divisions=16)
    agent.refine()
    places = np.random.default_rng(0).random((500, 30))
    for number, place in enumerate(places):
        finish(agent, place, number)
    assert [agent.value(place) for place in places] == list(range(500))
    agent.save(tmp_path / "agent.npz")
    assert agent.cells == 500
    assert (tmp_path / "agent.npz").stat().st_size < 20_000


def test_readings_past_the_bounds_are_in_the_outermost_cells():
    agent = plain(spaces.Box(-np.inf, np.inf, (1,)), divisions=4, bounds=(-1, 1))
    finish(agent, [1e50], 1)
    finish(agent, [-7], 2)
    assert [agent.value([x]) for x in (-0.6, -0.4, 0.4, 0.6, 1)] == [2, 0, 0, 1, 1]


def test_each_dimension_of_an_action_is_learned():
    agent = dm.GridAgent(LINE, spaces.Box(-1, 1, (2,)), 1, learning_rate=0.05, exploration=0.5)
    for _ in range(1000):
        action = agent.explore([0.5])
        finish(agent, [0.5], action[0] - action[1], action)
    assert agent.act([0.5]).tolist() == [1, -1]


@pytest.mark.parametrize("envs", [1, 4])
def test_a_discrete_reading_has_a_cell_for_each_value(envs):
    name, options = "FrozenLake-v1", {"is_slippery": False}
    single = gymnasium.make(name, **options)
    env = gymnasium.make_vec(name, envs, **options) if envs > 1 else single
    agent = dm.GridAgent(single.observation_space, single.action_space, learning_rate=1, exploration=0.5)
    assert agent.learn(env, 10_000).value(0) == pytest.approx(math.exp(-6 / 100))


def test_a_loaded_agent_carries_on_exactly(tmp_path):
    env = gymnasium.make("dynamatch/Soccer-v0")
    agent = dm.GridAgent(env.observation_space, env.action_space, learning_rate=0.85).learn(env, 20_000)
    agent.refine()
    place = env.reset(seed=0)[0]
    agent.observe(place, agent.explore(place), 0.5, place, duration=0.1)
    agent.save(tmp_path / "first.npz")
    loaded = dm.load(tmp_path / "first.npz")
    assert loaded.value(place) == agent.value(place) > 0
    assert loaded.time_constant == pytest.approx(10)
    for name, each in ("kept", agent), ("loaded", loaded):
        each.learn(env, 20_000).save(tmp_path / f"{name}.npz")
    with np.load(tmp_path / "kept.npz") as kept, np.load(tmp_path / "loaded.npz") as resumed:
        assert all(np.array_equal(kept[name], resumed[name]) for name in kept)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("stream", "row", 99),
        ("stream", "steps", -1),
        ("stream_applied", ..., np.nan),
        ("axis_scales", ..., np.inf),
        ("axis_tops", ..., 1e300),
        ("method", "time_constant", 0),
        ("latest_keys", ..., 7),
        ("latest_values", ..., np.inf),
        ("latest_regions", ..., -1),
    ],
)
def test_an_impossible_file_is_refused(tmp_path, name, field, value):
    agent = plain(LINE, TWO)
    agent.refine()
    agent.observe([0.1], 0, 1, [0.9])
    agent.save(tmp_path / "agent.npz")
    saved = storage.read(tmp_path / "agent.npz")
    {**saved.fields, **saved.arrays}[name][field] = value
    storage.write(tmp_path / "agent.npz", saved)
    with pytest.raises(dm.InputError, match="cannot load"):
        dm.load(tmp_path / "agent.npz")


@pytest.mark.parametrize(
    ("space", "options", "named"),
    [
        (spaces.Box(np.float32([0, -np.inf]), 1), {}, r"none for x\[1\]: pass bounds="),
        (spaces.Box(-3e38, 3e38, (2,)), {}, "needs bounds"),
        (PLANE, {"bounds": ([0, 1], [1, 0])}, r"for x\[1\] low is 1"),
        (PLANE, {"bounds": ([0, 0, 0], [1, 1, 1])}, "each with 2 numbers"),
        (PLANE, {"divisions": 0}, "divisions"),
        (PLANE, {"divisions": [4]}, "one number or 2"),
        (PLANE, {"discount": 0.9, "time_constant": 1}, "not both"),
        (PLANE, {"learning_rate": 2}, "learning_rate"),
    ],
)
def test_a_mistake_is_named(space, options, named):
    with pytest.raises(dm.InputError, match=named):
        dm.GridAgent(space, TWO, **options)


def test_bad_input_leaves_it_usable():
    agent = plain(LINE)
    agent.observe([0.1], 0, 1, [0.2])
    with pytest.raises(dm.InputError, match="NaN"):
        agent.observe([np.nan], 0, 5, [0.2])
    with pytest.raises(dm.InputError, match="region"):
        agent.refine(([np.nan], [1]))
    agent.observe([0.2], 0, 2, [0.7])
    assert (agent.value([0.1]), agent.steps) == (3, 2)
