"""What to do when the target is not seen: coast on the forecast, search, or wait at home.

Times are in frames, and lengths in the camera's unit.
"""

import math

import numpy as np

from dynamatch.jit import inlined
from dynamatch.tracking.belief import BELIEF, choose_look, drift, launch, note_habits, scatter
from dynamatch.tracking.camera import Camera
from dynamatch.tracking.forecasting.forecaster import expected_error, skill
from dynamatch.tracking.glimpses import GLIMPSES, is_looking_around, look_around
from dynamatch.tracking.head import in_view

FOLLOWING, COASTING, SEARCHING, HOME = range(4)
STATES = ("following", "coasting", "searching", "home")

_FAR_LEAD = 16.0  # The frames ahead at which a forecast must have skill to be worth waiting on.
# What a hidden guess is worth beside one in plain sight, and how much better a new place must be.
_WHILE_COASTING, _WHILE_SEARCHING = (0.45, 1.4), (0.1, 1.0)
_EDGE = 0.95  # Of the view. A target that is lost while expected beyond this has probably slipped out.

ATTENTION = np.dtype(
    [
        ("home", np.float64, (2,)),
        ("haste", np.float64),  # The least time spent coasting, unless the target slipped out,
        ("patience", np.float64),  # the most,
        ("persistence", np.float64),  # and the time after a loss at which the camera goes home.
        ("state", np.int64),
        ("slipped", np.int64),
        ("last_seen", np.float64),
        ("last_place", np.float64, (2,)),
        ("trust", np.float64),  # The share of the forecast move to follow.
        ("goal", np.float64, (2,)),  # Where to go while searching or going home.
        ("belief", BELIEF),
        ("glimpses", GLIMPSES),
        ("random", np.uint64, (1,)),
    ]
)


def prepare_attention(attention: np.void, camera: Camera, period: float, random: np.ndarray) -> None:
    """Scale the waits to the time that the camera takes to cross its own view."""
    view = np.array(camera.view)
    crossing = max(*(view / camera.speed), *np.sqrt(2 * view / (camera.acceleration or math.inf))) / period
    attention["random"], attention["home"] = random, camera.home or math.nan
    attention["haste"] = 3.3 + camera.latency / period
    attention["patience"] = attention["haste"] + max(90.0, 3.0 * crossing)
    attention["persistence"] = attention["patience"] + max(170.0, 32.0 * crossing)


@inlined
def attend(
    attention: np.void,
    forecaster: np.void,
    head: np.void,
    time: float,
    elapsed: float,
    target: tuple[float, float],
    expected: tuple[float, float],
) -> int:
    """The state for a frame that shows the `target`, or NaN. Sets `goal` for a state that needs one."""
    seen, last, goal = not math.isnan(target[0]), attention["last_place"], attention["goal"]
    looking = is_looking_around(attention["glimpses"], head, seen, target[0] - last[0], target[1] - last[1])
    attention["trust"] = 1.0
    if seen:
        attention["state"], attention["last_seen"], last[0], last[1] = FOLLOWING, time, target[0], target[1]
        note_habits(attention["belief"], forecaster)
    elif time - attention["last_seen"] > attention["persistence"]:
        attention["state"] = HOME
    elif not looking:
        _coast_or_search(attention, forecaster, head, time, elapsed, expected)
    if looking:
        look_around(attention["glimpses"], forecaster["history"], head, expected, attention["random"], goal)
        return SEARCHING
    if attention["state"] == HOME or (attention["state"] == COASTING and forecaster["sightings"] == 0):
        goal[0], goal[1] = attention["home"][0], attention["home"][1]
        return HOME
    return attention["state"]


@inlined
def _coast_or_search(
    attention: np.void,
    forecaster: np.void,
    head: np.void,
    time: float,
    elapsed: float,
    expected: tuple[float, float],
) -> None:
    """Stay on the forecast until somewhere else is clearly more likely to show the target."""
    belief, origin, random = attention["belief"], forecaster["path"][0], attention["random"]
    absent, ahead = time - attention["last_seen"], max(time - forecaster["time"], 1.0)
    if attention["state"] == FOLLOWING:
        attention["state"] = COASTING
        velocity = (expected[0] - origin[0]) / ahead, (expected[1] - origin[1]) / ahead
        doubt = expected_error(forecaster, time) / ahead
        offset_x, offset_y = expected[0] - head["position"][0], expected[1] - head["position"][1]
        slipped = attention["slipped"] = not in_view(head, offset_x / _EDGE, offset_y / _EDGE)
        scatter(belief, head, attention["last_place"], skill(forecaster, _FAR_LEAD), slipped, random)
        launch(belief, forecaster["history"], velocity, doubt, random)
    drift(belief, head, expected, absent, elapsed, random)
    coasting = attention["state"] == COASTING
    if coasting:
        # Gaps come when a target does something odd, so as one lengthens, a weak forecast is trusted less.
        distrust = 1.0 / (1.0 + (skill(forecaster, ahead) / 0.8) ** 2)
        attention["trust"] = 1.0 - distrust * (1.0 - 1.0 / max(absent, 1.0))
        for axis in range(2):
            attention["goal"][axis] = origin[axis] + attention["trust"] * (expected[axis] - origin[axis])
    if absent > attention["haste"] * (0.6 if attention["slipped"] else 1.0):
        hidden_worth, loyalty = _WHILE_COASTING if coasting else _WHILE_SEARCHING
        hidden_worth *= absent <= attention["patience"]  # After that, waiting for it to show is over.
        drawn_away = choose_look(belief, head, attention["goal"], hidden_worth, loyalty)
        if (drawn_away and forecaster["sightings"]) or absent > attention["patience"]:
            attention["state"] = SEARCHING
