"""The limits of identification, and the constants that tune it. Sizes of signals are in scaled units."""

from dataclasses import dataclass

MAX_INPUTS = 12  # With the disturbances.
MAX_OUTPUTS = 6
MAX_ORDER = 36  # `orders_per_output` for each.
MAX_DELAY = 2000  # Samples.
MAX_SPLITS = 8
MIN_SAMPLES = 50  # Readings of each output, times the larger of the numbers of inputs and outputs.


@dataclass(frozen=True)
class Settings:
    shortest_run: int = 20  # Samples between gaps.

    # The first guess, from a long ARX model
    lags: int = 30
    rows_per_coefficient: int = 4
    stride_ratio: int = 4  # From one coarser copy of the record to the next.
    fewest_strides: int = 150  # Rows in the coarsest copy.

    # Fitting
    huber: float = 2.0  # Deviations, beyond which an error counts by its size and not its square.
    noise_floor: float = 1e-3  # Of a signal's typical change in one sample.
    first_damping: float = 1e-4
    damping_rise: float = 8.0
    damping_fall: float = 3.0
    damping_range: tuple[float, float] = (1e-11, 1e4)
    tolerance: float = 1e-4  # Of the log-likelihood of one sample.
    growth: float = 3.0  # A predictor, or a free run, may magnify an error by e to this power.
    trial_steps: int = 8
    full_steps: int = 40
    most_work: float = 1e10  # Multiplications, by which a model of many signals gets fewer steps.

    # Order and delays
    search_samples: int = 6000  # A longer record's structure is chosen on an excerpt this long,
    search_runs: int = 4  # in about this many stretches.
    orders_per_output: int = 6
    joint_outputs: int = 3  # Of more outputs than this, each gets states of its own.
    slowest_pole: float = 0.99
    speed_ratios: tuple[float, ...] = (3, 30)  # How much faster than the slowest a new state may start.
    instability_price: float = 10.0  # In log-likelihood: most plants are stable.
    patience: int = 2  # A search ends after this many tries that gain nothing.
    least_gain: float = 0.01  # A larger structure must cut the error by this share, however long the log.

    # Cells
    cell_order: int = 3  # Cells are given lags up to this order, even where a linear model needs less.
    largest_cell_order: int = 10  # A model of higher order stays linear.
    candidates: int = 48  # Places for a split, scored
    batch: int = 8  # this many at a time,
    finalists: int = 4  # of which these are fitted.
    sharpness: float = 3.0  # A new split's slope, per standard deviation.
    split_spread: float = 5.0  # The prior's deviation for a split's slopes,
    bend_spread: float = 0.3  # and for a bend, as a share of its state's typical change.
    parameter_price: float = 2.0  # In log-likelihood, on top of held-out error: about as strict as BIC.
    free_run_margin: float = 0.05  # `least_gain` for free runs, whose errors vary more by chance.

    # Extrapolation
    overreach: float = 1.5  # Times the record's inputs.
    far_state: float = 3.0  # Deviations.
    reversal: float = 0.3  # The most gain of the wrong sign, as a share of the linear model's.
    runaway: float = 5.0  # The largest output, over the linear model's.

    # Validation
    folds: int = 4
    blocks: int = 8  # For the fit that is reported.
    short_blocks: int = 48  # For choosing cells: a long block can hold the only visit to one.
    refit_steps: int = 15
    long_refit_steps: int = 2  # A long record's refits lie close to its fit.
    bounded_horizon: int = 100  # Samples, for a plant that does not settle by itself.

    # Whether the log is enough
    doubt: float = 0.5  # The most standard error in a step response, as a share of it.
    together: float = 0.99  # The share of a signal's variance that others, or one frequency, may explain.
    effect_chance: float = 1e-5  # P-values.
    feedback_chance: float = 1e-3
    controller_lags: int = 10
    answer_lags: int = 3  # A controller answers a measurement within this many samples.
    jump_share: float = 0.03  # Of an input's moves, the largest, which may be set-point changes.
    jump_size: float = 2.0  # Times their RMS: a test signal's jumps, which may be a larger share.
    most_blind: float = 0.8  # The share of rows just after a missed sample, from which the sensor is slow.
    blind_jump: float = 5.0  # Deviations.
    beside_integral: float = 0.5  # At a constant set point, an integral leaves less of an input unexplained.
    in_proportion: float = 0.5  # The share of an input's variance that the outputs explain without any lag.
    beside_lag: float = 0.5  # A plant's lag leaves less of the rest unexplained.
    lost_detail: float = 0.08  # The least that compression loses, over the height of its straight lines.
    plain_answer: float = 0.3  # The least correlation of an input with the news in the outputs.
    smooth: float = 0.5  # The correlation of one move with the next.
    test_step: float = 0.5  # Larger than the steps that rounding or a dead band makes.
    lasting: float = 0.2  # In closed loop, the least share of its peak that a step response must keep.
    clear_jump: float = 3.0  # Deviations, of an input's own moves and of the answer that is expected,
    after_jump: int = 10  # within this many samples.
    own_share: float = 0.5  # An input that is mostly feedback has own moves below this share of all.
    foresight: float = 0.05  # The least answer to the next reading, as a share of that to the newest.
    beside_jumps: float = 0.1  # Own moves that are jumps have less of their energy in the other rows.
    own_jump: float = 2.0  # Times the largest answer to the outputs: a test signal or a new set point.


SETTINGS = Settings()
