"""Fitting a tree of a given size to an objective.

Greedy growth cannot see past one test, so the tree is grown too large, each test is fitted again in the light
of the subtrees below it, and the least useful parts are cut away. The middle step is tree alternating
optimisation: Carreira-Perpinan and Tavallali (2018), "Alternating optimization of decision trees".
"""

import math

import numpy as np

from dynamatch.deploy.search.conditions import best_cut, directions, separations
from dynamatch.deploy.search.leaves import Objective
from dynamatch.deploy.search.tuning import ALTERNATION
from dynamatch.deploy.tree import MAX_DEPTH, Branch, Condition, Path, Tree, count_leaves, grafted, visits


class Fitter:
    """Fits trees whose tests read up to `terms` sensors each."""

    def __init__(self, objective: Objective, terms: int, rng: np.random.Generator) -> None:
        self._objective, self._terms, self._rng = objective, terms, rng
        self._points, self._best_leaf = objective.points, objective.best_leaf

    def fit(self, leaves: int, start: Tree | None = None) -> Tree:
        """A tree with `leaves` at most. From a `start`, the result is a variation on it."""
        everything = np.arange(len(self._points))
        if leaves == 1:
            return self._best_leaf(everything)
        tree = self._refit(start, everything, 0.0) if start else self._best_leaf(everything)
        for size in [] if start else [leaves // 2, leaves]:
            tree = self._settle(self._grow(tree, size))
        tree = self._settle(self._grow(tree, max(leaves, count_leaves(tree)) + 2 + leaves // 2))
        while (excess := count_leaves(tree) - leaves) > 0:
            tree = self._settle(self._prune(tree, leaves + excess // 3))
        return tree

    def cost(self, tree: Tree) -> float:
        """What a tree loses over all the points."""
        return float(self._losses(tree, np.arange(len(self._points))).sum())

    def _losses(self, tree: Tree, rows: np.ndarray) -> np.ndarray:
        if not isinstance(tree, Branch):
            return self._objective.losses(tree, rows)
        passed = tree.condition.holds(self._points.take(rows, axis=0))
        losses = np.empty(len(rows))
        losses[passed] = self._losses(tree.above, rows[passed])
        losses[~passed] = self._losses(tree.below, rows[~passed])
        return losses

    def _grow(self, tree: Tree, leaves: int) -> Tree:
        """Split the leaves that gain most."""
        offers = {
            path: self._offer(path, node, rows)
            for path, node, rows in visits(tree, self._points)
            if not isinstance(node, Branch)
        }
        while len(offers) < leaves:
            path = max(offers, key=lambda each: offers[each][0])
            _, condition, rows = offers.pop(path)
            if condition is None:
                break
            passed = condition.holds(self._points[rows])
            sides = rows[~passed], rows[passed]
            children = [self._best_leaf(reached) for reached in sides]
            tree = grafted(tree, path, Branch(condition, *children))
            for side in (False, True):
                offers[(*path, side)] = self._offer((*path, side), children[side], sides[side])
        return tree

    def _offer(self, path: Path, leaf: Tree, rows: np.ndarray) -> tuple[float, Condition | None, np.ndarray]:
        """A leaf's best split, with its worth."""
        if len(path) >= MAX_DEPTH or len(rows) < ALTERNATION.least_points:
            return 0.0, None, rows
        sample = rows[:: math.ceil(len(rows) / ALTERNATION.split_points)]
        points, (gains, signals) = self._points[sample], self._objective.prospects(leaf, sample)
        promise = np.maximum(gains, 0).sum(axis=0)
        if not promise.any():
            return 0.0, None, rows
        tries = [(np.array([sensor]), np.ones(1)) for sensor in range(points.shape[1])]
        if self._terms > 1:
            rival = self._rng.choice(len(promise), p=promise**2 / (promise**2).sum())
            tries += directions(points, gains[:, rival], self._terms)[:1]
        best, condition = 0.0, None
        for sensors, weights in tries:
            sums = points[:, sensors] @ weights
            explained, threshold = best_cut(sums, np.argsort(sums), signals)
            if (worth := explained * self._rng.lognormal(0, ALTERNATION.luck)) > best:
                best, condition = (
                    worth,
                    Condition(tuple(sensors.tolist()), tuple(weights.tolist()), threshold),
                )
        if condition is None or np.ptp(condition.holds(self._points[rows]).astype(int)) == 0:
            return 0.0, None, rows  # The sums differed only by rounding.
        return math.sqrt(best * promise.max()) * len(rows) / len(sample), condition, rows

    def _settle(self, tree: Tree) -> Tree:
        return self._refit(tree, np.arange(len(self._points)), ALTERNATION.term_price * self.cost(tree))

    def _refit(self, tree: Tree, rows: np.ndarray, price: float) -> Tree:
        """Give each test the points that its two subtrees serve best, from the root down."""
        if not isinstance(tree, Branch):
            return self._best_leaf(rows)
        points = self._points.take(rows, axis=0)
        gains = self._losses(tree.below, rows) - self._losses(tree.above, rows)
        tries = [(gains[tree.condition.holds(points)].sum(), tree.condition)]
        tries += separations(points, gains, self._terms)
        _, condition = max(tries, key=lambda each: each[0] - price * len(each[1].sensors))
        passed = condition.holds(points)
        if passed.all() or not passed.any():
            return self._refit(tree.above if passed.any() else tree.below, rows, price)
        below, above = (
            self._refit(tree.below, rows[~passed], price),
            self._refit(tree.above, rows[passed], price),
        )
        return below if below == above else Branch(condition, below, above)

    def _prune(self, tree: Tree, leaves: int) -> Tree:
        """Put one side of a test in the test's place, where that costs least for each leaf that it saves."""
        known: dict[tuple[Branch, int], tuple[float, Tree]] = {}
        while (excess := count_leaves(tree) - leaves) > 0:
            cuts = []
            for path, node, rows in visits(tree, self._points):
                if isinstance(node, Branch):
                    if (node, len(rows)) not in known:
                        known[node, len(rows)] = self._cheapest_cut(node, rows, excess)
                    cuts.append((*known[node, len(rows)], path))
            _, remainder, path = min(cuts, key=lambda cut: cut[0])
            tree = grafted(tree, path, remainder)
        return tree

    def _cheapest_cut(self, node: Branch, rows: np.ndarray, excess: int) -> tuple[float, Tree]:
        now, size = self._losses(node, rows).sum(), count_leaves(node)
        cuts = [
            ((self._losses(side, rows).sum() - now) / min(excess, size - count_leaves(side)), side)
            for side in (node.below, node.above)
        ]
        return min(cuts, key=lambda cut: cut[0])
