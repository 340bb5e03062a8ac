"""The tracker's state: following, coasting on the forecast, searching, holding, or at home."""

import math

import numpy as np

from dynamatch.jit import inlined, kernel
from dynamatch.tracking.arithmetic import clamp, constants
from dynamatch.tracking.forecasting.forecaster import expected_error, last_sighting
from dynamatch.tracking.forecasting.gating import expected_place
from dynamatch.tracking.head.model import is_datum_steady, nearest_turn
from dynamatch.tracking.search import glimpses, particles
from dynamatch.tracking.search.glimpses import is_looking_around, look_around
from dynamatch.tracking.search.particles import choose_look, rule_out, scatter

FOLLOWING, COASTING, SEARCHING, HOLDING, HOME = range(5)
STATES = ("following", "coasting", "searching", "holding", "home")
WHEN_LOST = {"hold": HOLDING, "home": HOME, "search": SEARCHING}

TUNING = constants(
    patience=150,  # Frames, by default.
    crossings=24,  # A chase goes on for so many crossings of the view, if that is longer.
    coasting=64,  # Frames at most.
    haste=3,  # Frames to coast after such a target before searching for it.
    spread=0.3,  # The uncertainty of its velocity, as a share of its speed.
    leash=2.0,  # Views from the last sighting, within which it is chased.
    exhausted=0.03,  # With so little of the weight left, a search starts again, a view wider,
    widest=6.0,  # up to so many views.
)

LOSS = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("when_lost", np.int64),
        ("patience", np.float64),
        ("chase", np.float64),  # The patience for a target that has left the view.
        ("home", np.float64, (2,)),  # In the world's coordinates.
        ("state", np.int64),
        ("last_seen", np.float64),
        ("last_place", np.float64, (2,)),
        ("radius", np.float64),  # Of the search under way, in views, or zero.
        ("goal", np.float64, (2,)),  # Where to go, in the states after coasting.
        ("particles", particles.FILTER),
        ("glimpses", glimpses.GLIMPSES),
        ("random", np.uint64, (1,)),
        # Scratch space.
        ("velocity", np.float64, (2,)),
        ("spread", np.float64, (2,)),
        ("bounds", np.float64, (2, 2)),
    ]
)


def set_patience(loss: np.void, commands: np.void, frames: float | None) -> None:
    """By default, a slow camera is given longer to catch up with a target."""
    view = commands["view"]
    crossing = max(*(view / commands["speed"]), *np.sqrt(2 * view / commands["acceleration"]))
    loss["patience"] = TUNING["patience"] if frames is None else frames
    loss["chase"] = max(TUNING["patience"], TUNING["crossings"] * crossing) if frames is None else frames


def prepare_loss(loss: np.void, lost: str, random: np.ndarray) -> None:
    """Set up a zeroed LOSS record."""
    loss["tuning"], loss["when_lost"], loss["random"], loss["state"] = TUNING, WHEN_LOST[lost], random, HOME
    loss["particles"]["tuning"], loss["glimpses"]["tuning"] = particles.TUNING, glimpses.TUNING


