"""Boil a surface's remembered readings down to a few groups, in units that ignore the cost's own.

A group is the readings of one setting, of a similar age, with no change between them.
"""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.compiling import inlined, live_kernel, routine, stage
from dynamatch.matching.sorting import quantile
from dynamatch.matching.state import COST, TIME, State

CEILING = 3.0  # What the worst cost, or a failure, counts as. The bulk of the settings lie from 0 to 1.
_KNEE = 1.5  # Costs are linear up to here.
_ORDINARY = 0.65  # The quantile, among the settings tried, that sets the scale.
_SAMPLE = 7  # A group's median is that of its newest readings.
TINY = 1e-300  # The scale while all costs have been equal.

GROUP = np.dtype(
    [
        ("setting", np.int64),
        ("changes", np.int64),
        ("first_age", np.int64),
        ("superseded", np.int64),  # Whether its setting has a newer group.
        ("count", np.int64),
        ("kept", np.int64),  # Readings that are not outliers.
        ("bad", np.int64),  # Outliers on the high side, and failures.
        ("age", np.float64),
        ("wear", np.float64),
        ("centre", np.float64),  # In the unit of the readings.
        ("value", np.float64),  # In the surface's unit.
        ("scatter", np.float64),  # The kept readings' sum of squares about their mean, in the same.
        ("doubt", np.float64),  # Extra variance, for a lone reading that its neighbours contradict.
    ],
    align=True,
)

MEMBER = np.dtype([("slot", np.int64), ("group", np.int64), ("value", np.float64)], align=True)


class Evidence(NamedTuple):
    """Both run from newest to oldest."""

    groups: np.ndarray  # GROUP
    members: np.ndarray  # MEMBER: each reading, less its level and the context's effect


@inlined
def squash(value: float) -> float:
    """Bend extreme costs towards a limit, so that one terrible setting cannot drown out the good ones."""
    if abs(value) <= _KNEE:
        return value
    reach = CEILING - _KNEE
    return math.copysign(CEILING - reach / (1.0 + (abs(value) - _KNEE) / reach), value)


@inlined
def context_effect(slopes: np.ndarray, node: int, context: np.ndarray) -> float:
    """What a context adds to the readings of every setting alike."""
    effect = 0.0
    for feature in range(len(context)):
        effect += slopes[node, feature] * (context[feature] - slopes[node, len(context) + feature])
    return effect


@live_kernel
def gather(state: State, node: int) -> Evidence:
    """Group the readings, and set the surface's anchor and scale by them."""
    groups, members = _group(state, node)
    surface = state.surfaces[node]
    noise = _find_medians(groups, members)
    scratch = np.empty(len(groups))
    _set_units(surface, node, groups, noise, scratch)
    limit = max(5.0 * noise, 2.0 * surface["scale"])
    _average(groups, members, limit)
    _set_units(surface, node, groups, noise, scratch)
    for group in groups:
        value = (group["centre"] - surface["anchor"]) / surface["scale"]
        group["value"] = value if node == TIME else squash(value)
        group["scatter"] *= min(limit / surface["scale"], 10.0) ** 2
        if node != TIME and abs(value) > _KNEE:
            group["scatter"] *= ((CEILING - abs(group["value"])) / (CEILING - _KNEE)) ** 4
    if node != TIME:
        _charge_for_failures(groups)
    return Evidence(groups, members)


@inlined
def _group(state: State, node: int) -> tuple[np.ndarray, np.ndarray]:
    status, readings = state.status[0], state.readings[min(node, COST)]
    groups, members = np.zeros(status["max_groups"], GROUP), np.empty(len(readings), MEMBER)
    newest_group = np.zeros(state.beliefs.shape[2], np.int64)  # Counted from 1.
    size = age = 0
    slot = status["trials"] % len(readings)
    for _ in range(min(status["trials"], len(readings))):
        slot = (slot if slot else len(readings)) - 1
        reading, setting = readings[slot], state.trials[slot]["setting"]
        if reading["surface"] != node:
            continue
        index = newest_group[setting] - 1
        group = groups[index]
        if index < 0 or group["changes"] != reading["changes"] or age > 3 * group["first_age"] + 6:
            if size == len(groups):
                break
            groups[size]["superseded"] = index >= 0
            index, group = size, groups[size]
            newest_group[setting] = size = size + 1
            group["setting"], group["first_age"] = setting, age
            group["changes"], group["wear"] = reading["changes"], reading["wear"]
        group["count"] += 1
        group["age"] += age
        member = members[age]
        member["slot"], member["group"], member["value"] = slot, index, reading["value"] - reading["level"]
        if state.contexts.shape[1]:
            member["value"] -= context_effect(state.slopes, node, state.contexts[slot])
        age += 1
    for index in range(size):
        groups[index]["age"] /= groups[index]["count"]
    return groups[:size], members[:age]


