"""The constants that tune the design of controllers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """Times count samples. A scaled unit is a signal's standard deviation in the log."""

    # The plan
    knots: int = 9  # For each input.
    points: int = 16  # Coincidence points, for inputs that share a delay.
    rises_ahead: float = 5.0  # The first guess of the look-ahead, in rise times.
    least_lookahead: int = 16  # Beyond the delay.
    most_growth: float = 50.0  # Of an unstable mode, over the look-ahead.
    least_effort: float = 1e-6  # Relative to the step response's energy, so that float32 can factorise.
    iterations: int = 4  # The solver's allowance, for each variable and each limited prediction.
    penalty: float = 3000.0  # For passing an output limit late in the plan, relative to such an error.
    early_penalties: tuple[float, ...] = (3000.0, 300.0, 30.0, 3.0, 0.3)  # The choices for its start,
    firm_loss: float = 1.25  # of which it takes the firmest within this factor of the best score.
    far_error: float = 0.5  # Scaled. A larger error pulls no further past an output limit than this one.

    # The observer
    least_noise: float = 1e-3  # Scaled.
    weak_gain: float = 0.03  # A direction with less of the strongest one's gain gets a load at the outputs.

    # The scenario
    rises_held: float = 10.0  # The length of a stretch, in rise times.
    least_hold: int = 80
    long_hold: int = 1000  # Beyond this length,
    rises_held_long: float = 4.0  # this many rise times will do.
    unsettled: float = 0.3  # With more of the error left late in a stretch, longer stretches are tried.
    levels: tuple[float, ...] = (-1.0, 1.0, -0.3)  # The set points, scaled.
    least_room: float = 0.25  # Between the set points' middle and an output limit under test, scaled.
    load: float = 0.4  # Scaled,
    most_load: float = 0.1  # but at most this share of the input's range.
    gains: tuple[float, float] = (0.65, 1.4)  # Of the plants that the loop must also control,
    extra_delay: float = 0.1  # which have this share more delay, and at least one sample.

    # The score
    shares: tuple[float, ...] = (0.4, 0.45, 0.15)  # Of the model, the other gains, and the worst refit.
    chatter: float = 0.015  # The most that an input may move per sample at rest, as a share of its range.
    chatter_price: float = 0.05  # What that much chatter counts for, as a share of the error.
    travel_price: float = 0.1  # Doubling the inputs' travel must cut the error by 2 to this power.
    ringing: float = 0.08  # The most of an input's travel that may be to and fro, late in a stretch.
    excess_price: float = 10.0  # What passing an output limit counts for, relative to an error.
    worthwhile: float = 0.03  # The gain that justifies another look-ahead.

    # The search starts from observers of several speeds, with planners that take these shares of their time,
    planner_times: tuple[float, ...] = (0.125, 0.6, 3.0)
    integral_times: tuple[float, ...] = (1.0, 5.0)  # and integral actions that take these.
    starts: int = 4  # The most that are followed up, while none settles.
    trials: int = 20  # Of the search, for each setting that it varies.
    promised_gains: tuple[float, float] = (0.7, 1.3)  # A design that is called robust settles with these.

    # Under a deadline
    shortcuts: tuple[tuple[int, int], ...] = (
        (7, 12),
        (5, 6),
        (3, 3),
    )  # Knots and iterations, at each halving.
    most_loss: float = 3.0  # A shortcut may have this many times the error.
    ticks: int = 20  # In each of the Matcher's trials,
    rehearsals: int = 30  # and the trials on the model before it meets the plant.

    # PID
    least_filter: float = 1.5  # The derivative's time constant,
    filter_share: float = 0.1  # or this share of the derivative time, if that is longer.
    # Factors on kp, ki and kd to start from: for a lag, an integrator, a mass, and dead time or a resonance.
    pid_shapes: tuple[tuple[float, float, float], ...] = (
        (1.0, 0.5, 0.1),
        (1.0, 0.15, 0.2),
        (0.5, 0.2, 1.0),
        (0.2, 1.0, 0.05),
    )
    pid_starts: int = 3

    # The status
    range_margin: float = 0.25  # Beyond the log's range, as a share of it.
    alarm: float = 2.0  # Times the largest innovations and loads in the scenario.


RECIPE = Recipe()
MAX_LOOKAHEAD = 5000
