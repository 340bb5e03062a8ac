"""Free runs of a model, and the state that they start from. All signals are scaled."""

import numpy as np

from dynamatch.identification.dynamics import Dynamics
from dynamatch.identification.estimate import Estimate, Noise

_FILTERED = 2000  # Of a longer past, the rest says nothing more about the present.
_SETTLING_STEPS = 20


def free_run(
    dynamics: Dynamics, drift: np.ndarray, state: np.ndarray, inputs: np.ndarray, first: int
) -> np.ndarray:
    """The outputs for `inputs[first:]`, from x and s at row `first`. Earlier inputs were as at row 0."""
    outputs = np.full((len(inputs), len(dynamics.output)), np.nan)
    memory = np.concatenate([state, inputs[0]])
    simulated = np.empty_like(outputs[first:])
    Estimate(dynamics, drift, memory[None], Noise.DRIFT).run(inputs, outputs, first, memory, simulated)
    return simulated


def step_responses(dynamics: Dynamics, point: np.ndarray, samples: int) -> np.ndarray:
    """The outputs (inputs, samples, p) after a unit step in each input, linearised at `point` = [x, v]."""
    n, p = dynamics.gain.shape
    slopes = np.hstack([*dynamics.slopes(point[:n], point[n:]), np.zeros((n, 1))])
    local = dynamics._replace(
        transition=slopes,
        output=np.pad(dynamics.output[:, :n], ((0, 0), (0, 1))),
        splits=np.empty((0, slopes.shape[1])),
        bends=np.empty((n, 0)),
    )
    steps = [np.outer(np.arange(samples + 1) > 0, unit) for unit in np.eye(dynamics.sources.max() + 1)]
    return np.array([free_run(local, np.zeros((n, p)), np.zeros(n + p), step, 1) for step in steps])


def settled(dynamics: Dynamics, inputs: np.ndarray) -> np.ndarray:
    """The state at rest under steady inputs. What cannot settle, as an integrator, stays at its mean."""
    state, taps = np.zeros(dynamics.order), inputs[dynamics.sources]
    for _ in range(_SETTLING_STEPS):
        balance = np.eye(dynamics.order) - dynamics.slopes(state, taps)[0]
        step = np.linalg.solve(
            balance.T @ balance + 1e-9 * np.eye(len(state)),
            balance.T @ (dynamics.advance(state, taps) - state),
        )
        state += step / max(1.0, np.abs(step).max())
    return state


def estimate_state(
    dynamics: Dynamics,
    drift: np.ndarray,
    noise: np.ndarray,
    samples: int,
    inputs: np.ndarray,
    outputs: np.ndarray,
) -> np.ndarray:
    """x and s one period after the last row, by an extended Kalman filter on the innovation form.

    At first x varies as it did in a log of `samples`, and s as a random walk's end does about its mean.
    """
    (n, p), first = drift.shape, max(0, len(inputs) - _FILTERED)
    if np.isnan(outputs[first:]).all():
        state = np.r_[settled(dynamics, inputs[first]), np.zeros(p)]
    else:
        state = np.zeros(n + p)
    spread = np.diag(np.r_[np.ones(n), noise**2 * samples / 3])
    reads, gain = np.pad(dynamics.output[:, :n], ((0, 0), (0, p))), np.vstack([dynamics.gain, np.eye(p)])
    slopes = np.block([[np.eye(n), drift], [np.zeros((p, n)), np.eye(p)]])
    for now in range(first, len(inputs)):
        seen = ~np.isnan(outputs[now])
        read, push, missed = reads[seen], gain[:, seen], gain[:, ~seen] * noise[~seen]
        weight = np.linalg.solve(read @ spread @ read.T + np.diag(noise[seen] ** 2), read @ spread).T
        state = state + weight @ (outputs[now] - dynamics.measure(state[:n]))[seen]
        spread = spread - weight @ read @ spread
        errors = (outputs[now] - dynamics.measure(state[:n]))[seen]
        taps = inputs[np.maximum(now - dynamics.delays, 0), dynamics.sources]
        slopes[:n, :n] = dynamics.slopes(state[:n], taps)[0]
        state = np.r_[dynamics.advance(state[:n], taps) + drift @ state[n:], state[n:]] + push @ errors
        loop = slopes - push @ read
        spread = loop @ (spread + spread.T) @ loop.T / 2 + missed @ missed.T
    return state