@inlined
def _find_medians(groups: np.ndarray, members: np.ndarray) -> float:
    """Centre each group on its median, and return a robust deviation of the noise."""
    samples, taken = np.empty((len(groups), _SAMPLE)), np.zeros(len(groups), np.int64)
    steps, step_count = np.empty(48), 0
    for member in members:
        index = member["group"]
        if taken[index] < _SAMPLE and member["value"] < math.inf:
            samples[index, taken[index]] = member["value"]
            if taken[index] and step_count < len(steps):
                steps[step_count] = abs(member["value"] - samples[index, taken[index] - 1])
                step_count += 1
            taken[index] += 1
    for index in range(len(groups)):
        # Of two that disagree the lower is believed, which gets the setting a third trial.
        groups[index]["centre"] = quantile(samples[index], taken[index], 0.5) if taken[index] else math.inf
    return quantile(steps, step_count, 0.5) if step_count >= 3 else 0.0


@stage
def _set_units(surface: np.void, node: int, groups: np.ndarray, noise: float, scratch: np.ndarray) -> None:
    """Put 0 near the best setting and 1 near an ordinary one. Log time needs no scale."""
    count = 0
    for group in groups:
        if group["centre"] < math.inf and not group["superseded"]:
            scratch[count] = group["centre"]
            count += 1
    surface["scale"] = 1.0 if node == TIME else TINY
    if count == 0:
        return
    surface["anchor"] = quantile(scratch, count, 0.1)
    if node != TIME:
        ordinary = int(_ORDINARY * (count - 1) + 0.5)
        while ordinary < count - 1 and scratch[ordinary] == surface["anchor"]:
            ordinary += 1
        spread = scratch[ordinary] - surface["anchor"]
        surface["scale"] = max(spread if spread else surface["anchor"] - scratch[0], 1.5 * noise, TINY)


@routine
def _average(groups: np.ndarray, members: np.ndarray, limit: float) -> None:
    """Move each centre to the mean of the readings within `limit` of it. Scatter is in units of `limit`."""
    for member in members:
        group = groups[member["group"]]
        error = member["value"] - group["centre"]
        if abs(error) <= limit:
            group["kept"] += 1
            group["value"] += error / limit
            group["scatter"] += (error / limit) ** 2
        elif not error < 0.0:
            group["bad"] += 1
    for group in groups:
        if group["kept"]:
            group["centre"] += limit * group["value"] / group["kept"]
            group["scatter"] = max(0.0, group["scatter"] - group["value"] ** 2 / group["kept"])


@routine
def _charge_for_failures(groups: np.ndarray) -> None:
    """Outliers and failures count against a setting only as far as it has more of them than the rest."""
    all_bad = all_count = 0
    for group in groups:
        if group["kept"]:
            all_bad, all_count = all_bad + group["bad"], all_count + group["count"]
    for group in groups:
        bad = count = 0
        for other in groups:
            alike = all_bad and other["setting"] == group["setting"] and other["changes"] == group["changes"]
            if alike and other["age"] <= 8.0 * group["age"] + 60.0:  # Old failures are forgiven.
                bad, count = bad + other["bad"], count + other["count"]
        if bad and group["kept"]:
            expected = count * max(1, all_bad - bad + 1) / max(15, all_count - count + 15)
            excess = max(0.0, bad - expected - 1.5 * math.sqrt(expected + 0.5))
            group["value"] += (CEILING - group["value"]) * min(1.0, 2.0 * excess / count)
