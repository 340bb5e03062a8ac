"""`dm.tune_pid`: the PID loops that do best on a model, by the same test as the predictive controller."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from dynamatch.control.limits import checked_limits, within_reach
from dynamatch.control.recipe import RECIPE
from dynamatch.control.scenario import (
    ROBUST,
    Player,
    Scenario,
    Score,
    Trial,
    actuate,
    is_robust,
    patiently,
    search,
    sense,
)
from dynamatch.control.survey import Survey, survey
from dynamatch.identification.model import Model
from dynamatch.jit import kernel


class Loop(NamedTuple):
    """input = kp error + ki (integral of the error) - kd (slope of the measurement, filtered).

    Attributes:
        kp: The proportional gain, in the input's unit per unit of the output.
        ki: The integral gain, in the unit of `kp` per second.
        kd: The derivative gain, in the unit of `kp` times seconds.
        filter: The time constant of a first-order filter on the slope, in seconds.
        input: Which of the model's inputs it sets, counting from 0.
        output: Which of the model's outputs it controls, counting from 0.
    """

    kp: float
    ki: float
    kd: float
    filter: float
    input: int
    output: int


class Gains(tuple[Loop, ...]):
    """A `Loop` for each controlled output, in their order. `gains.kp` and the like list all the loops'."""

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in Loop._fields:
            raise AttributeError(name)
        return np.array([getattr(loop, name) for loop in self])


def tune_pid(model: Model, input_limits: Any, *, rate_limits: Any = None) -> Gains:
    """The PID gains with the least error on the model that keep the inputs calm and the loop robust.

    Inputs are paired with outputs by the relative gain array (Bristol, 1966). It warns if no gains were found
    that settle with 30% more or less gain and one more sample of delay.

    Args:
        model: From `identify`.
        input_limits: A (low, high) pair for each input, in its unit.
        rate_limits: For each input, the most that it may change, in its unit per second, or None.

    Returns:
        A `Loop` for each output that has an input to control it.

    Raises:
        InputError: If the limits do not fit the model, or an input's lie wholly outside its log's range.
    """
    looked_over = survey(model, within_reach(model, checked_limits(model, input_limits, rate_limits)))
    gains, robust = best_pid(looked_over)
    if not robust:
        warnings.warn(f"no PID was found that {ROBUST}: try these gains with care", stacklevel=2)
    return gains


def best_pid(survey: Survey) -> tuple[Gains, bool]:
    """The gains, and whether they are robust."""
    relative = survey.gain * np.linalg.pinv(survey.gain).T * (survey.limits.weights > 0)[:, None]
    outputs, inputs = linear_sum_assignment(np.abs(np.log(np.maximum(relative, 1e-9))))
    weights = np.where(np.isin(np.arange(len(relative)), outputs), survey.limits.weights, 0)
    survey = survey._replace(limits=survey.limits._replace(weights=weights))
    scenario, (_, gains) = patiently(survey, lambda scenario: _tune(scenario, inputs, outputs))
    return gains, is_robust(scenario, pid_player(survey, gains))


def pid_player(survey: Survey, gains: Gains) -> Player:
    """Plays trials with these loops."""
    table, limits, period = np.array(gains, float), survey.limits, survey.model.period
    memory = np.zeros((len(gains), 3))
    return lambda trial: _play(trial, table, limits.inputs, limits.rates * period, period, memory)


@kernel(allocates=False)
def _play(
    trial: Trial, loops: np.ndarray, limits: np.ndarray, moves: np.ndarray, period: float, memory: np.ndarray
) -> None:
    """The integral stops while its input is limited. `memory` holds each integral, slope and last reading."""
    inputs = trial.inputs
    for time in range(len(inputs)):
        sense(trial, time)
        for i in range(len(limits)):
            inputs[time, i] = trial.input_centre[i] + trial.input_scale[i] * trial.rest[i]
        for k in range(len(loops)):
            i, o = int(loops[k, 4]), int(loops[k, 5])
            measured, last = trial.measured[o], inputs[max(time - 1, 0), i]
            if time == 0:
                memory[k, 0], memory[k, 1], memory[k, 2] = last, 0.0, measured
            memory[k, 1] += (measured - memory[k, 2] - period * memory[k, 1]) / (loops[k, 3] + period)
            memory[k, 2], error = measured, trial.setpoints[time, o] - measured
            wanted = memory[k, 0] + loops[k, 0] * error - loops[k, 2] * memory[k, 1]
            low, high = max(limits[i, 0], last - moves[i]), min(limits[i, 1], last + moves[i])
            if low < wanted < high:
                memory[k, 0] += loops[k, 1] * error * period
            inputs[time, i] = low if not wanted > low else min(wanted, high)
        actuate(trial, time)


def _tune(scenario: Scenario, inputs: np.ndarray, outputs: np.ndarray) -> tuple[Score, Gains]:
    survey, period = scenario.survey, scenario.survey.model.period

    def tried(table: np.ndarray) -> tuple[Score, Gains]:
        kp, ki, kd = table
        filters = np.maximum(RECIPE.least_filter * period, RECIPE.filter_share * kd / kp)
        columns = (column.tolist() for column in (kp, ki, kd, filters, inputs, outputs))
        gains = Gains(map(Loop, *columns))
        return scenario.score(pid_player(survey, gains)), gains

    def polished(start: np.ndarray) -> np.ndarray:
        factors = search(lambda x: tried(start * x.reshape(3, -1))[0].cost, start.size, stride=0.3)
        return start * factors.reshape(3, -1)

    starts = sorted(_starts(survey, inputs, outputs), key=lambda table: tried(table)[0].cost)
    scenario.add_worst_refit(pid_player(survey, tried(starts[0])[1]))
    best = min(map(polished, starts[: RECIPE.pid_starts]), key=lambda table: tried(table)[0].cost)
    best = polished(best)
    full, plain = tried(best), tried(best * [[1], [1], [0]])
    return full if full[0].cost < plain[0].cost - RECIPE.worthwhile else plain


def _starts(survey: Survey, inputs: np.ndarray, outputs: np.ndarray) -> list[np.ndarray]:
    """Tables of kp, ki and kd (3, loops), for many response times and shapes of controller."""
    model, tables = survey.model, []
    steps = survey.steps[:, outputs, inputs] * model.output_scale[outputs] / model.input_scale[inputs]
    signs = np.where(steps.sum(axis=0) < 0, -1.0, 1.0)
    for time in np.geomspace(survey.times[0], survey.times[-1], 2 * len(survey.times)):
        reached = np.abs(steps[: survey.delay + round(time)]).max(axis=0)
        kp, seconds = signs / np.where(reached > 0, 2 * reached, np.inf), (time + survey.delay) * model.period
        kp = np.where(kp, kp, np.finfo(float).eps)
        for proportional, integral, derivative in RECIPE.pid_shapes:
            tables.append(np.array([proportional * kp, integral * kp / seconds, derivative * kp * seconds]))
    return tables
