import copy
import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation

import dynamatch as dm
from tests.learning.tasks import LINE, THREE, Homing, run_loop


def contents(agent):
    saved = agent.snapshot()
    return saved.fields, {name: array.tobytes() for name, array in saved.arrays.items()}


@pytest.mark.parametrize("options", [{}, {"history": 2}, {"baseline": lambda observation: 1}])
@pytest.mark.parametrize(
    "refused",
    [
        lambda agent: agent.explore([np.nan]),
        lambda agent: agent.observe([np.nan], 0, 1.0, [0.5]),
        lambda agent: agent.observe([7.0], 2, np.nan, [0.5]),
    ],
)
def test_a_call_that_is_refused_leaves_the_step_in_hand(refused, options):
    agents, observation = [dm.Agent(LINE, THREE, **options) for _ in range(2)], np.array([0.25])
    actions = [agent.explore(observation) for agent in agents]
    with pytest.raises(dm.InputError):
        refused(agents[0])
    for agent, action in zip(agents, actions, strict=True):
        agent.observe(observation, action, 1.0, [0.5])
    assert contents(agents[0]) == contents(agents[1])


def test_a_plant_that_stands_still_is_not_taken_for_another():
    agent = dm.Agent(THREE, THREE)
    action, _ = agent.explore(1), agent.explore(2)
    agent.observe(1, action, 0.0, 1)
    assert agent.core.visited().tolist() == [[1], [1]]


def test_a_copy_carries_on_exactly_where_only_some_steps_have_masks():
    agent = dm.Agent(LINE, THREE)
    agent.observe([0.0], agent.explore([0.0], [1, 1, 0]), 1.0, [1.0])
    twin = copy.deepcopy(agent)
    for each in agent, twin:
        each.observe([1.0], each.explore([1.0]), 1.0, [2.0])
    assert contents(twin) == contents(agent)


def test_act_takes_over_a_running_plant_within_the_rate_limits():
    agent = dm.Agent(LINE, spaces.Box(-1, 1, (1,)), rate_limits=0.1, levels=3)
    agent.observe([0.0], [0.9], 0.0, [0.1])
    assert agent.act([0.1]) == pytest.approx(0.9, abs=0.1001)
    agent.observe([0.1], [0.9], 0.0, [0.2], truncated=True)
    assert agent.act([0.0]) == pytest.approx(0.0, abs=0.1001)


def test_the_best_policy_is_not_given_up_before_its_trials():
    agent = dm.learn(Homing(), 1000, levels=3)
    best = agent.policy
    agent.supervisor.best = agent.supervisor.best._replace(judged_at=1)
    run_loop(agent, Homing(), 60)
    assert agent.policy is best


@pytest.mark.parametrize("sensor", range(4))
def test_a_copy_carries_on_exactly_after_a_glitch_among_the_first_readings(sensor):
    env = gymnasium.make("CartPole-v1")
    agent = dm.Agent(env.observation_space, env.action_space, seed=sensor)
    errors = itertools.chain([0.0, 65535.0 * np.eye(4)[sensor]], itertools.repeat(0.0))
    run_loop(agent, TransformObservation(env, lambda readings: readings + next(errors), None), 450)
    twin = copy.deepcopy(agent)
    for each in agent, twin:
        run_loop(each, env, 450, seed=1)
    assert contents(twin) == contents(agent)
