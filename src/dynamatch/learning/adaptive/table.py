"""Discrete states: one tree, split until each state that is visited has a cell to itself."""

import math

import numpy as np

from dynamatch.jit import routine
from dynamatch.learning.adaptive.state import State
from dynamatch.learning.sensors import Sensors
from dynamatch.partition.trees import Partition, has_room, inherit, split

_MAX_STATES = 20_000  # With more combinations than this, sharing between neighbours learns faster.
_MAX_BOX_VALUES = 128  # A Box of whole numbers with more than this is a measurement, such as raw counts.


def suits_a_table(sensors: Sensors) -> bool:
    """Whether the states are discrete, and either few or mere labels."""
    counts = sensors.high - sensors.low + 1
    if (
        not sensors.whole.all()
        or (counts > 2**52).any()
        or (counts[~sensors.discrete] > _MAX_BOX_VALUES).any()
    ):
        return False
    return sensors.size == 1 or bool(np.log(counts).sum() <= math.log(_MAX_STATES))


@routine
def is_table(state: State) -> bool:
    """Whether this learner is a table, which is known when compiling."""
    return len(state.values.roots) == 1


@routine
def isolate(state: State, point: np.ndarray) -> None:
    """Halve each sensor's range in turn, until the cell that holds `point` holds nothing else."""
    partition = Partition(state.values.nodes, state.size)
    node = 0
    for sensor in range(len(point)):
        low, high = state.ranges[0, sensor], state.ranges[1, sensor]
        while low < high:
            middle = np.floor((low + high) / 2)
            if partition.nodes[node]["child"] == 0:
                if not has_room(partition):
                    return
                inherit(state.values.table, node, split(partition, node, sensor, middle + 0.5))
            above = point[sensor] > middle + 0.5
            low, high = (middle + 1, high) if above else (low, middle)
            node = partition.nodes[node]["child"] + above


@routine
def table_step(state: State, cell: int, level: int) -> float:
    """A step that shrinks with visits, so that chance outcomes average out."""
    memory = state.recipe[0]["step"]
    return max(state.recipe[0]["least_table_step"], memory / (memory + state.steps[cell, level]))
