"""Winsorising, so that one glitch of a sensor or a reward does no lasting harm.

An outlier is pulled in to a fence and not dropped, since it may be real. If it is, it comes again, and the
fence moves out.
"""

import math
from typing import Any

from dynamatch.jit import routine
from dynamatch.learning.experience.buffer import Buffer, slot_of, stored
from dynamatch.learning.experience.tuning import TUNING


@routine
def fenced(reading: float, low: float, high: float) -> float:
    """A reading, no further from a range than the fence. A range of no width says nothing of the scale."""
    margin = TUNING.fence * (high - low)
    return min(high + margin, max(low - margin, reading)) if margin > 0.0 else reading


@routine
def winsorise(buffer: Buffer, slot: int) -> None:
    """Pull in a new entry's outliers. The range takes in every other reading, and outliers that persist."""
    entry, point = buffer.entries[slot], buffer.points[slot]
    persists = entry["previous"] >= 0 and buffer.entries[slot_of(entry["previous"])]["clipped"]
    entry["clipped"] = False
    for sensor in range(len(buffer.signals)):
        signal, reading = buffer.signals[sensor], point[sensor]
        if buffer.status[0]["entries"] == 0:
            signal["low"] = signal["high"] = reading
        if not signal["discrete"]:
            point[sensor] = fenced(reading, signal["low"], signal["high"])
        if point[sensor] != reading:
            entry["clipped"], width = True, (signal["high"] - signal["low"]) * persists
            reading = min(signal["high"] + width, max(signal["low"] - width, reading))
        signal["low"], signal["high"] = min(signal["low"], reading), max(signal["high"], reading)


@routine
def trim_range(buffer: Buffer, sensor: int) -> None:
    """Winsorise the first entries again, since a glitch among the very first met no fence."""
    low, high, signal = -math.inf, math.inf, buffer.signals[sensor]
    for _ in range(TUNING.trimmed + 1):
        lowest, highest = math.inf, -math.inf
        for slot in range(stored(buffer)):
            reading = buffer.points[slot, sensor]
            lowest = min(lowest, reading) if reading > low else lowest
            highest = max(highest, reading) if reading < high else highest
        low, high = lowest, highest
    if low < high and not signal["discrete"]:
        signal["low"], signal["high"] = low, high
        for slot in range(stored(buffer)):
            reading = buffer.points[slot, sensor]
            buffer.points[slot, sensor] = fenced(reading, low, high)
            if buffer.points[slot, sensor] != reading:
                buffer.entries[slot]["clipped"] = True
            else:
                signal["low"], signal["high"] = min(signal["low"], reading), max(signal["high"], reading)


@routine
def note_reward(status: Any, reward: float) -> None:
    """Keep the two largest magnitudes."""
    size = abs(reward)
    status["second_reward"] = max(status["second_reward"], min(size, status["largest_reward"]))
    status["largest_reward"] = max(status["largest_reward"], size)


@routine
def reward_of(status: Any, entry: Any) -> float:
    """A transition's reward, as far as another has borne its size out. The buffer keeps it whole.

    A last reward stands in for all that would have followed, so it may be as large as a value.
    """
    limit = TUNING.reward_fence * status["second_reward"] * (TUNING.horizon if entry["terminated"] else 1.0)
    return min(limit, max(-limit, entry["reward"])) if limit > 0.0 else entry["reward"]
