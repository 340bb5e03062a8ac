"""Choose a predictive controller's settings by simulating the loop."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from dynamatch.control.assembly import Settings, assemble, usual_lookahead
from dynamatch.control.recipe import RECIPE
from dynamatch.control.scenario import (
    Player,
    Scenario,
    Score,
    Trial,
    actuate,
    is_robust,
    patiently,
    search,
    sense,
    setpoints,
)
from dynamatch.control.stepping import Controller, compiled_step, examples, step
from dynamatch.control.survey import Survey
from dynamatch.jit import function_pointer, kernel, pin

_SEARCHED = ("move_cost", "load_noise", "input_noise")


class _Bench(NamedTuple):
    step: Callable[..., int]  # As a pointer, so that its code is compiled once.
    peaks: np.ndarray  # (2, p): the most surprise and the largest load so far


@kernel(allocates=False)
def _play(bench: _Bench, controller: Controller, trial: Trial) -> None:
    """Run a trial from rest."""
    signals, observer, peaks = controller.signals, controller.observer, bench.peaks
    sense(trial, 0)
    signals.running[0] = 0
    for i in range(len(signals.inputs)):
        signals.inputs[i] = trial.input_centre[i] + trial.input_scale[i] * trial.rest[i]
    for i in range(len(signals.measured)):
        signals.measured[i] = trial.outputs[0, i]
    for time in range(len(trial.inputs)):
        sense(trial, time)
        bench.step(controller, trial.measured, trial.setpoints[time : time + 1], trial.given[time])
        for i in range(len(trial.gains)):
            trial.inputs[time, i] = signals.inputs[i]
        for i in range(len(signals.measured)):
            peaks[0, i] = max(peaks[0, i], observer.surprise[i])
            peaks[1, i] = max(peaks[1, i], abs(observer.estimate[len(trial.start) + i]))
        actuate(trial, time)


class Candidate(NamedTuple):
    """Settings, with how they did."""

    score: Score
    settings: Settings


class Design(NamedTuple):
    """All that tuning finds."""

    ladder: tuple[Settings, ...]  # The best settings, then ever quicker ones. They share one observer.
    alarms: np.ndarray  # As in `Signals`.
    robust: bool
    patience: int  # That of the scenario.


def design(survey: Survey, lookahead: int | None, shortcuts: bool) -> Design:
    """Tune a controller, and if asked, some that take less time."""
    tight = _tightened(survey)
    free = _with_output_limits(survey, np.tile([-np.inf, np.inf], (len(survey.noise), 1)))
    scenario, best = patiently(free, lambda scenario: _tune(scenario, lookahead))
    if tight is not None:
        # Firm limits at the start of a plan are best, unless the plant first answers the wrong way.
        scenario = Scenario(tight, scenario.patience)
        choices = (best.settings._replace(early_penalty=penalty) for penalty in RECIPE.early_penalties)
        tried = [_try(scenario, settings) for settings in choices]
        enough = _cost(min(tried, key=_cost)) + np.log(RECIPE.firm_loss)
        best = next(candidate for candidate in tried if _cost(candidate) <= enough)
    peaks = np.zeros((2, len(survey.noise)))
    scenario.score(player(scenario.survey, best.settings, peaks))
    alarms = np.fmin(peaks, np.finfo(np.float32).max) * [[RECIPE.alarm**2], [RECIPE.alarm]]
    ladder = [best.settings, *(_shortcuts(scenario, best, lookahead is None) if shortcuts else [])]
    robust = is_robust(scenario, player(scenario.survey, best.settings))
    return Design(tuple(ladder), alarms, robust, scenario.patience)


def _with_output_limits(survey: Survey, limits: np.ndarray) -> Survey:
    return survey._replace(limits=survey.limits._replace(outputs=limits))


def _tightened(survey: Survey) -> Survey | None:
    """With each output limit moved to the scenario's nearest set point, so that it is put to the test."""
    limits = survey.limits.outputs
    if np.isinf(limits).all():
        return None
    targets, room = setpoints(survey), RECIPE.least_room * survey.model.output_scale
    targets = np.vstack([targets, targets.mean(axis=0) - room, targets.mean(axis=0) + room])
    edges = np.c_[targets.min(axis=0), targets.max(axis=0)]
    return _with_output_limits(survey, np.where(np.isinf(limits), limits, edges))


