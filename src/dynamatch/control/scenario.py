"""What controllers are tuned on: set points and loads in turn, on the model and on plants near it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.optimize import minimize

from dynamatch.control.equations import Equations, evaluate, leap, measure, new_equations
from dynamatch.control.recipe import MAX_LOOKAHEAD, RECIPE
from dynamatch.control.survey import Survey
from dynamatch.identification.dynamics import Dynamics
from dynamatch.jit import pin, routine

ROBUST = "settles with 30% more or less gain and one more sample of delay"
_ASTRAY = 3.0  # A scaled error that lasts shows a loop that has run away,
_LOST = 1e3  # and it counts for no more than this.


class Trial(NamedTuple):
    """A simulated plant with its script of T samples, and the result. In its own units, unless said."""

    equations: Equations
    start: np.ndarray  # (n,), scaled
    rest: np.ndarray  # (c,), scaled: the inputs before the start
    input_centre: np.ndarray  # (c,)
    input_scale: np.ndarray  # (c,)
    output_centre: np.ndarray  # (p,)
    output_scale: np.ndarray  # (p,)
    gains: np.ndarray  # (m,): factors on the inputs' departures from rest
    setpoints: np.ndarray  # (T, p)
    loads: np.ndarray  # (T, m), scaled
    noise: np.ndarray  # (T, p)
    given: np.ndarray  # (T, c): NaN for each input, then the readings of the disturbances
    measured: np.ndarray  # (p,)
    inputs: np.ndarray  # (T, m)
    outputs: np.ndarray  # (T, p), without the noise


@routine
def sense(trial: Trial, time: int) -> None:
    """Set `measured`."""
    for i in range(len(trial.start) if time == 0 else 0):
        trial.equations.point[i] = trial.start[i]
    for i in range(len(trial.measured)):
        trial.outputs[time, i] = trial.output_centre[i] + trial.output_scale[i] * measure(trial.equations, i)
        trial.measured[i] = trial.outputs[time, i] + trial.noise[time, i]


@routine
def actuate(trial: Trial, time: int) -> None:
    """Move the plant on, once this sample's `inputs` are written."""
    equations = trial.equations
    for tap in range(len(equations.sources)):
        source, sent = equations.sources[tap], time - equations.delays[tap]
        value = trial.rest[source]
        if sent >= 0 and source < len(trial.gains):
            scaled = (trial.inputs[sent, source] - trial.input_centre[source]) / trial.input_scale[source]
            value += trial.gains[source] * (scaled - value) + trial.loads[sent, source]
        equations.point[len(trial.start) + tap] = value
    evaluate(equations)
    leap(equations, 0)


class Score(NamedTuple):
    """How a controller did."""

    cost: float  # What tuning lowers: the log of the error, with prices for the rest.
    errors: np.ndarray  # The mean scaled error in each trial.
    chatter: float  # The busiest input's mean move at rest, as a share of its range.
    remaining: float  # The mean error late in a stretch over that in all of it, with other gains.
    settles: bool  # Whether it calms down on the plants with more and less gain.


Player = Callable[[Trial], object]


