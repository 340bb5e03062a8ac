"""Where trees are tried out: an env, and a budget of its steps."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dynamatch.deploy.small_tree import tree_policy
from dynamatch.deploy.tree import Tree
from dynamatch.deploy.watching import Watched, stepwise
from dynamatch.learning.drivers.driver import Driver
from dynamatch.learning.policy import Policy
from dynamatch.learning.selection import Candidate, Judge

DUEL_EPISODES = 200


class Arena:
    """Plays episodes of up to `cutoff` steps. Each method takes the count of steps at which it must stop."""

    def __init__(
        self,
        driver: Driver,
        teacher: Policy,
        cutoff: int,
        rng: np.random.Generator,
        report: Callable[[int], Any],
    ) -> None:
        self.driver, self.teacher, self.cutoff, self.rng = driver, teacher, cutoff, rng
        self._report = lambda: report(driver.steps)

    @property
    def steps(self) -> int:
        """The env steps taken so far."""
        return self.driver.steps

    def share(self, share: float, until: float) -> float:
        """The count of steps once this share of those left has been used."""
        return self.steps + share * (until - self.steps)

    def enter(self, tree: Tree) -> Candidate:
        """A tree, ready to play."""
        return Candidate(tree_policy(tree, self.teacher.sensors, self.teacher.actions))

    def judge(self, until: float) -> Judge:
        """A judge with episodes that nobody has played yet."""
        return Judge(self.driver, until, self.cutoff, math.inf, int(self.rng.integers(2**30)), self._report)

    def race(self, trees: list[Tree], until: float) -> Tree:
        """The tree with the best return. An earlier one wins a tie."""
        entries = {self.enter(tree): tree for tree in dict.fromkeys(trees)}
        return entries[self.judge(until).race(list(entries))] if len(entries) > 1 else trees[0]

    def duel(self, tree: Tree, until: float) -> tuple[Candidate, Candidate]:
        """The tree and the teacher, after playing the same new episodes."""
        rivals, judge = (self.enter(tree), Candidate(self.teacher)), self.judge(until)
        while len(rivals[1].episodes) < DUEL_EPISODES and all(map(judge.play, rivals)):
            pass
        del rivals[0].episodes[len(rivals[1].episodes) :]
        return rivals

    def visit(self, policy: Policy, count: float, until: float) -> np.ndarray:
        """(n, sensors): the points of new episodes, until there are `count` of them."""
        seen = [np.empty((0, policy.sensors.size))]
        candidate = Candidate(Watched(policy, seen.append))
        with stepwise(self.driver) as driver:
            judge, end = dataclasses.replace(self.judge(until), driver=driver), driver.steps + count
            while driver.steps < end and judge.play(candidate):
                pass
        return np.vstack(seen)
