"""Build the arrays of a controller from a survey of the model and a few settings."""

from typing import NamedTuple

import numpy as np

from dynamatch.control.equations import new_equations
from dynamatch.control.limits import known_range
from dynamatch.control.observer import Observer
from dynamatch.control.planner import Planner
from dynamatch.control.qp import Program, new_program
from dynamatch.control.recipe import RECIPE
from dynamatch.control.stepping import Controller, Signals
from dynamatch.control.survey import Survey

_DOUBLINGS = 24  # The filter's covariance is that after 2 ** 24 samples.


class Settings(NamedTuple):
    """What tuning chooses, in scaled units and samples."""

    lookahead: int
    move_cost: float  # For a squared move, against a squared error for one sample.
    load_noise: float  # The variance that a load gains in a sample.
    input_noise: float  # The variance of white noise at the inputs, which damps the observer.
    knots: int = RECIPE.knots
    iterations: int = 0  # The most that the solver may take. 0 allows what the size of the problem calls for.
    early_penalty: float = 1.0  # For passing an output limit at once, relative to an error of the same size.
    far_error: float = RECIPE.far_error  # Penalties grow in proportion to any error beyond this.


def assemble(survey: Survey, settings: Settings) -> Controller:
    """A controller that starts at its first step, with no alarms set."""
    planner, program = _planner(survey, settings)
    equations = new_equations(survey.model.dynamics, int(np.diff(planner.points, prepend=0).max()))
    return Controller(_signals(survey), equations, _observer(survey, settings), planner, program)


def _signals(survey: Survey) -> Signals:
    model, limits = survey.model, survey.limits
    return Signals(
        **survey.scaling,
        input_limits=limits.inputs.copy(),
        largest_moves=short_of_rounding(limits.rates * model.period, limits.inputs),
        known_inputs=known_range(model.input_range),
        known_outputs=known_range(model.output_range),
        alarms=np.full((2, len(limits.outputs)), np.inf),
        running=np.zeros(1, np.int64),
        inputs=model.input_centre + model.input_scale * survey.inputs,
        measured=model.output_centre + model.output_scale * model.dynamics.measure(survey.state),
        scaled=np.zeros(len(limits.outputs)),
    )


