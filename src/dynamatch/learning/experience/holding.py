"""The resolution in time: how long to hold an action, and the time constant that goes with it.

A probe looks at the latest few hundred transitions. If they barely move the sensors, the actions cannot be
told apart, so the hold grows and the next probe checks it.
"""

import math

from dynamatch.jit import routine
from dynamatch.learning.discounting import discount
from dynamatch.learning.drivers.loops import same
from dynamatch.learning.experience.buffer import CAPACITY, Buffer, slot_of, stored
from dynamatch.learning.experience.outliers import trim_range
from dynamatch.learning.experience.tuning import TUNING

_BEND_OF_UNIT_NOISE = math.sqrt(12 / math.pi)  # The mean size of white noise's second difference.


@routine
def _measure(buffer: Buffer, sensor: int) -> None:
    """Find a sensor's pace, and whether it is mere noise.

    White noise adds equally to the squared change over one transition and over two, while smooth motion adds
    four times as much over two. So their difference measures motion alone. While one action is held, motion
    is nearly straight, so the bend in the readings measures noise alone.
    """
    status, entries, points = buffer.status[0], buffer.entries, buffer.points
    origin = points[slot_of(status["probe_start"]), sensor]
    count = total = squares = once = twice = held = bends = 0.0
    for number in range(status["probe_start"], status["entries"]):
        last = slot_of(number)
        middle = slot_of(entries[last]["previous"])
        start = slot_of(entries[middle]["previous"])
        clipped = entries[last]["clipped"] or entries[middle]["clipped"] or entries[start]["clipped"]
        if entries[last]["steps"] > 0 and entries[middle]["steps"] > 0 and not clipped:
            reading, between, first = points[last, sensor], points[middle, sensor], points[start, sensor]
            count += 1.0
            total += reading - origin
            squares += (reading - origin) ** 2
            once += (reading - between) ** 2
            twice += (reading - first) ** 2
            if same(buffer.actions[last], buffer.actions[middle]):
                held += 1.0
                bends += abs(reading - 2.0 * between + first)  # Not squared, so that impacts count little.
    count = max(count, 1.0)  # Episodes of one step show no motion at all.
    scatter, signal = max(0.0, squares - total * total / count), buffer.signals[sensor]
    signal["mean"], signal["deviation"] = origin + total / count, math.sqrt(scatter / count)
    # White noise is as far from its last reading as from any other, which is twice the variance.
    unrelated = max(abs(once - 2.0 * scatter), abs(twice - 2.0 * scatter)) < TUNING.whiteness * 2.0 * scatter
    signal["muted"], signal["pace"] = count >= TUNING.least_to_mute and unrelated, 0.0
    if status["imitation"] > 0.0 and once > 0.0 and scatter > 0.0 and not signal["muted"]:
        # A baseline's corrections cancel out, which would pass for slow motion. So every change counts.
        signal["pace"] = math.sqrt(once / scatter) / TUNING.pace
    elif 0.0 < once < scatter:
        noise = bends / max(held, 1.0) / _BEND_OF_UNIT_NOISE / signal["deviation"]
        ideal = min(TUNING.leeway * TUNING.pace, max(TUNING.pace, TUNING.motion_over_noise * noise))
        signal["pace"] = math.sqrt(max(twice - once, TUNING.least_motion * once) / 3.0 / scatter) / ideal


@routine
def _growth(buffer: Buffer) -> float:
    """How many times longer a transition should be, going by the middle two paces."""
    slower, faster = 0.0, math.inf
    for signal in buffer.signals:
        below = above = moving = 0
        for other in buffer.signals:
            moving += other["pace"] > 0.0
            below += 0.0 < other["pace"] < signal["pace"]
            above += other["pace"] > signal["pace"]
        if signal["pace"] > 0.0 and 2 * below < moving:
            slower = max(slower, signal["pace"])
        if signal["pace"] > 0.0 and 2 * above < moving:
            faster = min(faster, signal["pace"])
    return min(1.0 / slower, TUNING.leeway / faster) if slower > 0.0 else 0.0


@routine
def _set_time_constant(buffer: Buffer, time_constant: float) -> float:
    """Change T, and with it the discounts of the few transitions so far. Return the new T over the old."""
    status = buffer.status[0]
    stretch = time_constant / status["time_constant"]
    status["time_constant"] = time_constant
    status["least_value"] *= stretch
    status["greatest_value"] *= stretch
    for slot in range(stored(buffer)):
        entry = buffer.entries[slot]
        entry["discount"] = discount(entry["duration"], time_constant)
        entry["reward"] = entry["payment"] * entry["discount"]
    return stretch


@routine
def _horizon(buffer: Buffer, shortest: float) -> float:
    """The time constant in decisions. A short one learns faster, and a short episode needs no more."""
    status = buffer.status[0]
    graded = status["variety"] > TUNING.graded and not status["terminates"]
    if graded and status["imitation"] > 0.0:  # Near a baseline, a mistake is soon put right.
        return TUNING.shortest_horizon
    if status["cutoff"] == 0 or status["tabular"]:
        return TUNING.horizon
    share = TUNING.graded_episode_share if graded else TUNING.episode_share
    return min(TUNING.horizon, max(shortest, share * status["cutoff"] / status["hold"]))


@routine
def probe(buffer: Buffer, shortest_horizon: float = TUNING.shortest_horizon) -> float:
    """Reconsider the hold and T, if a probe is due. Return the factor by which T, and so values, changed."""
    status, streams = buffer.status[0], len(buffer.streams.records)
    needed = min(CAPACITY // 4, max(TUNING.probe_entries, TUNING.probe_entries_a_stream * streams))
    if status["probes"] == 0 or status["entries"] - status["probe_start"] < needed:
        return 1.0
    status["probe_start"] = status["entries"] - needed
    transitions = steps = duration = 0.0
    for number in range(status["probe_start"], status["entries"]):
        entry = buffer.entries[slot_of(number)]
        transitions += entry["steps"] > 0
        steps += entry["steps"]
        duration += entry["duration"]
    for sensor in range(len(buffer.signals)):
        if status["probes"] == TUNING.probes:
            trim_range(buffer, sensor)
        _measure(buffer, sensor)
    longest = float(1 if status["tabular"] else min(status["max_hold"], TUNING.longest_hold))
    if status["episodes"] > 0:
        longest = min(longest, status["steps"] / (TUNING.least_decisions * status["episodes"]))
    hold = max(1, int(min(longest, min(TUNING.most_growth, _growth(buffer)) * steps / transitions)))
    status["probes"] = status["probes"] - 1 if hold >= TUNING.recheck_growth * status["hold"] else 0
    status["hold"], status["probe_start"] = hold, status["entries"]
    return (
        _set_time_constant(buffer, _horizon(buffer, shortest_horizon) * hold * duration / steps)
        if status["derived"]
        else 1.0
    )
