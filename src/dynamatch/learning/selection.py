"""Choosing among policies, and verifying one against a target, with few episodes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dynamatch.learning.drivers.driver import Driver, Episode
from dynamatch.learning.evaluation import Evaluation, Prior
from dynamatch.learning.policy import Policy

_LEAST_TO_VERIFY = 20  # Episodes. Fewer would miss a policy that fails one time in ten.
_CHEAP_STEPS = 8000  # Within this many, play twice as many episodes, to meet the rarer failures.
_MOST_TO_VERIFY = 400
_CONFIDENCE = 2.5  # Standard errors. It is high because the test is repeated until it passes.
_ENOUGH_EPISODES = 200  # For one candidate in a race.
_DOUBTED_GAIN = 1 / 3  # Of a policy's lead over practice, which counts as spread while its episodes are few.
_RACING_SHARE = 0.9  # The rest of the steps go to the winner alone.


@dataclass(eq=False)
class Candidate:
    """A frozen policy and its episodes. A `proven` one is kept unless another is clearly better."""

    policy: Policy
    proven: bool = False
    episodes: list[Episode] = field(default_factory=list)

    def returns(self, count: int | None = None) -> np.ndarray:
        """The sums of its first episodes."""
        return np.array([each.total for each in self.episodes[:count]])


@dataclass
class Judge:
    """Plays episodes, never taking the driver past `deadline` steps."""

    driver: Driver
    deadline: float
    cutoff: int
    time_constant: float
    seed: int
    report: Callable[[], None]

    def play(self, candidate: Candidate) -> bool:
        """Add the next episodes, on seeds that all candidates share. Return False if the steps ran out."""
        steps = int(min(self.cutoff, (self.deadline - self.driver.steps) / self.driver.width))
        if steps < 1:
            return False
        played = self.driver.play(
            candidate.policy, self.seed + len(candidate.episodes), steps, self.time_constant
        )
        self.report()
        if steps < self.cutoff and not all(each.ended for each in played):
            return False
        candidate.episodes += played
        return True

    def verify(self, candidate: Candidate, target: float) -> bool | None:
        """Whether the mean return is soundly at the target. None if steps ran out while it seemed so."""
        while self.play(candidate):
            evaluation = Evaluation.of(candidate.episodes)
            count, lead = evaluation.episodes, evaluation.mean - target
            steps = sum(each.steps for each in candidate.episodes)
            enough = count >= _LEAST_TO_VERIFY * (1 if steps >= _CHEAP_STEPS else 2)
            if enough and lead >= _CONFIDENCE * evaluation.stderr:
                return True
            # Give up once even a hopeful reading of the lead would take too many episodes to prove.
            needed = _CONFIDENCE * evaluation.stderr * math.sqrt(count / _MOST_TO_VERIFY)
            if count >= _MOST_TO_VERIFY or (count > 1 and lead + 0.5 * evaluation.stderr < needed):
                return False
        return None if candidate.episodes and candidate.returns().mean() >= target else False

    def race(self, candidates: list[Candidate]) -> Candidate:
        """Find the best by successive halving. An earlier candidate wins a tie."""
        start, rounds = self.driver.steps, math.ceil(math.log2(len(candidates)))
        for finished in range(1, rounds + 1):
            until = start + _RACING_SHARE * (self.deadline - start) * finished / rounds
            count = min(len(each.episodes) for each in candidates)
            while all(self.play(each) for each in candidates if len(each.episodes) <= count):
                count = min(len(each.episodes) for each in candidates)
                if self.driver.steps >= until or count >= _ENOUGH_EPISODES * finished / rounds:
                    break
            candidates = _ranked(candidates)[: math.ceil(len(candidates) / 2)]
        while len(candidates[0].episodes) < _ENOUGH_EPISODES and self.play(candidates[0]):
            pass
        return candidates[0]


def lead(first: Candidate, second: Candidate) -> Evaluation:
    """How much more the first earned than the second, episode by episode, which cancels much luck."""
    count = min(len(first.episodes), len(second.episodes))
    return Evaluation(first.returns(count) - second.returns(count))


def evidence_for(winner: Candidate, field: list[Candidate], practice: Sequence[float]) -> Evaluation:
    """A winner's episodes. If they are few, it may have won by luck, and they may miss its failures.

    So the mean leans towards that of the whole `field`, and the spread towards that of recent `practice`.
    """
    everyone = np.concatenate([each.returns() for each in field])
    if len(winner.episodes) >= _LEAST_TO_VERIFY or len(everyone) + len(practice) == 1:
        return Evaluation.of(winner.episodes)
    others = np.array(practice) if practice else everyone
    deviation = math.hypot(others.std(), _DOUBTED_GAIN * (winner.returns().mean() - others.mean()))
    return Evaluation.of(winner.episodes, Prior(float(everyone.mean()), deviation))


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    """Best first, on the episodes that all have played: by return, and then by discounted return."""
    played = [each for each in candidates if each.episodes] or candidates[:1]
    count = min(len(each.episodes) for each in played)
    if count == 0:
        return played

    def merit(candidate: Candidate) -> tuple[float, float, bool]:
        benefit = 0.0
        if candidate.proven and count > 1:
            benefit = lead(candidate, max(played, key=lambda each: each.returns(count).sum())).stderr
        discounted = sum(each.discounted for each in candidate.episodes[:count])
        # In a dead heat over many episodes, a newer policy has the better values.
        outdated = candidate.proven and count >= _LEAST_TO_VERIFY
        return candidate.returns(count).mean() + benefit, discounted, not outdated

    return sorted(played, key=merit, reverse=True)
