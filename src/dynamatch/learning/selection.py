"""Choosing among policies, and verifying one against a target, with few episodes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynamatch.learning.evaluation import Candidate, Player
from dynamatch.learning.returns import Evaluation, Prior, student_quantile


class _Tuning(NamedTuple):
    least_episodes: int = 20  # To verify a target, and for evidence to stand alone.
    least_steps: int = 4000  # To verify a target, so that short episodes meet their rarer failures.
    early_episodes: int = 100  # A check is given up if it would need more than it is allowed: at least this,
    usual_episodes: int = 400  # and at most this.
    most_episodes: int = 1000  # So many speak for themselves, whatever failed before,
    most_steps: int = 100_000  # and so do `race_episodes` that took this long.
    confidence: float = 2.5  # In standard errors. It is high because the test is repeated until it passes.
    failure_weight: float = 0.5  # In episodes: Jeffreys' prior for an event that has not been seen.
    race_episodes: int = 200  # For one candidate.
    few_episodes: int = 2  # Too few to measure a spread by.
    racing_share: float = 0.9  # The rest of a race's steps go to the winner alone.
    doubted_gain: float = 1 / 3  # Of a lead over practice, which counts as spread while episodes are few.


TUNING = _Tuning()


def lower_bound(returns: np.ndarray, worst: float) -> float:
    """A confidence bound on the mean, as if part of one more episode had ended as badly as `worst`.

    A sample's own spread says nothing of a failure that it happens to lack.
    """
    values = np.append(returns, min(worst, returns.min()))
    weights = np.append(np.ones(len(returns)), TUNING.failure_weight if worst < returns.min() else 0.0)
    mean = np.average(values, weights=weights)
    variance = np.average((values - mean) ** 2, weights=weights) / (weights.sum() - 1)
    return float(mean - TUNING.confidence * math.sqrt(variance))


class Judge(Player):
    """Compares candidates on the same episodes."""

    def verify(self, candidate: Candidate, target: float, worst: float, allowed: float) -> bool | None:
        """Whether the mean return is soundly at the target. None if steps ran out while it seemed so.

        `worst` is the lowest return that the task is known to give. A lead so narrow that it takes more than
        about `allowed` steps to prove is often lost on new episodes, and practice is the cheaper cure.
        """
        look = 2
        while self.play(candidate):
            count = len(candidate.episodes)
            if count < look:
                continue
            look, returns = count + 1 + count // TUNING.least_episodes, candidate.returns()
            steps = sum(each.steps for each in candidate.episodes)
            ample = count >= TUNING.usual_episodes or steps >= TUNING.least_steps
            plenty = count >= TUNING.most_episodes or (
                count >= TUNING.race_episodes and steps >= TUNING.most_steps
            )
            bound = lower_bound(returns, math.inf if plenty else worst)
            if count >= TUNING.least_episodes and ample and bound >= target:
                return True
            # Give up once the lead so far would take too many episodes to prove.
            sample = Evaluation(returns)
            affordable = min(TUNING.usual_episodes, max(TUNING.early_episodes, allowed * count / steps))
            needed = TUNING.confidence * math.sqrt(min(1.0, count / affordable))
            if plenty or sample.mean - target < needed * sample.stderr:
                return False
        return None if candidate.episodes and candidate.returns().mean() >= target else False

    def duel(
        self, challenger: Candidate, incumbent: Candidate, most: int = TUNING.race_episodes
    ) -> Evaluation | None:
        """The challenger's lead, once it is clear either way, both have played `most`, or steps run out."""
        gain = None
        while len(incumbent.episodes) < most and self.play(incumbent):
            if len(challenger.episodes) < len(incumbent.episodes) and not self.play(challenger):
                break
            gain = lead(challenger, incumbent)
            if gain.episodes >= TUNING.least_episodes and abs(gain.mean) >= TUNING.confidence * gain.stderr:
                break
        return gain

    def race(self, candidates: list[Candidate]) -> Candidate:
        """Find the best by successive halving. An earlier candidate wins a tie."""
        start, rounds = self.driver.steps, math.ceil(math.log2(len(candidates)))
        for finished in range(1, rounds + 1):
            until = start + TUNING.racing_share * (self.deadline - start) * finished / rounds
            count = min(len(each.episodes) for each in candidates)
            while all(self.play(each) for each in candidates if len(each.episodes) <= count):
                count = min(len(each.episodes) for each in candidates)
                if self.driver.steps >= until or count >= TUNING.race_episodes * finished / rounds:
                    break
            candidates = _ranked(candidates)[: math.ceil(len(candidates) / 2)]
        while len(candidates[0].episodes) < TUNING.race_episodes and self.play(candidates[0]):
            pass
        return candidates[0]


def lead(first: Candidate, second: Candidate) -> Evaluation:
    """How much more the first earned than the second, episode by episode, which cancels much luck."""
    count = min(len(first.episodes), len(second.episodes))
    return Evaluation(first.returns(count) - second.returns(count))


def is_clear(gain: Evaluation | None) -> bool:
    """Whether a lead is beyond luck."""
    if gain is None or gain.episodes < 3:
        return False
    return gain.mean > student_quantile(TUNING.confidence, gain.episodes - 1) * gain.stderr


def evidence_for(winner: Candidate, field: list[Candidate], practice: Sequence[float]) -> Evaluation:
    """A winner's episodes. If they are few, it may have won by luck, and they may miss its failures.

    So the mean leans towards that of the whole `field`, and the spread towards that of recent `practice`.
    """
    everyone = np.concatenate([each.returns() for each in field])
    if len(winner.episodes) >= TUNING.least_episodes or len(everyone) + len(practice) == 1:
        return Evaluation.of(winner.episodes)
    others = np.array(practice) if practice else everyone
    deviation = math.hypot(others.std(), TUNING.doubted_gain * (winner.returns().mean() - others.mean()))
    return Evaluation.of(winner.episodes, Prior(float(everyone.mean()), deviation))


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    """Best first, on the episodes that all have played: by return, and then by discounted return."""
    played = [each for each in candidates if each.episodes] or candidates[:1]
    count = min(len(each.episodes) for each in played)
    if count == 0:
        return played

    def merit(candidate: Candidate) -> tuple[float, float, bool]:
        benefit = 0.0
        if candidate.proven and count <= TUNING.few_episodes:
            benefit = candidate.deviation / math.sqrt(count)
        elif candidate.proven:
            benefit = lead(candidate, max(played, key=lambda each: each.returns(count).sum())).stderr
        discounted = sum(each.discounted for each in candidate.episodes[:count])
        # In a dead heat over many episodes, a newer policy has the better values.
        outdated = candidate.proven and count >= TUNING.least_episodes
        return candidate.returns(count).mean() + benefit, discounted, not outdated

    return sorted(played, key=merit, reverse=True)
