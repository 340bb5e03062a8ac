"""Trying trees out on an env, within a budget of its steps."""

import math
from collections.abc import Callable

import numpy as np

from dynamatch.deploy.search.tuning import BUDGET, IMITATION
from dynamatch.deploy.small_tree import TreePolicy
from dynamatch.deploy.teacher import Steps, Teacher
from dynamatch.deploy.tree import Tree
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Driver
from dynamatch.learning.evaluation import Candidate
from dynamatch.learning.selection import Judge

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

    def race(self, trees: list[Tree], until: float) -> Tree:
        """The tree with the best return. The first is kept unless another is clearly better."""
        entries = {self.candidate(tree): tree for tree in dict.fromkeys(trees)}
        next(iter(entries)).proven = True
        return entries[self.judge(until).race(list(entries))] if len(entries) > 1 else trees[0]

    def compare(self, tree: Tree, until: float) -> tuple[Candidate, Candidate]:
        """The tree and the teacher, after playing the same new episodes."""
        rivals, judge = (self.candidate(tree), Candidate(self.teacher.controller)), self.judge(until)
        while len(rivals[1].episodes) < BUDGET.comparison_episodes and all(map(judge.play, rivals)):
            pass
        del rivals[0].episodes[len(rivals[1].episodes) :]
        return rivals

    def visit(self, tree: Tree, steps: float, until: float, most: int) -> Steps:
        """A sample of the states in a tree's new episodes, once those add up to `steps`."""
        room = min(_MOST_NOTED, max(0, int(steps)) + self.cutoff * self.driver.width)
        candidate = Candidate(self.blank.with_tree(tree, room))
        judge, end = self.judge(until), self.steps + steps
        while self.steps < end and judge.play(candidate):
            pass
        walker = candidate.policy.data
        # A vector env's episodes are noted all mixed up, so its states count alike.
        chances = _chances(candidate)[:room] if self.driver.width == 1 else np.ones(walker.noted[0])
        # A weighted sample without replacement: each state draws a waiting time, and the shortest win.
        rows = np.argsort(self.rng.exponential(size=len(chances)) / chances)[:most]
        return self.teacher.steps(walker.points[rows], walker.masks[rows])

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


def _chances(candidate: Candidate) -> np.ndarray:
    """A weight for each state in the order played. Bad episodes count most, however soon they end."""
    totals, lengths = candidate.returns(), np.array([each.steps for each in candidate.episodes], int)
    badness = 1 - np.searchsorted(np.sort(totals), totals) / max(1, len(totals))
    return np.repeat((IMITATION.least_chance + badness**IMITATION.emphasis) / lengths, lengths)
