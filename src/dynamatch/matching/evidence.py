"""Boil a surface's remembered readings down to a few groups, in units that ignore the cost's own.

A group is the readings of one setting, of a similar age, with no change between them.
"""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.matching.sorting import quantile
from dynamatch.matching.state import COST, TIME, State

CEILING = 1.35  # What the worst cost, or a failure, counts as. The bulk of the settings lie from 0 to 1.
_KNEE = 0.75  # Costs are linear up to here.
_EXTREME = 1.25  # What a cost of about four times an ordinary one counts as.
_ORDINARY = 0.78  # The quantile, among the settings tried, that sets the scale.
_ANOTHER_SCALE = 5.0  # Times larger or smaller.
_BLOWN_UP = 25.0  # Times the excess cost of the next better setting.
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
        ("doubt", np.float64),  # Extra variance, where the value may be a fluke.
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


@kernel
def gather(state: State, node: int) -> Evidence:
    """Group the readings, and set the surface's anchor and scale by them."""
    groups, members = _group(state, node)
    surface = state.surfaces[node]
    _find_medians(groups, members)
    scratch = np.empty(len(groups))
    noise = _noise(groups, members, scratch)
    _set_units(surface, node, groups, noise, scratch)
    limit = max(5.0 * noise, 2.0 * surface["scale"])
    _average(groups, members, limit)
    earlier = _set_units(surface, node, groups, noise, scratch)
    for group in groups:
        current = group["changes"] == surface["changes"]
        anchor, scale = (surface["anchor"], surface["scale"]) if current else earlier
        value = (group["centre"] - anchor) / scale
        group["value"] = value if node == TIME else squash(value)
        group["scatter"] *= min(limit / scale, 10.0) ** 2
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
def _find_medians(groups: np.ndarray, members: np.ndarray) -> None:
    """Centre each group on its median."""
    samples, taken = np.empty((len(groups), _SAMPLE)), np.zeros(len(groups), np.int64)
    for member in members:
        index = member["group"]
        if taken[index] < _SAMPLE and member["value"] < math.inf:
            samples[index, taken[index]] = member["value"]
            taken[index] += 1
    for index in range(len(groups)):
        # Of two that disagree the lower is believed, which gets the setting a third trial.
        groups[index]["centre"] = quantile(samples[index], taken[index], 0.5) if taken[index] else math.inf


@inlined
def _noise(groups: np.ndarray, members: np.ndarray, scratch: np.ndarray) -> float:
    """A robust deviation, from steps between readings in the cheaper half of the groups. 0 if unknown."""
    for index in range(len(groups)):
        scratch[index] = groups[index]["centre"]
    middle = quantile(scratch, len(groups), 0.5) if len(groups) else 0.0
    steps, count = np.empty(48), 0
    scratch[:] = math.inf  # Now each group's last reading.
    for member in members:
        index = member["group"]
        step, scratch[index] = abs(member["value"] - scratch[index]), member["value"]
        if count < len(steps) and step < math.inf and groups[index]["centre"] <= middle:
            steps[count] = step
            count += 1
    # One outlier spoils two steps, so a median of a few would not do. The factor is for normal noise.
    return 2.1 * quantile(steps, count, 0.25) if count >= 8 else 0.0


@routine(allocates=True)
def _set_units(
    surface: np.void, node: int, groups: np.ndarray, noise: float, scratch: np.ndarray
) -> tuple[float, float]:
    """Set the anchor and scale, and return those for the groups from before the latest change.

    They are the same unless costs have since been on another scale, or at an unexpected level.
    """
    changes = surface["changes"]
    anchor, scale, count = _units(groups, 0, changes, noise, scratch)
    if count:
        surface["anchor"] = anchor
    surface["scale"] = 1.0 if node == TIME else scale
    if node != TIME and changes:
        new_anchor, new_scale, new_count = _units(groups, changes, changes, noise, scratch)
        old_anchor, old_scale, old_count = _units(groups, 0, changes - 1, 0.0, scratch)
        if new_count >= 4 and old_count and max(scale / new_scale, new_scale / old_scale) > _ANOTHER_SCALE:
            surface["anchor"], surface["scale"] = new_anchor, new_scale
            return old_anchor, old_scale
    return surface["anchor"], surface["scale"]


@routine(allocates=True)
def _units(
    groups: np.ndarray, first: int, last: int, noise: float, scratch: np.ndarray
) -> tuple[float, float, int]:
    """Put 0 near the best setting and 1 near an ordinary one, and count the settings that this rests on.

    It goes by each setting's newest group, if that came after `first` to `last` changes.
    """
    count = 0
    for group in groups:
        if group["centre"] < math.inf and not group["superseded"] and first <= group["changes"] <= last:
            scratch[count] = group["centre"]
            count += 1
    if count == 0:
        return 0.0, TINY, 0
    anchor, ordinary = quantile(scratch, count, 0.1), int(_ORDINARY * (count - 1) + 0.5)
    for rank in range(ordinary - 1, 2, -1):
        # However many settings make the loop blow up, they must not hide the differences among the rest.
        if scratch[rank + 1] - anchor > _BLOWN_UP * max(scratch[rank] - anchor, noise) > 0.0:
            ordinary = rank
    while ordinary < count - 1 and scratch[ordinary] == anchor:
        ordinary += 1
    spread = scratch[ordinary] - anchor
    return anchor, max(spread if spread else anchor - scratch[0], 3.8 * noise, TINY), count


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
    """Outliers and failures count against a setting only as far as it has more of them than the rest.

    What they suggest is doubted for as long as chance could explain it, so that the setting is tried again.
    """
    all_bad = all_count = 0
    for group in groups:
        if group["count"] > 1 and abs(group["value"]) <= _EXTREME:
            all_bad, all_count = all_bad + group["bad"], all_count + group["count"]
    for group in groups if all_bad else groups[:0]:
        bad = count = extreme = 0
        for other in groups:
            alike = other["setting"] == group["setting"] and other["changes"] == group["changes"]
            if alike and other["age"] <= 8.0 * group["age"] + 60.0:  # Old failures are forgiven.
                bad, count = bad + other["bad"], count + other["count"]
                extreme += other["count"] * (abs(other["value"]) > _EXTREME)
        if abs(group["value"]) > _EXTREME:
            group["doubt"] = min(100.0 * (all_bad / (all_count + 5)) ** float(extreme), 4.0)
        elif bad:
            expected = count * max(1, all_bad - bad + 1) / max(15, all_count - count + 15)
            excess = max(0.0, bad - expected - 1.5 * math.sqrt(expected + 0.5))
            charge = (_EXTREME - group["value"]) * min(1.0, 2.0 * excess / count)
            group["value"], group["doubt"] = group["value"] + charge, 4.0 * (charge / bad) ** 2
