import math

import numpy as np
import pytest
from gymnasium import spaces

import dynamatch as dm
from dynamatch.learning.adaptive import equations
from dynamatch.learning.adaptive.replay import replay_sequence
from dynamatch.learning.discounting import backup, discount


def test_a_backup_discounts_by_time_and_stops_at_a_terminal_state():
    assert backup(1.0, discount(2 * math.log(4), 2.0), False, 8.0) == pytest.approx(3.0)
    assert backup(1.0, 0.25, True, 8.0) == 1.0


def test_a_full_penalty_gives_the_lesser_of_the_two_halves():
    # The halves hold 3 and 7, so each alone would say 6 or 14.
    assert equations.disagreement(10.0, 3.0) == -4.0
    assert equations.pessimistic_value(10.0, 3.0, 1.0) == equations.pessimistic_value(10.0, 7.0, 1.0) == 6.0
    assert equations.pessimistic_value(10.0, 3.0, 0.25) == 9.0


def test_advantage_learning_rests_where_the_gap_is_widened():
    # The best action earns 10 and this one 9, so with 0.75 its Q settles 4 below.
    assert equations.advantage_error(9.0, 6.0, 4.0, 0.75, 5.0) == 0.0
    assert equations.advantage_error(9.0, 9.0, 1.0, 0.75, 5.0) == -0.75


def test_a_clear_gap_is_widened_by_a_fixed_amount():
    # The best action is worth 10 and this one 9. It rests 0.75 of the clear gap of 2 lower, at 7.5.
    assert equations.advantage_error(9.0, 7.5, 2.5, 0.75, 2.0) == 0.0


def test_the_lambda_return_runs_from_the_value_to_the_outcome():
    assert [equations.lambda_return(5.0, 2.0, 0.0, trace, 0.5) for trace in (0.0, 0.5, 1.0)] == [5, 6, 7]
    assert equations.lambda_return(5.0, 2.0, 4.0, 0.5, 0.25) == 5.0


def test_a_value_stays_within_what_rewards_allow():
    assert [equations.bounded_value(value, -1.0, 2.0) for value in (-3.0, 0.5, 9.0)] == [-1.0, 0.5, 2.0]


def test_centring_is_quicker_under_a_longer_horizon_up_to_a_limit():
    changes = [equations.centring_change(2.0, each, 0.001, 0.1) for each in (0.5, 0.98, 0.9999, 1.0)]
    assert changes == pytest.approx([0.004, 0.1, 0.2, 0.2])


def test_only_a_rival_within_the_margin_is_pushed_down():
    assert [equations.margin_violation(5.0, rival, 1.0) for rival in (3.0, 4.5, 7.0)] == [0.0, -0.5, -3.0]


def test_one_backward_pass_carries_a_reward_to_the_start_of_its_episode():
    agent = dm.Agent(spaces.Discrete(3), spaces.Discrete(1), time_constant=1 / math.log(2))
    agent.observe(0, 0, 0.0, 1)
    agent.observe(1, 0, 16.0, 2, terminated=True)
    state = agent.core.state
    state.values.table[:] = 0.0
    state.recipe[0]["trace"] = 1.0
    assert replay_sequence(state, 2) == 3
    step = 2.5 / 3.5  # After one visit. Each step halves the reward.
    assert np.array([agent.value(0), agent.value(1)]) == pytest.approx([step * 4, step * 8])
