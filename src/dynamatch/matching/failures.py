"""Tell failures that belong to some settings from spikes that hit all alike, and charge for the former.

A setting that fails more often than the others is charged the mean cost of its failures. That sends trials to
the next best, which clear the first if they fail too. But both may lie in one unsafe region. So once several
settings have failed, some trials go to *controls*, far along each knob, until Wald's sequential probability
ratio test says whether those fail as often. If failures prove to be confined to a region, it is all charged.

Failures in a row count as one recurrence, since one outage or a change of task also gives them.
"""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.matching.calling import quick
from dynamatch.matching.evidence import Evidence, squash
from dynamatch.matching.state import CANDIDATE, CANDIDATES, MEAN, PENALTY, SURCHARGE, State

_LARGEST = 1e12  # Keeps a penalty finite.

# One for each group, though only a setting's newest is used.
_TALLY = np.dtype(
    [
        ("setting", np.int64),
        ("works", np.bool_),  # Whether it has ever had a usable cost.
        ("trials", np.int64),
        ("earlier", np.int64),  # Those up to the latest failure of any setting.
        ("failures", np.int64),
        ("failing", np.int64),  # Whether the reading last looked at was one.
        ("excess", np.float64),  # Their summed cost above the setting's usual one.
        ("inside", np.int64),  # Of the latest cut.
    ],
    align=True,
)


@quick
@kernel
def charge_failures(state: State, node: int, evidence: Evidence) -> None:
    """Set a cell's penalties, and while a test goes on, a surcharge on all but its controls."""
    surface, tuning, tallies = state.surfaces[node], state.tuning[0], _tally(state, node, evidence)
    for setting in range(state.status[0]["settings"]):
        state.beliefs[node, PENALTY, setting] = 0.0
    failures = trials = worst = working = 0
    for index in range(len(tallies)):
        failures, trials = failures + tallies[index]["failures"], trials + tallies[index]["trials"]
        working += tallies[index]["works"]
        worst = index if tallies[index]["failures"] > tallies[worst]["failures"] else worst
    surface["failure_wait"], surface["failure_rate"] = tuning["overdue"] * failures, failures / max(trials, 1)
    if failures >= tuning["control_after"] and failures > tallies[worst]["failures"]:
        # The threshold grows with the failures, so that further ones reopen a wrong verdict.
        origin, growth = tallies[worst]["setting"], math.log(failures)
        odds, knob, reach = _likeliest_cut(state, tallies, origin)
        if odds > tuning["confined_odds"] * growth:
            inside, inside_trials, failures, trials = _cut(state, tallies, origin, knob, reach)
            _charge_region(state, node, tallies, inside / inside_trials)
        else:
            _ask_for_controls(state, node, tallies, origin, growth)
            _cut(state, tallies, origin, 0, 0.0)
    for tally in tallies:
        seen, others = failures - tally["failures"], trials - tally["trials"]
        if tally["failures"] > 1 and working > 1 and not tally["inside"]:
            # The others' rate is given the benefit of one deviation.
            expected = (seen + math.sqrt(seen)) / max(others, 1) * tally["trials"]
            if tally["failures"] > expected and _deviance(tally["failures"], expected) > tuning["recurrence"]:
                _charge_setting(state, node, tally["setting"], tally["excess"] / tally["trials"])


@routine
def _charge_setting(state: State, node: int, setting: int, penalty: float) -> None:
    """Charge a setting, and the candidates that repeat it, as whole numbers and the ends of ranges do."""
    state.beliefs[node, PENALTY, setting], first = penalty, state.surfaces[node]["candidates"]
    for candidate in range(first, first + CANDIDATES if first else 0):
        if _distance(state, candidate, setting) == 0.0:
            state.beliefs[node, PENALTY, candidate] = penalty


@inlined
def _tally(state: State, node: int, evidence: Evidence) -> np.ndarray:
    """Count the trials and failures of each setting, while it worked at all.

    A lone trial that failed might always do so. Lone trials that worked are left out too, to be fair.
    """
    tuning, tallies, begun = state.tuning[0], np.zeros(len(evidence.groups), _TALLY), False
    for member in evidence.members:
        group = evidence.groups[member["group"]]
        tally, works = tallies[group["newest"]], abs(group["value"]) <= tuning["extreme"]
        tally["setting"], tally["works"] = group["setting"], tally["works"] or works
        if works and group["count"] > 1:
            excess = (member["value"] - group["centre"]) / state.surfaces[node]["scale"]
            failed = excess > tuning["outlier"]
            if failed:
                begun = True
                tally["failures"] += 1 - tally["failing"]
                tally["excess"] += (
                    min(excess, _LARGEST) if member["value"] < math.inf else tuning["failure_cost"]
                )
            tally["failing"] = failed
            tally["trials"] += 1
            tally["earlier"] += begun
    return tallies