def short_of_rounding(moves: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Moves that stay within these when they are added to an input, and rounded to the type of `limits`."""
    return np.maximum(moves - 2 * np.spacing(np.abs(limits).max(axis=1)), moves / 2)


def _load_directions(survey: Survey) -> tuple[np.ndarray, np.ndarray]:
    """Loads enter at the inputs, in the directions that reach the outputs well, and else at the outputs."""
    left, strengths, right = np.linalg.svd(survey.gain)
    at_inputs, weak = np.zeros((len(survey.inputs), len(left))), np.ones(len(left))
    at_inputs[: len(right), : len(strengths)] = right[: len(strengths)].T
    weak[: len(strengths)] = strengths < RECIPE.weak_gain * strengths[0]
    return at_inputs, np.ascontiguousarray(left * weak)


def _observer(survey: Survey, settings: Settings) -> Observer:
    dynamics, sensor_noise = survey.model.dynamics, survey.noise
    n, p, m = len(survey.state), len(dynamics.output), len(survey.bounds)
    at_inputs, at_outputs = _load_directions(survey)
    process_noise = np.zeros((n + p, n + p))
    # The model's own Kalman gain is left out: on a clean log it is too eager for a robust loop.
    process_noise[:n, :n] = settings.input_noise * survey.by_input @ survey.by_input.T
    process_noise[n:, n:] = settings.load_noise * np.eye(p)
    transition = np.block([[survey.by_state, survey.by_input @ at_inputs[:m]], [np.eye(p, n + p, n)]])
    reads = np.hstack([dynamics.output[:, :-1], at_outputs])
    return Observer(
        at_inputs,
        at_outputs,
        process_noise,
        sensor_noise,
        usual_state=survey.state.copy(),
        usual_covariance=steady_covariance(transition, reads, process_noise, sensor_noise),
        fading=np.array([1 / _first_guess(survey)]),
        estimate=np.zeros(n + p),
        covariance=np.zeros((n + p, n + p)),
        history=np.zeros((dynamics.delays.max() + 1, len(survey.inputs))),
        surprise=np.zeros(p),
        doubted=np.zeros(p, np.int64),
        offsets=np.zeros(len(survey.inputs) + p),
        jacobian=np.zeros((n + p, n + p + 1)),
        product=np.zeros((n + p, n + p)),
    )


def steady_covariance(
    transition: np.ndarray, reads: np.ndarray, process_noise: np.ndarray, sensor_noise: np.ndarray
) -> np.ndarray:
    """A Kalman filter's covariance just after a reading, by the doubling algorithm (Anderson, 1978).

    Unlike a direct solver, it has an answer when a mode on the unit circle is hidden or gets no noise.
    """
    identity, seen = np.eye(len(transition)), reads.T / sensor_noise @ reads
    a, g, h = transition.T, seen, process_noise
    for _ in range(_DOUBLINGS):
        inverse = np.linalg.inv(identity + g @ h)
        a, g, h, before = a @ inverse @ a, g + a @ inverse @ g @ a.T, h + a.T @ h @ inverse @ a, h
        if np.abs(h - before).max() <= 1e-9 * np.abs(h).max():
            break
    after = h @ np.linalg.inv(identity + seen @ h)
    return (after + after.T) / 2


def _first_guess(survey: Survey) -> int:
    return survey.delay + max(round(RECIPE.rises_ahead * survey.rise), RECIPE.least_lookahead)


def usual_lookahead(survey: Survey) -> int:
    """Where the search for a look-ahead starts."""
    return min(_first_guess(survey), len(survey.steps))


def spaced(last: int, count: int) -> np.ndarray:
    """At most `count` whole numbers from 1 to `last`, as near to a geometric series as they can be."""
    times = [1]
    while times[-1] < last:
        ratio = (last / times[-1]) ** (1 / max(count - len(times), 1))
        times.append(max(times[-1] + 1, round(times[-1] * ratio)))
    return np.array(times, np.int64)


def _points(survey: Survey, settings: Settings) -> np.ndarray:
    """Close together just after each input's delay. Gaps are powers of two, which take one leap each."""
    delays, end = np.unique(survey.delays), settings.lookahead
    count = RECIPE.points * settings.knots / RECIPE.knots
    growth = np.log(max(end - delays[0], 2)) / count * np.sqrt(len(delays))
    points = [int(delays[0]) + 1]
    while points[-1] < end:
        since = points[-1] - delays[delays < points[-1]][-1]
        gap = 2 ** round(np.log2(max(growth * since, 1)))
        points.append(min(points[-1] + gap, end, *(delays[delays >= points[-1]] + 1)))
    return np.array(points, np.int64)


def _planner(survey: Survey, settings: Settings) -> tuple[Planner, Program]:
    model, limits = survey.model, survey.limits
    n, m, taps = len(survey.state), len(survey.bounds), len(model.dynamics.sources)
    ahead = settings.lookahead - survey.delay
    knots, points = np.r_[0, spaced(ahead // 2, settings.knots - 1)], _points(survey, settings)
    gaps = np.diff(knots, prepend=-1)
    widths = np.gradient(np.r_[points[0] - 1, points, points[-1] + 1])[1:-1]
    program = new_program(m * len(knots), len(points) * len(limits.outputs))
    program.lower[:], program.upper[:] = np.repeat(survey.bounds, len(knots), axis=0).T
    moves = limits.rates * model.period / model.input_scale[:m]
    program.reach[:] = np.outer(moves, np.r_[np.inf, gaps[1:]]).ravel()
    scaled = (limits.outputs - model.output_centre[:, None]) / model.output_scale[:, None]
    program.floors[:], program.ceilings[:] = np.tile(scaled, (len(points), 1)).T
    firmness = (
        settings.early_penalty + RECIPE.penalty * np.minimum((points - points[0]) / (ahead / 2), 1) ** 2
    )
    program.penalties[:] = np.outer(widths * firmness, np.isfinite(scaled).any(axis=1)).ravel()
    limited = np.isfinite(scaled).any()
    size, rows = len(program.plan), len(program.outputs)
    ample = RECIPE.iterations * (size + np.count_nonzero(program.penalties))
    planner = Planner(
        knots,
        points,
        move_costs=np.tile(settings.move_cost / gaps, m),
        importance=np.outer(widths, limits.weights / limits.weights.max()).ravel(),
        firmness=program.penalties[: rows * limited].copy(),
        far_error=np.array([settings.far_error]),
        iterations=np.array([settings.iterations or ample], np.int64),
        stale=np.ones(1, np.int64),
        targets=np.zeros(rows),
        weights=np.zeros(rows),
        errors=np.zeros(rows),
        cursors=np.zeros(taps, np.int64),
        shares=np.zeros(taps),
        sensitivity=np.zeros((n, size)),
        forcing=np.zeros((n, size)),
    )
    return planner, program
