"""Everything that the tree learner knows, as arrays of a fixed size."""

from typing import NamedTuple

import numpy as np

from dynamatch.learning.actions import Levels
from dynamatch.learning.adaptive.recipe import RECIPE, Recipe
from dynamatch.learning.adaptive.values import Values, new_values, row_size
from dynamatch.learning.experience.buffer import CAPACITY, Buffer, Options, new_buffer
from dynamatch.learning.sensors import Sensors
from dynamatch.partition.trees import new_partition

GROUPS = 4  # A survey tallies errors apart for this many groups of actions.
QUARTERS = 4
_MAX_NODES = 1 << 15
_MAX_TABLE_NODES = 1 << 19
_MAX_NODE_BYTES = 1 << 27

# The phases of a survey, in order.
CLEARING, MEASURING, REFRAMING, WAITING, SCORING, RATING, SPLITTING = range(7)

STATUS = np.dtype(
    [
        ("pending", "f8"),  # Updates that are due.
        ("typical_error", "f8"),
        ("typical_reward", "f8"),  # For a transition.
        ("phase", "i8"),
        ("progress", "i8"),  # Samples or cells that the phase has been through.
        ("quota", "i8"),  # Samples or cells that it needs.
        ("samples", "i8"),  # That the tallies hold.
        ("contenders", "i8"),
        ("surveys", "i8"),
        ("next_survey", "i8"),
    ]
)
# A muted sensor's errors, by group of actions and by the quarter of its reading: see `muting`.
ANOVA = np.dtype(
    [("counts", "f8", (GROUPS, QUARTERS)), ("sums", "f8", (GROUPS, QUARTERS)), ("squares", "f8", (GROUPS,))]
)
CONTENDER = np.dtype([("score", "f8"), ("cell", "i4"), ("sensor", "i4")])


class Lookup(NamedTuple):
    """Each entry of the buffer in this learner's terms."""

    choices: np.ndarray  # (CAPACITY, heads) uint16: the levels nearest to the action that led there.
    cells: np.ndarray  # (CAPACITY, trees) uint32
    nodes: np.ndarray  # (CAPACITY,) int32: how many there were when its cells were found.
    fresh: np.ndarray  # (CAPACITY,) bool: it has not been replayed.


class State(NamedTuple):
    """The whole learner."""

    values: Values
    size: np.ndarray  # (1,) int64: the nodes in use.
    steps: np.ndarray  # (capacity, 1): each cell's relative step. For a table, (capacity, levels) visits.
    ranges: np.ndarray  # (2, sensors): each one's least and greatest value. Empty but for a table.
    tallies: np.ndarray  # (capacity, 1 + sensors, 2 + 2 * GROUPS): see `refinement`. Empty for a table.
    anovas: np.ndarray  # (sensors,) ANOVA
    contenders: np.ndarray  # (capacity,) CONTENDER
    buffer: Buffer
    lookup: Lookup
    status: np.ndarray  # (1,) STATUS
    recipe: np.ndarray  # (1,) RECIPE
    random: np.ndarray


def new_state(
    sensors: Sensors, actions: Levels, recipe: Recipe, options: Options, random: np.ndarray
) -> State:
    """A learner whose trees are one cell each. Memory is only touched as it is used."""
    tabular = recipe.trees == 1
    row, levels = row_size(sensors.size, len(actions.levels)), len(actions.levels)
    tally = (0, 0) if tabular else (1 + sensors.size, 2 + 2 * GROUPS)
    node_bytes = 8 * (row + (levels if tabular else tally[0] * tally[1]))
    capacity = max(
        recipe.trees, min(_MAX_TABLE_NODES if tabular else _MAX_NODES, _MAX_NODE_BYTES // node_bytes)
    )
    partition = new_partition(capacity, recipe.trees)
    steps = np.zeros((capacity, levels if tabular else 1))
    steps[: recipe.trees] = 0.0 if tabular else 1.0 / sensors.size
    table = np.zeros((capacity, row))
    return State(
        values=new_values(partition.nodes, table, np.zeros(1), actions, recipe.trees, sensors.size),
        size=partition.size,
        steps=steps,
        ranges=np.array([sensors.low, sensors.high]) if tabular else np.zeros((0, sensors.size)),
        tallies=np.zeros((capacity, *tally)),
        anovas=np.zeros(sensors.size, ANOVA),
        contenders=np.zeros(capacity, CONTENDER),
        buffer=new_buffer(sensors, actions.size, levels, options, tabular),
        lookup=Lookup(
            np.zeros((CAPACITY, actions.size), np.uint16),
            np.zeros((CAPACITY, recipe.trees), np.uint32),
            np.zeros(CAPACITY, np.int32),
            np.zeros(CAPACITY, bool),
        ),
        status=np.zeros(1, STATUS),
        recipe=np.array([recipe], RECIPE),
        random=random,
    )
