"""What a leaf loses at some states, and the leaf that loses least: among levels, or as a feedback law."""

import itertools
import math
from typing import NamedTuple, Protocol

import numpy as np

from dynamatch.deploy.search.tuning import IMITATION, REGRESSION
from dynamatch.deploy.tree import Law, Leaf, Preference, ranking


class Prospects(NamedTuple):
    """What splitting a leaf might bring, at each of n states."""

    gains: np.ndarray  # (n, k): what each of some changes to the leaf would save.
    signals: np.ndarray  # (n, k), centred: a good split is one that explains their variance.


class Objective(Protocol):
    """The loss of leaves at (n, sensors) `points`. Its methods take the row numbers of some of them."""

    points: np.ndarray

    def losses(self, leaf: Leaf, rows: np.ndarray) -> np.ndarray: ...

    def best_leaf(self, rows: np.ndarray) -> Leaf: ...

    def prospects(self, leaf: Leaf, rows: np.ndarray) -> Prospects: ...

    def constants(self) -> list[Leaf]:
        """A few leaves that read no sensor, of which the first imitates best."""


class LevelCosts:
    """What each level loses, and whether it is allowed: `costs` and `masks` are (n, levels)."""

    def __init__(self, points: np.ndarray, costs: np.ndarray, masks: np.ndarray, heads: np.ndarray) -> None:
        self.points, self._costs, self._masks = points, costs, masks
        self._all_allowed = masks.all()
        self._heads = list(itertools.pairwise(heads.tolist()))

    def losses(self, leaf: Preference, rows: np.ndarray) -> np.ndarray:
        return np.sum(self._losses_by_head(leaf, rows), axis=0)

    def best_leaf(self, rows: np.ndarray) -> Preference:
        """For each head, the level that costs least where it is allowed, and so on for the states left."""
        costs = self._costs.take(rows, axis=0)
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
        now = np.repeat(np.transpose(self._losses_by_head(leaf, rows)), sizes, axis=1)
        costs = np.where(self._masks[rows], self._costs[rows], now)
        return Prospects(now - costs, np.sqrt(costs) - np.sqrt(costs).mean(axis=0))

    def constants(self) -> list[Leaf]:
        shares = np.linspace(0, 1, IMITATION.constant_actions)
        even = [
            tuple(first + round(share * (end - first - 1)) for first, end in self._heads) for share in shares
        ]
        return list(dict.fromkeys([self.best_leaf(np.arange(len(self.points))), *even]))

    def _losses_by_head(self, leaf: Preference, rows: np.ndarray) -> list[np.ndarray]:
        if self._all_allowed and len(leaf) == len(self._heads):
            return [self._costs[:, level][rows] for level in leaf]
        ranks = (1 + ranking([leaf], self._costs.shape[1])) * self._masks[rows]
        return [self._costs[rows, first + ranks[:, first:end].argmax(axis=1)] for first, end in self._heads]


class ActionErrors:
    """The pseudo-Huber distance from (n, actions) `targets`, for laws clipped to (2, actions) `bounds`."""

    def __init__(self, points: np.ndarray, targets: np.ndarray, bounds: np.ndarray) -> None:
        self.points, self._targets, self._bounds = points, targets, bounds
        self._ranges, self._spreads = action_ranges(targets, bounds), points.std(axis=0)
        self._varying = np.flatnonzero(self._spreads)

    def losses(self, leaf: Law, rows: np.ndarray) -> np.ndarray:
        small = REGRESSION.small_error
        return (np.sqrt(self._errors(leaf, rows) ** 2 + small**2) - small).sum(axis=1)

    def best_leaf(self, rows: np.ndarray) -> Law:
        rows = rows[:: math.ceil(len(rows) / REGRESSION.most_points)]
        centre, design = self._design(rows)
        fitted = np.array([self._regress(design, rows, action) for action in range(len(self._ranges))])
        gains = np.zeros((len(fitted), len(centre)))
        gains[:, self._varying] = fitted[:, :-1] / self._spreads[self._varying]
        return Law.of(gains, fitted[:, -1] - gains @ centre)

    def prospects(self, leaf: Law, rows: np.ndarray) -> Prospects:
        """The loss's slopes in the worst action's gains, whitened. They drift where gains should differ.

        This is the test of Zeileis, Hothorn and Hornik (2008), "Model-based recursive partitioning".
        """
        errors = self._errors(leaf, rows)
        worst = errors[:, np.abs(errors).sum(axis=0).argmax(), None]
        signals = np.linalg.qr(self._design(rows)[1])[0] * np.sign(worst) * np.sqrt(np.abs(worst) * len(rows))
        return Prospects(np.hstack([errors, -errors]), signals - signals.mean(axis=0))

    def constants(self) -> list[Leaf]:
        gains = np.zeros((len(self._ranges), self.points.shape[1]))
        return [Law.of(gains, each) for each in (np.median(self._targets, axis=0), np.clip(0, *self._bounds))]

    def _errors(self, leaf: Law, rows: np.ndarray) -> np.ndarray:
        actions = np.clip(leaf.sums(self.points.take(rows, axis=0)), *self._bounds)
        return (actions - self._targets.take(rows, axis=0)) / self._ranges

    def _design(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre = self.points[rows].mean(axis=0)
        scaled = (self.points[rows] - centre)[:, self._varying] / self._spreads[self._varying]
        return centre, np.column_stack([scaled, np.ones(len(rows))])

    def _regress(self, design: np.ndarray, rows: np.ndarray, action: int) -> np.ndarray:
        """Reweighted least squares. A state where both law and target are at a bound has no say."""
        targets, (low, high) = self._targets[rows, action], self._bounds[:, action]
        small = REGRESSION.small_error * self._ranges[action]
        ridge = np.diag(np.append(np.full(design.shape[1] - 1, REGRESSION.ridge), 0.0))
        at_low, at_high = targets < low + small, targets > high - small
        weights = np.where(at_low | at_high, REGRESSION.saturated_weight, 1.0)
        for _ in range(REGRESSION.passes):
            weighted = design.T * (weights / weights.mean())
            fitted = np.linalg.solve(weighted @ design + ridge, weighted @ targets)
            sums = design @ fitted
            saturated = (at_high & (sums > high)) | (at_low & (sums < low))
            weights = ~saturated / np.hypot(sums - targets, small)
            if not weights.any():
                break
        return fitted


def action_ranges(actions: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(actions,): the spans of (n, actions) actions, since bounds may be far wider, or infinite."""
    spans = np.ptp(actions, axis=0)
    return np.where(spans > 0, spans, np.clip(bounds[1] - bounds[0], np.finfo(np.float32).tiny, 1.0))
