"""Small plants whose answers are known, and logs of them."""

import numpy as np
from scipy.signal import lfilter


def square_wave(samples, hold=15, seed=0):
    return np.repeat(np.random.default_rng(seed).choice([-1.0, 1.0], samples // hold + 1), hold)[:samples]


def levels(samples, hold=15, seed=0):
    return np.repeat(np.random.default_rng(seed).uniform(-2, 2, samples // hold + 1), hold)[:samples]


def lag(inputs, pole=0.9, delay=2):
    """Unit gain. An input first shows `delay` + 1 rows later."""
    return lfilter([0] * (delay + 1) + [1 - pole], [1, -pole], inputs)


def noise(samples, size=0.02, seed=100):
    return size * np.random.default_rng(seed).normal(size=samples)


def under_pi(pole, gain, kp, ki, setpoints, load=0.0):
    """The inputs and readings of y(k + 1) = pole y(k) + gain (u(k - 1) + load(k)), under PI control."""
    true, integral, inputs, readings = 0.0, 0.0, [0.0], []
    loads = np.broadcast_to(load, len(setpoints))
    for setpoint, error, extra in zip(setpoints, noise(len(setpoints), 0.01), loads, strict=True):
        readings.append(true + error)
        inputs.append(integral + kp * (setpoint - readings[-1]))
        integral += ki * (setpoint - readings[-1])
        true = pole * true + gain * (inputs[-2] + extra)
    return inputs[1:], readings


def steady_gain(model, at=None):
    a, b, c, _ = model.linear(at, disturbances=True)
    return c @ np.linalg.solve(np.eye(len(a)) - a, b)
