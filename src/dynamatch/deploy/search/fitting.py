"""Fitting a tree of a given size to the costs of each action at some points.

Greedy growth cannot see past one test, so the tree is grown too large, each test is fitted again in the
light of the subtrees below it (tree alternating optimisation), and the least useful parts are cut away.
"""

import itertools
import math

import numpy as np

from dynamatch.deploy.search.conditions import best_cut, directions, separations
from dynamatch.deploy.tree import (
    MAX_DEPTH,
    Branch,
    Condition,
    Leaf,
    Path,
    Tree,
    count_leaves,
    grafted,
    visits,
)

_TERM_PRICE = 0.002  # A term must save this share of the cost that the tree is left with.
_LEAST_POINTS = 4
_SPLIT_POINTS = 1000


class Fitter:
    """`costs` is (n, levels): what each choice loses at each of the (n, sensors) `points`."""

    def __init__(
        self, points: np.ndarray, costs: np.ndarray, heads: np.ndarray, terms: int, rng: np.random.Generator
    ) -> None:
        self._points, self._costs, self._terms, self._rng = points, costs, terms, rng
        self._heads = list(itertools.pairwise(heads.tolist()))

    def fit(self, leaves: int, start: Tree | None = None) -> Tree:
        """A tree with `leaves` at most. From a `start`, the result is a variation on it."""
        everything = np.arange(len(self._points))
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
            return sum(self._costs[:, level][rows] for level in tree)  # type: ignore[return-value]
        passed = tree.condition.holds(self._points.take(rows, axis=0))
        losses = np.empty(len(rows))
        losses[passed] = self._losses(tree.above, rows[passed])
        losses[~passed] = self._losses(tree.below, rows[~passed])
        return losses

    def _best_leaf(self, rows: np.ndarray) -> Leaf:
        totals = self._costs.take(rows, axis=0).sum(axis=0)
        return tuple(first + int(totals[first:end].argmin()) for first, end in self._heads)

    def _grow(self, tree: Tree, leaves: int) -> Tree:
        """Split the leaves that gain most, with some luck so that each fit tries something new."""
        offers = {
            path: self._offer(path, rows)
            for path, node, rows in visits(tree, self._points)
            if not isinstance(node, Branch)
        }
        while len(offers) < leaves:
            path = max(offers, key=lambda each: offers[each][0])
            _, condition, rows = offers.pop(path)
            if condition is None:
                break
            passed = condition.holds(self._points[rows])
            sides = {False: rows[~passed], True: rows[passed]}
            tree = grafted(tree, path, Branch(condition, *map(self._best_leaf, sides.values())))
            offers |= {(*path, side): self._offer((*path, side), reached) for side, reached in sides.items()}
        return tree

    def _offer(self, path: Path, rows: np.ndarray) -> tuple[float, Condition | None, np.ndarray]:
        """A leaf's best split. The variance of costs explained looks further ahead than the cost saved."""
        if len(path) >= MAX_DEPTH or len(rows) < _LEAST_POINTS:
            return 0.0, None, rows
        leaf = self._best_leaf(rows)
        sample = rows[:: math.ceil(len(rows) / _SPLIT_POINTS)]
        points, costs = self._points[sample], self._costs[sample]
        gains = np.hstack(
            [
                costs[:, [level]] - costs[:, first:end]
                for level, (first, end) in zip(leaf, self._heads, strict=True)
            ]
        )
        promise = np.maximum(gains, 0).sum(axis=0)
        if not promise.any():
            return 0.0, None, rows
        tries = [(np.array([sensor]), np.ones(1)) for sensor in range(points.shape[1])]
        if self._terms > 1:
            rival = self._rng.choice(len(promise), p=promise**2 / (promise**2).sum())
            tries += directions(points, gains[:, rival], self._terms)[:1]
        centred = np.sqrt(costs) - np.sqrt(costs).mean(axis=0)
        best, condition = 0.0, None
        for sensors, weights in tries:
            sums = points[:, sensors] @ weights
            explained, threshold = best_cut(sums, np.argsort(sums), centred)
            if (explained := explained * self._rng.lognormal(0, 0.3)) > best:
                best, condition = (
                    explained,
                    Condition(tuple(sensors.tolist()), tuple(weights.tolist()), threshold),
                )
        return math.sqrt(best * promise.max()) * len(rows) / len(sample), condition, rows

    def _settle(self, tree: Tree) -> Tree:
        return self._refit(tree, np.arange(len(self._points)), _TERM_PRICE * self.cost(tree))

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
