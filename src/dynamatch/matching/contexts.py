"""Split a cell of the context space where, and only where, the best setting differs across the cut."""

import math

import numpy as np

from dynamatch.matching.evidence import Evidence
from dynamatch.matching.sorting import quantile
from dynamatch.matching.stages import stage
from dynamatch.matching.state import COST, State
from dynamatch.partition.trees import inherit, locate, split

_STRATA = 16  # Cuts are tried between this many equal shares of a cell's trials.
_PROOF = 7.0  # The evidence that each side must show, in squared standard errors beyond chance.


@stage
def split_if_best_differs(state: State, node: int, evidence: Evidence) -> int:
    """Returns the lower child, or 0 if the cell stays whole."""
    rows, costs = _compared(state, node, evidence)
    best_score, best_feature, best_threshold = 0.0, -1, 0.0
    for feature in range(state.contexts.shape[1]):
        edges = _edges(state, evidence, feature)
        sums = np.zeros((_STRATA, len(evidence.groups) + 1, 3))
        for index in range(len(rows)):
            if rows[index] >= 0:
                place, stratum = state.contexts[evidence.members[index]["slot"], feature], 0
                for edge in edges:
                    stratum += place > edge
                for power, term in enumerate((1.0, costs[index], costs[index] ** 2)):
                    sums[stratum, rows[index], power] += term
        for cut in range(_STRATA - 1):
            score = _crossing(sums, cut)
            if score > best_score:
                best_score, best_feature, best_threshold = score, feature, edges[cut]
    if best_feature < 0:
        return 0
    child = split(state.partition, node, best_feature, best_threshold)
    inherit(state.weights, node, child)
    inherit(state.slopes, node, child)
    state.surfaces[child] = state.surfaces[child + 1] = state.surfaces[node]
    for slot in range(len(state.trials)):
        if state.readings[COST, slot]["surface"] == node:
            state.readings[COST, slot]["surface"] = locate(state.partition.nodes, node, state.contexts[slot])
    return child


@stage
def _compared(state: State, node: int, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """For each reading, a row for its setting (0 for the one most tried, -1 to skip it) and its cost."""
    groups, members = evidence
    counts, row_of = np.zeros(state.beliefs.shape[2], np.int64), np.zeros(state.beliefs.shape[2], np.int64)
    incumbent = groups[0]["setting"]
    for index in range(len(groups)):
        setting = groups[index]["setting"]
        row_of[setting] = index + 1
        counts[setting] += groups[index]["count"]
        if counts[setting] > counts[incumbent]:
            incumbent = setting
    row_of[incumbent] = 0
    surface = state.surfaces[node]
    rows, costs = np.empty(len(members), np.int64), np.empty(len(members))
    for index in range(len(members)):
        # What looked like a change may have been the context moving, so levels are put back.
        level = state.readings[COST, members[index]["slot"]]["level"] - surface["level"]
        costs[index] = math.asinh((members[index]["value"] + level - surface["anchor"]) / surface["scale"])
        costs[index] = min(max(costs[index], -3.0), 3.0)
        rows[index] = row_of[groups[members[index]["group"]]["setting"]]
    return rows, costs


@stage
def _edges(state: State, evidence: Evidence, feature: int) -> np.ndarray:
    """Candidate thresholds, each half-way between two values that were seen."""
    count = min(len(evidence.members), 128)
    sample, edges = np.empty(count), np.empty(_STRATA - 1)
    for index in range(count):
        sample[index] = state.contexts[
            evidence.members[index * len(evidence.members) // count]["slot"], feature
        ]
    quantile(sample, count, 0.0)
    for cut in range(_STRATA - 1):
        below = above = (cut + 1) * count // _STRATA
        while above < count - 1 and sample[above] == sample[below]:
            above += 1
        while below > 0 and sample[below] == sample[above]:
            below -= 1
        edges[cut] = sample[below] / 2.0 + sample[above] / 2.0
    return edges


@stage
def _crossing(sums: np.ndarray, cut: int) -> float:
    """How surely some settings beat the incumbent on one side of a cut and lose to it on the other."""
    settings = sums.shape[1]
    sides = np.zeros((2, settings, 3))
    for stratum in range(_STRATA):
        for row in range(settings):
            for power in range(3):
                sides[int(stratum > cut), row, power] += sums[stratum, row, power]
    scatter, repeats = 1e-3, 0.0
    for side in range(2):
        for row in range(settings):
            if sides[side, row, 0]:
                repeats += sides[side, row, 0] - 1.0
                scatter += sides[side, row, 2] - sides[side, row, 1] ** 2 / sides[side, row, 0]
    if repeats < 10.0:
        return 0.0
    wins = losses = total = 0.0
    for row in range(1, settings):
        low, high = _lead(sides[0], row, scatter / repeats), _lead(sides[1], row, scatter / repeats)
        if low * high < 0.0:
            wins += max(0.0, max(low, high) ** 2 - 3.0)
            losses += max(0.0, min(low, high) ** 2 - 3.0) * (max(low, high) ** 2 > 3.0)
            total += (low - high) ** 2
    return total if min(wins, losses) > _PROOF else 0.0


@stage
def _lead(side: np.ndarray, row: int, variance: float) -> float:
    """By how many standard errors a setting beats the incumbent."""
    count, rivals = side[row, 0], side[0, 0]
    if count == 0.0 or rivals == 0.0:
        return 0.0
    lead = (side[0, 1] / rivals - side[row, 1] / count) / math.sqrt(variance / count + variance / rivals)
    limit = 2.5 * math.sqrt(min(count, rivals))  # One outlier proves nothing.
    return min(max(lead, -limit), limit)
