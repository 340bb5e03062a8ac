"""Refusing what an env gives that is impossible, in words that name the cause."""

from typing import Any

import numpy as np

from dynamatch.errors import InputError
from dynamatch.learning.drivers.loops import Batch
from dynamatch.learning.sensors import MAX_MAGNITUDE, Sensors

_NUMBERS = (float, int, np.floating, np.integer)
OLD_INTERFACE = (
    "this env seems to have the old interface of gym, and dynamatch needs Gymnasium's: reset(seed=None, "
    "options=None) must return (observation, info), and step(action) must return (observation, reward, "
    "terminated, truncated, info). The shimmy package can wrap an old env"
)


def checked_start(env: Any, seed: int | None) -> tuple[Any, Any]:
    """Reset an env, and return its observation and info."""
    start = env.reset(seed=seed)
    if not (isinstance(start, tuple | list) and len(start) == 2 and isinstance(start[1], dict | list)):
        raise InputError(OLD_INTERFACE)
    return start[0], start[1]


def checked_outcome(reward: Any, duration: Any) -> tuple[float, float]:
    """A step's reward and duration as floats, or the error that names what is wrong with them."""
    if isinstance(reward, _NUMBERS) and isinstance(duration, _NUMBERS):
        reward, duration = float(reward), float(duration)
        if abs(reward) <= MAX_MAGNITUDE and 0 < duration <= MAX_MAGNITUDE:
            return reward, duration
    reward, duration = _one_number("reward", reward), _one_number("duration", duration)
    if duration <= 0:
        raise InputError(f"the duration of a step must be positive, got {duration}")
    return reward, duration


def check_outcomes(outcomes: np.ndarray) -> None:
    """Check an array of OUTCOME. If any is impossible, then an extreme is."""
    if len(outcomes):
        for extreme in np.minimum.reduce, np.maximum.reduce:
            checked_outcome(extreme(outcomes["reward"]), extreme(outcomes["duration"]))


def _one_number(name: str, value: Any) -> float:
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise InputError(f"the {name} must be one number, got {value!r}")
    if not abs(array.item()) <= MAX_MAGNITUDE:
        raise InputError(
            f"the {name} is {array.item()}: it must not be NaN, infinite or past {MAX_MAGNITUDE:g}"
        )
    return float(array.item())


def explain(batch: Batch, sensors: Sensors) -> None:
    """Raise the error for a batch that a kernel refused."""
    sensors.check(batch.points)
    real = batch.outcomes["real"]
    sensors.check(batch.arrivals[real])
    check_outcomes(batch.outcomes[real])
