"""Notice that a surface has changed, by a two-sided CUSUM on the errors of its forecasts."""

import math

from dynamatch.jit import routine
from dynamatch.matching.state import CHANGE, COST, TIME, State

_TIME_ODDS = 9.0  # The log odds that raise an alarm about time, where a false one costs little,
_COST_ODDS = 10.0  # and about cost.
_SHIFT = 0.55  # The least shift that the test is tuned to, in deviations. Smaller ones are left to drift.
_NEGLIGIBLE = 0.035  # In the surface's unit. Without it, a loop with no noise would be alarmed by anything.


@routine
def watch(state: State, node: int, error: float, variance: float) -> int:
    """Weigh one forecast's error. Returns the trial at which a change began, or -1."""
    surface = state.surfaces[node]
    surprise = max(1.0, surface["surprise"])
    score = error / math.sqrt(variance * surprise + _NEGLIGIBLE**2)
    # One reading can say no more than how rare outliers are.
    most = -math.log(max(surface["wild_rate"], 0.01))
    surface["wild_rate"] += ((abs(score) > 3.0) - surface["wild_rate"]) / 100.0
    surface["surprise"] += (min(score**2, 6.0) * surprise - surface["surprise"]) / 50.0
    last_score, surface["last_score"] = surface["last_score"], min(max(score, -8.0), 8.0)
    alarm, onset = surface["alarm"], surface["onset"]
    for side in range(2):
        # After a large error the test expects another, so one ordinary reading cancels an outlier.
        sign = 1.0 - 2.0 * side
        shift = max(_SHIFT, 0.5 * sign * last_score)
        odds = min(max(shift * sign * score - shift**2 / 2.0, -most), most)
        if alarm[side] <= max(0.0, odds / 3.0):
            onset[side] = state.status[0]["trials"] - 1
        alarm[side] = max(0.0, alarm[side] + odds)
        if alarm[side] > (_TIME_ODDS if node == TIME else _COST_ODDS):
            return onset[side]
    return -1


@routine
def mark_change(state: State, node: int, onset: int, error: float) -> None:
    """Set earlier readings apart from those since `onset`. `error` is the latest, in the surface's unit."""
    surface, readings = state.surfaces[node], state.readings[min(node, COST)]
    # The milder of two errors, in case one is an outlier. Failures say nothing about the level.
    shift = error if abs(error) < abs(surface["last_error"]) else surface["last_error"]
    if abs(shift * surface["scale"]) < 1e160:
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
    if surface["steady"] > 30:
        surface["former"] = state.trials[onset % len(state.trials)]["setting"]
    if surface["steady"] > 30 or surface["revisit_at"]:
        surface["revisit_at"] = 110
    # A load slows all settings much alike. A new task may reorder them, which only trying others can show.
    size = min(0.004 + 0.025 * shift**2 if node == TIME else 1.3 + 0.4 * shift**2, 3.0)
    surface["change_size"] = state.weights[node, CHANGE] = size
    surface["changes"] += 1
    surface["steady"], surface["credit"] = 0, max(surface["credit"], 28.0)
    surface["allowance"] = max(surface["allowance"], 0.0)
    surface["alarm"][0] = surface["alarm"][1] = 0.0
