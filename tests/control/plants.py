"""Models written by hand, and a loop that runs them without any of the controller's code."""

from functools import cache

import numpy as np
from scipy import signal

import dynamatch as dm
from dynamatch.identification.dynamics import Dynamics
from dynamatch.identification.model import Model

NAN = float("nan")


def model_of(a, b, c, delays, period=1.0, splits=None, bends=None, **fields):
    """From continuous-time matrices, in scaled units."""
    a, b, c = (np.array(each, float) for each in (a, b, c))
    a, b, *_ = signal.cont2discrete((a, b, c, np.zeros((len(c), b.shape[1]))), period)
    n, taps = b.shape
    dynamics = Dynamics(
        transition=np.c_[a, b, np.zeros(n)],
        output=np.c_[c, np.zeros(len(c))],
        splits=np.array(splits or np.zeros((0, n + taps + 1)), float),
        bends=np.array(bends or np.zeros((n, 0)), float),
        gain=np.zeros((n, len(c))),
        sources=np.arange(taps),
        delays=np.array(delays),
    )
    return Model(dynamics, period, **{name: _array(value) for name, value in fields.items()})


def _array(value):
    return np.array(value, float) if isinstance(value, list) else value


LAGS = [[-0.05, 0], [0.2, -0.2]]
# Each is a model with its input limits.
PLANTS = {
    "oven": (
        model_of(
            LAGS, [[0.05], [0]], [[0, 1]], [2], period=2.0, input_centre=[40], input_scale=[15],
            output_centre=[450], output_scale=[30], noise=[0.2], input_names=("gas",), output_names=("heat",),
        ),
        [(0, 100)],
    ),
    "level": (model_of([[0]], [[0.05]], [[1]], [6]), [(-3, 3)]),
    "unstable": (model_of([[0, 1], [4, 0]], [[0], [4]], [[1, 0]], [0], period=0.02), [(-8, 8)]),
    "inverse": (model_of(np.diag([-0.1, -0.4]), [[0.1], [0.4]], [[2, -1]], [1]), [(-4, 4)]),
    "coupled": (
        model_of(
            -np.diag([0.06, 0.05, 0.09, 0.07]), [[0.06, 0], [0, 0.05], [0.09, 0], [0, 0.07]],
            [[0.3, 1.2, 0, 0], [0, 0, -1, 0.5]], [1, 3],
        ),
        [(-4, 4)] * 2,
    ),
    # The gain is 1 below zero, and 4 above.
    "cells": (
        model_of(LAGS, [[0.05], [0]], [[0, 1]], [2], splits=[[8, 0, 0, 0]], bends=[[0], [0.068]]),
        [(-4, 4)],
    ),
    "two inputs": (model_of(np.diag([-0.03, -0.3]), np.diag([0.03, 0.3]), [[1, 0.2]], [0, 0]), [(-3, 3)] * 2),
    "two outputs": (model_of(LAGS, [[0.05], [0]], np.eye(2)[::-1], [1]), [(-5, 5)]),
    "disturbed": (
        model_of(LAGS, [[0.05, 0.04], [0, 0]], [[0, 1]], [1, 2], disturbance_names=("draught",)),
        [(-5, 5)],
    ),
}  # fmt: skip


@cache
def _tuned(name):
    return dm.MPC(*PLANTS[name])


def tuned(name):
    """The default controller, as a copy that is the caller's own."""
    return dm.MPC.restore(_tuned(name).snapshot())


def run(model, control, samples=300, gain=1.0, lag=0, load=0.0, noise=0.0, disturbance=None):
    """The inputs and true outputs under control(time, measured). `load` is scaled, and starts half-way."""
    dynamics, m, rng = model.dynamics, len(model.input_names), np.random.default_rng(1)
    state, rest = model.operating_point()
    sent, inputs, outputs = [], [], []
    for time in range(samples):
        outputs.append(model.output_centre + model.output_scale * dynamics.measure(state))
        inputs.append(np.array(control(time, outputs[-1] + noise * rng.normal(size=len(outputs[-1])))))
        scaled = (inputs[-1] - model.input_centre[:m]) / model.input_scale[:m]
        scaled = rest[:m] + gain * (scaled - rest[:m]) + load * (2 * time >= samples)
        sent.append(np.r_[scaled, [disturbance(time)] if disturbance else rest[m:]])
        times = time - dynamics.delays - lag
        state = dynamics.advance(state, [(sent[t] if t >= 0 else rest)[i] for i, t in enumerate(times)])
    return np.array(inputs), np.array(outputs)


def started(mpc):
    """Reset at the model's rest, where `run` begins."""
    model, m = mpc.model, len(mpc.model.input_names)
    state, rest = model.operating_point()
    measured = model.output_centre + model.output_scale * model.dynamics.measure(state)
    mpc.reset(measured, (model.input_centre + model.input_scale * rest)[:m])
    return mpc


def hold(mpc, setpoint, **options):
    """Run towards one set point."""
    started(mpc)
    return run(mpc.model, lambda time, measured: mpc.step(measured, setpoint), **options)
