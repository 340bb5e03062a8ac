"""Everything that the learner knows, as arrays of a fixed size."""

from typing import NamedTuple

import numpy as np

from dynamatch.jit.lanes import padded
from dynamatch.learning.actions import Actions
from dynamatch.learning.adaptive.recipe import RECIPE, Recipe
from dynamatch.learning.adaptive.values import Values, new_values, row_size
from dynamatch.learning.discounting import SPAN_FIELDS
from dynamatch.learning.sensors import Sensors
from dynamatch.partition.trees import new_partition

MEMORY = 1 << 16  # Entries that are kept for replay; a power of two.
GRADED = 0.3  # With this much variety, rewards show the way, and are not just a cost of living.
GROUPS = 4  # A survey tallies errors apart for this many groups of actions.
QUARTERS = 4
_MAX_NODES = 1 << 15
_MAX_TABLE_NODES = 1 << 19
_MAX_NODE_BYTES = 1 << 27

# The phases of a survey, in order.
CLEARING, MEASURING, REFRAMING, WAITING, SCORING, RATING, SPLITTING = range(7)

# A state that was visited, and the transition that led to it.
ENTRY = np.dtype(
    [
        ("reward", "f8"),
        ("discount", "f8"),
        ("payment", "f8"),
        ("duration", "f8"),
        ("previous", "i8"),  # The number of its stream's entry before it, or -1.
        ("nodes", "i4"),  # How many nodes there were when its cells were found.
        ("steps", "u1"),  # 0 at the start of an episode, where no transition led to it.
        ("terminated", "?"),
        ("advised", "?"),  # The baseline chose the action.
        ("fresh", "?"),  # It has not been replayed.
    ],
    align=True,
)
STREAM = np.dtype(
    [
        *SPAN_FIELDS,
        ("latest", "i8"),  # The number of its newest entry, or -1.
        ("elapsed", "i8"),  # Steps in its episode.
        ("committed", "i8"),  # Steps for which the action being tried is still held.
        ("ongoing", "?"),  # It is inside an episode.
        ("advised", "?"),
    ],
    align=True,
)
STATUS = np.dtype(
    [
        ("steps", "i8"),
        ("entries", "i8"),  # Ever stored. Entry number n is at n % MEMORY.
        ("episodes", "i8"),
        ("owed", "f8"),  # Updates that are due.
        ("least_value", "f8"),  # No value can lie outside these two, given the rewards seen.
        ("greatest_value", "f8"),
        ("typical_error", "f8"),
        ("typical_reward", "f8"),  # For a transition.
        ("exploration", "f8"),
        ("age", "f8"),  # In decisions; exploration fades with it.
        ("first_reward", "f8"),
        ("first_rate", "f8"),
        ("variety", "f8"),  # How far any outcome has been from the first, from 0 to 1.
        ("terminates", "?"),
        ("cutoff", "i8"),  # The most steps in an episode that was cut off; 0 if none was.
        ("guidance", "f8"),  # 1 while the baseline drives, falling to 0.
        ("time_constant", "f8"),
        ("derived", "?"),  # The time constant is the learner's to set.
        ("hold", "i8"),
        ("max_hold", "i8"),
        ("longest_burst", "i8"),
        ("probes", "i8"),  # Left to make, to find the hold.
        ("probe_start", "i8"),
        ("phase", "i8"),
        ("progress", "i8"),  # Samples or cells that the phase has been through.
        ("quota", "i8"),  # Samples or cells that it needs.
        ("samples", "i8"),  # That the tallies hold.
        ("contenders", "i8"),
        ("surveys", "i8"),
        ("next_survey", "i8"),
    ],
    align=True,
)
SENSE = np.dtype(
    [
        ("mean", "f8"),
        ("deviation", "f8"),
        ("pace", "f8"),  # Its move in a transition, over the ideal. 0 if it is dead or too quick to tell.
        ("counts", "f8", (GROUPS, QUARTERS)),  # See `muting`.
        ("sums", "f8", (GROUPS, QUARTERS)),
        ("squares", "f8", (GROUPS,)),
        ("muted", "?"),
    ],
    align=True,
)
CONTENDER = np.dtype([("score", "f8"), ("cell", "i4"), ("sensor", "i4")])


class Memory(NamedTuple):
    """The newest entries, in a ring."""

    entries: np.ndarray  # (MEMORY,) ENTRY
    points: np.ndarray  # (MEMORY, padded sensors)
    choices: np.ndarray  # (MEMORY, heads) uint16: the action that led there.
    cells: np.ndarray  # (MEMORY, trees) uint32


class Streams(NamedTuple):
    """What is in progress in each env."""

    records: np.ndarray  # (n,) STREAM
    points: np.ndarray  # (n, sensors): where it is.
    choices: np.ndarray  # (n, 2, heads) int64: the action being applied, and the one being tried.


class State(NamedTuple):
    """The whole learner."""

    values: Values
    size: np.ndarray  # (1,) int64: the nodes in use.
    steps: np.ndarray  # (capacity, 1): each cell's relative step. For a table, (capacity, levels) visits.
    ranges: np.ndarray  # (2, sensors): each one's least and greatest value. Empty but for a table.
    tallies: np.ndarray  # (capacity, 1 + sensors, 2 + 2 * GROUPS): see `refinement`. Empty for a table.
    senses: np.ndarray  # (sensors,) SENSE
    contenders: np.ndarray  # (capacity,) CONTENDER
    memory: Memory
    streams: Streams
    status: np.ndarray  # (1,) STATUS
    recipe: np.ndarray  # (1,) RECIPE
    random: np.ndarray


def new_streams(count: int, sensors: int, heads: int) -> Streams:
    """Streams that have taken no step."""
    records = np.zeros(count, STREAM)
    records["latest"] = -1
    return Streams(records, np.zeros((count, sensors)), np.zeros((count, 2, heads), np.int64))


def new_state(sensors: Sensors, actions: Actions, recipe: Recipe, random: np.ndarray) -> State:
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
    return State(
        values=new_values(
            partition.nodes, np.zeros((capacity, row)), np.zeros(1), actions.heads, recipe.trees, sensors.size
        ),
        size=partition.size,
        steps=steps,
        ranges=np.array([sensors.low, sensors.high]) if tabular else np.zeros((0, sensors.size)),
        tallies=np.zeros((capacity, *tally)),
        senses=np.zeros(sensors.size, SENSE),
        contenders=np.zeros(capacity, CONTENDER),
        memory=Memory(
            np.zeros(MEMORY, ENTRY),
            np.zeros((MEMORY, padded(sensors.size))),
            np.zeros((MEMORY, actions.size), np.uint16),
            np.zeros((MEMORY, recipe.trees), np.uint32),
        ),
        streams=new_streams(1, sensors.size, actions.size),
        status=np.zeros(1, STATUS),
        recipe=np.array([recipe], RECIPE),
        random=random,
    )
