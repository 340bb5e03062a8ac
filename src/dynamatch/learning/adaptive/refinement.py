"""Where to split. A survey rides on replay and does a little work at each step, so that nothing stalls.

It measures each cell's samples and reframes it. When enough is new, it draws one trial cut for each
sensor in each cell, tallies the errors on either side, and splits the cells where they differ most.

`tallies[cell, sensor]` holds the cut and its slant, then for each group of actions the count and the summed
error above the cut. `tallies[cell, -1]` holds the same for the whole cell. While measuring, the first pair
is the sum and the sum of squares of the sensor, and `tallies[cell, -1, 0]` is their count.
"""

import math

from dynamatch.jit import routine
from dynamatch.learning.adaptive.muting import review
from dynamatch.learning.adaptive.state import (
    GROUPS,
    MEASURING,
    MEMORY,
    RATING,
    REFRAMING,
    SCORING,
    SPLITTING,
    WAITING,
    State,
)
from dynamatch.learning.adaptive.values import reframe
from dynamatch.partition.trees import Partition, has_room, inherit, split
from dynamatch.randomness import below, normal, uniform

_CELLS_AT_ONCE = 32
_LEAST_SURVEY = 512
_OLD_FRAME_WEIGHT = 8.0  # In samples.
_LARGEST_STEP = 2.2
_CROWDING = 0.35  # Each slope adds to the effect of an update, so more sensors need a smaller step.
_LEAST_SIDE = 16.0  # Samples on each side of a cut.


@routine
def _partner(state: State, sensor: int, sensors: int) -> int:
    """The sensor that a slanted cut mixes in. It differs from survey to survey."""
    partner = sensor + 1 + state.status[0]["surveys"] % max(1, sensors - 1)
    return partner - sensors if partner >= sensors else partner


@routine
def tally(state: State, slot: int, level: int, error: float) -> None:
    """Count an entry that has just been evaluated, if a survey wants samples."""
    status, tallies, table, z = state.status[0], state.tallies, state.values.table, state.values.z
    sensors = tallies.shape[1] - 1
    status["progress"] += 1
    for tree in range(len(z)):
        cell = state.memory.cells[slot, tree]
        if status["phase"] == MEASURING:
            tallies[cell, sensors, 0] += 1.0
            for sensor in range(sensors):
                offset = state.memory.points[slot, sensor] - table[cell, sensor]
                tallies[cell, sensor, 0] += offset
                tallies[cell, sensor, 1] += offset * offset
        else:
            group = 2 + 2 * (level % GROUPS)
            tallies[cell, sensors, group] += 1.0
            tallies[cell, sensors, group + 1] += error
            partner = _partner(state, 0, sensors)
            for sensor in range(sensors):
                position = z[tree, sensor] + tallies[cell, sensor, 1] * z[tree, partner]
                above = 1.0 * (position > tallies[cell, sensor, 0])
                tallies[cell, sensor, group] += above
                tallies[cell, sensor, group + 1] += above * error
                partner = partner + 1 if partner + 1 < sensors else 0


@routine
def wants_samples(state: State) -> bool:
    """Whether replay should call `tally`."""
    status = state.status[0]
    return status["phase"] in (MEASURING, SCORING) and status["progress"] < status["quota"]


@routine
def _sample_count(state: State) -> int:
    cells = state.size[0] / (2 * len(state.values.z))
    return max(min(_LEAST_SURVEY, 2 * state.status[0]["entries"]), int(state.recipe[0]["survey"] * cells))


@routine
def _stored(state: State) -> int:
    return min(state.status[0]["entries"], MEMORY)


@routine
def _reframe(state: State, cell: int) -> None:
    """Centre a cell on its samples, and draw its trial cuts."""
    tallies, row, width = state.tallies[cell], state.values.table[cell], state.values.z.shape[1]
    sensors = len(tallies) - 1
    count, alive = tallies[sensors, 0], 0
    for sensor in range(sensors):
        if count > 0:
            shift = tallies[sensor, 0] / count
            variance = tallies[sensor, 1] / count - shift * shift
            old = 1.0 / row[width + sensor] if row[width + sensor] > 0.0 else 0.0
            weight = count / (count + _OLD_FRAME_WEIGHT) if old > 0.0 else 1.0
            deviation = old  # A sensor that is constant here keeps its scale, and reads zero.
            if variance > 1e-12 * shift * shift:
                deviation = math.sqrt(weight * variance + (1.0 - weight) * old * old)
            if state.senses[sensor]["muted"]:
                deviation = 0.0
            reframe(
                state.values, cell, sensor, row[sensor] + weight * shift, deviation, state.recipe[0]["decay"]
            )
        alive += row[width + sensor] > 0.0
        slanted = sensors > 1 and uniform(state.random) < state.recipe[0]["slanted"]
        tallies[sensor, 0] = 2.0 * uniform(state.random) - 1.0
        tallies[sensor, 1] = normal(state.random) if slanted else 0.0
    samples = (count + 1.0) * _stored(state) / state.status[0]["samples"]
    relative = (state.recipe[0]["ordinary"] / samples) ** state.recipe[0]["rarity"]
    state.steps[cell, 0] = min(_LARGEST_STEP, relative) / (1.0 + _CROWDING * alive)


