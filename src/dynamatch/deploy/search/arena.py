"""Where trees are tried out: an env, and a budget of its steps."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dynamatch.deploy.kernels import new_walker
from dynamatch.deploy.small_tree import tree_policy
from dynamatch.deploy.tree import Tree
from dynamatch.deploy.watching import Watched, stepwise
from dynamatch.learning.drivers.driver import Driver, Episode
from dynamatch.learning.policy import Policy
from dynamatch.learning.selection import Candidate, Judge

DUEL_EPISODES = 200
_MOST_POINTS = 500_000
_LEAST_CHANCE, _EMPHASIS = 0.2, 3  # The worst episode gives six times as many points as the best.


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
        self._blank = tree_policy((0,), teacher.sensors, teacher.actions)

    @property
    def steps(self) -> int:
        """The env steps taken so far."""
        return self.driver.steps

    def share(self, share: float, until: float) -> float:
        """The count of steps once this share of those left has been used."""
        return self.steps + share * (until - self.steps)

    def enter(self, tree: Tree, room: int = 0) -> Candidate:
        """A tree, ready to play, and to note this many points."""
        return Candidate(self._blank.with_data(new_walker(tree, self.teacher.sensors.size, room)))

    def judge(self, until: float) -> Judge:
        """A judge with episodes that nobody has played yet."""
        return Judge(self.driver, until, self.cutoff, math.inf, int(self.rng.integers(2**30)), self._report)

    def race(self, trees: list[Tree], until: float) -> Tree:
        """The tree with the best return. The first is kept unless another is clearly better."""
        entries = {self.enter(tree): tree for tree in dict.fromkeys(trees)}
        next(iter(entries)).proven = True
        return entries[self.judge(until).race(list(entries))] if len(entries) > 1 else trees[0]

    def duel(self, tree: Tree, until: float) -> tuple[Candidate, Candidate]:
        """The tree and the teacher, after playing the same new episodes."""
        rivals, judge = (self.enter(tree), Candidate(self.teacher)), self.judge(until)
        while len(rivals[1].episodes) < DUEL_EPISODES and all(map(judge.play, rivals)):
            pass
        del rivals[0].episodes[len(rivals[1].episodes) :]
        return rivals

    def visit(self, tree: Tree, steps: float, until: float, count: int) -> np.ndarray:
        """(n, sensors): up to `count` points from a tree's new episodes, once those add up to `steps`."""
        room = min(_MOST_POINTS, max(0, int(steps)) + self.cutoff * self.driver.width)
        candidate = self.enter(tree, room)
        _play_for(self.judge(until), candidate, steps)
        chances = _chances(candidate.episodes, self.driver.width)[:room]
        # A weighted sample without replacement: each point draws a waiting time, and the shortest win.
        rows = np.flatnonzero(chances)
        order = np.argsort(self.rng.exponential(size=len(rows)) / chances[rows])
        return candidate.policy.data.trail[rows[order[:count]]]

    def watch_teacher(self, steps: float, until: float) -> np.ndarray:
        """(n, sensors): all the points of the teacher's new episodes."""
        seen = [np.empty((0, self.teacher.sensors.size))]
        with stepwise(self.driver) as driver:
            judge = dataclasses.replace(self.judge(until), driver=driver)
            _play_for(judge, Candidate(Watched(self.teacher, seen.append)), steps)
        return np.vstack(seen)


def _chances(episodes: list[Episode], width: int) -> np.ndarray:
    """A weight for each point in the order played. Bad episodes count most, however soon they end."""
    totals = np.array([each.total for each in episodes])
    lengths = np.array([each.steps for each in episodes])
    badness = 1 - np.searchsorted(np.sort(totals), totals) / max(1, len(totals))
    weights = (_LEAST_CHANCE + badness**_EMPHASIS) / lengths
    waves = zip(weights.reshape(-1, width), lengths.reshape(-1, width), strict=True)
    return np.concatenate(
        [[], *((weight * (np.arange(length.max())[:, None] < length)).ravel() for weight, length in waves)]
    )


def _play_for(judge: Judge, candidate: Candidate, steps: float) -> None:
    end = judge.driver.steps + steps
    while judge.driver.steps < end and judge.play(candidate):
        pass
