"""One call of `learn`: stages of practice, each ending in a race between snapshots of the policy."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dynamatch.learning.drivers.driver import FULL_EFFORT_ENVS, NO_LIMIT_CUTOFF, Driver
from dynamatch.learning.evaluation import LONGEST_UNDECLARED, Candidate
from dynamatch.learning.returns import Evaluation
from dynamatch.learning.selection import TUNING as SELECTION
from dynamatch.learning.selection import Judge, evidence_for, is_clear, lead
from dynamatch.learning.supervisor import Best, Supervisor


class _Schedule(NamedTuple):
    """Many envs at once learn less from each step, so the first checks wait for the root of their number."""

    race_share: float = 0.2  # Of a stage.
    duel_share: float = 0.4  # Of a race, for its winner against a baseline.
    snapshots: tuple[float, ...] = (0.35, 0.5, 0.62, 0.72, 0.8, 0.88, 0.94, 1.0)  # Of a stage's practice.
    episodes_a_candidate: int = 4
    longest_race: int = 800  # In episodes,
    longest_race_an_env: int = 16  # or this many of every env.
    hurry: int = 10  # With a target, effort is set as if the budget were this many times larger.
    long_stage: int = 400_000  # In steps or, if that is more,
    long_stage_episodes: int = 20  # in episodes of every env.
    first_stage_decisions: int = 20_000  # Without a budget, the first stage is the longest of this,
    first_stage_rounds: int = 1000  # these steps of every env,
    first_stage_episodes: int = 10  # and these episodes.
    stage_growth: float = 0.5
    steps_to_know_the_hold: int = 1000
    decisions_to_first_check: int = 1000
    check_growth: float = 1.15  # A target is checked each time that practice has grown by this factor,
    check_share: float = 2.0  # while checks have taken no more than this many times its steps,
    wide_check_share: float = 4.0  # or up to this on a wide vector env, where they cost less time.
    proof_share: float = 0.25  # Of all practice, for one check.
    cut_episodes: int = 50  # In a race, endless episodes are cut so that a budget holds this many,
    shortest_cutoff: int = 100  # but no sooner than this,
    cutoff_lengths: int = 3  # nor than this many times the usual length of those that end.
    worthwhile: float = 0.02  # Progress is this share of all the improvement so far,
    progress_errors: float = 1.5  # and this many standard errors over an earlier best,
    first_progress_errors: float = 2.0  # or this many over the first episodes.
    patience: int = 3  # Stages without progress,
    long_patience: int = 6  # or this many if there never was any, or there is a target.
    recent_episodes: int = 20  # For the return that is shown,
    remembered_episodes: int = 200  # and for the worst that the task can give.
    first_episodes: int = 5
    history_growth: float = 1.02


SCHEDULE = _Schedule()


class Progress(NamedTuple):
    """Where a call of `learn` has got to.

    Attributes:
        steps: The env steps taken so far.
        seconds: The time on the clock since it began.
        cells: How many cells hold values.
        practice_return: The mean return of recent episodes, exploration included, in the reward's unit. NaN
            before the first.
    """

    steps: int
    seconds: float
    cells: int
    practice_return: float  # The mean of recent episodes, exploration included; NaN before the first.


@dataclass
class Run:
    """What one call of `learn` did.

    Attributes:
        steps: The env steps that it took.
        seconds: The time on the clock that it took.
        stop: Why it ended: "steps", "target", "converged" or "interrupted".
        history: Its `Progress` along the way, for a learning curve.
    """

    steps: int = 0
    seconds: float = 0.0
    stop: str = "interrupted"
    history: list[Progress] = field(default_factory=list)


class Trainer:
    """Spends a budget of steps on a supervisor's core, and tells it what wins."""

    def __init__(self, supervisor: Supervisor, driver: Driver, progress: Callable[[Progress], None]) -> None:
        self.run = Run()
        self._supervisor, self._core = supervisor, supervisor.core
        self._driver, self._progress = driver, progress
        self._started = time.perf_counter()
        self._recent: deque[float] = deque(maxlen=SCHEDULE.recent_episodes)
        self._remembered: deque[float] = deque(maxlen=SCHEDULE.remembered_episodes)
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
        plenty = steps and steps * (1 if target is None else SCHEDULE.hurry)
        self._core.arrange(self._driver.width, self._driver.effort(plenty))
        self._supervisor.races = True
        try:
            reached = target is not None and self._check_incumbent()
            self.run.stop = "target" if reached else self._spend_budget() if steps else self._converge()
            self._report()
        finally:
            self._core.arrange(1, 1.0)
            self._supervisor.arrange(1)
            self._supervisor.races = False
            self.run.steps, self.run.seconds = self._driver.steps, time.perf_counter() - self._started

    def _spend_budget(self) -> str:
        end = 0.0
        while end < self._budget:
            stage = max(
                SCHEDULE.long_stage,
                end,
                SCHEDULE.long_stage_episodes * self._driver.width * (self._driver.limit or 0),
            )
            end = end + stage if end + 2 * stage <= self._budget else self._budget
            if self._stage(end) is None:
                return "target"
        return "steps"

    def _converge(self) -> str:
        self._practise(SCHEDULE.steps_to_know_the_hold * self._driver.width**0.5)
        first = max(
            SCHEDULE.first_stage_decisions * self._core.hold,
            SCHEDULE.first_stage_rounds * self._driver.width,
            SCHEDULE.first_stage_episodes * (self._driver.limit or 0),
        )
        end, idle, gained = 0.0, 0, False
        while idle < (SCHEDULE.patience if gained and self._target is None else SCHEDULE.long_patience):
            end = max(end, self._driver.steps) + max(first, end * SCHEDULE.stage_growth)
            improved = self._stage(end)
            if improved is None:
                return "target"
            idle, gained = 0 if improved else idle + 1, gained or improved
        return "converged"

    def _stage(self, end: float) -> bool | None:
        """Practise, then race. Return whether the best policy has clearly improved, or None at the target."""
        start, candidates = self._driver.steps, list[Candidate]()
        for share in SCHEDULE.snapshots:
            race = (
                max(SCHEDULE.longest_race, SCHEDULE.longest_race_an_env * self._driver.width)
                * self._episode_steps
            )
            until = start + share * (end - start - min(race, SCHEDULE.race_share * (end - start)))
            while self._target is not None and self._check_is_due(until):
                if self._check():
                    return None
            self._practise(until)
            candidates.insert(0, Candidate(self._core.freeze()))
        wave = self._driver.width * min(self._episode_steps, self._cutoff())  # An episode of every env.
        affordable, best = (end - self._driver.steps) / wave, self._supervisor.best
        if affordable < 1:
            self._practise(end)
            self._supervisor.review_age()
            return False
        share = 1 - SCHEDULE.duel_share * self._supervisor.guards
        incumbent = (
            [Candidate(best.policy, proven=True, deviation=best.evidence.returns.std())] if best else []
        )
        waves = SCHEDULE.episodes_a_candidate / min(self._driver.width, 2)
        entrants = [*incumbent, *candidates][: max(1 + len(incumbent), int(share * affordable / waves))]
        winner = self._judge(end - (1 - share) * (end - self._driver.steps)).race(entrants)
        if not winner.episodes or not self._beats_baseline(Candidate(winner.policy), self._judge(end)):
            return False
        self._keep(winner, entrants)
        return self._improved(winner, incumbent[0] if incumbent else None)

    def _beats_baseline(self, challenger: Candidate, judge: Judge) -> bool:
        """A baseline keeps charge until it is clearly beaten, and gets it back as soon as it is ahead."""
        supervisor = self._supervisor
        if not supervisor.guards:
            return True
        baseline = Candidate(supervisor.baseline)
        gain = judge.duel(challenger, baseline)
        if gain is None:
            return not supervisor.follows_baseline
        supervisor.baseline_evidence = Evaluation.of(baseline.episodes)
        if is_clear(gain) or (gain.mean >= 0 and not supervisor.follows_baseline):
            return True
        supervisor.hand_back()
        supervisor.challenger_evidence = Evaluation.of(challenger.episodes)
        return False

    def _improved(self, winner: Candidate, incumbent: Candidate | None) -> bool:
        evaluation = Evaluation.of(winner.episodes)
        if math.isnan(self._first_return):
            self._first_return = evaluation.mean
        so_far = evaluation.mean - self._first_return
        if incumbent is None or not incumbent.episodes:
            return so_far > SCHEDULE.first_progress_errors * evaluation.stderr
        gain = lead(winner, incumbent)
        return gain.mean > max(SCHEDULE.progress_errors * gain.stderr, SCHEDULE.worthwhile * abs(so_far))

    def _check_is_due(self, until: float) -> bool:
        """Practise up to the next check of the target, unless `until` steps come first."""
        checking = self._driver.steps - self._practised
        first = SCHEDULE.decisions_to_first_check * self._core.hold * self._driver.width**0.5
        due = max(first, self._next_check, checking / self._check_share())
        self._practise(min(until, checking + due))
        return checking + due <= until

    def _check_share(self) -> float:
        return min(
            SCHEDULE.wide_check_share, SCHEDULE.check_share * max(1.0, self._driver.width / FULL_EFFORT_ENVS)
        )

    def _check_incumbent(self) -> bool:
        """Whether what is in charge already reaches the target, so that nothing need be learned."""
        supervisor = self._supervisor
        if supervisor.best:
            self._remembered.extend(supervisor.best.evidence.returns)
        elif not supervisor.follows_baseline:
            return False
        if self._core.sensors.remembers and not self._core.steps:
            self._practise(self._driver.width)  # Rate limits allow no move until a step has been timed.
        incumbent = Candidate(supervisor.best.policy if supervisor.best else supervisor.baseline)
        verified = bool(self._verify(incumbent, self._budget / 2)[0])
        if verified and supervisor.best:
            self._keep(incumbent, [incumbent])
        elif verified:
            supervisor.baseline_evidence = Evaluation.of(incumbent.episodes)
        return verified

    def _check(self) -> bool:
        """Whether the latest policy reaches the target. It takes charge only if it is also the best."""
        candidate, best = Candidate(self._core.freeze()), self._supervisor.best
        verdict, judge = self._verify(candidate, self._budget)
        self._next_check = int(self._practised * SCHEDULE.check_growth) + self._driver.width
        if verdict is False:
            return False
        gain = judge.duel(candidate, Candidate(best.policy), len(candidate.episodes)) if best else None
        if (best and (gain is None or gain.mean < 0)) or not self._beats_baseline(candidate, judge):
            return bool(verdict) and self._check_incumbent()
        self._keep(candidate, [candidate])
        return bool(verdict)

    def _verify(self, candidate: Candidate, deadline: float) -> tuple[bool | None, Judge]:
        """On the episodes that `evaluate` plays. Endless ones are costly, so a short one is tried first."""
        assert self._target is not None
        judge, driver = self._judge(deadline), self._driver
        if not driver.limit and judge.play(candidate) and not all(each.ended for each in candidate.episodes):
            cost = driver.width * LONGEST_UNDECLARED + SELECTION.least_episodes * NO_LIMIT_CUTOFF
            if candidate.returns().mean() < min(0.0, self._target) or driver.steps + cost > deadline:
                return False, judge
            candidate.episodes.clear()
        judge.cutoff = driver.limit
        worst, allowed = min(self._remembered, default=math.inf), SCHEDULE.proof_share * self._core.steps
        verdict = judge.verify(candidate, self._target, worst, allowed)
        if not verdict and candidate.episodes:
            self._remembered.append(candidate.returns().min())
        return verdict, judge

    def _keep(self, winner: Candidate, field: list[Candidate]) -> None:
        self._supervisor.keep(
            Best(winner.policy, evidence_for(winner, field, self._recent), self._core.steps)
        )

    def _cutoff(self) -> int:
        """The longest that an episode of a race may run. An endless one must leave steps for the others."""
        if self._driver.limit:
            return self._driver.limit
        longest = NO_LIMIT_CUTOFF * self._core.hold
        ends_by_itself = SCHEDULE.cutoff_lengths * self._episode_steps if self._episode_steps < longest else 0
        affordable = self._budget / (SCHEDULE.cut_episodes * self._driver.width)
        return int(min(longest, max(SCHEDULE.shortest_cutoff, affordable, ends_by_itself)))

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
            totals = driver.train(self._core, steps, self._supervisor if self._supervisor.guards else None)
            self._practised += driver.steps - before
            if totals and math.isnan(self._first_return):
                self._first_return = float(np.mean(totals[: SCHEDULE.first_episodes]))
            self._recent.extend(totals)
            self._remembered.extend(totals)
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
        if not self.run.history or now.steps >= SCHEDULE.history_growth * self.run.history[-1].steps:
            self.run.history.append(now)
        self._progress(now)
