import numpy as np
import pytest

import dynamatch as dm
from benchmarks.simulators import simulator
from dynamatch.learning.drivers.driver import Episode
from dynamatch.learning.evaluation import Candidate
from dynamatch.learning.selection import Judge, lower_bound
from tests.learning.tasks import LINE, THREE, Homing, run_loop


def reset_near_a_cliff(state, rng):
    state[0] = 5.0 if rng.random() < 0.02 else rng.uniform(-1, 1)


def step_near_a_cliff(state, action, rng):
    state[0] += 0.2 * (action - 1)
    return (-200.0, True, 1.0) if state[0] > 4.7 else (-0.1 * abs(state[0]), False, 1.0)


def reset_for_ever(state, rng):
    state[0] = 0.0


def step_for_ever(state, action, rng):
    state[0] = min(1.0, max(-1.0, state[0] + 0.1 * (action - 1)))
    return -0.01 - abs(state[0]), False, 1.0


def test_an_unseen_failure_counts_as_half_an_episode():
    # The weights are 49.5 to 0.5 near enough: a mean of 99, a variance of 99, and so an error of 1.42.
    assert lower_bound(np.full(50, 100.0), 0.0) == pytest.approx(99.01 - 2.5 * 1.407, abs=0.01)
    assert lower_bound(np.array([1.0, 3.0] * 10), np.inf) == pytest.approx(2 - 2.5 / np.sqrt(19))


class Alternating:
    """A driver whose episodes of 100 steps earn 1.2 and -0.8 in turn."""

    width, steps = 1, 0

    def play(self, policy, seed, steps, time_constant):
        return [Episode(1.2 - 2 * (seed % 2), 0.0, 100, True)]


@pytest.mark.parametrize(("allowed", "verdict"), [(0, False), (40_000, True)])
def test_a_narrow_lead_is_pursued_only_if_the_steps_are_allowed(allowed, verdict):
    # A lead of a fifth of a deviation takes (2.5 / 0.2)^2 = 156 episodes to prove.
    candidate = Candidate(None)
    assert Judge(Alternating(), np.inf, 100, 1.0, 0).verify(candidate, 0.0, np.inf, allowed) is verdict
    assert 130 < len(candidate.episodes) < 170 if verdict else len(candidate.episodes) < 10


def test_rare_costly_starts_keep_a_target_from_being_verified():
    cliff = dm.Simulator(reset_near_a_cliff, step_near_a_cliff, LINE, THREE, 10)  # No mean is above -4.
    assert [dm.learn(cliff, 40_000, target=-1.0, seed=seed).run.stop for seed in range(10)] == ["steps"] * 10
    assert dm.learn(cliff, 400_000, target=-10.0).run.stop == "target"


def test_an_endless_env_is_verified_on_the_episodes_that_evaluate_plays():
    endless = dm.Simulator(reset_for_ever, step_for_ever, LINE, THREE)  # 10,000 steps cost 100 at least.
    for steps in 20_000, 1_000_000:
        assert dm.learn(endless, steps, target=-50.0).run.stop == "steps"
    agent = dm.learn(endless, 1_000_000, target=-1000.0)
    assert agent.run.stop == "target"
    assert agent.evidence.mean == pytest.approx(dm.evaluate(agent, endless, 3).mean)
    assert "cut off after 10,000 steps" in repr(agent)


@pytest.mark.parametrize("steps", [None, 1500])
def test_an_easy_target_does_not_cost_a_better_policy(steps):
    agent = dm.learn(Homing(), 4000, levels=3)
    before = dm.evaluate(agent, Homing(), 30).mean
    agent.core.state.values.table[:] = 0.0  # What it learns next is far worse, and still enough.
    agent.learn(Homing(), steps, target=-40.0)
    assert dm.evaluate(agent, Homing(), 30).mean >= before


def test_in_an_own_loop_the_best_policy_stays_while_it_is_the_better():
    agent = dm.learn(Homing(), 20_000, levels=3)
    best = agent.policy
    agent.core.state.values.table[:] *= -1
    run_loop(agent, Homing(), 300)
    assert agent.policy is best


def test_in_an_own_loop_the_latest_policy_takes_over_once_it_is_the_better():
    agent = dm.learn(Homing(gain=0.0), 300, levels=3)  # It is blind.
    agent.supervisor.best = agent.supervisor.best._replace(judged_at=10**6)
    run_loop(agent, Homing(), 6000)
    assert dm.evaluate(agent, Homing(), 30).mean > -5


def test_terminations_and_chatter_are_counted():
    class Flipping:
        def reset(self):
            self.sign = 1.0

        def __call__(self, observation):
            self.sign = -self.sign
            return np.array([0.25 * self.sign, 0.0])

    flipped = dm.evaluate(Flipping(), Homing(dimensions=2), 3)
    assert (flipped.terminated, flipped.chatter) == (0, 0.125)
    fallen = dm.evaluate(lambda observation: 0, "CartPole-v1", 7)
    assert (fallen.terminated, fallen.chatter) == (7, None)


def test_a_target_at_the_most_that_a_task_can_give_is_verified():
    assert dm.learn(simulator("CartPole-v1"), 400_000, target=500, seed=1).run.stop == "target"
