"""Improving a tree's weights and thresholds on the return itself, by an evolution strategy.

Each trial is a pair of opposite changes, played from the same seed so that most of the luck cancels.
"""

from typing import NamedTuple

import numpy as np

from dynamatch.deploy.search.arena import Arena
from dynamatch.deploy.search.tidying import pivot
from dynamatch.deploy.tree import Branch, Condition, Path, Tree, visits

_PAIRS = 8  # In a generation.
_WIDEST, _LAST_WIDEST = 0.33, 0.17  # The size of the changes tried, at most: at the start, and at the end.
_BEARABLE = 1.5  # Changes shrink while they cost more than this many deviations of the first tree's return.
_SHRINK, _GROW = 0.75, 1.1
# If even changes this much smaller do badly, the search has strayed. It starts again, with shorter steps.
_LOST, _CAUTION = 0.2, 0.4
_RATE = 0.9
_OUTLIER = 2.0  # In typical leads. One crash must not decide a generation.
_PATIENCE = 3  # Generations in which no change made any difference.
_SNAPSHOTS = 4


class _Handle(NamedTuple):
    """How one test's numbers respond to its share of a change."""

    first: int  # In the change: one entry for the threshold, and then one for each weight.
    centre: np.ndarray
    shift: float
    tilts: np.ndarray


class Variations:
    """Trees of one shape, as vectors in which a change of 1 moves a boundary by the spread of its points."""

    def __init__(self, tree: Tree, points: np.ndarray) -> None:
        self._tree, self._handles, self.size = tree, dict[Path, _Handle](), 0
        for path, node, rows in visits(tree, points):
            if isinstance(node, Branch) and len(rows) > 1:
                condition, reached = node.condition, points[rows]
                shift = condition.sums(reached).std()
                spreads = reached[:, condition.sensors].std(axis=0)
                tilts = shift / np.where(spreads > 0, spreads, np.inf) * (len(spreads) > 1)
                self._handles[path] = _Handle(self.size, pivot(condition, reached), shift, tilts)
                self.size += 1 + len(tilts)

    def tree(self, change: np.ndarray) -> Tree:
        """The tree that a (size,) vector stands for."""
        return self._changed(self._tree, (), change)

    def _changed(self, tree: Tree, path: Path, change: np.ndarray) -> Tree:
        if not isinstance(tree, Branch) or path not in self._handles:
            return tree
        (first, centre, shift, tilts), (sensors, weights, threshold) = self._handles[path], tree.condition
        tilt = tilts * change[first + 1 : first + 1 + len(tilts)]
        threshold += shift * change[first] + tilt @ centre
        return Branch(
            Condition(sensors, tuple((tilt + weights).tolist()), threshold),
            self._changed(tree.below, (*path, False), change),
            self._changed(tree.above, (*path, True), change),
        )


def evolve(tree: Tree, points: np.ndarray, arena: Arena, until: float) -> list[Tree]:
    """The trees that the search passed through, latest first. `points` are some that the tree visits."""
    variations, first, judge = (
        Variations(tree, points),
        arena.enter(tree),
        arena.judge(arena.share(0.05, until)),
    )
    while variations.size and len(first.episodes) < 3 * _PAIRS and judge.play(first):
        pass
    floor = first.returns().mean() - _BEARABLE * first.returns().std() if first.episodes else -np.inf
    centre, path, caution = np.zeros(variations.size), [], 1.0
    start, size, typical, idle = arena.steps, _WIDEST, 0.0, 0
    while variations.size and idle < _PATIENCE:
        changes = size * arena.rng.standard_normal((_PAIRS, variations.size))
        returns = _play_pairs(variations, centre, changes, arena, until)
        if returns is None:
            break
        leads = returns[:, 0] - returns[:, 1]
        idle = 0 if leads.any() else idle + 1
        if leads.any():
            typical = 0.8 * (typical or np.abs(leads).mean()) + 0.2 * np.abs(leads).mean()
            centre = centre + _RATE * np.clip(leads / typical, -_OUTLIER, _OUTLIER) @ changes / _PAIRS
            path.append(centre)
        widest = caution * np.interp(arena.steps, [start, until], [_WIDEST, _LAST_WIDEST])
        size = min(widest, size * (_SHRINK if returns.mean() < floor else _GROW))
        if size < _LOST * widest:
            centre, path, caution = np.zeros(variations.size), [], caution * _CAUTION
            size = _CAUTION * widest
    return _snapshots(variations, path)


def _play_pairs(
    variations: Variations, centre: np.ndarray, changes: np.ndarray, arena: Arena, until: float
) -> np.ndarray | None:
    """(pairs, 2): the return with each change and with its opposite. None if the steps ran out."""
    returns = []
    for change in changes:
        rivals = [arena.enter(variations.tree(each)) for each in (centre + change, centre - change)]
        if not all(map(arena.judge(until).play, rivals)):
            return None
        returns.append([each.returns().mean() for each in rivals])
    return np.array(returns)


def _snapshots(variations: Variations, path: list[np.ndarray]) -> list[Tree]:
    """Averages over stretches of the path, which are steadier than its points."""
    if not path:
        return []
    stretches = np.array_split(np.array(path), min(_SNAPSHOTS, len(path)))
    return [variations.tree(each) for each in [path[-1], *(each.mean(axis=0) for each in stretches[:0:-1])]]