@routine
def _rate(state: State, cell: int) -> None:
    """Enter a cell's best cut in the contest, if the cell has samples enough."""
    tallies, status, recipe = state.tallies[cell], state.status[0], state.recipe[0]
    sensors = len(tallies) - 1
    represents = _stored(state) / status["samples"]
    count = 0.0
    for group in range(2, 2 + 2 * GROUPS, 2):
        count += tallies[sensors, group]
    if count * represents < max(recipe["least_samples"], recipe["least_share"] * _stored(state)):
        return
    contender = state.contenders[status["contenders"]]
    contender["score"], contender["cell"] = 0.0, cell
    for sensor in range(sensors):
        score = above = 0.0
        for group in range(2, 2 + 2 * GROUPS, 2):
            upper, lower = tallies[sensor, group], tallies[sensors, group] - tallies[sensor, group]
            above += upper
            if upper > 0.0 and lower > 0.0:
                upper_sum = tallies[sensor, group + 1]
                difference = upper_sum / upper - (tallies[sensors, group + 1] - upper_sum) / lower
                score += upper * lower / (upper + lower) * difference * difference
        score *= math.exp(normal(state.random))  # Keeps the trees unlike one another.
        alive = state.values.table[cell, state.values.z.shape[1] + sensor] > 0.0
        if alive and score > contender["score"] and min(above, count - above) * represents >= _LEAST_SIDE:
            contender["score"], contender["sensor"] = score, sensor
    status["contenders"] += contender["score"] > 0.0


@routine
def _split(state: State, index: int) -> None:
    """Split a contender that beats its rivals. Its children inherit all, so Q stays as it was."""
    contender, partition = state.contenders[index], Partition(state.values.nodes, state.size)
    for _ in range(state.recipe[0]["rivals"]):
        if state.contenders[below(state.random, state.status[0]["contenders"])]["score"] > contender["score"]:
            return
    if not has_room(partition):
        return
    cell, sensor = contender["cell"], contender["sensor"]
    row, width = state.values.table[cell], state.values.z.shape[1]
    partner = _partner(state, sensor, state.tallies.shape[1] - 1)
    slant = state.tallies[cell, sensor, 1] * row[width + partner] / row[width + sensor]
    threshold = row[sensor] + slant * row[partner] + state.tallies[cell, sensor, 0] / row[width + sensor]
    child = split(partition, cell, sensor, threshold)
    partition.nodes[cell]["partner"], partition.nodes[cell]["slant"] = partner, slant
    inherit(state.values.table, cell, child)
    inherit(state.steps, cell, child)


@routine
def _clear(state: State, cell: int) -> None:
    tallies = state.tallies[cell]
    for sensor in range(tallies.shape[0]):
        for column in range(tallies.shape[1]):
            tallies[sensor, column] = 0.0


@routine
def refine(state: State) -> None:
    """Do the next piece of the survey."""
    status = state.status[0]
    phase = status["phase"]
    if phase not in (MEASURING, WAITING, SCORING):
        stop = min(status["quota"], status["progress"] + _CELLS_AT_ONCE)
        for index in range(status["progress"], stop):
            if phase == SPLITTING:
                _split(state, index)
            elif state.values.nodes[index]["child"] != 0:
                continue
            elif phase == REFRAMING:
                _reframe(state, index)
            elif phase == RATING:
                _rate(state, index)
            else:
                _clear(state, index)
        status["progress"] = stop
    if status["progress"] < status["quota"] or (
        phase == WAITING and status["entries"] < status["next_survey"]
    ):
        return
    phase = status["phase"] = (phase + 1) % (SPLITTING + 1)
    status["progress"], status["quota"] = 0, state.size[0]
    if phase in (MEASURING, SCORING):
        status["quota"] = status["samples"] = _sample_count(state)
    if phase == SCORING:
        status["next_survey"] = status["entries"] + max(16, int(state.recipe[0]["growth"] * _stored(state)))
        status["surveys"] += 1
        review(state)
        status["contenders"] = 0
    elif phase == WAITING:
        status["quota"] = 0
    elif phase == SPLITTING:
        status["quota"] = status["contenders"]
