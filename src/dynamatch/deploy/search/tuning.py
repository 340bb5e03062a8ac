"""The constants of the search: one record for each of its methods."""

from typing import NamedTuple


class Budget(NamedTuple):
    """How env steps are spent. A share is of the steps that are left when its stage begins."""

    steps: int = 600_000  # By default, for one size of tree.
    compiled_steps: int = 2_000_000
    least_episodes: int = 300  # That a budget should hold, if the env sets no limit to their length,
    least_cutoff: int = 100  # unless they would be shorter than this.
    demonstration: float = 0.02
    constants: float = 0.04
    imitation: float = 0.14
    selection: float = 0.13
    survey: float = 0.02  # Of the states that the selected tree visits.
    evolution: float = 0.87
    one_size: float = 0.2
    size_check: float = 0.25
    comparison: float = 0.1
    comparison_episodes: int = 200  # At most,
    sure_episodes: int = 40  # and at least, as even a perfect record says little of rarer failures.
    first_episodes: int = 8  # Before a race drops a tree, or the stake is taken as known.
    sizes: tuple[int, ...] = (1, 2, 4, 8, 16, 32, 64)


class Acceptance(NamedTuple):
    """When a tree is good enough. Losses are shares of what is at stake: see `strategy.best_constant`."""

    indifference: float = 0.005  # No steps are spent on a smaller difference.
    confidence: float = 2.0  # In standard errors.
    tolerated_loss: float = 0.02
    large_loss: float = 0.1
    stake_error: float = 0.1  # The standard error at which it is known well enough.
    greatest_stake: float = 5.0  # In sizes of the teacher's return.
    offline_leaves: int = 32
    offline_loss: float = 0.05  # Of the lead that so many leaves have over a constant action.
    offline_fits: int = 3


class Imitation(NamedTuple):
    """DAgger's rounds, and VIPER's weights."""

    rounds: int = 16
    fresh_starts: tuple[int, ...] = (3, 6)  # Later rounds that grow a new tree. Others vary the one before.
    finalists: int = 8
    enough_equals: int = 4  # The rounds end once this many trees have earned what the teacher does.
    steps_a_round: int = 8000
    states_a_round: int = 1000
    states_a_fit: int = 6000
    states_a_leaf: int = 400  # Of those, the ones on which its shape is sought,
    least_states: int = 1000  # or this many.
    demonstrated_steps: int = 12_000
    demonstrated_states: int = 3000
    remembered_states: int = 4000
    offline_states: int = 20_000
    # An episode gives states in proportion to least_chance + badness ** emphasis.
    least_chance: float = 0.2
    emphasis: float = 3.0
    large_gap: float = 0.95  # Gaps are capped at this quantile. The largest are of values barely learned.
    tempering: float = 0.5  # A power of the gaps. A close call that is always made wrongly adds up.
    examples: int = 500  # States that a tree keeps, to check its exports on.
    constant_actions: int = 8
    offset_ratio: float = 1000.0  # A sensor this many deviations from zero is measured from its middle.
    near: float = 0.05  # Of a continuous action's range: two actions this close agree.


class Alternation(NamedTuple):
    """Growing, refitting and pruning a tree."""

    term_price: float = 0.002  # A term must save this share of the cost that the tree is left with.
    least_points: int = 4
    split_points: int = 1000
    luck: float = 0.3  # The deviation of the log of a split's worth, so that each fit tries something new.


class Logistic(NamedTuple):
    """The regression that finds a test's direction."""

    most_points: int = 1500  # The threshold is then placed on all of them.
    most_sensors: int = 16  # That start in a sum, before the weakest are dropped.
    ridge: float = 1e-4
    forgiveness: float = 0.7  # How far a point that is hopelessly on the wrong side is ignored, from 0 to 1.
    least_curvature: float = 0.1  # Keeps a step from overshooting when the start is far off.
    flat: float = 1e-6  # A sensor that varies less than this, for its size, is constant in single precision.
    first_passes: int = 6
    later_passes: int = 2


class Regression(NamedTuple):
    """The fit of a leaf's feedback law. Errors are shares of the action's range."""

    most_points: int = 1500
    ridge: float = 1e-3  # Towards no gain, for a sensor that varies as it does over all the states.
    passes: int = 4
    saturated_weight: float = 1e-3  # In the first pass, of a target that is at a bound.
    small_error: float = 0.03  # Errors count by their square below this, and by their size above it.


class Evolution(NamedTuple):
    """The evolution strategy. A change of 1 moves a boundary by the spread of its points."""

    pairs: int = 8  # In a generation.
    first_size: float = 0.33  # Of the changes tried, at most,
    last_size: float = 0.17  # falling to this.
    reference_share: float = 0.05  # Of the steps, to measure the first tree,
    reference_episodes: int = 24
    bearable: float = 1.5  # and changes shrink while they cost more than this many deviations of its return.
    shrink: float = 0.75
    grow: float = 1.1
    lost: float = 0.2  # If even changes this much smaller do badly, it starts again,
    caution: float = 0.4  # with steps this much shorter.
    rate: float = 0.9
    forgetting: float = 0.2  # Of the typical lead, in each generation.
    outlier: float = 2.0  # In typical leads. One crash must not decide a generation.
    patience: int = 3  # Generations on a plateau, or in which no change mattered, before it may end.
    snapshots: int = 4
    states: int = 4000  # From which the spreads are taken.


class Rounding(NamedTuple):
    """How much dropping digits may change."""

    changed_share: float = 0.002  # Of the points at a test, that may go the other way.
    near_share: float = 0.3  # Of the points at a test, that count as near its boundary.
    law_error: float = 0.01  # For each term, of the deviation of the law's action.


BUDGET, ACCEPTANCE, IMITATION, ALTERNATION = Budget(), Acceptance(), Imitation(), Alternation()
LOGISTIC, REGRESSION, EVOLUTION, ROUNDING = Logistic(), Regression(), Evolution(), Rounding()