def player(survey: Survey, settings: Settings, peaks: np.ndarray | None = None) -> Player:
    """Plays trials with a controller of its own."""
    controller = pin(assemble(survey, settings))
    kept = np.zeros((2, len(survey.noise))) if peaks is None else peaks
    compiled_step(controller)
    bench = pin(_Bench(function_pointer(step, (controller, *examples(controller)), 0), kept))
    return lambda trial: _play(bench, controller, trial)


def _try(scenario: Scenario, settings: Settings) -> Candidate:
    least = RECIPE.least_effort * scenario.survey.energy(settings.lookahead)
    settings = settings._replace(move_cost=max(settings.move_cost, least))
    return Candidate(scenario.score(player(scenario.survey, settings)), settings)


def _cost(candidate: Candidate) -> float:
    return candidate.score.cost


def _tune(scenario: Scenario, lookahead: int | None) -> Candidate:
    """The best settings found. Without a look-ahead, it is doubled or halved while that is worthwhile."""
    survey = scenario.survey
    starts = sorted(_scan(scenario, lookahead or usual_lookahead(survey)), key=_cost)
    scenario.add_worst_refit(player(survey, starts[0].settings))
    best = _polish(scenario, starts[0].settings, _SEARCHED)
    for start in starts[1 : RECIPE.starts]:
        if best.score.settles:
            break
        best = min(best, _polish(scenario, start.settings, _SEARCHED), key=_cost)
    first = best
    for factor in () if lookahead else (2.0, 0.5):
        while True:
            other = survey.delay + round(factor * (best.settings.lookahead - survey.delay))
            if not survey.delay + RECIPE.least_lookahead // 2 <= other <= len(survey.steps):
                break
            rival = _try(scenario, best.settings._replace(lookahead=other))
            if not _cost(rival) < _cost(best) - RECIPE.worthwhile:
                break
            best = rival
    return best if best is first else _polish(scenario, best.settings, _SEARCHED)


def _scan(scenario: Scenario, lookahead: int) -> Iterator[Candidate]:
    """Starts in both basins of the score: a planner quicker than its observer, or slower."""
    survey = scenario.survey
    for time, planner, integral in product(
        survey.times.tolist(), RECIPE.planner_times, RECIPE.integral_times
    ):
        load_noise = float(survey.noise.mean()) / _balance(survey, time)
        noises = load_noise, load_noise * (integral * time) ** 2
        yield _try(scenario, Settings(lookahead, _balance(survey, planner * time), *noises))


def _balance(survey: Survey, time: float) -> float:
    """The cost of a move, or the ratio of sensor to load noise, for an answer in about this time."""
    return time * survey.energy(survey.delay + max(round(time), 1)) / 4


def _polish(scenario: Scenario, start: Settings, names: tuple[str, ...]) -> Candidate:
    """Search these settings, near a start."""

    def scaled(factors: np.ndarray) -> Candidate:
        values = {name: getattr(start, name) * x for name, x in zip(names, factors.tolist(), strict=True)}
        return _try(scenario, start._replace(**values))

    return scaled(search(lambda factors: _cost(scaled(factors)), len(names)))


def _shortcuts(scenario: Scenario, best: Candidate, shorten: bool) -> list[Settings]:
    """Settings with fewer knots and iterations and less look-ahead, as far as they are still sound."""
    survey, kept, ahead = scenario.survey, [], best.settings.lookahead - scenario.survey.delay
    for knots, iterations in RECIPE.shortcuts:
        for tried in dict.fromkeys([max(ahead // 2, 2) if shorten else ahead, ahead]):
            settings = best.settings._replace(
                lookahead=survey.delay + tried, knots=knots, iterations=iterations
            )
            rival = _polish(scenario, settings, _SEARCHED[:1])
            close = _cost(rival) < _cost(best) + np.log(RECIPE.most_loss)
            if close and is_robust(scenario, player(survey, rival.settings)):
                kept.append(rival.settings)
                ahead = tried
                break
    return kept
