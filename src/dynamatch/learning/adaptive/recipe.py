"""Every constant of the learner. None has a unit, so none depends on the task's scales."""

from typing import NamedTuple

import numpy as np

_LEAST_EFFORT = 1 / 24
_HASTE = 0.15  # A power of the effort. It must stay small: three times the usual step diverges.


class Recipe(NamedTuple):
    """The defaults are for measured sensors. `TABLE` is for a small set of discrete states."""

    trees: int = 8  # Two halves that learn the same target apart.

    # Replay
    replay: float = 48.0  # Updates for each stored transition.
    stretch: int = 16  # Consecutive transitions that are replayed together, backwards.
    recent: float = 0.2  # The share of stretches that come from the newest tenth of the memory.
    step: float = 0.18
    slope_step: float = 0.3  # Relative to the step of a cell's level.
    rarity: float = 0.33  # A cell's step goes with its number of samples to minus this power,
    ordinary: float = 500.0  # and is `step` with this many.
    shared: float = 0.75  # How much of an update the other actions get too.
    trace: float = 0.6  # Lambda.
    advantage: float = 0.75  # Widens the gaps between actions by 1 / (1 - advantage).
    doubt: float = 0.11  # How much of the halves' disagreement is taken off a bootstrapped value.
    caution: float = 0.02  # How much of what an exploratory action gave up is charged to the step before.
    decay: float = 0.06  # The share of its slopes that a cell forgets at each survey.

    # Splitting
    growth: float = 0.1  # A survey starts each time this share of the memory is new.
    survey: float = 60.0  # Samples in a survey, for each cell of a tree.
    least_samples: float = 224.0  # To split a cell.
    least_share: float = 0.01  # Of the memory, to split a cell.
    rivals: int = 2  # A cell splits if its best cut beats those of this many random others.
    slanted: float = 0.75  # The share of trial cuts that mix two sensors.

    # Exploring
    fade: float = 2000.0  # Decisions over which exploration halves.
    floor: float = 0.03  # Exploration fades no further than this.
    longest_burst: int = 50  # In decisions.
    longest_guided_burst: int = 2  # A baseline already reaches the states that matter.

    # Holding
    pace: float = 0.1  # How far a typical sensor should move in one decision, in its deviations.
    horizon: float = 200.0  # The default time constant, in decisions,
    shortest_horizon: float = 50.0  # or as few as this where episodes are cut off early.

    def with_effort(self, effort: float) -> "Recipe":
        """With this share of the replay, each cell gets fewer updates, and so takes longer steps."""
        effort = max(effort, _LEAST_EFFORT)
        step = self.step if self.trees == 1 else self.step * effort**-_HASTE
        return self._replace(replay=effort * self.replay, ordinary=self.ordinary / effort, step=step)


TABLE = Recipe(
    trees=1,
    recent=0.0,
    step=2.5,
    shared=0.0,
    trace=0.0,
    advantage=0.0,
    doubt=0.0,
    caution=0.0,
    shortest_horizon=200.0,
)
RECIPE = np.dtype([(name, kind) for name, kind in Recipe.__annotations__.items()])
