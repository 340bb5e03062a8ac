"""Trying trees out on an env, within a budget of its steps."""

import math
from collections.abc import Callable

import numpy as np

from dynamatch.deploy.search.tuning import ACCEPTANCE, BUDGET, IMITATION
from dynamatch.deploy.small_tree import TreePolicy
from dynamatch.deploy.teacher import Steps, Teacher
from dynamatch.deploy.tree import Tree
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Driver
from dynamatch.learning.evaluation import Candidate
from dynamatch.learning.returns import Evaluation
from dynamatch.learning.selection import Judge, lead

_MOST_NOTED = 500_000


class Evaluator:
    """Plays episodes of up to `cutoff` steps. Each method takes the count of steps at which it must stop."""

    blank: TreePolicy  # Any tree with the right origin. That is only known once the teacher has played.

    def __init__(
        self,
        driver: Driver,
        teacher: Teacher,
        budget: int,
        rng: np.random.Generator,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        self.driver, self.teacher, self.rng = driver, teacher, rng
        longest = max(BUDGET.least_cutoff, budget // BUDGET.least_episodes)
        self.cutoff = driver.limit or min(NO_LIMIT_CUTOFF, longest)
        self.indifference = 0.0  # In units of return: a difference that is not worth any steps,
        self.teacher_return = math.inf  # and what the teacher earns. Both are set once they are known.
        self._report = lambda: progress(driver.steps, budget) if progress else None

    @property
    def steps(self) -> int:
        """The env steps taken so far."""
        return self.driver.steps

    def share(self, share: float, until: float) -> float:
        """The count of steps once this share of those left has been used."""
        return self.steps + share * (until - self.steps)

    def candidate(self, tree: Tree) -> Candidate:
        """A tree, ready to play."""
        return Candidate(self.blank.with_tree(tree))

    def judge(self, until: float) -> Judge:
        """A judge with episodes that nobody has played yet."""
        return Judge(self.driver, until, self.cutoff, math.inf, int(self.rng.integers(2**30)), self._report)

    def race(self, trees: list[Tree], until: float, is_final: bool = True) -> Tree:
        """The tree with the best return, by successive halving. The first wins unless clearly beaten.

        A final race is run in full, as a few good episodes say nothing of a tree's rarer failures.
        """
        entries = {self.candidate(tree): tree for tree in dict.fromkeys(trees)}
        field, judge = list(entries), self.judge(until)
        field[0].proven = True
        field = field if is_final else self._contenders(field, judge)
        return entries[judge.race(field) if len(field) > 1 else field[0]]

    def compare(
        self, tree: Tree, until: float, is_settled: Callable[[Candidate, Candidate], bool] | None = None
    ) -> tuple[Candidate, Candidate]:
        """The tree and the teacher, on the same new episodes. By default, until both returns are known."""
        rivals, judge = (self.candidate(tree), Candidate(self.teacher.controller)), self.judge(until)
        is_settled, look = is_settled or self._are_measured, BUDGET.first_episodes
        while (count := len(rivals[1].episodes)) < BUDGET.comparison_episodes:
            if count >= look:
                if is_settled(*rivals):
                    break
                look += BUDGET.first_episodes
            if not all(map(judge.play, rivals)):
                break
        del rivals[0].episodes[len(rivals[1].episodes) :]
        return rivals

    def always_earns(self, tree: Tree, least: float, enough: float, until: float) -> bool:
        """Whether no new episode falls below `least`, by the time that the steps reach `enough`."""
        candidate, judge = self.candidate(tree), self.judge(until)
        while judge.play(candidate) and candidate.returns().min() >= least:
            count = len(candidate.episodes)
            if count >= (BUDGET.sure_episodes if self.steps >= enough else BUDGET.comparison_episodes):
                return True
        return False

    def visit(self, tree: Tree, steps: float, until: float, most: int) -> tuple[Steps, bool]:
        """A sample of the states in a tree's next `steps`, and whether it equalled the teacher there."""
        room = min(_MOST_NOTED, max(0, int(steps)) + self.cutoff * self.driver.width)
        candidate = Candidate(self.blank.with_tree(tree, room))
        judge, end = self.judge(until), self.steps + steps
        while self.steps < end and judge.play(candidate):
            pass
        walker, returns = candidate.policy.data, candidate.returns()
        # A vector env's episodes are noted all mixed up, so its states count alike.
        chances = _chances(candidate)[:room] if self.driver.width == 1 else np.ones(walker.noted[0])
        # A weighted sample without replacement: each state draws a waiting time, and the shortest win.
        rows = np.argsort(self.rng.exponential(size=len(chances)) / chances)[:most]
        is_equal = len(returns) > 1 and returns.mean() >= self.teacher_return - self.indifference
        return self.teacher.steps(walker.points[rows], walker.masks[rows]), bool(is_equal)

    def demonstrate(self, steps: float, until: float, most: int) -> Steps:
        """A sample of the steps in the teacher's new episodes, once those add up to `steps`."""
        teacher, end, width = self.teacher, self.steps + steps, self.driver.width
        seen = [teacher.steps(np.empty((0, teacher.sensors.size)))]
        while self.steps < end and (length := int(min(self.cutoff, (until - self.steps) / width))) > 0:
            seed = int(self.rng.integers(2**30))
            self.driver.play(
                teacher.controller, seed, length, math.inf, lambda *step: seen.append(teacher.steps(*step))
            )
            self._report()
        return Steps.joined(seen).sample(most, self.rng)

    def _contenders(self, field: list[Candidate], judge: Judge) -> list[Candidate]:
        """Drop those that surely cannot beat the leader by enough to matter (Maron and Moore, 1994).

        This stops short of the episodes that halving would give them all anyway.
        """
        count, end = BUDGET.first_episodes, self.share(1 / (2 * len(field)), judge.deadline)
        while len(field) > 1 and self.steps < end and count * len(field) <= BUDGET.comparison_episodes:
            while len(field[-1].episodes) < count:
                if not all(map(judge.play, field)):
                    return field
            leader = max(field, key=lambda each: each.returns().sum())
            field = [each for each in field if each is leader or self._may_beat(each, leader)]
            count *= 2
        return field

    def _may_beat(self, rival: Candidate, leader: Candidate) -> bool:
        ahead = lead(rival, leader)
        return ahead.mean + ACCEPTANCE.confidence * ahead.stderr > self.indifference

    def _are_measured(self, *rivals: Candidate) -> bool:
        errors = (Evaluation(each.returns()).stderr for each in rivals)
        enough = len(rivals[-1].episodes) >= BUDGET.sure_episodes
        return enough and ACCEPTANCE.confidence * max(errors) <= self.indifference


def _chances(candidate: Candidate) -> np.ndarray:
    """A weight for each state in the order played. Bad episodes count most, however soon they end."""
    totals, lengths = candidate.returns(), np.array([each.steps for each in candidate.episodes], int)
    badness = 1 - np.searchsorted(np.sort(totals), totals) / max(1, len(totals))
    return np.repeat((IMITATION.least_chance + badness**IMITATION.emphasis) / lengths, lengths)
