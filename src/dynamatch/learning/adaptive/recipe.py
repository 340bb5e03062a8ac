"""Every constant of the tree learner. None has a unit, so none depends on the task's scales."""

from typing import NamedTuple

import numpy as np


class Recipe(NamedTuple):
    """The defaults are for measured sensors. `TABLE` is for a small set of discrete states."""

    trees: int = 8  # Two halves that learn the same target apart.

    # Replay
    replay: float = 48.0  # Updates for each stored transition.
    sequence: int = 16  # Consecutive transitions that are replayed together, backwards.
    recent: float = 0.2  # The share of sequences that come from the newest entries,
    newest: float = 0.1  # which are this share of the buffer.
    least_effort: float = 1 / 24  # The least share of the usual replay.
    haste: float = 0.15  # Steps grow with the effort to minus this power. Three times the step diverges.
    error_smoothing: float = 0.001  # For the running sizes of errors and rewards.

    # Step sizes
    step: float = 0.18
    slope_step: float = 0.3  # Relative to the step of a cell's level.
    rarity: float = 0.33  # A cell's step goes with its number of samples to minus this power,
    ordinary: float = 500.0  # and is `step` with this many,
    largest_step: float = 2.2  # up to this multiple.
    crowding: float = 0.35  # Each slope adds to the effect of an update, so more sensors need a smaller step.
    least_table_step: float = 0.001
    shared: float = 0.75  # How much of an update the other actions get too.

    # Targets: see `equations`.
    trace: float = 0.6
    advantage: float = 0.95
    clear_gap: float = 6.0  # In typical errors.
    ensemble_penalty: float = 0.11
    exploration_charge: float = 0.02
    centring: float = 0.001
    fastest_centring: float = 0.1
    uncentred_entries: int = 15_000  # Under a bare cost of living, centring waits this long.
    margin: float = 0.5  # In typical rewards. A margin in errors would feed on the errors that it causes.
    imitation_step: float = 0.3
    mask_step: float = 0.01  # Small, so that TD errors prevail where readings do not show the mask.

    # Splitting
    growth: float = 0.1  # A survey starts each time this share of the buffer is new,
    least_growth: int = 16  # and at least this many entries.
    survey: float = 60.0  # Samples in a survey, for each cell of a tree,
    least_survey: int = 512  # and in all.
    cells_at_once: int = 32  # That a survey works on in one step.
    old_frame_weight: float = 8.0  # In samples.
    decay: float = 0.06  # The share of its slopes that a cell forgets at each survey.
    least_samples: float = 224.0  # To split a cell.
    least_share: float = 0.01  # Of the buffer, to split a cell.
    least_side: float = 16.0  # Samples on each side of a cut.
    rivals: int = 2  # A cell splits if its best cut beats those of this many random others.
    slanted: float = 0.75  # The share of trial cuts that mix two sensors.

    # Muting
    largest_error: float = 3.0  # In typical errors; a rare large one must not decide the test.
    significance: float = 45.0  # Chi-squared with 12 degrees of freedom passes this once in 100,000.

    def with_effort(self, effort: float) -> "Recipe":
        """With this share of the replay, each cell gets fewer updates, and so takes longer steps."""
        effort = max(effort, self.least_effort)
        step = self.step if self.trees == 1 else self.step * effort**-self.haste
        return self._replace(replay=effort * self.replay, ordinary=self.ordinary / effort, step=step)


TABLE = Recipe(
    trees=1,
    recent=0.0,
    step=2.5,
    shared=0.0,
    trace=0.0,
    advantage=0.0,
    ensemble_penalty=0.0,
    exploration_charge=0.0,
)
RECIPE = np.dtype([(name, kind) for name, kind in Recipe.__annotations__.items()])
