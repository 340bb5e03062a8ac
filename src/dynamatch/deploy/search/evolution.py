"""Improving a tree's numbers on the return itself, by an evolution strategy with antithetic pairs.

The two trees of a pair play from the same seed, so that most of the luck cancels. See Salimans et al. (2017),
"Evolution strategies as a scalable alternative to reinforcement learning".
"""

import numpy as np

from dynamatch.deploy.search.evaluation import Evaluator
from dynamatch.deploy.search.tidying import pivot, tidied
from dynamatch.deploy.search.tuning import EVOLUTION
from dynamatch.deploy.small_tree import TreePolicy
from dynamatch.deploy.tree import Branch, Condition, Tree, subset, visits, weighted_sums, with_sums
from dynamatch.learning.evaluation import Candidate


class Variations:
    """Trees of one shape, as vectors: an entry that shifts each weighted sum, and then one for each weight.

    A change of 1 moves a sum by its spread over the points that reach it. Weights tilt about a centre.
    """

    def __init__(self, tree: Tree, points: np.ndarray) -> None:
        self._tree, self._sums = tree, weighted_sums(tree)
        reached = {path: (node, subset(points, rows)) for path, node, rows in visits(tree, points)}
        scales = [_scales(each, *reached[path]) for path, each in self._sums]
        self._shifts = np.array([shift for shift, _, _ in scales])
        self._tilts = np.concatenate([[], *(tilts for _, tilts, _ in scales)])
        self._centres = np.concatenate([[], *(centre for _, _, centre in scales)])
        self._owners = np.repeat(np.arange(len(scales)), [len(each.sensors) for _, each in self._sums])
        self._weights = np.concatenate([[], *(each.weights for _, each in self._sums)])
        self._constants = np.array([each.threshold for _, each in self._sums])
        self.size = len(self._shifts) + len(self._tilts) if self._shifts.any() else 0

    def numbers(self, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and constants of a `FlatTree` that each of (..., size) vectors stands for."""
        sums = len(self._shifts)
        tilts = self._tilts * change[..., sums:]
        moves = self._shifts * change[..., :sums]
        np.add.at(moves.T, self._owners, (tilts * self._centres).T)
        return self._weights + tilts, self._constants + moves

    def tree(self, change: np.ndarray) -> Tree:
        """The same, as a tree."""
        weights, constants = self.numbers(change)
        sums = [
            (path, Condition(each.sensors, tuple(weights[self._owners == at].tolist()), float(constants[at])))
            for at, (path, each) in enumerate(self._sums)
        ]
        return with_sums(self._tree, sums)


def _scales(weighted: Condition, node: Tree, points: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """What a change of 1 adds to a constant and to each weight, and what a weight adds to the constant."""
    if len(points) < 2:
        return 0.0, np.zeros(len(weighted.sensors)), np.zeros(len(weighted.sensors))
    shift, readings = weighted.sums(points).std(), points[:, list(weighted.sensors)]
    tilts = shift / np.where(np.ptp(readings, axis=0) > 0, readings.std(axis=0), np.inf)
    if isinstance(node, Branch):
        return shift, tilts * (len(tilts) > 1), pivot(weighted, points)
    return shift, tilts, -readings.mean(axis=0)


def evolve(tree: Tree, points: np.ndarray, evaluator: Evaluator, until: float) -> list[Tree]:
    """The trees that are worth a race, with the likeliest first. `points` are some that the tree visits."""
    variations = Variations(tree, points)
    if not variations.size:
        return [tree]
    first = evaluator.candidate(tree)
    floor = _bearable_return(first, evaluator, evaluator.share(EVOLUTION.reference_share, until))
    plateau = _Plateau(first.returns().max(initial=-np.inf), evaluator, until)
    centre, path, caution = np.zeros(variations.size), [], 1.0
    start, size, typical, idle = evaluator.steps, EVOLUTION.first_size, 0.0, 0
    while idle < EVOLUTION.patience:
        changes = size * evaluator.rng.standard_normal((EVOLUTION.pairs, variations.size))
        returns = _play_pairs(first.policy, variations, centre, changes, evaluator, until)
        if returns is None:
            break
        leads = returns[:, 0] - returns[:, 1]
        idle = 0 if np.abs(leads).mean() > evaluator.indifference else idle + 1
        if leads.any():
            typical += (EVOLUTION.forgetting if typical else 1.0) * (np.abs(leads).mean() - typical)
            weights = np.clip(leads / typical, -EVOLUTION.outlier, EVOLUTION.outlier)
            centre = centre + EVOLUTION.rate * weights @ changes / EVOLUTION.pairs
            path.append(centre)
        if plateau.is_reached(returns) and plateau.holds(latest := tidied(variations.tree(centre), points)):
            return [latest]
        spent = (evaluator.steps - start) / (until - start)
        widest = caution * (EVOLUTION.first_size + spent * (EVOLUTION.last_size - EVOLUTION.first_size))
        size = min(widest, size * (EVOLUTION.shrink if returns.mean() < floor else EVOLUTION.grow))
        if size < EVOLUTION.lost * widest:
            centre, path, caution = np.zeros(variations.size), [], caution * EVOLUTION.caution
            size = EVOLUTION.caution * widest
    return [tree, *(tidied(each, points) for each in _snapshots(variations, path))]


class _Plateau:
    """Notices that there is nothing left to gain, as when a pole never falls."""

    def __init__(self, top: float, evaluator: Evaluator, until: float) -> None:
        self._top, self._evaluator, self._until = top, evaluator, until
        self._generations, self._patience = 0, EVOLUTION.patience

    def is_reached(self, returns: np.ndarray) -> bool:
        """Whether most episodes of several generations in a row have earned the most that any has."""
        self._top = max(self._top, returns.max())
        is_flat = 2 * np.count_nonzero(returns >= self._top - self._evaluator.indifference) > returns.size
        self._generations = self._generations + 1 if is_flat else 0
        return self._generations >= self._patience

    def holds(self, tree: Tree) -> bool:
        """Whether a tree earns that much every time. If not, the next check waits twice as long."""
        self._generations, self._patience = 0, 2 * self._patience
        enough = self._evaluator.share(EVOLUTION.reference_share, self._until)
        return self._evaluator.always_earns(
            tree, self._top - self._evaluator.indifference, enough, self._until
        )


def _bearable_return(first: Candidate, evaluator: Evaluator, until: float) -> float:
    judge = evaluator.judge(until)
    while len(first.episodes) < EVOLUTION.reference_episodes and judge.play(first):
        pass
    return first.returns().mean() - EVOLUTION.bearable * first.returns().std() if first.episodes else -np.inf


def _play_pairs(
    policy: TreePolicy,
    variations: Variations,
    centre: np.ndarray,
    changes: np.ndarray,
    evaluator: Evaluator,
    until: float,
) -> np.ndarray | None:
    """(pairs, 2): the return with each change and with its opposite. None if the steps ran out."""
    weights, constants = variations.numbers(centre + np.stack([changes, -changes], axis=1))
    judge, returns = evaluator.judge(until), np.empty((len(changes), 2))
    for pair in range(len(changes)):
        for side in range(2):
            policy.set_numbers(weights[pair, side], constants[pair, side])
            if not judge.play(candidate := Candidate(policy)):
                return None
            returns[pair, side] = sum(each.total for each in candidate.episodes) / len(candidate.episodes)
        judge.seed += len(candidate.episodes)
    return returns


def _snapshots(variations: Variations, path: list[np.ndarray]) -> list[Tree]:
    """Averages over stretches of the path, which are steadier than its points."""
    if not path:
        return []
    stretches = np.array_split(np.array(path), min(EVOLUTION.snapshots, len(path)))
    return [variations.tree(each) for each in [path[-1], *(each.mean(axis=0) for each in stretches[:0:-1])]]
