"""One call of `learn`: stages of practice, each ending in a race between snapshots of the policy."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dynamatch.learning.core import Core
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Driver
from dynamatch.learning.evaluation import Evaluation
from dynamatch.learning.policy import Policy
from dynamatch.learning.selection import Candidate, Judge, lead

_RACE_SHARE = 0.2
_SNAPSHOTS = (0.35, 0.5, 0.62, 0.72, 0.8, 0.88, 0.94, 1.0)  # When, as shares of a stage's practice.
_EPISODES_A_CANDIDATE = 4
_LONGEST_RACE = 800  # In episodes.
_HURRY = 10
_LONG_STAGE = 400_000
_FIRST_OPEN_STAGE = 20_000  # In decisions.
_CHECK_GROWTH = 1.15  # A target is checked each time that practice has grown by this factor,
_CHECK_SHARE = 0.35  # while checks have taken no more steps than this share of it.
_WIDE_CHECK_SHARE = 4.0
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


class Trainer:
    """Spends a budget of steps on a core. `keep` is told each time that the best policy changes."""

    def __init__(
        self,
        core: Core,
        driver: Driver,
        best: Best | None,
        keep: Callable[[Best | None], None],
        progress: Callable[[Progress], None],
    ) -> None:
        self.run = Run()
        self._core, self._driver, self._best, self._tell_best, self._progress = (
            core,
            driver,
            best,
            keep,
            progress,
        )
        self._started = time.perf_counter()
        self._recent: deque[float] = deque(maxlen=20)
        self._first_return = math.nan
        self._practised = self._episodes = self._next_check = 0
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
        finally:
            self._core.arrange(1, 1.0)
            self.run.steps, self.run.seconds = self._driver.steps, time.perf_counter() - self._started

    def _spend_budget(self) -> str:
        end = 0.0
        while end < self._budget:
            stage = max(_LONG_STAGE, end, 20 * self._driver.width * (self._driver.limit or 0))
            end = end + stage if end + 2 * stage <= self._budget else self._budget
            if self._stage(end) is None:
                return "target"
        return "steps"

    def _converge(self) -> str:
        self._practise(2000 * self._driver.width**0.5)  # Enough to know the hold.
        first = max(
            _FIRST_OPEN_STAGE * self._core.hold, 1000 * self._driver.width, 10 * (self._driver.limit or 0)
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
            race = max(_LONGEST_RACE, 16 * self._driver.width) * self._episode_steps
            until = start + share * (end - start - min(race, _RACE_SHARE * (end - start)))
            while self._target is not None and self._check_is_due(until):
                if self._check():
                    return None
            self._practise(until)
            candidates.insert(0, Candidate(self._core.policy(frozen=True)))
        affordable = (end - self._driver.steps) / (
            self._driver.width * min(self._episode_steps, self._cutoff())
        )
        if affordable < 1:
            self._practise(end)
            if self._best and self._core.steps >= 2 * self._best.judged_at:
                self._keep(None)  # Old evidence no longer outweighs what has been learned since.
            return False
        incumbent = [Candidate(self._best.policy, proven=True)] if self._best else []
        waves = _EPISODES_A_CANDIDATE / min(self._driver.width, 2)
        entrants = [*incumbent, *candidates][: max(1 + len(incumbent), int(affordable / waves))]
        winner = self._judge(end).race(entrants)
        if not winner.episodes:
            return False
        self._keep(winner)
        return self._improved(winner, incumbent[0] if incumbent else None)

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
        due = max(
            self._next_check, checking / self._check_share(), 1000 * self._core.hold * self._driver.width**0.5
        )
        self._practise(min(until, checking + due))
        return checking + due <= until

    def _check_share(self) -> float:
        """A wide vector env takes many steps for any check, and they cost less time than practice."""
        return min(_WIDE_CHECK_SHARE, _CHECK_SHARE * max(1.0, self._driver.width / 16))

    def _check(self) -> bool:
        assert self._target is not None
        candidate = Candidate(self._core.policy(frozen=True))
        verdict = self._judge(self._budget).verify(candidate, self._target)
        self._next_check = int(self._practised * _CHECK_GROWTH) + self._driver.width
        if verdict is not False:
            self._keep(candidate)
        return bool(verdict)

    def _keep(self, winner: Candidate | None) -> None:
        self._best = Best(winner.policy, Evaluation.of(winner.episodes), self._core.steps) if winner else None
        self._tell_best(self._best)

    def _cutoff(self) -> int:
        """The longest that a judged episode may run. An endless one must leave steps for the others."""
        if self._driver.limit:
            return self._driver.limit
        longest = NO_LIMIT_CUTOFF * self._core.hold
        ends_by_itself = 3 * self._episode_steps if self._episode_steps < longest else 0
        return int(min(longest, max(100, self._budget / (50 * self._driver.width), ends_by_itself)))

    def _judge(self, deadline: float) -> Judge:
        self._restart = True
        core = self._core
        return Judge(
            self._driver, deadline, self._cutoff(), core.time_constant, core.draw_seed(), self._report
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

    def _report(self) -> None:
        latest = list(self._recent)[
            -1 - self._episodes // 5 :
        ]  # At first a full window would lag far behind.
        recent = sum(latest) / len(latest) if latest else math.nan
        now = Progress(self._driver.steps, time.perf_counter() - self._started, self._core.cells, recent)
        if not self.run.history or now.steps >= 1.02 * self.run.history[-1].steps:
            self.run.history.append(now)
        self._progress(now)
