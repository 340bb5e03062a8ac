"""Notice that a surface has changed, by a two-sided CUSUM (Page, 1954) on the errors of its forecasts."""

import math

from dynamatch.jit import inlined
from dynamatch.matching.state import COST, State

_LARGEST_SHIFT = 1e160  # Beyond any cost, so it comes from a failure.


@inlined
def watch(state: State, node: int, error: float, variance: float) -> int:
    """Weigh one forecast's error. Returns the trial at which a change began, or -1."""
    surface, tuning = state.surfaces[node], state.tuning[0]
    score = error / math.sqrt(variance + tuning["negligible"] ** 2)
    most = -math.log(max(surface["failure_rate"], tuning["outlier_rate"]))
    last_score, surface["last_score"] = surface["last_score"], score
    alarm, onset = surface["alarm"], surface["onset"]
    for side in range(2):
        # After a large error the test expects another, so one ordinary reading cancels an outlier.
        sign = 1.0 - 2.0 * side
        shift = max(tuning["least_shift"], sign * last_score / 2.0)
        if alarm[side] == 0.0:
            onset[side] = state.status[0]["trials"] - 1
        alarm[side] = max(0.0, alarm[side] + min(max(shift * sign * score - shift**2 / 2.0, -most), most))
        if alarm[side] > tuning["alarm"]:
            return onset[side]
    return -1


@inlined
def mark_change(state: State, node: int, onset: int, error: float) -> None:
    """Set earlier readings apart from those since `onset`. `error` is the latest, in the surface's unit."""
    surface, readings = state.surfaces[node], state.readings[min(node, COST)]
    # The milder of two errors, in case one is an outlier. Failures say nothing about the level.
    shift = error if abs(error) < abs(surface["last_error"]) else surface["last_error"]
    if abs(shift * surface["scale"]) < _LARGEST_SHIFT:
        surface["level"] += shift * surface["scale"]
    surface["changes"] += 1
    trials = state.status[0]["trials"]
    for trial in range(max(onset, trials - len(readings)), trials):
        reading = readings[trial % len(readings)]
        if reading["surface"] == node:
            reading["changes"], reading["level"] = surface["changes"], surface["level"]
    surface["credit"] = max(surface["credit"], state.tuning[0]["fit_burst"] / 2.0)
    surface["alarm"][0] = surface["alarm"][1] = surface["spent"] = 0.0
