"""The limits of identification, and the constants that tune it. Sizes of signals are in scaled units."""

from dataclasses import dataclass

MAX_INPUTS = 12  # With the disturbances.
MAX_OUTPUTS = 8
MAX_ORDER = 24
MAX_DELAY = 2000  # Samples.
MAX_SPLITS = 8
MIN_SAMPLES = 50  # Measured values of each output.


@dataclass(frozen=True)
class Settings:
    # Cleaning
    bridged_gap: int = 3  # Unknown inputs are interpolated over this many samples. More breaks the run.
    shortest_run: int = 20

    # The first guess
    lags: int = 30
    rows_per_coefficient: int = 4
    stride_ratio: int = 4
    fewest_strides: int = 150

    # Fitting
    huber: float = 2.0  # Deviations, beyond which an error counts by its size and not its square.
    noise_floor: float = 1e-3  # Of an output's typical change in one sample.
    first_damping: float = 1e-4
    damping_rise: float = 8.0
    damping_fall: float = 3.0
    damping_range: tuple[float, float] = (1e-11, 1e4)
    tolerance: float = 1e-4  # Of the log-likelihood of one sample.
    growth: float = 3.0  # A predictor, or a free run, may magnify an error by e to this power.
    trial_steps: int = 8
    full_steps: int = 40

    # Order and delays
    search_samples: int = 6000
    search_runs: int = 4
    orders_per_output: int = 6
    slowest_pole: float = 0.99
    speed_ratios: tuple[float, ...] = (3, 30)  # How much faster than the slowest a new state may start.
    instability_price: float = 10.0  # In log-likelihood: most plants are stable.
    patience: int = 2
    least_gain: float = 0.01  # A larger structure must cut the error by this share, however long the log.

    # Cells
    cell_order: int = 3  # Cells are tried up to this order, even where a linear model needs less.
    candidates: int = 48
    batch: int = 8
    finalists: int = 4
    overreach: float = 1.5
    far_state: float = 3.0
    reversal: float = 0.3
    runaway: float = 5.0
    sharpness: float = 3.0  # A new split's slope, per standard deviation.
    split_spread: float = 5.0  # The prior's deviation for a split's slopes,
    bend_spread: float = 0.3  # and for a bend, as a share of its state's typical change.
    parameter_price: float = 2.0  # In log-likelihood, on top of held-out error: about as strict as BIC.
    free_run_margin: float = 0.05  # `least_gain` for free runs, whose errors vary more by chance.

    # Validation
    folds: int = 4
    blocks: int = 8
    short_blocks: int = 48
    refit_steps: int = 15
    long_refit_steps: int = 2  # A long record's refits lie close to its fit.
    doubt: float = 0.5
    effect_chance: float = 1e-5
    jump_share: float = 0.03
    together: float = 0.99
    bounded_horizon: int = 100  # Samples, for a plant that does not settle by itself.
    feedback_chance: float = 1e-3
    answer_lags: int = 3
    controller_lags: int = 10


SETTINGS = Settings()
