"""Learn what the context does: first to the level of all readings, then to which setting is best."""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.matching.calling import quick
from dynamatch.matching.evidence import Evidence, gather
from dynamatch.matching.sorting import quantile
from dynamatch.matching.state import CANDIDATE, COST, SURCHARGE, TIME, State
from dynamatch.partition.trees import has_room, inherit, split

_NO_SPREAD = 1e-30  # A feature that moves less is constant.
_COLLINEAR = 1e-6  # Features whose correlation is this close to 1 are one.
_LARGEST_SLOPE = 1e190  # Keeps every effect finite.
_COUNT, _SUM, _SQUARES = range(3)


def review(state: State, node: int) -> range:
    """Bring a surface's use of the context up to date, if that is due. Returns the cells that it now is."""
    surface, tuning = state.surfaces[node], state.tuning[0]
    if surface["trials"] >= surface["review_at"]:
        gap = tuning["review_gap"] + tuning["review_growth"] * min(surface["trials"], len(state.trials))
        surface["review_at"] = surface["trials"] + int(gap)
        _fit_slopes(state, node)
        if node != TIME and has_room(state.partition):
            feature, threshold = _best_cut(state, node, gather(state, node))
            if feature >= 0:
                return _divide(state, node, feature, threshold)
    return range(node, node + 1)


def _fit_slopes(state: State, node: int) -> None:
    """Least squares within groups, so that the context's effect on the level does not pass for noise."""
    moves, middle = _moves(state, node, gather(state, node))
    products, repeats = moves.T @ moves, len(moves)
    slopes, centre = state.slopes[node].reshape(2, -1)
    if repeats < 2 * len(slopes) + 2:
        return
    spreads = np.sqrt(products.diagonal()[:-1])
    spreads[spreads < _NO_SPREAD] = np.inf
    scaled = products[:-1] / spreads[:, None]
    steps = np.linalg.lstsq(scaled[:, :-1] / spreads, scaled[:, -1], rcond=_COLLINEAR)[0] / spreads
    # Shrinking suits the first few trials.
    shrunk = (slopes + state.surfaces[node]["scale"] * steps) * (repeats / (repeats + 1))
    slopes[:], centre[:] = shrunk.clip(-_LARGEST_SLOPE, _LARGEST_SLOPE), middle


