"""One call of `learn`: stages of practice, each ending in a race between snapshots of the policy."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from dynamatch.learning.core import Core
from dynamatch.learning.drivers.driver import FULL_EFFORT_ENVS, NO_LIMIT_CUTOFF, Driver
from dynamatch.learning.evaluation import Evaluation
from dynamatch.learning.policy import Policy
from dynamatch.learning.selection import Candidate, Judge, evidence_for, lead

_RACE_SHARE = 0.2
_SNAPSHOTS = (0.35, 0.5, 0.62, 0.72, 0.8, 0.88, 0.94, 1.0)  # When, as shares of a stage's practice.
_EPISODES_A_CANDIDATE = 4
_LONGEST_RACE, _LONGEST_RACE_AN_ENV = 800, 16  # In episodes.
_HURRY = 10
_LONG_STAGE, _LONG_STAGE_EPISODES = 400_000, 20  # In steps or, if that is more, in episodes of every env.
# Without a budget, the first stage is the longest of so many decisions, steps of every env, and episodes.
_FIRST_STAGE_DECISIONS, _FIRST_STAGE_ROUNDS, _FIRST_STAGE_EPISODES = 20_000, 1000, 10
# Many envs at once learn less from each step, so these two grow with the root of their number.
_STEPS_TO_KNOW_THE_HOLD, _DECISIONS_TO_FIRST_CHECK = 2000, 1000
_CHECK_GROWTH = 1.15  # A target is checked each time that practice has grown by this factor,
_CHECK_SHARE = 0.35  # while checks have taken no more steps than this share of it.
_WIDE_CHECK_SHARE = 4.0
_CUT_EPISODES, _SHORTEST_CUTOFF = 50, 100  # Endless episodes are cut so that a budget holds this many.
_WORTHWHILE = 0.02  # Of all the improvement so far.
_PATIENCE, _LONG_PATIENCE = 3, 6  # Stages without progress.


class Progress(NamedTuple):
    """Where a run has got to."""

    steps: int
    seconds: float
    cells: int
    practice_return: float  # The mean of recent episodes, exploration included; NaN before the first.


class Best(NamedTuple):
    """The policy that an agent keeps, the evidence for it, and the steps learned when it was last judged."""

    policy: Policy
    evidence: Evaluation
    judged_at: int


@dataclass
class Run:
    """What one call of `learn` did. `stop` is "steps", "target", "converged", or "interrupted"."""

    steps: int = 0
    seconds: float = 0.0
    stop: str = "interrupted"
    history: list[Progress] = field(default_factory=list)


class Trainee(Protocol):
    """What learns, and keeps its best policy."""

    core: Core
    best: Best | None


class Trainer:
    """Spends a budget of steps on a trainee."""

    def __init__(self, trainee: Trainee, driver: Driver, progress: Callable[[Progress], None]) -> None:
        self.run = Run()
        self._trainee, self._core, self._driver, self._progress = trainee, trainee.core, driver, progress
        self._started = time.perf_counter()
        self._recent: deque[float] = deque(maxlen=20)
        self._first_return = math.nan
        self._practised = self._episodes = self._next_check = self._reported = 0
        self._episode_steps = math.inf
        self._budget = math.inf
        self._target: float | None = None
        self._restart = True

    def train(self, steps: int | None, target: float | None) -> None:
        """Learn until the steps run out, the target is verified or, with no budget, progress stops."""
        self._budget, self._target = steps or math.inf, target
        # With a target, the budget is only a ceiling, and time matters more than steps.
        plenty = steps and steps * (1 if target is None else _HURRY)
        self._core.arrange(self._driver.width, self._driver.effort(plenty))
        try:
            self.run.stop = self._spend_budget() if steps else self._converge()
            self._report()
        finally:
            self._core.arrange(1, 1.0)
            self.run.steps, self.run.seconds = self._driver.steps, time.perf_counter() - self._started

    def _spend_budget(self) -> str:
        end = 0.0
        while end < self._budget:
            stage = max(
                _LONG_STAGE, end, _LONG_STAGE_EPISODES * self._driver.width * (self._driver.limit or 0)
            )
            end = end + stage if end + 2 * stage <= self._budget else self._budget
            if self._stage(end) is None:
                return "target"
        return "steps"

    def _converge(self) -> str:
        self._practise(_STEPS_TO_KNOW_THE_HOLD * self._driver.width**0.5)
        first = max(
            _FIRST_STAGE_DECISIONS * self._core.hold,
            _FIRST_STAGE_ROUNDS * self._driver.width,
            _FIRST_STAGE_EPISODES * (self._driver.limit or 0),
        )
        end, idle, gained = 0.0, 0, False
        while idle < (_PATIENCE if gained and self._target is None else _LONG_PATIENCE):
            end = max(end, self._driver.steps) + max(first, end / 2)
            improved = self._stage(end)
            if improved is None:
                return "target"
            idle, gained = 0 if improved else idle + 1, gained or improved
        return "converged"

    def _stage(self, end: float) -> bool | None:
        """Practise, then race. Return whether the best policy has clearly improved, or None at the target."""
        start, candidates = self._driver.steps, list[Candidate]()
        for share in _SNAPSHOTS:
            race = max(_LONGEST_RACE, _LONGEST_RACE_AN_ENV * self._driver.width) * self._episode_steps
            until = start + share * (end - start - min(race, _RACE_SHARE * (end - start)))
            while self._target is not None and self._check_is_due(until):
                if self._check():
                    return None
            self._practise(until)
            candidates.insert(0, Candidate(self._core.policy(frozen=True)))
        wave = self._driver.width * min(self._episode_steps, self._cutoff())  # An episode of every env.
        affordable, best = (end - self._driver.steps) / wave, self._trainee.best
        if affordable < 1:
            self._practise(end)
            if best and self._core.steps >= 2 * best.judged_at:
                self._trainee.best = None  # Old evidence no longer outweighs what has been learned since.
            return False
        incumbent = [Candidate(best.policy, proven=True)] if best else []
        waves = _EPISODES_A_CANDIDATE / min(self._driver.width, 2)
        entrants = [*incumbent, *candidates][: max(1 + len(incumbent), int(affordable / waves))]
        winner = self._judge(end).race(entrants)
        if not winner.episodes or self._trails_the_baseline(winner):
            return False
        self._keep(winner, entrants)
        return self._improved(winner, incumbent[0] if incumbent else None)

    def _trails_the_baseline(self, winner: Candidate) -> bool:
        """While a baseline drives, practice shows what it earns. It is kept until clearly beaten."""
        if not self._core.driven or self._trainee.best:
            return False
        evidence = evidence_for(winner, [winner], self._recent)
        return not self._recent or evidence.mean - 2 * evidence.stderr <= float(np.mean(self._recent))

    def _improved(self, winner: Candidate, incumbent: Candidate | None) -> bool:
        evaluation = Evaluation.of(winner.episodes)
        if math.isnan(self._first_return):
            self._first_return = evaluation.mean
        so_far = evaluation.mean - self._first_return
        if incumbent is None or not incumbent.episodes:
            return so_far > 2 * evaluation.stderr
        gain = lead(winner, incumbent)
        return gain.mean > max(1.5 * gain.stderr, _WORTHWHILE * abs(so_far))

    def _check_is_due(self, until: float) -> bool:
        """Practise up to the next check of the target, unless `until` steps come first."""
        checking = self._driver.steps - self._practised
        first = _DECISIONS_TO_FIRST_CHECK * self._core.hold * self._driver.width**0.5
        due = max(first, self._next_check, checking / self._check_share())
        self._practise(min(until, checking + due))
        return checking + due <= until

    def _check_share(self) -> float:
        """A wide vector env takes many steps for any check, and they cost less time than practice."""
        return min(_WIDE_CHECK_SHARE, _CHECK_SHARE * max(1.0, self._driver.width / FULL_EFFORT_ENVS))

    def _check(self) -> bool:
        assert self._target is not None
        candidate = Candidate(self._core.policy(frozen=True))
        verdict = self._judge(self._budget).verify(candidate, self._target)
        self._next_check = int(self._practised * _CHECK_GROWTH) + self._driver.width
        if verdict is not False:
            self._keep(candidate, [candidate])
        return bool(verdict)

    def _keep(self, winner: Candidate, field: list[Candidate]) -> None:
        self._trainee.best = Best(winner.policy, evidence_for(winner, field, self._recent), self._core.steps)

    def _cutoff(self) -> int:
        """The longest that a judged episode may run. An endless one must leave steps for the others."""
        if self._driver.limit:
            return self._driver.limit
        longest = NO_LIMIT_CUTOFF * self._core.hold
        ends_by_itself = 3 * self._episode_steps if self._episode_steps < longest else 0
        affordable = self._budget / (_CUT_EPISODES * self._driver.width)
        return int(min(longest, max(_SHORTEST_CUTOFF, affordable, ends_by_itself)))

    def _judge(self, deadline: float) -> Judge:
        self._restart = True
        core = self._core
        return Judge(
            self._driver, deadline, self._cutoff(), core.time_constant, core.draw_seed(), self._report_if_due
        )

    def _practise(self, until: float) -> None:
        driver, start, earlier = self._driver, self._driver.steps, self._episodes
        while (steps := int(min(driver.chunk, min(until, self._budget) - driver.steps))) >= driver.width:
            if self._restart:
                driver.restart(self._core.draw_seed())
                self._restart = False
            self._core.reserve(steps)
            before = driver.steps
            totals = driver.practise(self._core, steps)
            self._practised += driver.steps - before
            if totals and math.isnan(self._first_return):
                self._first_return = float(np.mean(totals[:5]))
            self._recent.extend(totals)
            self._episodes += len(totals)
            self._report()
        if episodes := self._episodes - earlier:
            self._episode_steps = (driver.steps - start) / episodes

    def _report_if_due(self) -> None:
        """A report can take longer than a compiled episode does."""
        if self._driver.steps >= self._reported + self._driver.chunk:
            self._report()

    def _report(self) -> None:
        self._reported = self._driver.steps
        # At first a full window would lag far behind.
        latest = list(self._recent)[-1 - self._episodes // 5 :]
        recent = sum(latest) / len(latest) if latest else math.nan
        now = Progress(self._driver.steps, time.perf_counter() - self._started, self._core.cells, recent)
        if not self.run.history or now.steps >= 1.02 * self.run.history[-1].steps:
            self.run.history.append(now)
        self._progress(now)
