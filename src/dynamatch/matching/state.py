"""Everything that a search knows, in arrays of fixed size that kernels share.

A *setting* is one value for each knob, and goes by its number. A *surface* is a model of one quantity over
all settings. There is one for log time, and one for cost in each cell of the context space. A surface has
the number of its node in the partition.
"""

from typing import NamedTuple

import numpy as np

from dynamatch.jit import pin
from dynamatch.matching.space import Space
from dynamatch.matching.tuning import Tuning
from dynamatch.partition.trees import Partition, new_partition
from dynamatch.randomness import random_state

TIME, COST = 0, 1  # The time surface, and the root of the cost surfaces. Also the rows of `readings`.
MAX_CELLS = 32
MAX_FEATURES = 16
MEMORY = 4096  # Trials that are remembered.
TAIL = 8  # Ticks that are kept from each trial.
CANDIDATES = 64  # Untried settings that each cell keeps, where there are ranges.
CANDIDATE = -1  # What `told` holds for one of them.

# Rows of `beliefs`, in the surface's own unit. PENALTY is the mean cost of a setting's own failures.
# SURCHARGE counts only in choosing what to try: negative for a bonus, infinite for what may not be tried.
# PENDING counts open trials, and BOUND is the lower confidence bound on the sum.
MEAN, VARIANCE, PENALTY, SURCHARGE, PENDING, BOUND = range(6)
# Columns of `weights`: the variance that each source adds. They are noise; differences between settings at
# three scales, and along straight lines; slow drift of the shape, wander of the level, and each change.
NOISE, ROUGH, FINE, BROAD, TREND, DRIFT, WANDER, CHANGE = range(8)

_COUNT, _NUMBER = np.int64, np.float64

TUNING = np.dtype([(name, _NUMBER) for name in Tuning._fields])

STATUS = np.dtype(
    [
        ("deadline", _NUMBER),  # Infinite if there is none,
        ("max_step", _NUMBER),  # and so is this.
        ("miss_rate", _NUMBER),
        ("ranged", _COUNT),  # Whether a knob is a range.
        ("choices", _COUNT),  # The most values of any unordered knob.
        ("settings", _COUNT),  # Those in use. With ranges, they are added as the search goes on.
        ("start", _COUNT),  # The setting that is known to work, or -1,
        ("started", _COUNT),  # and whether any has been asked for.
        ("trials", _COUNT),
        ("ticks", _COUNT),
        ("misses", _COUNT),
        ("slack", _NUMBER),  # Misses that the miss rate would still allow, in trials' worth of ticks.
        ("open", _COUNT),  # Roughly how many trials are out.
    ]
)

SURFACE = np.dtype(
    [
        ("trials", _COUNT),
        ("level", _NUMBER),  # A reading is level + anchor + scale x the surface's own unit.
        ("anchor", _NUMBER),
        ("scale", _NUMBER),
        ("unfitted", _COUNT),  # Trials since the last fit,
        ("patience", _NUMBER),  # and how many make the next one due.
        ("news", _NUMBER),  # What they have taught.
        ("credit", _NUMBER),  # Fits that may still be made, which bounds the mean time per call.
        ("failure_rate", _NUMBER),  # Among settings that work at other times, as of the last fit.
        ("failure_wait", _NUMBER),  # The further failures that make a fit worthwhile, if more than one.
        ("spent", _NUMBER),  # The cost of recent exploring.
        ("changes", _COUNT),
        ("last_error", _NUMBER),
        ("last_score", _NUMBER),  # The same, in deviations.
        ("alarm", _NUMBER, 2),  # The log odds that readings have risen, and that they have fallen,
        ("onset", _COUNT, 2),  # and the trial at which each began.
        ("review_at", _COUNT),  # The count of trials at which to look at the context's effects again.
        ("candidates", _COUNT),  # The first of its own candidates, or 0 while it has none.
    ]
)

