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
    glitch_window: int = 11
    glitch_deviations: float = 8.0
    glitch_share: float = 0.05  # Of the output's range: anything smaller is left to Huber's loss.

    # The first guess
    lags: int = 30
    rows_per_coefficient: int = 4
    stride_ratio: int = 4
    fewest_strides: int = 150

    # Fitting
    huber: float = 2.0  # Deviations, beyond which an error counts by its size and not its square.
    noise_floor: float = 1e-3  # Of an output's typical change in one sample.
    first_damping: float = 1e-4
    damping_ratio: float = 6.0
    damping_range: tuple[float, float] = (1e-11, 1e4)
    tolerance: float = 1e-4  # Of the log-likelihood of one sample.
    growth: float = 3.0  # A predictor, or a free run, may magnify an error by e to this power.
    trial_steps: int = 8
    full_steps: int = 40

    # Order and delays
    search_samples: int = 6000
    search_runs: int = 4
    orders_per_output: int = 6
    patience: int = 2
    least_gain: float = 0.01  # A larger structure must cut the error by this share, however long the log.

    # Cells
    candidates: int = 48
    batch: int = 8
    cell_orders: int = 2
    finalists: int = 4
    sharpness: float = 3.0  # A new split's slope, per standard deviation.
    split_spread: float = 5.0  # The prior's deviation for a split's slopes,
    bend_spread: float = 0.3  # and for a bend, as a share of its state's typical change.
    split_gain: float = 0.05  # A split must cut the held-out error by this share.

    # Validation
    folds: int = 4
    blocks: int = 12
    refit_steps: int = 12
    bounded_horizon: int = 100  # Samples, for a plant that does not settle by itself.
    feedback_lags: int = 20


SETTINGS = Settings()
