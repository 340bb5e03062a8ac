"""Tell false detections from sudden moves.

When a sighting is far from the forecast, only the next one shows which it was. So the screen keeps count
of how such surprises have turned out, and holds one back for a frame only while that would have paid.
"""

import math

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.tracking.forecasting.forecaster import expected_error

_SURPRISE = 5.7  # In RMS forecast errors.
_WARM_UP = 6  # Sightings.
_LONGEST_GAP = 4.5  # Frames. After a longer gap the target may well be anywhere.
_MOST_HELD = 3  # In a row, so that a forecast gone wrong cannot shut out the truth.

SCREEN = np.dtype(
    [
        ("trust", np.float64),  # What following surprises has gained lately, in squared lengths.
        ("held", np.int64),
        ("suspected", np.int64),
        ("time", np.float64),  # Of the suspect sighting, as are the rest.
        ("position", np.float64, (2,)),
        ("expected", np.float64, (2,)),
        ("velocity", np.float64, (2,)),
    ]
)


@routine
def admit(
    screen: np.void,
    forecaster: np.void,
    time: float,
    target: tuple[float, float],
    expected: tuple[float, float],
) -> int:
    """How many sightings to learn from: none, this one, or the suspect one and then this one."""
    if screen["suspected"]:
        screen["suspected"] = False
        if _confirms(screen, time, target[0], target[1]):
            held, screen["held"] = screen["held"], 0
            return 2 if held else 1
    gap, last = time - forecaster["time"], forecaster["path"][0]
    miss = math.sqrt((target[0] - expected[0]) ** 2 + (target[1] - expected[1]) ** 2)
    usual = _SURPRISE * expected_error(forecaster, time)
    if (
        miss > usual
        and forecaster["sightings"] >= _WARM_UP
        and gap < _LONGEST_GAP
        and screen["held"] < _MOST_HELD
    ):
        screen["suspected"], screen["time"] = True, time
        for axis in range(2):
            screen["position"][axis], screen["expected"][axis] = target[axis], expected[axis]
            screen["velocity"][axis] = (expected[axis] - last[axis]) / gap
        # With no record to go by, doubt only a leap that dwarfs the target's usual stride.
        strides = forecaster["blend"]["stay"][0, 0] + forecaster["blend"]["stay"][0, 1]
        stride = math.sqrt(max(strides, screen["velocity"][0] ** 2 + screen["velocity"][1] ** 2))
        presumption = -0.7 if miss > 2.0 * usual + 8.0 * stride else 0.4
        if screen["trust"] + presumption * miss * miss < 0.0:
            screen["held"] += 1
            return 0
    screen["held"] = 0
    return 1


@inlined
def _confirms(screen: np.void, time: float, x: float, y: float) -> bool:
    """Whether the target has stayed where the suspect sighting put it, or gone on the same way."""
    elapsed, expected = time - screen["time"], screen["expected"]
    miss_x, miss_y = screen["position"][0] - expected[0], screen["position"][1] - expected[1]
    now_x = x - expected[0] - elapsed * screen["velocity"][0]
    now_y = y - expected[1] - elapsed * screen["velocity"][1]
    size = miss_x**2 + miss_y**2
    along, across = (now_x * miss_x + now_y * miss_y) / size, (now_x * miss_y - now_y * miss_x) / size
    real = along > 0.5 and abs(across) < 0.5 * along
    # To follow a false detection costs more than to follow a real move a frame late.
    verdict = 1.0 if real else -4.0 if along**2 + across**2 < 0.25 else 0.0
    screen["trust"] = 0.9 * screen["trust"] + verdict * size
    return real
