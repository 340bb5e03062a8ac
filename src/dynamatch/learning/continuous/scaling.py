"""Running means and deviations, so that the networks see numbers near 1 whatever the plant's units."""

import math
from typing import Any

import numpy as np

from dynamatch.jit import routine
from dynamatch.learning.continuous.state import CHANGES, DISCOUNT, REWARD, TERMINAL, Scales, State
from dynamatch.learning.experience.buffer import CAPACITY, oldest, slot_of
from dynamatch.learning.experience.outliers import reward_of

REACH = 10.0  # A point is clipped at this many deviations from the mean.
_RESOLUTION = 1e-12  # Of the mean. A smaller deviation is only rounding.


@routine
def set_moments(moments: Any, mean: float, variance: float) -> None:
    """A signal that does not vary gets no gain, and so is ignored."""
    deviation = math.sqrt(variance)
    moments["mean"], moments["deviation"] = mean, deviation
    moments["gain"] = 1.0 / deviation if deviation > _RESOLUTION * abs(mean) else 0.0


@routine(inline=False)
def include(moments: Any, number: float, share: float) -> None:
    """Welford's update, in which the new number has this share of the weight."""
    surprise = number - moments["mean"]
    variance = (1.0 - share) * (moments["deviation"] ** 2 + share * surprise * surprise)
    set_moments(moments, moments["mean"] + share * surprise, variance)


@routine
def standardised(moments: Any, number: float) -> float:
    """In deviations from the mean."""
    return (number - moments["mean"]) * moments["gain"]


@routine
def signed_share(limits: np.ndarray, actuator: int, action: float) -> float:
    """An action on a scale from -1 to 1."""
    low, high = limits[0, actuator], limits[1, actuator]
    return (2.0 * action - low - high) / (high - low) if high > low else 0.0


@routine
def from_signed_share(limits: np.ndarray, actuator: int, share: float) -> float:
    """The inverse of `signed_share`, which never rounds past a limit."""
    low, high = limits[0, actuator], limits[1, actuator]
    return min(high, max(low, 0.5 * (low + high) + 0.5 * (high - low) * share))


@routine
def measure(state: State, number: int) -> None:
    """Take an entry's transition into the moments, unless a reading at either end was an outlier."""
    buffer, scales, progress = state.buffer, state.scales, state.progress[0]
    entry = buffer.entries[slot_of(number)]
    end, start = slot_of(number), slot_of(entry["previous"])
    if entry["steps"] == 0 or entry["previous"] < oldest(buffer):
        return
    if entry["clipped"] or buffer.entries[start]["clipped"]:
        return
    progress["measured"] = min(progress["measured"] + 1.0, CAPACITY)
    share = 1.0 / progress["measured"]
    include(scales.outcomes[REWARD], reward_of(buffer.status[0], entry), share)
    include(scales.outcomes[DISCOUNT], entry["discount"], share)
    include(scales.outcomes[TERMINAL], 1.0 if entry["terminated"] else 0.0, share)
    for sensor in range(len(scales.sensors)):
        reading = buffer.points[start, sensor]
        include(scales.sensors[sensor], reading, share)
        include(scales.outcomes[CHANGES + sensor], buffer.points[end, sensor] - reading, share)


@routine
def guess_value(scales: Scales) -> None:
    """Start from the constant that meets the Bellman equation on average, and the spread of its targets."""
    reward, discount, terminal = scales.outcomes[REWARD], scales.outcomes[DISCOUNT], scales.outcomes[TERMINAL]
    mean = reward["mean"] / max(1.0 - discount["mean"] * (1.0 - terminal["mean"]), _RESOLUTION)
    variance = reward["deviation"] ** 2 + mean**2 * (discount["deviation"] ** 2 + terminal["deviation"] ** 2)
    set_moments(scales.value[0], mean, variance)
