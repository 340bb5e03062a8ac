"""The tail of each setting's time, and the budget of missed deadlines."""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.matching.calling import quick
from dynamatch.matching.evidence import Evidence
from dynamatch.matching.sorting import quantile
from dynamatch.matching.state import NOISE, TAIL, TIME, State

_BINS = 96
_REACH = 5.0  # The histograms cover ticks up to e^5 times the usual, most finely near zero.
_SHORTEST = 1e-9  # Seconds. A coarse clock can read zero.


@routine
def _stride(state: State, ticks: int) -> int:
    """How many ticks each kept one stands for, so that they reach well past the quantile that matters."""
    reach = state.tuning[0]["tail_reach"] * state.status[0]["miss_rate"]
    return max(1, min(math.ceil(reach * ticks / TAIL), ticks // TAIL))


@inlined
def note_ticks(state: State, slot: int, ticks: np.ndarray) -> float:
    """Count a trial's misses, keep its tail, and return its mean log time. This sorts `ticks`."""
    status, tuning, trial = state.status[0], state.tuning[0], state.trials[slot]
    count, total, misses = len(ticks), 0.0, 0
    if count > 1:
        quantile(ticks, count, 0.0)
    floor = _SHORTEST * min(1.0, 1e3 * status["deadline"])
    for tick in ticks:
        total += math.log(max(tick, floor))
        misses += tick > status["deadline"]
    stride = _stride(state, count)
    for rank in range(min(count, TAIL)):
        trial["tail"][rank] = (
            math.log(max(ticks[count - 1 - rank * stride - stride // 2], floor)) - total / count
        )
    trial["ticks"], trial["misses"] = count, misses
    status["ticks"] += count
    status["misses"] += misses
    if not count:
        return 0.0
    # The limits stop a long calm from licensing a burst of misses, and an overload from being held for ever.
    limit = 1.0 + tuning["slack_trials"] * status["miss_rate"]
    slack = status["slack"] + tuning["miss_aim"] * status["miss_rate"] - misses / count
    status["slack"] = min(max(slack, -limit), limit) if status["deadline"] < math.inf else status["slack"]
    return total / count


@quick
@kernel
def fit_tails(state: State, evidence: Evidence) -> None:
    """For each setting, find how far above its mean log time all but `miss_rate` of its ticks lie.

    A setting starts from the tail of all ticks pooled, and moves to its own as its ticks come in.
    """
    groups, tuning, miss_rate = evidence.groups, state.tuning[0], state.status[0]["miss_rate"]
    histograms = _histograms(state, evidence)
    pooled, deviation = np.zeros(_BINS), math.sqrt(state.weights[TIME, NOISE])
    for index in range(len(groups)):
        for step in range(_BINS):
            pooled[step] += histograms[index, step]
    # A few imagined normal ticks stand in for a tail too rare to have been seen.
    total, above = 0.0, 1.0
    for step in range(_BINS):
        beyond = 0.5 * math.erfc(_edge(step) / (deviation * math.sqrt(2.0)))
        pooled[step] += (above - beyond) * tuning["normal_ticks"] / miss_rate
        total, above = total + pooled[step], beyond
    shared = _upper_quantile(pooled, miss_rate)
    for setting in range(state.status[0]["settings"]):
        state.tails[setting] = shared
    for index in range(len(groups)):
        if histograms[index, 0]:
            for step in range(_BINS):
                histograms[index, step] += pooled[step] / total * tuning["pooled_ticks"] / miss_rate
            state.tails[groups[index]["setting"]] = _upper_quantile(histograms[index], miss_rate)


@inlined
def _histograms(state: State, evidence: Evidence) -> np.ndarray:
    """The ticks of each setting about their group's mean, in the row of that setting's newest group."""
    groups, histograms = evidence.groups, np.zeros((len(evidence.groups), _BINS))
    for member in evidence.members:
        group, trial = groups[member["group"]], state.trials[member["slot"]]
        if group["count"] == 1 and trial["ticks"] == 1:
            continue
        row, stride = group["newest"], _stride(state, trial["ticks"])
        bessel = math.sqrt(group["count"] / max(group["count"] - 1, 1))
        offset = (member["value"] - group["centre"]) * bessel
        kept = min(trial["ticks"], TAIL)
        for rank in range(kept):
            histograms[row, _bin(offset + trial["tail"][rank])] += stride
        if trial["ticks"] > kept:
            histograms[row, _bin(offset)] += trial["ticks"] - kept * stride
        histograms[row, 0] += 1e-9  # Marks the row as used.
    return histograms


@inlined
def _bin(excess: float) -> int:
    return min(math.ceil(_BINS * math.sqrt(min(excess / _REACH, 1.0))), _BINS - 1) if excess > 0.0 else 0


@inlined
def _edge(step: int) -> float:
    """The upper edge of a bin. The first holds every tick at or below the mean."""
    return _REACH * (step / _BINS) ** 2


@routine
def _upper_quantile(histogram: np.ndarray, share: float) -> float:
    allowed = 0.0
    for count in histogram:
        allowed += share * count
    for step in range(_BINS - 1, 0, -1):
        if histogram[step] > allowed:
            return _edge(step) - (_edge(step) - _edge(step - 1)) * allowed / histogram[step]
        allowed -= histogram[step]
    return 0.0
