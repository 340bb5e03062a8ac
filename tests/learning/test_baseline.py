import numpy as np
import pytest
from gymnasium import spaces

import dynamatch as dm
from dynamatch import storage
from tests.learning.tasks import PLANE, THREE, Homing, run_loop


def gentle(observation):
    return -0.4 * observation + 0.1 * observation[::-1]


def guided(steps, baseline=gentle, **options):
    env = Homing(dimensions=2)
    agent = dm.Agent(env.observation_space, env.action_space, baseline=baseline, **options)
    run_loop(agent, env, steps)
    return agent


def reloaded(agent, folder):
    agent.save(folder / "agent")
    return dm.load(folder / "agent")


def test_a_loaded_agent_stands_in_for_its_baseline_however_often_it_is_saved(tmp_path):
    agent = guided(600)
    loaded = reloaded(reloaded(agent, tmp_path), tmp_path)
    assert loaded.follows_baseline
    visited = agent.core.experience()[0]
    assert np.array_equal(loaded.act(visited), agent.act(visited))
    for point in np.random.default_rng(0).uniform(-1, 1, (50, 2)):
        assert loaded.act(point) == pytest.approx(gentle(point), abs=0.002)


def test_a_stand_in_votes_among_discrete_actions(tmp_path):
    agent = dm.Agent(PLANE, THREE, baseline=lambda x: 2 * int(x[0] + 100 * x[1] > 0))
    points = np.random.default_rng(0).normal(size=(1200, 2)) * (100, 1)
    for point in points[:1000]:
        agent.explore(point)
    loaded = reloaded(agent, tmp_path)
    assert all(loaded.act(point) == agent.act(point) for point in points[:1000])
    assert np.mean([loaded.act(point) == agent.act(point) for point in points[1000:]]) > 0.97


def test_with_its_function_back_it_carries_on_exactly(tmp_path):
    agent = guided(300)
    loaded = reloaded(agent, tmp_path)
    loaded.baseline = gentle
    ours, theirs = (run_loop(each, Homing(dimensions=2), 300, seed=1) for each in (agent, loaded))
    assert np.array_equal(ours, theirs)


def test_with_too_few_answers_it_asks_for_the_function(tmp_path):
    loaded = reloaded(guided(10), tmp_path)
    with pytest.raises(dm.InputError, match=r"agent\.baseline = "):
        loaded.act([0.5, 0.0])
    loaded.baseline = gentle
    assert loaded.act(np.array([0.5, 0.0])) == pytest.approx([-0.2, 0.05])


def test_saving_never_calls_the_baseline(tmp_path):
    calls = []
    reloaded(guided(100, lambda x: calls.append(x) or gentle(x)), tmp_path)
    assert len(calls) == 100


def test_a_long_run_keeps_answers_from_its_start_to_its_end(tmp_path):
    agent = dm.Agent(PLANE, spaces.Box(0, 1e5, (1,)), baseline=lambda x: x[:1])
    for step in range(40_000):
        agent.explore([step, 0.0])
    agent.save(tmp_path / "agent")
    answers = storage.read(tmp_path / "agent").arrays["baseline_answers"].ravel()
    assert answers[0] < 4 and answers[-1] > 39_990 and np.diff(answers).max() <= 6


def test_a_file_without_answers_acts_by_its_own_policy_as_it_always_did(tmp_path):
    agent = guided(300)
    agent.save(tmp_path / "agent")
    saved = storage.read(tmp_path / "agent")
    arrays = {name: array for name, array in saved.arrays.items() if not name.startswith("baseline")}
    storage.write(tmp_path / "agent", storage.Saved(saved.kind, saved.fields, arrays))
    assert np.array_equal(dm.load(tmp_path / "agent").act([0.5, 0.1]), agent.policy.act([0.5, 0.1]))


def test_a_short_run_keeps_the_baseline_unless_it_is_beaten():
    def fine(observation):  # The agent's levels are too coarse to match this.
        return np.clip(-10 * observation, -1, 1)

    assert dm.learn(Homing(), steps=1500, baseline=fine, exploration=0).follows_baseline


def test_an_agent_that_follows_its_baseline_is_not_exported():
    with pytest.raises(dm.InputError, match="distill it"):
        dm.export(guided(100), "c")


def test_distilling_copies_the_baseline_while_the_agent_follows_it(tmp_path):
    agent = dm.Agent(PLANE, THREE, baseline=lambda x: 2 * int(x[0] + 100 * x[1] > 0))
    with pytest.raises(dm.InputError, match="explore first"):
        dm.distill(agent)
    points = np.random.default_rng(0).normal(size=(1200, 2)) * (100, 1)
    for point in points[:1000]:
        agent.observe(point, agent.explore(point), 0.0, point, terminated=True)
    small = dm.distill(reloaded(agent, tmp_path), leaves=2)
    assert np.mean([small.act(point) == agent.act(point) for point in points[1000:]]) > 0.97


def test_a_distilled_tree_is_compared_with_the_baseline_that_the_agent_follows():
    agent, env = guided(300), Homing(dimensions=2)
    small, baseline = dm.distill(agent, env, leaves=8, steps=20_000), dm.evaluate(gentle, env, 300)
    assert small.agent_evidence.mean == pytest.approx(baseline.mean, abs=4 * small.agent_evidence.stderr)