@kernel(allocates=False)
def next_state(states: np.ndarray, time: float, x: float, y: float) -> int:
    """The state for a frame that shows the target at (x, y), or NaN. Sets `goal` if that needs one."""
    state = states[0]
    loss, forecaster, commands, model = state["loss"], state["forecaster"], state["commands"], state["model"]
    seen, last, goal, view = not math.isnan(x), loss["last_place"], loss["goal"], commands["view"]
    moved = max(abs(x - last[0]) / view[0], abs(y - last[1]) / view[1])
    looking = is_looking_around(loss["glimpses"], seen, moved) and loss["patience"] > 0.0
    absent = time - loss["last_seen"]
    if seen:
        loss["state"], loss["last_seen"], loss["radius"], last[0], last[1] = FOLLOWING, time, 0.0, x, y
    elif absent > (loss["chase"] if loss["state"] == SEARCHING else loss["patience"]):
        loss["state"] = (
            loss["when_lost"] if forecaster["sightings"] or loss["when_lost"] == SEARCHING else HOME
        )
    elif loss["state"] <= COASTING:
        loss["state"] = _coast(state, time)
    if looking:
        look_around(loss["glimpses"], forecaster, view, loss["random"], goal)
    elif loss["state"] == SEARCHING:
        _search(state, time)
    elif loss["state"] == HOLDING:
        goal[0], goal[1] = last_sighting(forecaster, 0), last_sighting(forecaster, 1)
    elif loss["state"] == HOME and (state["state"] != HOME or is_datum_steady(model, view)):
        goal[0], goal[1] = loss["home"][0] - model["datum"][0], loss["home"][1] - model["datum"][1]
        if commands["travel"][0, 0] == -math.inf and commands["travel"][0, 1] == math.inf:
            goal[0] = nearest_turn(model, goal[0], model["position"][0])
    state["state"] = SEARCHING if looking else loss["state"]
    return state["state"]


@inlined
def _coast(state: np.void, time: float) -> int:
    """Stay on the forecast for a while. Then wait where the target vanished, unless it has left that view."""
    loss, forecaster, commands = state["loss"], state["forecaster"], state["commands"]
    tuning, absent = loss["tuning"], time - loss["last_seen"]
    over = absent > tuning["coasting"]
    centre, left = loss["last_place"] if over else state["model"]["position"], False
    for axis in range(2):
        offset = abs(expected_place(state["gate"], forecaster, time, absent, axis) - centre[axis])
        left |= offset > 0.5 * commands["view"][axis]
    if left and absent >= tuning["haste"]:
        return SEARCHING
    return HOLDING if over else COASTING


@inlined
def _search(state: np.void, time: float) -> None:
    """Chase a target that has left the view. If that fails, sweep ever wider round the last sighting."""
    loss, forecaster, commands, model = state["loss"], state["forecaster"], state["commands"], state["model"]
    tuning, cloud, view, last = loss["tuning"], loss["particles"], commands["view"], loss["last_place"]
    absent, bounds = time - loss["last_seen"], loss["bounds"]
    for axis in range(2):
        reach, half = max(loss["radius"], tuning["leash"]) * view[axis], 0.5 * view[axis]
        low, high = (
            commands["travel"][axis, 0] - model["datum"][axis],
            commands["travel"][axis, 1] - model["datum"][axis],
        )
        bounds[axis, 0] = clamp(last[axis] - reach, low - 0.9 * half, high)
        bounds[axis, 1] = clamp(last[axis] + reach, low, high + 0.9 * half)
    if (
        loss["radius"] == 0.0
        or rule_out(cloud, commands, time, model["position"], bounds) < tuning["exhausted"]
    ):
        chasing = loss["radius"] == 0.0 and absent <= loss["patience"]
        widest = (
            tuning["widest"]
            if loss["when_lost"] == SEARCHING and absent > loss["patience"]
            else tuning["leash"]
        )
        loss["radius"] = min(loss["radius"] + 1.0, widest)
        cloud["began"] = loss["last_seen"]
        for axis in range(2):
            cloud["origin"][axis] = loss["goal"][axis] = last[axis]
            place = expected_place(state["gate"], forecaster, time, absent, axis)
            loss["velocity"][axis] = (place - last[axis]) / absent * chasing
        speed = math.hypot(loss["velocity"][0], loss["velocity"][1])
        for axis in range(2):
            error = tuning["spread"] * speed + expected_error(forecaster, 1.0)
            loss["spread"][axis] = error if chasing else (loss["radius"] + 0.5) * view[axis]
        scatter(cloud, forecaster, loss["velocity"], loss["spread"], chasing, loss["random"])
        rule_out(cloud, commands, time, model["position"], bounds)
    choose_look(cloud, commands, loss["goal"], loss["random"])