TRIAL = np.dtype(
    [
        ("setting", _COUNT),
        ("ticks", _COUNT),  # 0 if it was added without a time.
        ("misses", _COUNT),
        ("tail", np.float32, TAIL),  # Some of its slowest ticks, in log time above their mean.
    ]
)

READING = np.dtype(
    [
        ("value", _NUMBER),  # The mean log time, or the cost. A failure is infinite.
        ("level", _NUMBER),  # The surface's level at the time.
        ("changes", _COUNT),  # The changes that came before it.
        ("surface", _COUNT),  # -1 for a time that was not given.
    ]
)


class State(NamedTuple):
    """Trials, contexts and readings are rings, in which trial n lies at n modulo their length."""

    tuning: np.ndarray  # (1,) TUNING
    status: np.ndarray  # (1,) STATUS
    random: np.ndarray  # (1,) uint64
    axes: np.ndarray  # (knobs,) AXIS
    sizes: np.ndarray  # (knobs, points): see `Space`
    values: np.ndarray  # (settings, knobs): a range's value, or the rank of a listed one
    geometry: np.ndarray  # (2 knobs, settings): places, then sizes
    guesses: np.ndarray  # (2, settings): the shapes of time and cost before any evidence
    tie_breaks: np.ndarray  # (settings,)
    told: np.ndarray  # (settings,): the count of trials when it was last told, 0 if never, or CANDIDATE
    tails: np.ndarray  # (settings,): how far above the mean log time all but `miss_rate` of ticks lie
    partition: Partition
    surfaces: np.ndarray  # (nodes,) SURFACE
    weights: np.ndarray  # (nodes, 8)
    slopes: np.ndarray  # (nodes, 2 features): the effect of the context on the level, then its centre
    beliefs: np.ndarray  # (nodes, 6, settings)
    trials: np.ndarray  # (memory,) TRIAL
    contexts: np.ndarray  # (memory, features)
    readings: np.ndarray  # (2, memory) READING


def new_state(space: Space, miss_rate: float, seed: int | None) -> State:
    """The state before any trial, with no context, limits or start, and with no setting described yet."""
    tuning, knobs, nodes = Tuning(), len(space.axes), 2 * MAX_CELLS
    # With ranges there is room for the start, every remembered trial, one more, and each cell's candidates.
    room = MEMORY + 2 + MAX_CELLS * CANDIDATES if space.ranged else len(space.grid)
    state = State(
        tuning=np.array([tuning], TUNING),
        status=np.zeros(1, STATUS),
        random=random_state(seed),
        axes=space.axes,
        sizes=space.sizes,
        values=np.zeros((room, knobs)) if space.ranged else space.grid,
        geometry=np.zeros((2 * knobs, room)),
        guesses=np.zeros((2, room)),
        tie_breaks=np.zeros(room),
        told=np.zeros(room, _COUNT),
        tails=np.zeros(room),
        partition=new_partition(nodes, trees=2),
        surfaces=np.zeros(nodes, SURFACE),
        weights=np.zeros((nodes, CHANGE + 1)),
        slopes=np.zeros((nodes, 0)),
        beliefs=np.zeros((2, BOUND + 1, room)),
        trials=np.zeros(MEMORY, TRIAL),
        contexts=np.zeros((MEMORY, 0)),
        readings=np.zeros((2, MEMORY), READING),
    )
    status = state.status[0]
    status["deadline"] = status["max_step"] = np.inf
    status["miss_rate"], status["start"], status["slack"] = miss_rate, -1, tuning.miss_reserve
    status["ranged"], status["choices"], status["settings"] = space.ranged, space.choices, len(space.grid)
    state.surfaces["credit"] = tuning.fit_burst
    return pin(state)


def with_context(state: State, features: int) -> State:
    """A new state made ready for contexts of this many numbers, with room for its cells."""
    nodes = len(state.surfaces)
    beliefs = np.zeros((nodes, *state.beliefs.shape[1:]))
    beliefs[:2] = state.beliefs
    return state._replace(
        slopes=np.zeros((nodes, 2 * features)), contexts=np.zeros((MEMORY, features)), beliefs=beliefs
    )
