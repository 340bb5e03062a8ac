"""Fitting a tree of a given size to an objective.

Greedy growth cannot see past one test, so the tree is grown too large, each test is fitted again in the light
of the subtrees below it, and the least useful parts are cut away. The middle step is tree alternating
optimisation: Carreira-Perpinan and Tavallali (2018), "Alternating optimization of decision trees".
"""

import math
from collections.abc import Iterator

import numpy as np

from dynamatch.deploy.search.conditions import best_cuts, separations
from dynamatch.deploy.search.leaves import Objective
from dynamatch.deploy.search.logistic import directions
from dynamatch.deploy.search.tuning import ALTERNATION
from dynamatch.deploy.tree import MAX_DEPTH, Branch, Condition, Path, Tree, count_leaves, grafted, subset

_KEPT_LOSSES = 1024  # Subtrees, which is more than the largest tree has while it is grown.


class Fitter:
    """Fits trees whose tests read up to `terms` sensors each.

    Each test and subtree is worked out once, at all the points, since the same ones are asked about often.
    """

    def __init__(self, objective: Objective, terms: int, rng: np.random.Generator) -> None:
        self._objective, self._terms, self._rng = objective, terms, rng
        self._points, self._best_leaf = objective.points, objective.best_leaf
        self._everything = np.arange(len(self._points))
        self._known_tests: dict[Condition, np.ndarray] = {}
        self._known_losses: dict[Tree, np.ndarray] = {}

    def fit(self, leaves: int, start: Tree | None = None) -> Tree:
        """A tree with `leaves` at most. From a `start`, the result is a variation on it."""
        if leaves == 1:
            return self._best_leaf(self._everything)
        tree = self._refit(start, self._everything, 0.0) if start else self._best_leaf(self._everything)
        for size in [] if start else [leaves // 2, leaves]:
            tree = self.settle(self._grow(tree, size))
        tree = self.settle(self._grow(tree, max(leaves, count_leaves(tree)) + 2 + leaves // 2))
        while (excess := count_leaves(tree) - leaves) > 0:
            tree = self.settle(self._prune(tree, leaves + excess // 3))
        return tree

    def settle(self, tree: Tree) -> Tree:
        """One pass of alternating optimisation."""
        return self._refit(tree, self._everything, ALTERNATION.term_price * self.cost(tree))

    def cost(self, tree: Tree) -> float:
        """What a tree loses over all the points."""
        return float(self._losses(tree).sum())

    def _passes(self, condition: Condition) -> np.ndarray:
        if (passed := self._known_tests.get(condition)) is None:
            passed = self._known_tests[condition] = condition.holds(self._points)
        return passed

    def _losses(self, tree: Tree) -> np.ndarray:
        if (losses := self._known_losses.get(tree)) is None:
            if isinstance(tree, Branch):
                below = self._losses(tree.below)
                losses = np.where(self._passes(tree.condition), self._losses(tree.above), below)
            else:
                losses = self._objective.losses(tree)
            if len(self._known_losses) >= _KEPT_LOSSES:
                self._known_losses, self._known_tests = {}, {}
            self._known_losses[tree] = losses
        return losses

    def _sides(self, condition: Condition, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        passed = self._passes(condition).take(rows)
        return rows.compress(~passed), rows.compress(passed)

    def _visits(
        self, tree: Tree, rows: np.ndarray, path: Path = ()
    ) -> Iterator[tuple[Path, Tree, np.ndarray]]:
        yield path, tree, rows
        if isinstance(tree, Branch):
            below, above = self._sides(tree.condition, rows)
            yield from self._visits(tree.above, above, (*path, True))
            yield from self._visits(tree.below, below, (*path, False))

    def _grow(self, tree: Tree, leaves: int) -> Tree:
        """Split the leaves that gain most."""
        offers: dict[Path, tuple[float, Condition | None, np.ndarray]] = {}
        new = [each for each in self._visits(tree, self._everything) if not isinstance(each[1], Branch)]
        while len(offers) + len(new) < leaves:
            offers |= {path: self._offer(path, leaf, rows) for path, leaf, rows in new}
            path = max(offers, key=lambda each: offers[each][0])
            _, condition, rows = offers.pop(path)
            if condition is None:
                break
            sides = zip((False, True), self._sides(condition, rows), strict=True)
            new = [((*path, side), self._best_leaf(reached), reached) for side, reached in sides]
            tree = grafted(tree, path, Branch(condition, new[0][1], new[1][1]))
        return tree

    def _offer(self, path: Path, leaf: Tree, rows: np.ndarray) -> tuple[float, Condition | None, np.ndarray]:
        """A leaf's best split, with its worth."""
        if len(path) >= MAX_DEPTH or len(rows) < ALTERNATION.least_points:
            return 0.0, None, rows
        sample = rows[:: math.ceil(len(rows) / ALTERNATION.split_points)]
        points, (gains, signals) = subset(self._points, sample), self._objective.prospects(leaf, sample)
        promise = np.maximum(gains, 0).sum(axis=0)
        if not promise.any():
            return 0.0, None, rows
        tries, sums = np.eye(points.shape[1]), points.T
        if self._terms > 1:
            rival = (promise**2 / self._rng.exponential(size=len(promise))).argmax()  # A weighted draw.
            slanted = directions(points, gains[:, rival], range(self._terms, self._terms + 1))
            tries, sums = np.concatenate([tries, slanted]), np.concatenate([sums, slanted @ sums])
        explained, thresholds = best_cuts(np.ascontiguousarray(sums), signals)
        worths = explained * self._rng.lognormal(0, ALTERNATION.luck, len(tries))
        best = worths.argmax()
        condition = Condition.of(tries[best], thresholds[best])
        if not (worths[best] > 0 and 0 < np.count_nonzero(condition.holds(points)) < len(points)):
            return 0.0, None, rows  # The sums differed only by rounding.
        return math.sqrt(worths[best] * promise.max()) * len(rows) / len(sample), condition, rows

    def _refit(self, tree: Tree, rows: np.ndarray, price: float) -> Tree:
        """Give each test the points that its two subtrees serve best, from the root down."""
        if not isinstance(tree, Branch):
            return self._best_leaf(rows)
        gains = self._losses(tree.below) - self._losses(tree.above)
        caring = rows.compress(gains.take(rows) != 0)
        gains = gains.take(caring)
        tries = [(gains @ self._passes(tree.condition).take(caring), tree.condition)]
        tries += separations(subset(self._points, caring), gains, self._terms)
        _, condition = max(tries, key=lambda each: each[0] - price * len(each[1].sensors))
        failed, passed = self._sides(condition, rows)
        if not (len(failed) and len(passed)):
            return self._refit(tree.above if len(passed) else tree.below, rows, price)
        below, above = self._refit(tree.below, failed, price), self._refit(tree.above, passed, price)
        return below if below == above else Branch(condition, below, above)

    def _prune(self, tree: Tree, leaves: int) -> Tree:
        """Put one side of a test in the test's place, where that costs least for each leaf that it saves."""
        known: dict[tuple[Branch, int], tuple[float, Tree]] = {}
        while (excess := count_leaves(tree) - leaves) > 0:
            cuts = []
            for path, node, rows in self._visits(tree, self._everything):
                if isinstance(node, Branch):
                    if (key := (node, len(rows))) not in known:
                        known[key] = self._cheapest_cut(node, rows, excess)
                    cuts.append((*known[key], path))
            _, remainder, path = min(cuts, key=lambda cut: cut[0])
            tree = grafted(tree, path, remainder)
        return tree

    def _cheapest_cut(self, node: Branch, rows: np.ndarray, excess: int) -> tuple[float, Tree]:
        now, size = self._losses(node).take(rows).sum(), count_leaves(node)
        cuts = [
            ((self._losses(side).take(rows).sum() - now) / min(excess, size - count_leaves(side)), side)
            for side in (node.below, node.above)
        ]
        return min(cuts, key=lambda cut: cut[0])
