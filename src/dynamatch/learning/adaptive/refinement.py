"""Where to split. A survey rides on replay and does a little work at each step, so that nothing stalls.

It measures each cell's samples and reframes it. When enough is new, it draws one trial cut for each
sensor in each cell, tallies the errors on either side, and splits the cells where they differ most.

`tallies[cell, sensor]` holds the cut and its slant, then for each group of actions the count and the summed
error above the cut. `tallies[cell, -1]` holds the same for the whole cell. While measuring, the first pair
is the sum and the sum of squares of the sensor, and `tallies[cell, -1, 0]` is their count.
"""

import math

from dynamatch.jit import routine
from dynamatch.learning.adaptive.muting import unmute
from dynamatch.learning.adaptive.state import (
    GROUPS,
    MEASURING,
    RATING,
    REFRAMING,
    SCORING,
    SPLITTING,
    WAITING,
    State,
)
from dynamatch.learning.adaptive.values import reframe
from dynamatch.learning.experience.buffer import stored
from dynamatch.partition.trees import Partition, has_room, inherit, split
from dynamatch.randomness import below, normal, uniform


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
        cell = state.lookup.cells[slot, tree]
        if status["phase"] == MEASURING:
            tallies[cell, sensors, 0] += 1.0
            for sensor in range(sensors):
                offset = state.buffer.points[slot, sensor] - table[cell, sensor]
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
    least = min(state.recipe[0]["least_survey"], 2 * state.buffer.status[0]["entries"])
    return max(least, int(state.recipe[0]["survey"] * cells))


@routine
def _reframe(state: State, cell: int) -> None:
    """Centre a cell on its samples, and draw its trial cuts."""
    tallies, row, width = state.tallies[cell], state.values.table[cell], state.values.z.shape[1]
    sensors, recipe = len(tallies) - 1, state.recipe[0]
    count, alive = tallies[sensors, 0], 0
    for sensor in range(sensors):
        if count > 0:
            shift = tallies[sensor, 0] / count
            variance = tallies[sensor, 1] / count - shift * shift
            old = 1.0 / row[width + sensor] if row[width + sensor] > 0.0 else 0.0
            weight = count / (count + recipe["old_frame_weight"]) if old > 0.0 else 1.0
            deviation = old  # A sensor that is constant here keeps its scale, and reads zero.
            if variance > 1e-12 * shift * shift:
                deviation = math.sqrt(weight * variance + (1.0 - weight) * old * old)
            if state.buffer.signals[sensor]["muted"]:
                deviation = 0.0
            reframe(state.values, cell, sensor, row[sensor] + weight * shift, deviation, recipe["decay"])
        alive += row[width + sensor] > 0.0
        slanted = sensors > 1 and uniform(state.random) < recipe["slanted"]
        tallies[sensor, 0] = 2.0 * uniform(state.random) - 1.0
        tallies[sensor, 1] = normal(state.random) if slanted else 0.0
    samples = (count + 1.0) * stored(state.buffer) / state.status[0]["samples"]
    relative = (recipe["ordinary"] / samples) ** recipe["rarity"]
    state.steps[cell, 0] = min(recipe["largest_step"], relative) / (1.0 + recipe["crowding"] * alive)


@routine
def _rate(state: State, cell: int) -> None:
    """Enter a cell's best cut in the contest, if the cell has samples enough."""
    tallies, status, recipe = state.tallies[cell], state.status[0], state.recipe[0]
    sensors = len(tallies) - 1
    represents = stored(state.buffer) / status["samples"]
    count = 0.0
    for group in range(2, 2 + 2 * GROUPS, 2):
        count += tallies[sensors, group]
    if count * represents < max(recipe["least_samples"], recipe["least_share"] * stored(state.buffer)):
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
        if (
            alive
            and score > contender["score"]
            and min(above, count - above) * represents >= recipe["least_side"]
        ):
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
    status, recipe, entries = state.status[0], state.recipe[0], state.buffer.status[0]["entries"]
    phase = status["phase"]
    if phase not in (MEASURING, WAITING, SCORING):
        stop = min(status["quota"], status["progress"] + recipe["cells_at_once"])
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
    if status["progress"] < status["quota"] or (phase == WAITING and entries < status["next_survey"]):
        return
    phase = status["phase"] = (phase + 1) % (SPLITTING + 1)
    status["progress"], status["quota"] = 0, state.size[0]
    if phase in (MEASURING, SCORING):
        status["quota"] = status["samples"] = _sample_count(state)
    if phase == SCORING:
        status["next_survey"] = entries + max(
            recipe["least_growth"], int(recipe["growth"] * stored(state.buffer))
        )
        status["surveys"] += 1
        unmute(state)
        status["contenders"] = 0
    elif phase == WAITING:
        status["quota"] = 0
    elif phase == SPLITTING:
        status["quota"] = status["contenders"]