@routine
def _deviance(seen: int, expected: float) -> float:
    """The log likelihood ratio of a Poisson count's own rate to the expected one."""
    if not expected:
        return math.inf if seen else 0.0
    return expected - seen + (seen * math.log(seen / expected) if seen else 0.0)


@routine
def _cut(
    state: State, tallies: np.ndarray, origin: int, knob: int, reach: float
) -> tuple[int, int, int, int]:
    """Mark the settings within `reach` of `origin` along a knob. Count failures and trials inside and out."""
    failures = trials = outside_failures = outside_trials = 0
    for tally in tallies:
        tally["inside"] = _gap(state, knob, tally["setting"], origin) < reach
        if tally["inside"]:
            failures, trials = failures + tally["failures"], trials + tally["earlier"]
        else:
            outside_failures += tally["failures"]
            outside_trials += tally["trials"]
    return failures, trials, outside_failures, outside_trials


@inlined
def _likeliest_cut(state: State, tallies: np.ndarray, origin: int) -> tuple[float, int, float]:
    """Kulldorff's scan statistic: the log odds, knob and reach of the cut that best confines failures."""
    highest, best_knob, best_reach = 0.0, 0, 0.0
    for knob in range(len(state.axes)):
        for tally in tallies:
            if tally["works"]:
                reach = _gap(state, knob, tally["setting"], origin)
                failures, trials, seen, others = _cut(state, tallies, origin, knob, reach)
                rate = (failures + seen) / (trials + others)
                odds = _deviance(failures, rate * trials) + _deviance(seen, rate * others)
                if odds > highest and failures >= state.tuning[0]["control_after"] and seen < rate * others:
                    highest, best_knob, best_reach = odds, knob, reach
    return highest, best_knob, best_reach


@inlined
def _ask_for_controls(state: State, node: int, tallies: np.ndarray, origin: int, growth: float) -> None:
    """While any knob's test is open, put a surcharge on all but its controls, if some are worth the cost."""
    surface, tuning, beliefs = state.surfaces[node], state.tuning[0], state.beliefs[node]
    wanted, testing = np.zeros(state.status[0]["settings"], np.bool_), False
    size, ratio = _mean_excess(tallies), tuning["control_ratio"]
    for knob in range(len(state.axes)):
        reach = 0.0
        for tally in tallies:
            if tally["works"]:
                reach = max(
                    reach, min(_gap(state, knob, tally["setting"], origin), tuning["control_distance"])
                )
        failures, trials, seen, others = _cut(state, tallies, origin, knob, reach)
        rate = failures / max(trials, 1)
        odds = (1.0 - ratio) * rate * others + seen * math.log(ratio)
        lacking = 2.0 * tuning["confined_odds"] * growth - odds
        if rate < tuning["control_rate"] or lacking < 0.0 or odds < 0.0:
            continue
        dearest = min(squash(rate * size, tuning), tuning["extreme"])
        for setting in range(len(wanted)):
            known = state.told[setting] != CANDIDATE and beliefs[SURCHARGE, setting] < math.inf
            if known and beliefs[MEAN, setting] < dearest and _gap(state, knob, setting, origin) >= reach:
                wanted[setting] = testing = True
                surface["patience"] = min(surface["patience"], 1.0 / rate)
    if testing:
        surface["credit"], surface["failure_wait"] = surface["credit"] + 1.0, 0.0
        for setting in range(len(wanted)):
            beliefs[SURCHARGE, setting] += 0.0 if wanted[setting] else 2.0 * tuning["ceiling"]


@inlined
def _charge_region(state: State, node: int, tallies: np.ndarray, rate: float) -> None:
    """Charge each setting that is twice as close to one inside that failed as to any that is proven safe."""
    penalty, proof = rate * _mean_excess(tallies), 0.0
    for tally in tallies:  # Enough trials to expect two failures, or as many as any outside has had.
        proof = max(proof, 0.0 if tally["inside"] else min(tally["trials"], 2.0 / rate))
    for setting in range(state.status[0]["settings"]):
        unsafe = safe = math.inf
        for tally in tallies:
            if tally["inside"] and tally["failures"]:
                unsafe = min(unsafe, _distance(state, setting, tally["setting"]))
            elif tally["works"] and tally["trials"] >= proof:
                safe = min(safe, _distance(state, setting, tally["setting"]))
        state.beliefs[node, PENALTY, setting] = penalty if 2.0 * unsafe < safe else 0.0


@routine
def _mean_excess(tallies: np.ndarray) -> float:
    excess = failures = 0.0
    for tally in tallies:
        excess, failures = excess + tally["excess"], failures + tally["failures"]
    return excess / failures


@routine
def _distance(state: State, one: int, other: int) -> float:
    square = 0.0
    for knob in range(len(state.axes)):
        square += _gap(state, knob, one, other) ** 2
    return math.sqrt(square)


@routine
def _gap(state: State, knob: int, one: int, other: int) -> float:
    return min(1.0, abs(state.geometry[knob, one] - state.geometry[knob, other]))
