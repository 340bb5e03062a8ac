"""What a leaf loses at some states, and the leaf that loses least: among levels, or as a feedback law."""

import functools
import itertools
import math
from typing import NamedTuple, Protocol

import numpy as np

from dynamatch.deploy.search.tuning import IMITATION, REGRESSION
from dynamatch.deploy.tree import Law, Leaf, Preference, ranking, subset


class Prospects(NamedTuple):
    """What splitting a leaf might bring, at each of n states."""

    gains: np.ndarray  # (n, k): what each of some changes to the leaf would save.
    signals: np.ndarray  # (n, k), centred: a good split is one that explains their variance.


class Objective(Protocol):
    """The loss of leaves at (n, sensors) `points`. `rows` are the numbers of some of them."""

    points: np.ndarray

    def part(self, rows: np.ndarray) -> "Objective":
        """The same, at only some of the points."""

    def losses(self, leaf: Leaf) -> np.ndarray: ...

    def best_leaf(self, rows: np.ndarray) -> Leaf: ...

    def prospects(self, leaf: Leaf, rows: np.ndarray) -> Prospects: ...

    def constants(self) -> list[Leaf]:
        """A few leaves that read no sensor, of which the first imitates best."""


class LevelCosts:
    """What each level loses, and whether it is allowed: `costs` and `masks` are (n, levels)."""

    def __init__(self, points: np.ndarray, costs: np.ndarray, masks: np.ndarray, heads: np.ndarray) -> None:
        self.points, self._costs, self._masks = map(np.asfortranarray, (points, costs, masks))
        self._all_allowed = masks.all()
        self._heads = list(itertools.pairwise(heads.tolist()))

    def part(self, rows: np.ndarray) -> "LevelCosts":
        points, costs, masks = (subset(each, rows) for each in (self.points, self._costs, self._masks))
        return LevelCosts(points, costs, masks, np.array([0, *(end for _, end in self._heads)]))

    def losses(self, leaf: Preference) -> np.ndarray:
        return functools.reduce(np.add, self._losses_by_head(leaf, self._costs, self._masks))

    def best_leaf(self, rows: np.ndarray) -> Preference:
        """For each head, the level that costs least where it is allowed, and so on for the states left."""
        costs = subset(self._costs, rows)
        if self._all_allowed:
            totals = costs.sum(axis=0)
            return tuple(first + int(totals[first:end].argmin()) for first, end in self._heads)
        order = []
        for first, end in self._heads:
            own, allowed = costs[:, first:end], self._masks[rows, first:end]
            while allowed.any():
                counts = allowed.sum(axis=0)
                means = np.where(counts, (own * allowed).sum(axis=0) / np.maximum(counts, 1), np.inf)
                order.append(first + int(means.argmin()))
                left = ~allowed[:, means.argmin()]
                own, allowed = own[left], allowed[left]
        return tuple(order)

    def prospects(self, leaf: Preference, rows: np.ndarray) -> Prospects:
        """The variance of the costs that is explained looks further ahead than the cost saved."""
        sizes = [end - first for first, end in self._heads]
        costs, masks = subset(self._costs, rows), subset(self._masks, rows)
        now = np.array(self._losses_by_head(leaf, costs, masks)).repeat(sizes, axis=0).T
        costs = costs if self._all_allowed else np.where(masks, costs, now)
        roots = np.sqrt(costs)
        return Prospects(now - costs, roots - roots.sum(axis=0) / len(rows))

    def constants(self) -> list[Leaf]:
        shares = np.linspace(0, 1, IMITATION.constant_actions)
        even = [
            tuple(first + round(share * (end - first - 1)) for first, end in self._heads) for share in shares
        ]
        return list(dict.fromkeys([self.best_leaf(np.arange(len(self.points))), *even]))

    def _losses_by_head(self, leaf: Preference, costs: np.ndarray, masks: np.ndarray) -> list[np.ndarray]:
        if self._all_allowed and len(leaf) == len(self._heads):
            return [costs[:, level] for level in leaf]
        ranks, rows = (1 + ranking([leaf], costs.shape[1])) * masks, np.arange(len(costs))
        return [costs[rows, first + ranks[:, first:end].argmax(axis=1)] for first, end in self._heads]


