"""Learn what the context does: first to the level of all readings, then to which setting is best.

This runs once in tens or hundreds of trials, so it is plain NumPy.
"""

import numpy as np

from dynamatch.matching.evidence import Evidence, gather
from dynamatch.matching.state import COST, MAX_CREDIT, TIME, State
from dynamatch.partition.trees import has_room, inherit, split

_STRATA = 16  # Cuts are tried between this many equal shares of a cell's trials.
_CHANCE = 3.0  # The square of a lead, in standard errors, that counts for nothing.
_PROOF = 7.0  # What each side of a cut must show beyond that.


def review(state: State, node: int) -> range:
    """Bring a surface's use of the context up to date, if that is due. Returns the cells that it now is."""
    surface = state.surfaces[node]
    if surface["trials"] >= surface["review_at"]:
        surface["review_at"] = surface["trials"] + min(6 + surface["trials"] // 6, 256)
        _fit_slopes(state, node, gather(state, node))
        if (
            node != TIME
            and has_room(state.partition)
            and (cut := _best_cut(state, node, gather(state, node)))
        ):
            return _divide(state, node, *cut)
    return range(node, node + 1)


def _fit_slopes(state: State, node: int, evidence: Evidence) -> None:
    """Least squares within groups, so that the context's effect on the level does not pass for noise."""
    groups, members = evidence
    scale, (slopes, centre) = state.surfaces[node]["scale"], state.slopes[node].reshape(2, -1)
    members = members[members["value"] < np.inf]
    errors = members["value"] - groups["centre"][members["group"]]
    usual = np.abs(errors) <= 6.0 * scale
    rows, contexts = members["group"][usual], state.contexts[members["slot"][usual]]
    counts = np.bincount(rows)
    repeats = len(rows) - np.count_nonzero(counts)
    if repeats < 2 * len(slopes) + 2:
        return
    columns = np.c_[contexts - contexts[0], errors[usual] / scale].T
    *moves, errors = (column - np.bincount(rows, column)[rows] / counts[rows] for column in columns)
    spreads = np.abs(moves).max(axis=1)
    spreads[spreads < 1e-30] = np.inf
    steps = np.linalg.lstsq(np.transpose(moves) / spreads, errors, rcond=1e-3)[0]
    # Shrinking suits the first few trials, and the limit keeps every effect finite.
    slopes[:] = np.clip((slopes + scale * steps / spreads) * repeats / (repeats + 1), -1e190, 1e190)
    centre[:] = contexts.mean(axis=0)


def _best_cut(state: State, node: int, evidence: Evidence) -> tuple[int, float] | None:
    """The feature and threshold across which the best setting most surely differs, if it surely does."""
    groups, members = evidence
    surface = state.surfaces[node]
    settings, rows = np.unique(groups["setting"], return_inverse=True)
    rows = rows[members["group"]]
    # What looked like a change may have been the context moving, so levels are put back.
    costs = (
        members["value"]
        + state.readings[COST]["level"][members["slot"]]
        - surface["level"]
        - surface["anchor"]
    )
    costs = np.arcsinh(np.clip(costs, -10.0 * surface["scale"], 10.0 * surface["scale"]) / surface["scale"])
    best, best_score = None, 0.0
    for feature, places in enumerate(state.contexts[members["slot"]].T):
        ordered = np.sort(places)
        edges = ordered[np.arange(1, _STRATA) * len(ordered) // _STRATA]
        bins = np.searchsorted(edges, places) * len(settings) + rows
        sums = [np.bincount(bins, terms, _STRATA * len(settings)) for terms in (None, costs, costs**2)]
        below = np.reshape(sums, (3, _STRATA, -1)).cumsum(axis=1)
        scores = _crossings(*np.stack([below[:, :-1], below[:, -1:] - below[:, :-1]], axis=1))
        if scores.max() > best_score:
            edge = edges[scores.argmax()]
            best, best_score = (feature, (edge + ordered[ordered > edge][0]) / 2), scores.max()
    return best


def _crossings(counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """For each cut, how surely some settings beat the most tried on one side and lose to it on the other.

    The arguments are (sides, cuts, settings).
    """
    incumbent, divisors = [counts.sum(axis=(0, 1)).argmax()], np.maximum(counts, 1.0)
    means, repeats = sums / divisors, (divisors - 1.0).sum(axis=(0, 2))
    variance = ((squares - sums * means).sum(axis=(0, 2)) + 1e-3) / np.maximum(repeats, 1.0)
    errors = np.sqrt(variance[:, None] * (1.0 / divisors + 1.0 / divisors[..., incumbent]))
    limits = 2.5 * np.sqrt(np.minimum(counts, counts[..., incumbent]))  # One outlier proves nothing.
    leads = np.clip((means[..., incumbent] - means) / errors, -limits, limits)
    ahead, behind = leads.max(axis=0), leads.min(axis=0)
    crosses = (ahead > 0.0) & (behind < 0.0)
    wins = (crosses * np.maximum(ahead**2 - _CHANCE, 0.0)).sum(axis=1)
    losses = (crosses * (ahead**2 > _CHANCE) * np.maximum(behind**2 - _CHANCE, 0.0)).sum(axis=1)
    proved = (repeats >= 10) & (np.minimum(wins, losses) > _PROOF)
    return proved * (crosses * (ahead - behind) ** 2).sum(axis=1)


def _divide(state: State, node: int, feature: int, threshold: float) -> range:
    """Split a cell. Each child inherits its parent's model, and the trials that fall on its side."""
    child = split(state.partition, node, feature, threshold)
    inherit(state.weights, node, child)
    inherit(state.slopes, node, child)
    owners = state.readings[COST]["surface"]
    inside = owners == node
    owners[inside] = child + (state.contexts[inside, feature] > threshold)
    for cell in (child, child + 1):
        state.surfaces[cell] = state.surfaces[node]
        state.surfaces[cell]["trials"], state.surfaces[cell]["review_at"] = np.sum(owners == cell), 0
        state.surfaces[cell]["credit"] = MAX_CREDIT / 2
    return range(child, child + 2)
