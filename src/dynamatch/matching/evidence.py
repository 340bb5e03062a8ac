"""Boil a surface's remembered readings down to a few groups, in units that ignore the cost's own.

A group is the readings of one setting, of a similar age, with no change between them. A reading far above its
group's usual one is a *failure*, as is a cost that is not finite. The group's mean leaves those out.
"""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.matching.calling import quick
from dynamatch.matching.sorting import quantile
from dynamatch.matching.state import COST, TIME, State

TINY = 1e-300  # The scale while all costs have been equal.
_QUARTILE_STEP = 0.4506  # The lower quartile of the gap between two standard normal numbers.

GROUP = np.dtype(
    [
        ("setting", np.int64),
        ("changes", np.int64),
        ("first_age", np.int64),
        ("newest", np.int64),  # Its setting's newest group, which may be itself.
        ("count", np.int64),
        ("kept", np.int64),  # Readings that are not outliers.
        ("age", np.float64),
        ("centre", np.float64),  # In the unit of the readings.
        ("value", np.float64),  # In the surface's unit.
        ("scatter", np.float64),  # The kept readings' sum of squares about their mean, in the same.
    ]
)

MEMBER = np.dtype([("slot", np.int64), ("group", np.int64), ("value", np.float64)])


class Evidence(NamedTuple):
    """All run from newest to oldest."""

    groups: np.ndarray  # GROUP
    members: np.ndarray  # MEMBER: each reading, less its level and the context's effect
    fitted: np.ndarray  # GROUP: as many of the groups as a fit has time for


@routine
def squash(value: float, tuning: np.void) -> float:
    """Bend extreme costs towards a limit, so that one terrible setting cannot drown out the good ones."""
    knee, ceiling = tuning["knee"], tuning["ceiling"]
    if abs(value) <= knee:
        return value
    return math.copysign(ceiling - (ceiling - knee) ** 2 / (ceiling + abs(value) - 2.0 * knee), value)


@routine
def context_effect(slopes: np.ndarray, node: int, context: np.ndarray) -> float:
    """What a context adds to the readings of every setting alike."""
    effect = 0.0
    for feature in range(len(context)):
        effect += slopes[node, feature] * (context[feature] - slopes[node, len(context) + feature])
    return effect