@quick
@kernel
def _moves(state: State, node: int, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """A row of the features and the error for each repeat within a group, and the mean context.

    These are Welford's terms: their products add up to the sums of products about the groups' means.
    """
    features, scale = state.contexts.shape[1], state.surfaces[node]["scale"]
    means, counts = np.zeros((len(evidence.groups), features + 1)), np.zeros(len(evidence.groups))
    moves, middle = np.empty((len(evidence.members), features + 1)), np.zeros(features)
    used = repeats = 0
    for member in evidence.members:
        index, context = member["group"], state.contexts[member["slot"]]
        error = (member["value"] - evidence.groups[index]["centre"]) / scale
        if abs(error) <= state.tuning[0]["context_outlier"]:
            counts[index] += 1.0
            share = 1.0 / counts[index]
            weight = math.sqrt(1.0 - share)
            for one in range(features + 1):
                move = (context[one] if one < features else error) - means[index, one]
                means[index, one] += share * move
                moves[repeats, one] = weight * move
            for one in range(features):
                middle[one] += context[one]
            used, repeats = used + 1, repeats + (counts[index] > 1.0)
    for one in range(features):
        middle[one] /= max(used, 1)
    return moves[:repeats], middle


@quick
@kernel
def _best_cut(state: State, node: int, evidence: Evidence) -> tuple[int, float]:
    """The feature and threshold across which the best setting most surely differs, or -1 if none does."""
    surface, tuning, members = state.surfaces[node], state.tuning[0], evidence.members
    strata, limit, costs = int(tuning["strata"]), tuning["context_outlier"], np.empty(len(members))
    for index in range(len(members)):
        # What looked like a change may have been the context moving, so levels are put back.
        level = state.readings[COST, members[index]["slot"]]["level"] - surface["level"]
        cost = min(
            max((members[index]["value"] + level - surface["anchor"]) / surface["scale"], -limit), limit
        )
        costs[index] = cost / math.sqrt(1.0 + abs(cost))
    best_feature, best_threshold, highest = -1, 0.0, 0.0
    for feature in range(state.contexts.shape[1] if len(members) else 0):
        sums, edges, above = _stratify(state, evidence, costs, feature, strata)
        for cut in range(strata - 1):
            score = _crossing(sums[cut], sums[-1], tuning)
            if score > highest:
                best_feature, best_threshold, highest = feature, (edges[cut] + above[cut]) / 2.0, score
    return best_feature, best_threshold


@inlined
def _stratify(
    state: State, evidence: Evidence, costs: np.ndarray, feature: int, strata: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut a feature into equal shares of the trials.

    Returns (strata, settings, 3) sums of the costs up to each cut, the cuts, and the least value above each.
    """
    members, edges, above = evidence.members, np.empty(strata), np.empty(strata)
    sample = np.empty(min(len(members), strata**2))
    for index in range(len(sample)):
        sample[index] = state.contexts[members[index * len(members) // len(sample)]["slot"], feature]
    quantile(sample, len(sample), 0.0)
    for cut in range(strata):
        edges[cut], above[cut] = sample[min((cut + 1) * len(sample) // strata, len(sample) - 1)], math.inf
    sums = np.zeros((strata, len(evidence.groups), _SQUARES + 1))
    for index in range(len(members)):
        place, stratum = state.contexts[members[index]["slot"], feature], 0
        for cut in range(strata - 1):
            stratum += place > edges[cut]
        above[stratum - 1] = min(above[stratum - 1], place)
        own = sums[stratum, evidence.groups[members[index]["group"]]["newest"]]
        own[_COUNT] += 1.0
        own[_SUM] += costs[index]
        own[_SQUARES] += costs[index] ** 2
    for cut in range(1, strata):
        above[strata - 2 - cut] = min(above[strata - 2 - cut], above[strata - 1 - cut])
        for setting in range(len(evidence.groups)):
            for term in range(_SQUARES + 1):
                sums[cut, setting, term] += sums[cut - 1, setting, term]
    return sums, edges, above


@inlined
def _crossing(below: np.ndarray, whole: np.ndarray, tuning: np.void) -> float:
    """How surely some settings beat the most tried on one side of a cut, and lose to it on the other."""
    usual, scatter, repeats = 0, tuning["negligible"] ** 2, 0.0
    for setting in range(len(whole)):
        usual = setting if whole[setting, _COUNT] > whole[usual, _COUNT] else usual
        scatter += whole[setting, _SQUARES]
        for side in range(2):
            count, total = _side(below, whole, setting, side)
            scatter, repeats = scatter - total**2 / max(count, 1.0), repeats + max(count - 1.0, 0.0)
    wins = losses = score = 0.0
    for setting in range(len(whole) if repeats >= tuning["least_repeats"] else 0):
        ahead = behind = 0.0
        for side in range(2):
            count, total = _side(below, whole, setting, side)
            usual_count, usual_total = _side(below, whole, usual, side)
            if count and usual_count:
                error = math.sqrt(scatter / repeats * (1.0 / count + 1.0 / usual_count))
                limit = tuning["lead_limit"] * math.sqrt(min(count, usual_count))
                lead = (usual_total / usual_count - total / count) / error
                ahead, behind = max(ahead, min(lead, limit)), max(behind, min(-lead, limit))
        if ahead > 0.0 and behind > 0.0:
            score += (ahead + behind) ** 2
            if ahead**2 > tuning["chance"]:
                wins += ahead**2 - tuning["chance"]
                losses += max(behind**2 - tuning["chance"], 0.0)
    return score if min(wins, losses) > tuning["proof"] else 0.0


@routine
def _side(below: np.ndarray, whole: np.ndarray, setting: int, side: int) -> tuple[float, float]:
    count, total = below[setting, _COUNT], below[setting, _SUM]
    return (whole[setting, _COUNT] - count, whole[setting, _SUM] - total) if side else (count, total)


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
        state.surfaces[cell]["credit"] = state.tuning[0]["fit_burst"] / 2
        state.beliefs[cell] = state.beliefs[node]
    state.surfaces[child + 1]["candidates"] = 0  # The first child takes over its parent's.
    state.beliefs[child + 1, SURCHARGE, state.told == CANDIDATE] = np.inf
    return range(child, child + 2)
