"""From the bounds, divisions and regions that a user gives to checked arrays."""

from typing import Any

import numpy as np
from gymnasium import spaces

from dynamatch.errors import InputError, whole_number
from dynamatch.learning.grid.cells import MAX_DIVISIONS, Grid, new_grid
from dynamatch.learning.sensors import Sensors

_WIDEST = 1e30  # Some envs declare the largest float32 to mean "no bound".


def lay_out(sensors: Sensors, divisions: Any, bounds: Any) -> Grid:
    """Equal divisions of the given bounds, or else of the declared ones."""
    low, high = (
        np.array([sensors.low, sensors.high]) if bounds is None else corners(sensors, "bounds", bounds)
    )
    unbounded = np.flatnonzero(np.maximum(np.abs(low), np.abs(high)) > _WIDEST)
    if len(unbounded):
        names = ", ".join(sensors.names[sensor] for sensor in unbounded)
        raise InputError(
            f"a grid needs bounds, and there are none for {names}: pass bounds=(low, high), each with "
            f"{sensors.size} finite numbers, or use dm.Agent, which needs none"
        )
    # A whole number stands for the interval around it, so that each value is inside a cell.
    low, high = low - 0.5 * sensors.whole, high + 0.5 * sensors.whole
    high = np.where(high - low > 1 / _WIDEST, high, low + np.maximum(1.0, np.abs(low)))  # A constant reading.
    if np.iterable(divisions):
        if len(list(divisions)) != sensors.size:
            raise InputError(f"divisions must be one number or {sensors.size}, got {divisions!r}")
    else:
        count = whole_number("divisions", divisions, most=MAX_DIVISIONS)
        divisions = np.where(sensors.discrete, np.ceil(high - low), count).tolist()
    counts = [whole_number("divisions", each, most=MAX_DIVISIONS) for each in divisions]
    return new_grid(np.array([low, high]), np.array(counts))


def corners(sensors: Sensors, name: str, box: Any) -> np.ndarray:
    """(2, sensors) from a Box, or from a (low, high) pair of flat lists or of single numbers."""
    try:
        low, high = (box.low, box.high) if isinstance(box, spaces.Box) else box
        pair = np.array([np.broadcast_to(np.ravel(each), sensors.size) for each in (low, high)], np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be (low, high), each with {sensors.size} numbers in the order of "
            f"{', '.join(sensors.names)}, got {box!r}"
        ) from None
    for sensor in np.flatnonzero(~(pair[0] <= pair[1]))[:1]:
        raise InputError(
            f"{name} must be (low, high), but for {sensors.names[sensor]} low is {pair[0, sensor]:g} "
            f"and high is {pair[1, sensor]:g}"
        )
    return pair