@quick
@kernel
def gather(state: State, node: int) -> Evidence:
    """Group the readings, and set the surface's anchor and scale by them."""
    surface, tuning = state.surfaces[node], state.tuning[0]
    room = int(tuning["max_groups"]) + state.status[0]["choices"]
    groups, members = _group(state, node, room // 2)
    scratch = np.empty(len(groups))
    _find_centres(groups, members, tuning)
    _set_units(state, node, groups, _noise(groups, members, scratch, tuning), scratch)
    _average(groups, members, surface["scale"], tuning["outlier"])
    for group in groups:
        value = (group["centre"] - surface["anchor"]) / surface["scale"]
        group["value"] = value if node == TIME else squash(value, tuning)
    return Evidence(groups, members, _newest_and_cheapest(groups, room, scratch))


@inlined
def _group(state: State, node: int, room: int) -> tuple[np.ndarray, np.ndarray]:
    """Once there are `room` groups, only a setting that has none gets another."""
    status, tuning, readings = state.status[0], state.tuning[0], state.readings[min(node, COST)]
    remembered = min(status["trials"], len(readings))
    groups, members = (
        np.zeros(min(remembered, room + status["settings"]), GROUP),
        np.empty(remembered, MEMBER),
    )
    open_group = np.zeros(status["settings"], np.int64)  # Counted from 1.
    size = age = count = 0
    slot = status["trials"] % len(readings)
    for _ in range(remembered):
        slot = (slot if slot else len(readings)) - 1
        reading, setting = readings[slot], state.trials[slot]["setting"]
        if reading["surface"] != node:
            continue
        index, age = open_group[setting] - 1, age + 1
        group = groups[index]
        too_old = age - 1 > tuning["group_ratio"] * group["first_age"] + tuning["group_span"]
        if index < 0 or group["changes"] != reading["changes"] or too_old:
            if index >= 0 and size >= room:
                continue
            groups[size]["newest"] = size if index < 0 else group["newest"]
            index, group = size, groups[size]
            open_group[setting] = size = size + 1
            group["setting"], group["first_age"], group["changes"] = setting, age - 1, reading["changes"]
        group["count"] += 1
        group["age"] += age - 1
        member, count = members[count], count + 1
        member["slot"], member["group"], member["value"] = slot, index, reading["value"] - reading["level"]
        if state.contexts.shape[1]:
            member["value"] -= context_effect(state.slopes, node, state.contexts[slot])
    for index in range(size):
        groups[index]["age"] /= groups[index]["count"]
    return groups[:size], members[:count]


@inlined
def _find_centres(groups: np.ndarray, members: np.ndarray, tuning: np.void) -> None:
    """Centre each group on a usual reading."""
    sample, share = int(tuning["centre_sample"]), tuning["centre_quantile"]
    samples, taken = np.empty((len(groups), sample)), np.zeros(len(groups), np.int64)
    for member in members:
        index = member["group"]
        if taken[index] < sample and member["value"] < math.inf:
            samples[index, taken[index]] = member["value"]
            taken[index] += 1
    for index in range(len(groups)):
        # Of two that disagree the lower is believed, which gets the setting a third trial.
        groups[index]["centre"] = quantile(samples[index], taken[index], share) if taken[index] else math.inf


@inlined
def _noise(groups: np.ndarray, members: np.ndarray, scratch: np.ndarray, tuning: np.void) -> float:
    """A robust deviation, from steps between readings in the cheaper half of the groups. 0 if unknown."""
    for index in range(len(groups)):
        scratch[index] = groups[index]["centre"]
    middle = quantile(scratch, len(groups), 0.5) if len(groups) else 0.0
    steps, count = np.empty(int(tuning["noise_sample"])), 0
    for index in range(len(groups)):
        scratch[index] = math.inf  # Now each group's last reading.
    for member in members:
        index = member["group"]
        step, scratch[index] = abs(member["value"] - scratch[index]), member["value"]
        if step < math.inf and groups[index]["centre"] <= middle:
            steps[count] = step
            count += 1
            if count == len(steps):
                break
    # One outlier spoils two steps, so a median of a few would not do.
    return quantile(steps, count, 0.25) / _QUARTILE_STEP if count >= tuning["least_noise_sample"] else 0.0


@routine(allocates=True)
def _set_units(state: State, node: int, groups: np.ndarray, noise: float, costs: np.ndarray) -> None:
    """Put 0 near the best setting and 1 near an ordinary one, by each setting's newest group."""
    surface, tuning, count = state.surfaces[node], state.tuning[0], 0
    for index in range(len(groups)):
        if groups[index]["centre"] < math.inf and groups[index]["newest"] == index:
            costs[count] = groups[index]["centre"]
            count += 1
    spread = 0.0
    if count:
        surface["anchor"] = anchor = quantile(costs, count, tuning["best_quantile"])
        ordinary = int(tuning["ordinary_quantile"] * (count - 1) + 0.5)
        for rank in range(ordinary - 1, 0, -1):
            # However many settings make the loop blow up, they must not hide the differences among the rest.
            if costs[rank + 1] - anchor > tuning["blown_up"] * max(costs[rank] - anchor, noise) > 0.0:
                ordinary = rank
        while ordinary < count - 1 and costs[ordinary] == anchor:
            ordinary += 1
        spread = costs[ordinary] - anchor if costs[ordinary] > anchor else anchor - costs[0]
    if not len(groups):
        return
    surface["scale"] = 1.0 if node == TIME else max(spread, tuning["least_scale"] * noise, TINY)


@inlined
def _average(groups: np.ndarray, members: np.ndarray, scale: float, limit: float) -> None:
    """Move each centre to the mean of the readings that lie within `limit` units of it."""
    for member in members:
        group = groups[member["group"]]
        error = (member["value"] - group["centre"]) / scale
        if abs(error) <= limit:
            group["kept"] += 1
            group["value"] += error
            group["scatter"] += error**2
    for group in groups:
        if group["kept"]:
            group["centre"] += scale * group["value"] / group["kept"]
            group["scatter"] = max(0.0, group["scatter"] - group["value"] ** 2 / group["kept"])


@inlined
def _newest_and_cheapest(groups: np.ndarray, room: int, scratch: np.ndarray) -> np.ndarray:
    """At most `room` groups: half are the newest, and half the cheapest of the rest."""
    if len(groups) <= room:
        return groups
    newest, older = room // 2, len(groups) - room // 2
    for index in range(older):
        scratch[index] = groups[newest + index]["value"]
    quantile(scratch, older, 0.0)
    dearest, chosen, size = scratch[room - newest - 1], np.zeros(room, GROUP), 0
    ties = 0
    for index in range(room - newest):
        ties += scratch[index] == dearest
    for index in range(len(groups)):
        tied = index >= newest and groups[index]["value"] == dearest
        if index < newest or groups[index]["value"] < dearest or (tied and ties > 0):
            chosen[size] = groups[index]
            size, ties = size + 1, ties - tied
    return chosen