class Scenario:
    """Trials of one script: the model with its noise, then plants with other gains and more delay."""

    def __init__(self, survey: Survey, patience: int = 1, promised: bool = False) -> None:
        """Tuning leaves a margin beyond the errors in gain that are `promised`."""
        model, m = survey.model, len(survey.bounds)
        self.survey, self.patience = survey, patience
        longest = max(RECIPE.long_hold, RECIPE.rises_held_long * survey.rise)
        hold = np.clip(RECIPE.rises_held * survey.rise, RECIPE.least_hold, longest) + 4 * survey.delay
        self.hold = 4 * round(patience * hold / 4)
        targets = setpoints(survey)
        self.setpoints = np.repeat(np.clip(targets, *survey.limits.outputs.T), 2 * self.hold, axis=0)
        size = np.minimum(RECIPE.load, RECIPE.most_load * np.ptp(survey.bounds, axis=1))
        pattern = np.resize([0, 1, 1, 0, 0, -1], 2 * len(targets))
        self.loads = np.repeat(np.outer(pattern, size * (-1) ** np.arange(m)), self.hold, axis=0)
        delays = model.dynamics.delays
        late = model.dynamics._replace(
            delays=delays + np.ceil(RECIPE.extra_delay * delays).clip(1).astype(int)
        )
        gains = RECIPE.promised_gains if promised else RECIPE.gains
        mixes = [gains[:1], gains[1:], *([gains, gains[::-1]] if m > 1 else [])]
        self.trials = [self._trial(model.dynamics, np.ones(m), noisy=True)]
        self.trials += [self._trial(late, np.resize(mix, m)) for mix in mixes]
        self._first_refit = len(self.trials)

    def _trial(self, dynamics: Dynamics, gains: np.ndarray, noisy: bool = False) -> Trial:
        survey, model, rng = self.survey, self.survey.model, np.random.default_rng(0)
        noise = noisy * model.noise * rng.normal(size=self.setpoints.shape)
        deviations = np.r_[
            np.nan * gains,
            noisy * model.disturbance_noise,
        ]
        given = model.input_centre + model.input_scale * survey.inputs
        given = given + deviations * rng.normal(size=(len(noise), len(given)))
        trial = Trial(
            new_equations(dynamics),
            survey.state,
            survey.inputs,
            **survey.scaling,
            gains=gains,
            setpoints=self.setpoints,
            loads=self.loads,
            noise=noise,
            given=given,
            measured=np.zeros(noise.shape[1]),
            inputs=np.zeros(self.loads.shape),
            outputs=np.zeros(noise.shape),
        )
        return pin(trial)

    def add_worst_refit(self, play: Player) -> None:
        """Add the one refit that this controller finds hardest, as playing them all takes twice as long."""
        gains = np.ones(len(self.survey.bounds))
        refits = [self._trial(refit, gains) for refit in self.survey.model.refits]
        for trial in refits:
            play(trial)
        if refits:
            self.trials.append(refits[self._errors(refits).mean(axis=1).argmax()])

    def _errors(self, trials: list[Trial]) -> np.ndarray:
        """(trials, T): the scaled error, with a price on passing the output limits."""
        limits, outputs = self.survey.limits, np.array([trial.outputs for trial in trials])
        weights = np.sqrt(limits.weights) / np.sqrt(limits.weights).sum()
        with np.errstate(all="ignore"):
            misses = np.abs(outputs - self.setpoints) * weights
            if np.isfinite(limits.outputs).any():
                misses += RECIPE.excess_price * np.abs(outputs - np.clip(outputs, *limits.outputs.T))
            return np.fmin(misses @ (1 / self.survey.model.output_scale), _LOST)

    def score(self, play: Player) -> Score:
        """Play every trial, and weigh up what happened."""
        for trial in self.trials:
            play(trial)
        survey, late, tiny = self.survey, 3 * self.hold // 4, np.finfo(float).eps
        shape, stressed = (len(self.trials), -1, self.hold), slice(1, self._first_refit)
        errors = self._errors(self.trials).reshape(shape) + tiny
        inputs = np.array([trial.inputs for trial in self.trials]) / np.ptp(survey.limits.inputs, axis=1)
        moves = np.diff(inputs, axis=1, prepend=inputs[:, :1]).reshape(*shape, inputs.shape[2])
        chatter = np.abs(moves[0, :, late:]).mean(axis=(0, 1)).max()
        tails, travel = moves[stressed, :, late:], np.abs(moves[stressed]).sum(axis=(2, 3)) + tiny
        to_and_fro = (np.abs(tails).sum(axis=2) - np.abs(tails.sum(axis=2))).sum(axis=2)
        spans = np.ptp(survey.bounds, axis=1).mean() / moves.shape[1]  # Scaled units, for each stretch.
        ringing, means = (to_and_fro / travel).max(), errors.mean(axis=(1, 2))
        # Geometric, so that a refit which nothing can control does not outweigh all the rest.
        refit = means[-1 if len(means) > self._first_refit else 0]
        cost = np.log([means[0], means[stressed].mean(), refit]) @ RECIPE.shares
        cost += RECIPE.travel_price * np.log1p((travel * spans).mean())
        cost += RECIPE.chatter_price * chatter / RECIPE.chatter
        cost += np.log(max(chatter / RECIPE.chatter, 1)) + np.log(max(ringing / RECIPE.ringing, 1))
        remaining = errors[stressed, :, late:].mean() / means[stressed].mean()
        settles = (
            ringing <= RECIPE.ringing and errors[: self._first_refit, :, late:].mean(axis=2).max() < _ASTRAY
        )
        return Score(float(cost), means, float(chatter), float(remaining), bool(settles))


def is_robust(scenario: Scenario, play: Player) -> bool:
    """Whether a controller settles with the promised errors in gain and delay, given ample time."""
    return Scenario(scenario.survey, 4 * scenario.patience, promised=True).score(play).settles


Tuned = TypeVar("Tuned", bound=tuple[Any, ...])


def patiently(survey: Survey, tune: Callable[[Scenario], Tuned]) -> tuple[Scenario, Tuned]:
    """Tune on longer stretches while that lets the loop get further. A result starts with its `Score`."""
    scenario = Scenario(survey)
    best = tune(scenario)
    while best[0].remaining > RECIPE.unsettled and scenario.hold < MAX_LOOKAHEAD:
        longer = Scenario(survey, 3 * scenario.patience)
        rival = tune(longer)
        if rival[0].remaining > (1 - RECIPE.unsettled) * best[0].remaining:
            break
        scenario, best = longer, rival
    return scenario, best


def search(cost: Callable[[np.ndarray], float], size: int, stride: float = 1.0) -> np.ndarray:
    """The factors on `size` settings that cost least, by Nelder and Mead's method on their logarithms."""
    options = {"initial_simplex": stride * np.eye(size + 1, size, -1), "xatol": 0.1 * stride, "fatol": 0.005}
    found = minimize(
        lambda decades: cost(10**decades),
        np.zeros(size),
        method="Nelder-Mead",
        bounds=[(-5, 5)] * size,
        options={**options, "maxfev": RECIPE.trials * size},
    )
    return 10**found.x


def setpoints(survey: Survey) -> np.ndarray:
    """Outputs that the inputs can hold, with room to spare. Outputs take the levels in other orders."""
    dynamics, m = survey.model.dynamics, len(survey.bounds)
    middle, usual = dynamics.measure(survey.state), survey.inputs[:m]
    room = RECIPE.gains[0] * (survey.bounds - usual[:, None])
    rows = []
    for first in range(len(RECIPE.levels)):
        change = np.resize(np.roll(RECIPE.levels, -first), len(middle))
        for share in 0.7 ** np.arange(20):
            state, inputs = dynamics.rest(middle + share * change, survey.state, survey.inputs, m)
            if ((room[:, 0] <= inputs[:m] - usual) & (inputs[:m] - usual <= room[:, 1])).all():
                break
        rows.append(dynamics.measure(state))
    return survey.model.output_centre + survey.model.output_scale * np.array(rows)
