import math

import numpy as np
import pytest

from dynamatch.papers.soccer.claims import judge
from dynamatch.papers.soccer.corridor import walk_corridor
from dynamatch.papers.soccer.datasets import learning_curve
from dynamatch.papers.soccer.experiment import ARMS, Experiment, Outcome, Setup, run


def invented(scored, **changes):
    """An experiment in which each arm has these (seeds, trials) results, unless `changes` gives it others."""
    outcomes = {arm: Outcome(changes.get(arm, scored), None, None) for arm in ARMS}
    return Experiment(Setup(scored.shape[1], scored.shape[1] // 10), range(len(scored)), outcomes)


def test_the_corridor_gives_the_closed_forms():
    corridor = walk_corridor(Setup(time_constant=4, discount=0.5))
    exact = [math.exp(-seconds / 4) for seconds in (8, 6, 4, 2)]
    assert corridor.by_time[:, corridor.shared] == pytest.approx(np.array([exact, exact]))
    assert corridor.per_transition[:, 0] == pytest.approx([0.5**3, 0.5**15])


def test_the_arms_fall_in_the_published_order():
    setup = Setup()
    curves = {arm: np.mean([run(setup, arm, seed).scored for seed in range(30)], axis=0) for arm in ARMS[:5]}
    before, after, middle, end = (
        {arm: curve[window].mean() for arm, curve in curves.items()} for window in setup.windows().values()
    )
    assert before["refined"] == before["refined_from_zero"] == before["coarse"] > before["fine"] + 0.25
    assert after["refined"] > after["refined_from_zero"] + 0.25
    assert middle["refined"] > middle["refined_per_transition"] + 0.1
    assert end["refined"] > end["coarse"] + 0.05


def test_a_verdict_needs_a_difference_in_the_data():
    goals = np.ones((3, 100), bool)

    def held(experiment):
        claims = judge(experiment, walk_corridor(experiment.setup))
        return {each.statement for each in claims if each.verdict == "holds"}

    gained = held(invented(goals, refined_from_zero=~goals)) - held(invented(goals))
    assert gained == {"Inheriting Q is what carries learning over."}
    assert not gained & held(invented(goals[:1], refined_from_zero=~goals[:1]))


def test_a_learning_curve_looks_back_only():
    curve = learning_curve(invented(np.arange(160)[None] >= 2), "coarse").centre
    assert curve[:7] == pytest.approx([0, 0, 1 / 3, 2 / 4, 3 / 4, 1, 1])
