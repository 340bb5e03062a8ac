"""Improving a tree's numbers on the return itself, by an evolution strategy with antithetic pairs.

The two trees of a pair play from the same seed, so that most of the luck cancels. See Salimans et al. (2017),
"Evolution strategies as a scalable alternative to reinforcement learning".
"""

from typing import NamedTuple

import numpy as np

from dynamatch.deploy.search.evaluation import Evaluator
from dynamatch.deploy.search.tidying import pivot
from dynamatch.deploy.search.tuning import EVOLUTION
from dynamatch.deploy.tree import Branch, Condition, Law, Path, Tree, visits


class _Scales(NamedTuple):
    """How a weighted sum responds to its part of a change: one entry to shift it, and one for each weight."""

    first: int
    centre: np.ndarray  # The weights tilt about this point.
    shift: float
    tilts: np.ndarray

    def changes(self, change: np.ndarray) -> tuple[np.ndarray, float]:
        """What to add to the weights, and to take from the sum."""
        tilt = self.tilts * change[self.first + 1 : self.first + 1 + len(self.tilts)]
        return tilt, self.shift * change[self.first] + tilt @ self.centre


class Variations:
    """Trees of one shape, as vectors in which a change of 1 moves a sum by its spread over the points."""

    def __init__(self, tree: Tree, points: np.ndarray) -> None:
        self._tree, self._scales, self.size = tree, dict[Path, list[_Scales]](), 0
        for path, node, rows in visits(tree, points):
            reached = points[rows]
            if isinstance(node, Branch) and len(rows) > 1:
                test = node.condition
                spreads = reached[:, test.sensors].std(axis=0) * (len(test.sensors) > 1)
                self._add(path, pivot(test, reached), test.sums(reached).std(), spreads)
            elif isinstance(node, Law) and len(rows) > 1:
                for gains, shift in zip(node.gains, node.sums(reached).std(axis=0), strict=True):
                    self._add(path, reached.mean(axis=0), shift, reached.std(axis=0) * np.not_equal(gains, 0))

    def tree(self, change: np.ndarray) -> Tree:
        """The tree that a (size,) vector stands for."""
        return self._changed(self._tree, (), change)

    def _add(self, path: Path, centre: np.ndarray, shift: float, spreads: np.ndarray) -> None:
        tilts = shift / np.where(spreads > 0, spreads, np.inf)
        self._scales.setdefault(path, []).append(_Scales(self.size, centre, shift, tilts))
        self.size += 1 + len(tilts)

    def _changed(self, tree: Tree, path: Path, change: np.ndarray) -> Tree:
        changes = [scales.changes(change) for scales in self._scales.get(path, ())]
        if changes and isinstance(tree, Law):
            tilts, shifts = map(np.array, zip(*changes, strict=True))
            return Law.of(tree.gains + tilts, tree.offsets - shifts)
        if changes and isinstance(tree, Branch):
            (tilt, shift), (sensors, weights, threshold) = changes[0], tree.condition
            return Branch(
                Condition(sensors, tuple((tilt + weights).tolist()), threshold + shift),
                self._changed(tree.below, (*path, False), change),
                self._changed(tree.above, (*path, True), change),
            )
        return tree


def evolve(tree: Tree, points: np.ndarray, evaluator: Evaluator, until: float) -> list[Tree]:
    """The trees that the search passed through, latest first. `points` are some that the tree visits."""
    variations = Variations(tree, points)
    if not variations.size:
        return []
    floor = _bearable_return(tree, evaluator, evaluator.share(EVOLUTION.reference_share, until))
    centre, path, caution = np.zeros(variations.size), [], 1.0
    start, size, typical, idle = evaluator.steps, EVOLUTION.first_size, 0.0, 0
    while idle < EVOLUTION.patience:
        changes = size * evaluator.rng.standard_normal((EVOLUTION.pairs, variations.size))
        returns = _play_pairs(variations, centre, changes, evaluator, until)
        if returns is None:
            break
        leads = returns[:, 0] - returns[:, 1]
        idle = 0 if leads.any() else idle + 1
        if leads.any():
            typical += (EVOLUTION.forgetting if typical else 1.0) * (np.abs(leads).mean() - typical)
            weights = np.clip(leads / typical, -EVOLUTION.outlier, EVOLUTION.outlier)
            centre = centre + EVOLUTION.rate * weights @ changes / EVOLUTION.pairs
            path.append(centre)
        sizes = [EVOLUTION.first_size, EVOLUTION.last_size]
        widest = caution * np.interp(evaluator.steps, [start, until], sizes)
        size = min(widest, size * (EVOLUTION.shrink if returns.mean() < floor else EVOLUTION.grow))
        if size < EVOLUTION.lost * widest:
            centre, path, caution = np.zeros(variations.size), [], caution * EVOLUTION.caution
            size = EVOLUTION.caution * widest
    return _snapshots(variations, path)


def _bearable_return(tree: Tree, evaluator: Evaluator, until: float) -> float:
    first, judge = evaluator.candidate(tree), evaluator.judge(until)
    while len(first.episodes) < EVOLUTION.reference_episodes and judge.play(first):
        pass
    return first.returns().mean() - EVOLUTION.bearable * first.returns().std() if first.episodes else -np.inf


def _play_pairs(
    variations: Variations, centre: np.ndarray, changes: np.ndarray, evaluator: Evaluator, until: float
) -> np.ndarray | None:
    """(pairs, 2): the return with each change and with its opposite. None if the steps ran out."""
    returns = []
    for change in changes:
        rivals = [evaluator.candidate(variations.tree(each)) for each in (centre + change, centre - change)]
        if not all(map(evaluator.judge(until).play, rivals)):
            return None
        returns.append([each.returns().mean() for each in rivals])
    return np.array(returns)


def _snapshots(variations: Variations, path: list[np.ndarray]) -> list[Tree]:
    """Averages over stretches of the path, which are steadier than its points."""
    if not path:
        return []
    stretches = np.array_split(np.array(path), min(EVOLUTION.snapshots, len(path)))
    return [variations.tree(each) for each in [path[-1], *(each.mean(axis=0) for each in stretches[:0:-1])]]
