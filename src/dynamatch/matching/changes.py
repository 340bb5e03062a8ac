"""Notice that a surface has changed, by a two-sided CUSUM on the errors of its forecasts."""

import math

from dynamatch.compiling import routine
from dynamatch.matching.stages import stage
from dynamatch.matching.state import CHANGE, COST, TIME, State

_THRESHOLDS = (8.0, 10.0)  # Log odds, for time and cost. A false alarm about time costs little.
_SHIFT = 2.0  # The shift that the test is tuned to, in deviations. Smaller ones are left to drift.
CS = 2.0
CMIN = 0.1
CMAX = 3.0


@routine
def watch(state: State, node: int, error: float, variance: float) -> int:
    """Weigh one forecast's error. Returns the trial at which a change began, or -1."""
    surface = state.surfaces[node]
    score = min(max(error / math.sqrt(variance * max(1.0, surface["surprise"])), -1e3), 1e3)
    # One reading can say no more than how rare outliers are.
    most = -math.log(max(surface["wild_rate"], 0.01))
    surface["wild_rate"] += ((abs(score) > 3.0) - surface["wild_rate"]) / 100.0
    surface["surprise"] += (min(score**2, 6.0) * max(1.0, surface["surprise"]) - surface["surprise"]) / 50.0
    alarm, onset = surface["alarm"], surface["onset"]
    for side in range(2):
        odds = min(max(_SHIFT * (score if side == 0 else -score) - _SHIFT**2 / 2.0, -most), most)
        if alarm[side] < odds / 3.0:
            onset[side] = state.status[0]["trials"] - 1
        alarm[side] = max(0.0, alarm[side] + odds)
        if alarm[side] > _THRESHOLDS[min(node, COST)]:
            return onset[side]
    return -1


@stage
def mark_change(state: State, node: int, onset: int, error: float) -> None:
    """Set earlier readings apart from those since `onset`. `error` is the latest, in the surface's unit."""
    surface, readings = state.surfaces[node], state.readings[min(node, COST)]
    shift = min(error, surface["last_error"]) if error > 0.0 else max(error, surface["last_error"])
    # Nothing tells a shift of all settings from a shift of this one until others are tried.
    size = 0.01 + 0.05 * shift**2 if node == TIME else CMIN + CS * shift**2
    if abs(shift * surface["scale"]) < 1e300:
        surface["level"] += shift * surface["scale"]
    trials = state.status[0]["trials"]
    for trial in range(max(0, trials - len(readings)), trials):
        reading = readings[trial % len(readings)]
        if reading["surface"] != node:
            continue
        if reading["changes"] < surface["changes"]:
            reading["wear"] += state.weights[node, CHANGE]
        if trial >= onset:
            reading["changes"], reading["level"] = surface["changes"] + 1, surface["level"]
    surface["changes"] += 1
    surface["changed_at"] = onset
    surface["change_size"] = state.weights[node, CHANGE] = min(size, CMAX)
    surface["credit"] = max(surface["credit"], 20.0)
    surface["alarm"][0] = surface["alarm"][1] = 0.0
