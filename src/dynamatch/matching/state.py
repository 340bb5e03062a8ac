"""Everything that a search knows, in arrays of fixed size that kernels share.

A *surface* is a model of one quantity over all settings. There is one for log time, and one for cost in
each cell of the context space. A surface has the number of its node in the partition.
"""

from typing import NamedTuple

import numpy as np

from dynamatch.jit import pin
from dynamatch.matching.knobs import Grid
from dynamatch.partition.trees import Partition, new_partition
from dynamatch.randomness import random_state

TIME, COST = 0, 1  # The time surface, and the root of the cost surfaces. Also the rows of `readings`.
MAX_CELLS = 32
MAX_FEATURES = 16
MEMORY = 4096  # Trials that are remembered.
MAX_CREDIT = 60.0  # Fits that may come in one burst.
TAIL = 8  # Ticks that are kept from each trial.

# Rows of `beliefs`. Means and variances are in the surface's own units.
# BOUND is how little a setting could cost; for time, it is how far above the mean the tail lies.
# PENDING counts its open trials, and TRIED is the surface's count of trials when it was last tried.
MEAN, VARIANCE, BOUND, PENDING, TRIED = range(5)
# Rows of `guesses`, after TIME and COST.
TIE_BREAK = 2
# Columns of `weights`: the variance that each source adds. They are noise, and its growth with the cost;
# differences between settings at three scales, and along straight lines; slow drift of the shape, wander of
# the level, and the latest change; and then each knob's own effect.
NOISE, NOISE_GROWTH, ROUGH, FINE, BROAD, TREND, DRIFT, WANDER, CHANGE, OWN_EFFECT = range(10)

_COUNT, _NUMBER = np.int64, np.float64

STATUS = np.dtype(
    [
        ("deadline", _NUMBER),  # Infinite if there is none.
        ("miss_rate", _NUMBER),
        ("start", _COUNT),  # The setting to begin with, or -1.
        ("max_groups", _COUNT),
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
        ("unfitted", _COUNT),  # Trials since the last fit.
        ("news", _NUMBER),  # What they have taught.
        ("credit", _NUMBER),  # Fits that may still be made, which bounds the mean time per call.
        ("allowance", _NUMBER),  # The cost that scouting may still incur.
        ("changes", _COUNT),
        ("steady", _COUNT),  # Trials since the latest change.
        ("former", _COUNT),  # The setting in use until then,
        ("revisit_at", _COUNT),  # and the count of steady trials at which to try it again, or 0.
        ("change_size", _NUMBER),  # The variance that it was first thought to add.
        ("wild_rate", _NUMBER),  # The recent share of readings far from their forecast.
        ("surprise", _NUMBER),  # Their recent mean square error, over the one expected.
        ("last_error", _NUMBER),
        ("last_score", _NUMBER),  # The same, in deviations.
        ("alarm", _NUMBER, 2),  # The log odds that readings have risen, and that they have fallen,
        ("onset", _COUNT, 2),  # and the trial at which each began.
        ("review_at", _COUNT),  # The count of trials at which to look at the context's effects again.
    ]
)

TRIAL = np.dtype(
    [
        ("setting", _COUNT),
        ("ticks", _COUNT),
        ("misses", _COUNT),
        ("tail", np.float32, TAIL),  # Some of its slowest ticks, in log time above their mean.
    ]
)

READING = np.dtype(
    [
        ("value", _NUMBER),  # The mean log time, or the cost. A failure is infinite.
        ("level", _NUMBER),  # The surface's level at the time.
        ("wear", _NUMBER),  # The variance added by changes since, but for the latest.
        ("changes", _COUNT),  # The changes that came before it.
        ("surface", _COUNT),
    ]
)


class State(NamedTuple):
    """Trials, contexts and readings are rings, in which trial n lies at n modulo their length."""

    status: np.ndarray  # (1,) STATUS
    random: np.ndarray  # (1,) uint64
    geometry: np.ndarray  # (2 knobs, settings): places, then sizes
    guesses: np.ndarray  # (3, settings): the shapes of time and cost before any evidence, and tie breaks
    partition: Partition
    surfaces: np.ndarray  # (nodes,) SURFACE
    weights: np.ndarray  # (nodes, OWN_EFFECT + knobs)
    slopes: np.ndarray  # (nodes, 2 features): the effect of the context on the level, then its centre
    beliefs: np.ndarray  # (nodes, 5, settings)
    trials: np.ndarray  # (memory,) TRIAL
    contexts: np.ndarray  # (memory, features)
    readings: np.ndarray  # (2, memory) READING


def new_state(grid: Grid, deadline: float | None, miss_rate: float, start: int, seed: int | None) -> State:
    """The state before any trial, without a context. `start` is a setting's number, or -1."""
    places, sizes, work = grid.geometry()
    settings = len(grid.settings)
    nodes = 2 * MAX_CELLS
    random = random_state(seed)
    off_centre = np.where((sizes != 0).any(axis=1, keepdims=True), places, 0.0) ** 2
    tie_breaks = np.random.default_rng(random).uniform(0.0, 1e-3, settings)
    state = State(
        status=np.zeros(1, STATUS),
        random=random,
        geometry=np.concatenate([places, sizes]),
        guesses=np.array([0.7 * work.sum(axis=0), 2.6 * off_centre.mean(axis=0), tie_breaks]),
        partition=new_partition(nodes, trees=2),
        surfaces=np.zeros(nodes, SURFACE),
        weights=np.zeros((nodes, OWN_EFFECT + len(places))),
        slopes=np.zeros((nodes, 0)),
        beliefs=np.zeros((2, 5, settings)),
        trials=np.zeros(MEMORY, TRIAL),
        contexts=np.zeros((MEMORY, 0)),
        readings=np.zeros((2, MEMORY), READING),
    )
    status = state.status[0]
    status["deadline"] = np.inf if deadline is None else deadline
    status["miss_rate"], status["start"], status["max_groups"] = miss_rate, start, 80 + grid.choices()
    status["slack"] = 20 * miss_rate
    state.surfaces["credit"], state.surfaces["surprise"], state.surfaces["wild_rate"] = MAX_CREDIT, 1.0, 0.03
    state.beliefs[:2, MEAN] = state.guesses[:2]
    state.beliefs[:2, VARIANCE] = 1.0
    state.beliefs[COST, BOUND] = state.guesses[COST] - 2.0 - tie_breaks
    return pin(state)


def with_context(state: State, features: int) -> State:
    """A new state made ready for contexts of this many numbers, with room for its cells."""
    nodes = len(state.surfaces)
    beliefs = np.zeros((nodes, *state.beliefs.shape[1:]))
    beliefs[:2] = state.beliefs
    return state._replace(
        slopes=np.zeros((nodes, 2 * features)), contexts=np.zeros((MEMORY, features)), beliefs=beliefs
    )
