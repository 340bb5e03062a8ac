"""A synthetic log to try things on: a small heater under PI control."""

import numpy as np

from dynamatch.identification.log import Log

_PERIOD, _HOLD, _DELAY = 2.0, 150, 4  # Seconds, then samples.
_SETPOINTS = (40, 55, 35, 62, 48, 30, 58, 45)
_ROOM, _GAIN, _BLOCK_LAG, _SENSOR_LAG, _NOISE = 21.0, 0.7, 90.0, 15.0, 0.08
_KP, _KI, _DITHER = 4.0, 0.05, 2.0


def demo_log(seed: int = 0) -> Log:
    """Forty minutes of a simulated heater, with its power Q1 in % and its temperature T1 in degC.

    It gains 0.7 degC for each %, through lags of 90 s and 15 s and a dead time of 8 s.

    Args:
        seed: A whole number, for the sensor's noise and the dither on the power.

    Returns:
        1,200 samples, 2 s apart, of a PI controller that follows eight set points.
    """
    rng = np.random.default_rng(seed)
    block = sensor = _ROOM
    integral, powers, readings = 0.0, [0.0] * _DELAY, []
    for setpoint in np.repeat(_SETPOINTS, _HOLD):
        readings.append(round(sensor + _NOISE * rng.normal(), 2))
        error = setpoint - readings[-1]
        power = integral + _KP * error + _DITHER * rng.normal()
        integral += _KI * error * _PERIOD * (0 < power < 100)
        powers.append(round(min(max(power, 0), 100), 1))
        before = block
        block -= np.expm1(-_PERIOD / _BLOCK_LAG) * (_ROOM + _GAIN * powers[-1 - _DELAY] - block)
        sensor -= np.expm1(-_PERIOD / _SENSOR_LAG) * ((before + block) / 2 - sensor)
    labels = {"input_names": ["Q1"], "input_units": ["%"], "output_names": ["T1"], "output_units": ["degC"]}
    return Log(
        powers[_DELAY:], readings, _PERIOD, **labels, notes=["A synthetic log of a heater under PI control."]
    )
