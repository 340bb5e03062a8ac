"""Who is in charge: the baseline, the best policy of a race, or the latest one. Only evidence changes that.

A running plant cannot replay an episode, so its time is cut into rounds, and each round goes at random to
practice or to one contender alone: a switchback experiment. While there is a baseline, it takes over whenever
the plant leaves the range in which good rounds have stayed: the Simplex architecture (Sha 2001).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dynamatch.learning.actions import Levels
from dynamatch.learning.baseline import Baseline
from dynamatch.learning.core import Core
from dynamatch.learning.policy import Policy
from dynamatch.learning.returns import Evaluation, student_quantile

PRACTICE, BASELINE, OWN, LATEST = ROLES = "practice", "baseline", "own", "latest"  # Who has a round.


class _Tuning(NamedTuple):
    round_steps: int = 1000  # A round is an episode, or this much of one.
    warm_up: int = 2000  # Steps before the first trial.
    first_references: int = 3  # Rounds of the baseline alone, before any other.
    rounds_kept: int = 50
    least_rounds: int = 5  # On each side, to hand back,
    rounds_to_win: int = 8  # and to take over.
    confidence: float = 2.0  # In standard errors. A false verdict is undone by handing back.
    unaided_rounds: int = 3  # The latest trials, which must not have needed the baseline.
    margin: float = 0.1  # Beyond the range of good rounds, as a share of it.
    longest_wait: int = 3  # Rounds of practice after a run of failed trials.
    noise: float = 2.0  # On a real action in practice: its deviation, over the range times `exploration`.
    outdating: float = 2.0  # The growth in experience that outweighs old evidence.


TUNING = _Tuning()


class Best(NamedTuple):
    """The policy that won a race, the evidence for it, and the steps learned when it was last judged."""

    policy: Policy
    evidence: Evaluation
    judged_at: int


@dataclass
class Round:
    """The round that one stream is in."""

    role: str = PRACTICE
    steps: int = 0
    score: float = 0.0
    lowest: float = 0.0  # Of its running score.
    aided: bool = False  # The baseline had to step in,
    abandoned: bool = False  # and keeps the rest of the round.


@dataclass
class Record:
    """What the rounds so far have shown, besides their scores."""

    lowest: float = 0.0  # The baseline's running score has never been below this,
    worst: float = 0.0  # nor its final score below this, in practice or alone.
    unaided: int = 0  # Trials in a row.
    failures: int = 0  # Trials in a row that did worse than the baseline ever has.
    wait: int = 0  # Rounds of practice before the next trial.


def clearly_better(challenger: Sequence[float], incumbent: Sequence[float]) -> bool:
    """Welch's test, on each run of the challenger's latest scores, since it is still learning."""
    if min(len(challenger), len(incumbent)) < TUNING.rounds_to_win:
        return False
    leads, counts = np.array(challenger)[::-1] - np.mean(incumbent), np.arange(1, len(challenger) + 1)
    means = np.cumsum(leads) / counts
    variances = np.maximum(0.0, np.cumsum(leads**2) / counts - means**2) / np.maximum(1, counts - 1)
    errors = np.sqrt(variances + np.var(incumbent, ddof=1) / len(incumbent))
    bars = student_quantile(TUNING.confidence, np.clip(counts, 2, len(incumbent)) - 1) * errors
    return bool((means > bars)[TUNING.rounds_to_win - 1 :].any())


class Supervisor:
    """Holds the contenders, and steers each stream's steps while there is more than one."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self.best: Best | None = None
        self.baseline: Baseline | None = None
        self.follows_baseline = False
        self.baseline_evidence: Evaluation | None = None  # From a race,
        self.challenger_evidence: Evaluation | None = None  # as is this, of a policy that it beat.
        self.exploration = 0.0  # How far practice strays from the baseline.
        self.races = False  # Races choose between the agent's own policies, so rounds need not.
        self.scores: dict[str, list[float]] = {BASELINE: [], OWN: [], LATEST: []}
        self.record = Record()
        self.envelope = self._no_range()
        self.rng = np.random.default_rng(core.state.random.tolist())
        self.arrange(1)

    @property
    def policy(self) -> Policy:
        """The agent's own: the best or, if none has been judged, the latest."""
        return self.best.policy if self.best else self.core.latest

    @property
    def guards(self) -> bool:
        """Whether a baseline has a say. Once it has been beaten, a loaded agent can do without it."""
        return self.follows_baseline or (self.baseline is not None and self.baseline.source is not None)

    def check_ready(self) -> None:
        """Ask for a baseline that is in charge and missing, before anything has changed."""
        if self.baseline and self.follows_baseline:
            self.baseline.checked_source()

    def both_returns(self) -> tuple[Evaluation | None, Evaluation | None]:
        """The agent's own and the baseline's, from the latest race or else from rounds."""
        latest = self.scores[OWN][-2 * TUNING.least_rounds :], self.scores[BASELINE]
        own, theirs = (Evaluation(np.array(scores)) if scores else None for scores in latest)
        raced = self.best.evidence if self.best else self.challenger_evidence
        return raced or own, self.baseline_evidence or theirs

    def arrange(self, streams: int) -> None:
        """Start new rounds for this many envs. Each gets a baseline of its own, as that may have memory."""
        self.rounds = [Round(BASELINE if self.follows_baseline else PRACTICE) for _ in range(streams)]
        self.ranges = [self._no_range() for _ in range(streams)]
        self._copies = [self.baseline and self.baseline.replica() for _ in range(streams - 1)]

    def restart(self, streams: int) -> None:
        """The same, for envs that have all just been reset."""
        self.arrange(streams)
        for stream in range(streams):
            self._begin_episode(stream)

    def _begin_episode(self, stream: int) -> None:
        if (baseline := self._baseline_of(stream)) and baseline.source:
            baseline.source.reset()

    def steer(
        self, stream: int, observation: Any, point: np.ndarray, mask: np.ndarray, action: np.ndarray
    ) -> bool:
        """Replace the learner's action, where that is due. Return whether it is a demonstration."""
        turn, baseline = self.rounds[stream], self._baseline_of(stream)
        if baseline and self.guards:
            advice = baseline.advice(observation, mask if len(mask) else None)
            seen = self.ranges[stream]
            np.minimum(seen[0], point[: seen.shape[1]], out=seen[0])
            np.maximum(seen[1], point[: seen.shape[1]], out=seen[1])
            if turn.role == PRACTICE and self.follows_baseline:
                return self._perturb(advice, mask, action)
            if turn.role == BASELINE or turn.abandoned or not self._is_familiar(point):
                action[:], turn.aided = advice, True
                return True
        if turn.role != PRACTICE:
            action[:] = (self.policy if turn.role == OWN else self.core.latest).actions_at(point, mask)[0]
        return False

    def score(self, stream: int, reward: float, ended: bool) -> None:
        """Count a step that was steered."""
        turn, lowest, reference = self.rounds[stream], self.record.lowest, self.scores[BASELINE]
        if self.follows_baseline and turn.role != OWN and not ended:
            reward = max(reward, -self.core.largest_reward)  # A glitch must not lower the bar for trials.
        turn.steps, turn.score = turn.steps + 1, turn.score + reward
        turn.lowest = min(turn.lowest, turn.score)
        if reference and turn.score < lowest - TUNING.margin * max(-lowest, abs(reference[-1])):
            turn.abandoned = True
        if ended or turn.steps >= TUNING.round_steps:
            self._close(turn, self.ranges[stream])
            self.rounds[stream], self.ranges[stream] = Round(self._next_role()), self._no_range()
        if ended:
            self._begin_episode(stream)

    def keep(self, best: Best | None) -> None:
        """Put a policy of the agent's own in charge or, with None, the latest."""
        if (best.policy if best else self.core.latest) is not self.policy:
            self.scores[OWN], self.scores[LATEST] = [] if best else self.scores[LATEST], []
        self.best, self.follows_baseline = best, False

    def hand_back(self) -> None:
        """Put the baseline in charge."""
        self.keep(None)
        self.follows_baseline, self.record.unaided = True, 0

    def review_age(self, in_rounds: bool = False) -> None:
        """Give up the best policy once much has been learned since, unless rounds show it to be better.

        If steps come `in_rounds`, or it has beaten a baseline, it waits for them to give a verdict.
        """
        if self.best and self.core.steps >= TUNING.outdating * self.best.judged_at:
            own, latest = self.scores[OWN], self.scores[LATEST][-TUNING.least_rounds :]
            awaited = in_rounds or self.baseline or self.rounds[0].steps or own or latest
            if self.races or not awaited or _no_worse(latest, own):
                self.keep(None)

    def _close(self, turn: Round, seen: np.ndarray) -> None:
        scores, record, reference = self.scores, self.record, self.scores[BASELINE]
        if turn.role != PRACTICE:
            self.challenger_evidence = None
            scores[turn.role] = [*scores[turn.role], turn.score][-TUNING.rounds_kept :]
        if turn.role == BASELINE or (turn.role == PRACTICE and self.follows_baseline):
            record.lowest = min(record.lowest, turn.lowest)
            record.worst = min(record.worst, turn.score) if reference else turn.score
        if turn.role == BASELINE or (reference and turn.score >= np.mean(reference)):
            seen = self.core.without_outliers(seen)
            self.envelope = np.array(
                [np.minimum(self.envelope[0], seen[0]), np.maximum(self.envelope[1], seen[1])]
            )
        if turn.role == OWN and reference:
            record.unaided = 0 if turn.aided else record.unaided + 1
            record.failures = record.failures + 1 if turn.score < record.worst else 0
            record.wait = min(record.failures, TUNING.longest_wait)
        own = scores[OWN]
        trails = _no_worse(scores[BASELINE], own[-TUNING.least_rounds :], tie=False)
        if self.follows_baseline:
            proven = record.unaided >= TUNING.unaided_rounds and clearly_better(own, scores[BASELINE])
            self.follows_baseline = trails or not proven
        elif self.guards and trails:
            self.hand_back()
        elif self.best and clearly_better(scores[LATEST], own):
            self.keep(None)

    def _next_role(self) -> str:
        references, roles = len(self.scores[BASELINE]), [PRACTICE, PRACTICE, OWN]
        if self.follows_baseline:
            if references < TUNING.first_references:
                return BASELINE
            if self.record.wait or self.core.steps < TUNING.warm_up:
                self.record.wait = max(0, self.record.wait - 1)
                return PRACTICE
            roles = [PRACTICE, OWN] if self.record.failures else [PRACTICE, BASELINE, BASELINE, OWN, OWN]
        elif self.guards and references < TUNING.least_rounds:
            roles.append(BASELINE)
        if self.best and not self.races:
            roles.append(LATEST)
        return roles[self.rng.integers(len(roles))]

    def _perturb(self, advice: np.ndarray, mask: np.ndarray, action: np.ndarray) -> bool:
        """Gaussian noise on a real action. Among levels, now and then the next one or, without order, any."""
        actions, rng = self.core.actions, self.rng
        action[:] = advice
        if not isinstance(actions, Levels):
            action[:] = actions.nearest(
                rng.normal(advice, TUNING.noise * self.exploration * (actions.high - actions.low))
            )
        elif rng.random() < self.exploration:
            for head, level in enumerate(actions.choices(advice)):
                others = np.arange(*actions.heads[head : head + 2])
                others = others[mask[others]] if len(mask) else others
                others = others[np.abs(others - level) <= 1] if actions.continuous else others
                action[head] = actions.levels[rng.choice(others)]
            return False
        return True

    def _is_familiar(self, point: np.ndarray) -> bool:
        low, high = self.envelope
        if low[0] > high[0]:  # The baseline has had no round yet.
            return True
        readings, margin = point[: len(low)], TUNING.margin * (high - low)
        return bool(((readings >= low - margin) & (readings <= high + margin)).all())

    def _baseline_of(self, stream: int) -> Baseline | None:
        return self._copies[stream - 1] if stream else self.baseline

    def _no_range(self) -> np.ndarray:
        return np.tile([[math.inf], [-math.inf]], self.core.sensors.readings)


def _no_worse(first: Sequence[float], second: Sequence[float], tie: bool = True) -> bool:
    """Whether both have had enough rounds, and the first's mean is the higher."""
    if min(len(first), len(second)) < TUNING.least_rounds:
        return False
    return bool(np.mean(first) > np.mean(second) or (tie and np.mean(first) == np.mean(second)))
