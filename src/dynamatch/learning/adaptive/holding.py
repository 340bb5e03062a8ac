"""The resolution in time: how long to hold an action, and the time constant that goes with it.

A probe looks at the latest few hundred transitions. If they barely move the sensors, the actions cannot be
told apart, so the hold grows and the next probe checks it.
"""

import math

from dynamatch.jit import routine
from dynamatch.learning.adaptive.replay import slot_of
from dynamatch.learning.adaptive.state import GRADED, MEMORY, State
from dynamatch.learning.adaptive.table import is_table
from dynamatch.learning.adaptive.values import same
from dynamatch.learning.discounting import discount

PROBES = 4
LONGEST_HOLD = 200
_PROBE_ENTRIES = 400
_PROBE_ENTRIES_A_STREAM = 50
_MOST_GROWTH = 12.0  # In one probe.
_LEEWAY = 4.0  # How much further than the usual pace a quick or noisy sensor may move.
_MOTION_OVER_NOISE = 3.0
_BEND_OF_UNIT_NOISE = math.sqrt(12 / math.pi)
_LEAST_DECISIONS = 25.0  # In an episode.
_WHITE = 0.2  # The most that a muted sensor's readings are correlated.
_LEAST_TO_MUTE = 100


@routine
def _measure(state: State, sensor: int) -> None:
    """Find a sensor's pace, and whether it is mere noise.

    White noise adds equally to the squared change over one transition and over two, while smooth motion adds
    four times as much over two. So their difference measures motion alone. While one action is held, motion
    is nearly straight, so the bend in the readings measures noise alone.
    """
    status, memory = state.status[0], state.memory
    origin = memory.points[slot_of(status["probe_start"]), sensor]
    count = total = squares = once = twice = held = bends = 0.0
    for number in range(status["probe_start"], status["entries"]):
        last = slot_of(number)
        middle = slot_of(memory.entries[last]["previous"])
        if memory.entries[last]["steps"] > 0 and memory.entries[middle]["steps"] > 0:
            reading, between = memory.points[last, sensor], memory.points[middle, sensor]
            first = memory.points[slot_of(memory.entries[middle]["previous"]), sensor]
            count += 1.0
            total += reading - origin
            squares += (reading - origin) ** 2
            once += (reading - between) ** 2
            twice += (reading - first) ** 2
            if same(memory.choices[last], memory.choices[middle]):
                held += 1.0
                bends += abs(reading - 2.0 * between + first)  # Not squared, so that impacts count little.
    count = max(count, 1.0)  # Episodes of one step show no motion at all.
    scatter, sense = max(0.0, squares - total * total / count), state.senses[sensor]
    sense["mean"], sense["deviation"] = origin + total / count, math.sqrt(scatter / count)
    noise = bends / max(held, 1.0) / _BEND_OF_UNIT_NOISE / sense["deviation"]
    usual = state.recipe[0]["pace"]
    ideal = min(_LEEWAY * usual, max(usual, _MOTION_OVER_NOISE * noise))
    motion = math.sqrt(max(twice - once, 0.02 * once) / 3.0 / scatter)
    sense["pace"] = motion / ideal if 0.0 < once < scatter else 0.0
    # White noise is as far from its last reading as from any other, which is twice the variance.
    unrelated = max(abs(once - 2.0 * scatter), abs(twice - 2.0 * scatter)) < _WHITE * 2.0 * scatter
    sense["muted"] = count >= _LEAST_TO_MUTE and unrelated
    if status["guidance"] > 0.0 and once > 0.0 and not sense["muted"]:
        # A baseline's corrections cancel out, which would pass for slow motion. So every change counts.
        sense["pace"] = math.sqrt(once / scatter) / usual


@routine
def _growth(state: State) -> float:
    """How many times longer a transition should be, going by the middle two paces."""
    slower, faster = 0.0, math.inf
    for sense in state.senses:
        below = above = moving = 0
        for other in state.senses:
            moving += other["pace"] > 0.0
            below += 0.0 < other["pace"] < sense["pace"]
            above += other["pace"] > sense["pace"]
        if sense["pace"] > 0.0 and 2 * below < moving:
            slower = max(slower, sense["pace"])
        if sense["pace"] > 0.0 and 2 * above < moving:
            faster = min(faster, sense["pace"])
    return min(1.0 / slower, _LEEWAY / faster) if slower > 0.0 else 0.0


@routine
def _set_time_constant(state: State, time_constant: float) -> None:
    """Change T, and with it the discounts of the few transitions that are stored so far."""
    status = state.status[0]
    stretch = time_constant / status["time_constant"]
    status["time_constant"] = time_constant
    status["least_value"] *= stretch
    status["greatest_value"] *= stretch
    state.values.offset[0] *= stretch
    for slot in range(min(status["entries"], MEMORY)):
        entry = state.memory.entries[slot]
        entry["discount"] = discount(entry["duration"], time_constant)
        entry["reward"] = entry["payment"] * entry["discount"]


@routine
def _horizon(state: State) -> float:
    """The time constant in decisions. A short one learns faster, and a short episode needs no more."""
    status, recipe = state.status[0], state.recipe[0]
    if status["cutoff"] == 0:
        return recipe["horizon"]
    share = 0.25 if status["variety"] > GRADED and not status["terminates"] else 0.5
    return min(recipe["horizon"], max(recipe["shortest_horizon"], share * status["cutoff"] / status["hold"]))


@routine
def probe(state: State) -> None:
    """Reconsider the hold and the time constant, if a probe is due."""
    status = state.status[0]
    needed = min(MEMORY // 4, max(_PROBE_ENTRIES, _PROBE_ENTRIES_A_STREAM * len(state.streams.records)))
    if status["probes"] == 0 or status["entries"] - status["probe_start"] < needed:
        return
    status["probe_start"] = status["entries"] - needed
    transitions = steps = duration = 0.0
    for number in range(status["probe_start"], status["entries"]):
        entry = state.memory.entries[slot_of(number)]
        transitions += entry["steps"] > 0
        steps += entry["steps"]
        duration += entry["duration"]
    for sensor in range(len(state.senses)):
        _measure(state, sensor)
    growth = min(_MOST_GROWTH, _growth(state))
    longest = min(status["max_hold"], LONGEST_HOLD, status["steps"] / (_LEAST_DECISIONS * status["episodes"]))
    hold = 1 if is_table(state) else max(1, int(min(longest, growth * steps / transitions)))
    status["probes"] = status["probes"] - 1 if hold >= 2 * status["hold"] else 0
    status["hold"], status["probe_start"] = hold, status["entries"]
    if status["derived"]:
        _set_time_constant(state, _horizon(state) * hold * duration / steps)
