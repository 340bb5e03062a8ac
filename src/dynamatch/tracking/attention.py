"""What to do when the target is not seen: coast on the forecast, search, or wait at home.

Times are in frames, and lengths in the camera's unit.
"""

import math

import numpy as np

from dynamatch.compiling import routine
from dynamatch.randomness import uniform
from dynamatch.tracking.camera import Camera
from dynamatch.tracking.forecasting.forecaster import expected_error, predict
from dynamatch.tracking.forecasting.history import position_ago
from dynamatch.tracking.head import clamp, in_view

FOLLOWING, COASTING, SEARCHING, HOME = range(4)
STATES = ("following", "coasting", "searching", "home")

_PITCH = 0.8  # Views between the turns of the search spiral.
_BOUT = 48  # Frames of looking around when the target is only ever glimpsed.
_FIRST_TRIAL = 24.0  # Frames for which glimpses are put up with before that.

ATTENTION = np.dtype(
    [
        ("home", np.float64, (2,)),
        ("pace", np.float64),  # Of a search, in views per frame.
        ("patience", np.float64),  # How long a target that vanished in plain sight is awaited.
        ("haste", np.float64),  # How long one that may have slipped out of the view is.
        ("search_length", np.float64),
        ("last_seen", np.float64),
        ("last_place", np.float64, (2,)),
        ("slipped", np.int64),
        ("waited", np.float64),  # Since the last sighting, not counting time spent catching up.
        ("searched", np.float64),
        ("radius", np.float64),
        ("angle", np.float64),
        ("goal", np.float64, (2,)),  # Where to go while searching or going home.
        ("trial", np.float64),  # The frames over which glimpses are counted, and the counts so far.
        ("frames", np.int64),
        ("sightings", np.int64),
        ("returns", np.int64),
        ("leaps", np.int64),
        ("bout", np.int64),  # Frames left of looking around.
        ("discovered", np.int64),
        ("random", np.uint64, (1,)),
    ]
)


def prepare_attention(attention: np.void, camera: Camera, period: float, random: np.ndarray) -> None:
    """Scale the waits to the time that the camera takes to cross its own view."""
    view = np.array(camera.view)
    pace = min(min(camera.speed / view) * period, 0.25)
    if camera.acceleration:
        pace = min(pace, math.sqrt(0.5 * min(camera.acceleration / view)) * period)
    attention["pace"], attention["random"], attention["home"] = pace, random, camera.home or math.nan
    attention["patience"] = max(60.0, 2.0 / pace)
    attention["haste"] = 8.0 + camera.latency / period
    attention["search_length"] = max(120.0, 12.0 / pace)
    attention["trial"] = _FIRST_TRIAL


@routine
def attend(attention: np.void, forecaster: np.void, head: np.void, time: float, elapsed: float, x: float, y: float) -> int:
    """The state for this frame, in which the target is at (x, y), or NaN. Sets `goal` if that needs one."""
    seen = not math.isnan(x)
    _count_glimpses(attention, head, seen, x, y)
    if seen:
        attention["last_seen"], attention["waited"], attention["searched"] = time, 0.0, 0.0
        attention["last_place"][0], attention["last_place"][1] = x, y
    if attention["bout"]:
        _look_around(attention, forecaster, head)
        return SEARCHING
    if seen:
        return FOLLOWING
    if attention["searched"] == 0.0 and _may_wait(attention, forecaster, head, time, elapsed):
        if forecaster["sightings"]:
            return COASTING
    elif attention["searched"] < attention["search_length"]:
        _spiral(attention, forecaster, head, time, elapsed)
        return SEARCHING
    attention["goal"][0], attention["goal"][1] = attention["home"][0], attention["home"][1]
    return HOME