class ActionErrors:
    """The pseudo-Huber distance from (n, actions) `targets`, for laws clipped to (2, actions) `bounds`."""

    def __init__(self, points: np.ndarray, targets: np.ndarray, bounds: np.ndarray) -> None:
        self.points, self._targets = np.asfortranarray(points), np.asfortranarray(targets)
        self._ranges, self._bounds = action_ranges(self._targets, bounds), bounds
        spreads = self.points.std(axis=0)
        self._varying = np.flatnonzero(spreads)
        self._spreads = spreads[self._varying]
        self._scaled = np.vstack(
            [self.points.T[self._varying] / self._spreads[:, None], np.ones(len(points))]
        )
        self._ridge = np.diag(np.append(np.full(len(self._varying), REGRESSION.ridge), 0.0))

    def part(self, rows: np.ndarray) -> "ActionErrors":
        return ActionErrors(subset(self.points, rows), subset(self._targets, rows), self._bounds)

    def losses(self, leaf: Law) -> np.ndarray:
        errors, small = self._errors(leaf, self.points, self._targets), REGRESSION.small_error
        return (np.sqrt(errors**2 + small**2) - small).sum(axis=1)

    def best_leaf(self, rows: np.ndarray) -> Law:
        rows = rows[:: math.ceil(len(rows) / REGRESSION.most_points)]
        (centre, design), targets = self._design(rows), subset(self._targets, rows).T
        fitted = np.array([self._regress(design, each, action) for action, each in enumerate(targets)])
        gains = np.zeros((len(fitted), self.points.shape[1]))
        gains[:, self._varying] = fitted[:, :-1] / self._spreads
        return Law.of(gains, fitted[:, -1] - fitted @ centre)

    def prospects(self, leaf: Law, rows: np.ndarray) -> Prospects:
        """The loss's slopes in the worst action's gains, whitened. They drift where gains should differ.

        This is the test of Zeileis, Hothorn and Hornik (2008), "Model-based recursive partitioning".
        """
        errors = self._errors(leaf, subset(self.points, rows), subset(self._targets, rows))
        worst = errors[:, np.abs(errors).sum(axis=0).argmax(), None]
        signals = (
            np.linalg.qr(self._design(rows)[1].T)[0] * np.sign(worst) * np.sqrt(np.abs(worst) * len(rows))
        )
        return Prospects(np.hstack([errors, -errors]), signals - signals.mean(axis=0))

    def constants(self) -> list[Leaf]:
        gains = np.zeros((len(self._ranges), self.points.shape[1]))
        return [Law.of(gains, each) for each in (np.median(self._targets, axis=0), np.clip(0, *self._bounds))]

    def _errors(self, leaf: Law, points: np.ndarray, targets: np.ndarray) -> np.ndarray:
        actions = np.minimum(np.maximum(leaf.sums(points), self._bounds[0]), self._bounds[1])
        return (actions - targets) / self._ranges

    def _design(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centre, and (terms, n) scaled readings about it. The last term is 1."""
        design = self._scaled.take(rows, axis=1)
        centre = design.sum(axis=1) / len(rows)
        centre[-1] = 0.0
        return centre, design - centre[:, None]

    def _regress(self, design: np.ndarray, targets: np.ndarray, action: int) -> np.ndarray:
        """Reweighted least squares. A state where both law and target are at a bound has no say."""
        (low, high), small = self._bounds[:, action], REGRESSION.small_error * self._ranges[action]
        at_low, at_high = targets < low + small, targets > high - small
        weights = np.where(at_low | at_high, REGRESSION.saturated_weight, 1.0)
        for left in reversed(range(REGRESSION.passes)):
            weighted, ridge = design * weights, self._ridge * (weights.sum() / len(weights))
            fitted = np.linalg.solve(weighted @ design.T + ridge, weighted @ targets)
            sums = fitted @ design
            if not left or (saturated := (at_high & (sums > high)) | (at_low & (sums < low))).all():
                break
            weights = ~saturated / np.sqrt((sums - targets) ** 2 + small**2)
        return fitted


def action_ranges(actions: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(actions,): the spans of (n, actions) actions, since bounds may be far wider, or infinite."""
    spans = np.ptp(actions, axis=0)
    return np.where(spans > 0, spans, np.clip(bounds[1] - bounds[0], np.finfo(np.float32).tiny, 1.0))
