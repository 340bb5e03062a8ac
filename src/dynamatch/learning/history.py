"""Points that hold the latest few steps, for plants with delay or hidden speed, and limits on rates."""

import math
from typing import Any

import numpy as np

from dynamatch.description import lagged_names
from dynamatch.errors import InputError, positive_number, whole_number
from dynamatch.learning.actions import Actions
from dynamatch.learning.sensors import MAX_MAGNITUDE, MAX_SENSORS, Sensors
from dynamatch.learning.spaces import rebuild


class History(Sensors):
    """A point is `depth` blocks, newest first. Each is an observation's readings and the action before them.

    An episode starts with its first readings in every block, and the action at `rest`: 0, or the middle of a
    range that leaves 0 out. `rate_limits` is None or (actions,), per unit of duration.
    """

    remembers = True

    def __init__(self, present: Sensors, actions: Actions, depth: int, rate_limits: Any = None) -> None:
        vars(self).update(vars(present))
        self.depth, self.block = whole_number("history", depth), present.size + actions.size
        self.size = self.depth * self.block
        if self.size > MAX_SENSORS:
            raise InputError(
                f"history={depth} would give the policy {self.size:,} numbers, and the limit is {MAX_SENSORS}"
            )
        self.rate_limits = None if rate_limits is None else _checked_rates(rate_limits, actions)
        self.period = math.inf  # The shortest step seen.
        self.last: tuple[np.ndarray, np.ndarray] | None = None  # The point and action of the latest `act`.
        self.rest = np.zeros(actions.size)
        outside = (actions.low > 0) | (actions.high < 0)
        self.rest[outside] = (actions.low[outside] + actions.high[outside]) / 2
        self.rest = actions.nearest(self.rest)
        self.names = lagged_names(present.names, actions.size, self.depth)
        whole = np.full(actions.size, not actions.continuous)
        self.low, self.high = self._tiled(present.low, actions.low), self._tiled(present.high, actions.high)
        self.whole, self.discrete = self._tiled(present.whole, whole), self._tiled(present.discrete, whole)
        self.limits = self._tiled(present.limits, np.tile([[-MAX_MAGNITUDE], [MAX_MAGNITUDE]], actions.size))

    def start(self, readings: np.ndarray) -> np.ndarray:
        return self._tiled(readings, np.broadcast_to(self.rest, (*readings.shape[:-1], len(self.rest))))

    def advance(self, points: np.ndarray, actions: np.ndarray, readings: np.ndarray) -> np.ndarray:
        return np.concatenate([readings, actions, points[..., : -self.block]], axis=-1)

    def note_duration(self, duration: float) -> None:
        """`act` is not told the time, so rates are limited over the shortest step that there has been."""
        self.period = min(self.period, duration)

    @property
    def largest_change(self) -> np.ndarray:
        """(actions,): how far each may move in a step. Until a step has been timed, that is nowhere."""
        if self.rate_limits is None:
            return np.full(len(self.rest), math.inf)
        return self.rate_limits * self.period if self.period < math.inf else np.zeros(len(self.rest))

    def limit(self, points: np.ndarray, actions: np.ndarray) -> None:
        """Bring (..., actions) within the rate limits of the last ones, in place."""
        if self.rate_limits is not None:
            last, change = points[..., self.readings : self.block], self.largest_change
            np.minimum(np.maximum(actions, last - change), last + change, out=actions)

    def _tiled(self, readings: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return np.tile(np.concatenate([readings, actions], axis=-1), self.depth)


def sensor_fields(sensors: Sensors) -> dict[str, Any]:
    """What a file says of the sensors."""
    if not isinstance(sensors, History):
        return {"sensors": sensors.description}
    rates = None if sensors.rate_limits is None else sensors.rate_limits.tolist()
    period = sensors.period if sensors.period < math.inf else None
    last = sensors.last and [each.tolist() for each in sensors.last]
    history = {"depth": sensors.depth, "rate_limits": rates, "period": period, "last": last}
    return {"sensors": sensors.description, "history": history}


def restore_sensors(fields: Any, actions: Actions) -> Sensors:
    """The sensors that `sensor_fields` described."""
    sensors = Sensors(rebuild(fields["sensors"]))
    if "history" not in fields:
        return sensors
    history = History(sensors, actions, fields["history"]["depth"], fields["history"]["rate_limits"])
    if fields["history"]["period"] is not None:
        history.note_duration(positive_number("its shortest step", fields["history"]["period"]))
    if fields["history"]["last"]:
        point, action = (np.array(each, np.float64) for each in fields["history"]["last"])
        history.last = (
            point.reshape(history.size),
            action.reshape(actions.size).clip(actions.low, actions.high),
        )
        history.check(history.advance(*history.last, point[: history.readings]))
    return history


def _checked_rates(rate_limits: Any, actions: Actions) -> np.ndarray:
    if not actions.continuous or np.dtype(actions.space.dtype).kind != "f":
        raise InputError(
            f"rate_limits= is for a Box of real actions, and this action space is {actions.space}"
        )
    try:
        listed = [math.inf if rate is None else rate for rate in np.ravel(rate_limits)]
        rates = np.broadcast_to(np.array(listed, np.float64), actions.size).copy()
    except (TypeError, ValueError):
        rates = np.zeros(1)
    if not (rates > 0).all():
        raise InputError(f"rate_limits must be one positive number or {actions.size}, got {rate_limits!r}")
    return rates
