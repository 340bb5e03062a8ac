"""What a design needs to know of a model within its limits: where it rests, and how quickly it answers."""

from typing import NamedTuple

import numpy as np

from dynamatch.control.limits import Limits
from dynamatch.control.recipe import MAX_LOOKAHEAD, RECIPE
from dynamatch.errors import InputError
from dynamatch.identification.model import Model


class Survey(NamedTuple):
    """In scaled units and samples, near the middle of the log."""

    model: Model
    limits: Limits
    bounds: np.ndarray  # (m, 2): the input limits
    state: np.ndarray  # (n,), at rest
    inputs: np.ndarray  # (c,), which hold it there
    by_state: np.ndarray  # (n, n): A
    by_input: np.ndarray  # (n, m): B, without the delays
    delays: np.ndarray  # (m,): before each input first acts
    steps: np.ndarray  # (time, p, m): the step responses, as far as it is sound to look ahead
    rise: int  # How long the slowest output takes over an ordinary change, after the delay.

    @property
    def delay(self) -> int:
        """The longest wait for an input to act."""
        return int(self.delays.max())

    @property
    def scaling(self) -> dict[str, np.ndarray]:
        """Copies of the model's centres and scales, by name."""
        names = "input_centre", "input_scale", "output_centre", "output_scale"
        return {name: np.array(getattr(self.model, name), float) for name in names}

    @property
    def gain(self) -> np.ndarray:
        """(p, m): the gain for slow changes. Unlike that at rest, it is finite for an integrator."""
        slow = (1 + 1 / (RECIPE.rises_held * self.rise)) * np.eye(len(self.state))
        states = np.linalg.lstsq(slow - self.by_state, self.by_input, rcond=None)[0]
        return self.model.dynamics.output[:, :-1] @ states

    @property
    def noise(self) -> np.ndarray:
        """(p,): the sensors' variances."""
        return np.maximum(self.model.noise / self.model.output_scale, RECIPE.least_noise) ** 2

    @property
    def times(self) -> np.ndarray:
        """Response times for a search to start at: from a loop that answers at once to a slow one."""
        return np.geomspace(2, 4 * max(self.rise, self.delay, 4), 5)

    def energy(self, samples: int) -> float:
        """The sum of the squared step responses, for the average input."""
        return float(np.square(self.steps[:samples]).sum() / self.steps.shape[2])


def survey(model: Model, limits: Limits) -> Survey:
    """Look the model over."""
    dynamics, m = model.dynamics, len(limits.inputs)
    bounds = (limits.inputs - model.input_centre[:m, None]) / model.input_scale[:m, None]
    state, inputs = _rest_within(model, bounds)
    by_state, by_tap = dynamics.slopes(state, inputs[dynamics.sources])
    spread = dynamics.sources[:, None] == np.arange(m)
    delays = np.array([dynamics.delays[column].min() for column in spread.T])
    growth = np.log(max(np.abs(np.linalg.eigvals(by_state)).max(), 1 + 1e-9))
    length = int(dynamics.delays.max() + np.clip(np.log(RECIPE.most_growth) / growth, 4, MAX_LOOKAHEAD))
    steps, moved = np.zeros((length, len(dynamics.output), m)), np.zeros((len(state), m))
    for time in range(length):
        if time <= dynamics.delays.max():
            push = (by_tap * (dynamics.delays <= time)) @ spread
        moved = by_state @ moved + push
        steps[time] = dynamics.output[:, :-1] @ moved
    if not np.abs(steps).max() > 0:
        raise InputError("this model's inputs have no effect on its outputs, so nothing can control it")
    swings = np.minimum(np.ptp(bounds, axis=1) / 2, 2.0)
    reach = np.abs(steps) @ swings
    risen = (reach >= np.minimum(1.0, (1 - np.exp(-1)) * reach.max(axis=0))).argmax(axis=0).max()
    ramp = (swings * model.input_scale[:m] / (limits.rates * model.period)).max()
    rise = round(max(risen - delays.min(), 0) + 1 + min(ramp / 2, MAX_LOOKAHEAD))
    return Survey(model, limits, bounds, state, inputs, by_state, by_tap @ spread, delays, steps, rise)


def _rest_within(model: Model, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The model's usual operating point or, if the limits exclude it, the one at their middle."""
    dynamics, m = model.dynamics, len(bounds)
    state, inputs = model.operating_point()
    outside = (inputs[:m] <= bounds[:, 0]) | (inputs[:m] >= bounds[:, 1])
    if outside.any():
        needed = model.input_centre[:m] + model.input_scale[:m] * inputs[:m]
        inputs = np.r_[np.where(outside, bounds.mean(axis=1), inputs[:m]), inputs[m:]]
        state, _ = dynamics.rest(np.full(len(dynamics.output), np.nan), state, inputs, 0)
        if not np.allclose(dynamics.advance(state, inputs[dynamics.sources]), state, rtol=0, atol=1e-6):
            index = outside.argmax()
            raise InputError(
                f"the plant cannot be held still within input_limits: {model.input_names[index]} must be "
                f"able to go either side of {needed[index]:.4g}"
            )
    return state, inputs
