import numpy as np
import pytest

import dynamatch as dm
from dynamatch.learning.drivers.driver import Episode
from dynamatch.learning.selection import Candidate, evidence_for
from tests.learning.tasks import Homing


def played(*returns):
    return Candidate(None, episodes=[Episode(total, total, 1, True) for total in returns])


def test_one_lucky_episode_leans_towards_its_rivals_and_has_a_wide_error():
    winner = played(500)
    evidence = evidence_for(winner, [winner, played(300), played(100)], practice=[380, 440, 380, 440])
    # The field's mean is 300. Practice has a deviation of 30, and is 90 behind.
    assert (evidence.mean, evidence.stderr) == pytest.approx((400, np.hypot(30, 90 / 3)))
    assert str(evidence) == "400 +/- 42, a rough estimate from one episode"


def test_many_episodes_speak_for_themselves():
    winner = played(*[1, 3] * 10)
    evidence = evidence_for(winner, [winner, played(-100)], practice=[-50])
    assert (evidence.mean, evidence.stderr) == pytest.approx((2, 1 / np.sqrt(19)))


def test_two_standard_errors_cover_the_truth_when_episodes_are_few(tmp_path):
    agents = [dm.learn(Homing(limit=150), steps=1500, seed=seed, levels=3) for seed in range(10)]
    assert max(agent.evidence.episodes for agent in agents) <= 2
    errors = [agent.evidence.mean - dm.evaluate(agent, Homing(limit=150), 20).mean for agent in agents]
    assert (
        sum(abs(error) < 2 * agent.evidence.stderr for error, agent in zip(errors, agents, strict=True)) >= 9
    )
    agents[0].save(tmp_path / "agent")
    assert str(dm.load(tmp_path / "agent").evidence) == str(agents[0].evidence)
