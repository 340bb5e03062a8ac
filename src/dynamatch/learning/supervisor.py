"""Who is in charge: the baseline, the best policy of a race, or the latest. Only evidence changes that."""

from typing import Any, NamedTuple

import numpy as np

from dynamatch.learning import guard
from dynamatch.learning.baseline import Baseline
from dynamatch.learning.core import Core
from dynamatch.learning.policy import Policy
from dynamatch.learning.returns import Evaluation
from dynamatch.learning.rounds import (
    BASELINE,
    LATEST,
    OWN,
    PRACTICE,
    TUNING,
    Record,
    Round,
    clearly_better,
    no_worse,
)


class Best(NamedTuple):
    """The policy that won a race, the evidence for it, and the steps learned when it was last judged."""

    policy: Policy
    evidence: Evaluation
    judged_at: int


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
        self.envelope = guard.empty_range(self.core.sensors.readings)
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
        self.ranges = [guard.empty_range(self.core.sensors.readings) for _ in range(streams)]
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
            readings = point[: self.core.sensors.readings]
            guard.widen(self.ranges[stream], readings, readings)
            if turn.role == PRACTICE and self.follows_baseline:
                action[:], shown = guard.perturbed(
                    advice, self.core.actions, mask, self.exploration, self.rng
                )
                return shown
            if turn.role == BASELINE or turn.abandoned or not guard.is_within(self.envelope, readings):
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
            self.rounds[stream] = Round(self._next_role())
            self.ranges[stream] = guard.empty_range(self.core.sensors.readings)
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
            if self.races or not awaited or no_worse(latest, own):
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
            guard.widen(self.envelope, *self.core.without_outliers(seen))
        if turn.role == OWN and reference:
            record.unaided = 0 if turn.aided else record.unaided + 1
            record.failures = record.failures + 1 if turn.score < record.worst else 0
            record.wait = min(record.failures, TUNING.longest_wait)
        self._judge_rounds()

    def _judge_rounds(self) -> None:
        scores, record, own = self.scores, self.record, self.scores[OWN]
        trails = no_worse(scores[BASELINE], own[-TUNING.least_rounds :], tie=False)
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

    def _baseline_of(self, stream: int) -> Baseline | None:
        return self._copies[stream - 1] if stream else self.baseline