@routine
def _may_wait(attention: np.void, forecaster: np.void, head: np.void, time: float, elapsed: float) -> bool:
    """A target that should be in plain sight is hidden, and searching would only lose it."""
    absent = time - attention["last_seen"]
    if forecaster["sightings"] == 0:
        return absent < attention["patience"]
    offset_x = abs(predict(forecaster, time, 0) - head["position"][0])
    offset_y = abs(predict(forecaster, time, 1) - head["position"][1])
    if attention["waited"] == 0.0:
        doubt = 2.0 * expected_error(forecaster, time)
        attention["slipped"] = not in_view(head, offset_x + doubt, offset_y + doubt)
    attention["waited"] += elapsed if in_view(head, offset_x, offset_y) else 1e-9
    return absent < attention["patience"] and not (attention["slipped"] and attention["waited"] > attention["haste"])


@routine
def _spiral(attention: np.void, forecaster: np.void, head: np.void, time: float, elapsed: float) -> None:
    """Sweep outwards, round a centre that slides from the forecast back to the last sighting."""
    if attention["searched"] == 0.0:
        attention["radius"], attention["angle"] = 0.0, 2.0 * math.pi * uniform(attention["random"])
    attention["searched"] += elapsed
    turn = attention["pace"] * min(elapsed, 2.0) / max(attention["radius"], 0.3)
    attention["angle"] += turn
    attention["radius"] += turn * _PITCH / (2.0 * math.pi)
    slid = min(attention["radius"] / _PITCH, 1.0) if forecaster["sightings"] else 1.0
    for axis in range(2):
        centre = slid * attention["last_place"][axis] + (1.0 - slid) * predict(forecaster, time, axis)
        side = math.sin(attention["angle"]) if axis else math.cos(attention["angle"])
        attention["goal"][axis] = centre + attention["radius"] * side * head["view"][axis]


@routine
def _count_glimpses(attention: np.void, head: np.void, seen: bool, x: float, y: float) -> None:
    """Start a bout of looking around if the target keeps returning but is seldom seen.

    A fast cycle seen at a few phases is predicted perfectly at those, so only looking elsewhere can reveal
    the rest. An unreliable detector looks much the same, so each fruitless bout makes the next one rarer.
    """
    leapt = seen and not in_view(head, 1.25 * (x - attention["last_place"][0]), 1.25 * (y - attention["last_place"][1]))
    if attention["bout"]:
        attention["bout"] -= 1
        attention["discovered"] |= leapt
        if attention["bout"] == 0:
            attention["trial"] *= 1.2 if attention["discovered"] else 16.0
        return
    attention["frames"] += 1
    attention["sightings"] += seen
    if seen and attention["waited"] > 0.0:
        attention["returns"] += 1
        attention["leaps"] += leapt
    lost = attention["searched"] > attention["haste"] or attention["waited"] > 2.0 * attention["haste"]
    if not lost and attention["frames"] < attention["trial"]:
        return
    share = attention["sightings"] / attention["frames"]
    if not lost and attention["returns"] >= 3 and share < (0.6 if 2 * attention["leaps"] >= attention["returns"] else 0.0) + 0.0:
        attention["bout"], attention["discovered"] = _BOUT, False
    elif not lost and attention["returns"] >= 3 and share < 0.36:
        attention["bout"], attention["discovered"] = _BOUT, False
    elif not lost and share < 0.6 and attention["returns"] < 3:
        return
    attention["frames"] = attention["sightings"] = attention["returns"] = attention["leaps"] = 0


@routine
def _look_around(attention: np.void, forecaster: np.void, head: np.void) -> None:
    """Every few frames, head for a random spot near somewhere that the target has been."""
    if attention["bout"] % 4 == 0:
        place = position_ago(forecaster["history"], _BOUT * uniform(attention["random"]))
        for axis in range(2):
            spot = place[axis] + (2.0 * uniform(attention["random"]) - 1.0) * head["view"][axis]
            attention["goal"][axis] = clamp(spot, head["travel"][axis, 0], head["travel"][axis, 1])
