"""One frame of the tracker: locate the head, learn, decide where to look, plan and command.

Each stage is a kernel of its own, since Numba compiles a deep tree of calls again at every level. Kernels
take a record as an array of one, which crosses from Python a hundred times faster.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dynamatch.jit import kernel, specialised
from dynamatch.tracking.forecasting.clutter import is_cluttered
from dynamatch.tracking.forecasting.forecaster import observe, predict
from dynamatch.tracking.forecasting.gating import admit
from dynamatch.tracking.head.blocking import is_moving
from dynamatch.tracking.head.commands import commanded
from dynamatch.tracking.head.estimator import advance, measure
from dynamatch.tracking.head.model import (
    ENCODER,
    PICTURE,
    apply_reading,
    before_learning,
    is_outlier,
    locate,
    read_encoder,
)
from dynamatch.tracking.rest import update_rest
from dynamatch.tracking.search.states import COASTING, next_state
from dynamatch.tracking.steering import BLOCKING_MOVES, steer, steer_blocking
from dynamatch.tracking.supervisor import supervise

_COMPILED: dict[Any, Callable[..., Any]] = {}


class Loop:
    """Runs frames on a new STATE record and its ring of forecasts. Times are in frames; NaN is unknown."""

    def __init__(self, states: np.ndarray, ring: np.ndarray) -> None:
        model, forecaster, commands = states["model"], states["forecaster"], states["commands"]
        encoder, picture = model["estimators"][:, ENCODER], model["estimators"][:, PICTURE]
        view, self._state = commands["view"][0], states[0]
        self._forecaster, self._new_forecaster = forecaster, forecaster.copy()
        self._blocking = self._state["steering"]["moves"] == BLOCKING_MOVES
        self._advance_encoder = _stage(advance, encoder, commands, numbers=1)
        self._read_encoder = _stage(read_encoder, model, numbers=3)
        self._learn_from_encoder = _stage(measure, encoder, view, numbers=3, short_loops=False)
        self._apply_reading = _stage(apply_reading, model, numbers=0)
        self._advance = _stage(advance, picture, commands, numbers=1)
        self._before_learning = _stage(before_learning, model, forecaster, states["gate"], view, numbers=2)
        self._learn = _stage(measure, picture, view, numbers=3, short_loops=False)
        self._locate = _stage(locate, model, forecaster, numbers=2)
        self._take = _stage(_take, states, numbers=4)
        self._observe = _stage(observe, forecaster, ring, numbers=3)
        self._next_state = _stage(next_state, states, numbers=3)
        self._steer = _stage(steer_blocking if self._blocking else steer, states, numbers=1)

    def run(
        self,
        time: float,
        sent: float,
        offset_x: float,
        offset_y: float,
        read_at: float,
        pan: float,
        tilt: float,
    ) -> tuple[float, float, float, float, int]:
        """The goal, the move and the state for a frame. `pan` and `tilt` are the encoder's."""
        seen = not math.isnan(offset_x)
        if self._blocking:
            state = self._state
            if is_moving(state["blocking"], time, seen):
                return (float(state["goal"][0]), float(state["goal"][1]), 0.0, 0.0, int(state["state"]))
            if read_at < state["blocking"]["ended"]:
                pan = math.nan  # It was read on the way.
        if not math.isnan(pan) and self._advance_encoder(read_at):
            self._learn_from_encoder(*self._read_encoder(time, pan, tilt))
            self._apply_reading()
        self._advance(time)
        to_beat = self._before_learning(offset_x, offset_y)
        if not math.isnan(to_beat):
            self._learn(offset_x, offset_y, to_beat)
        x, y, switched = self._locate(offset_x, offset_y)
        if switched:
            self._forecaster[:] = self._new_forecaster  # It must take this sighting, having no other.
            self._state["gate"]["tentative"] = self._state["model"]["outliers"] = 0
        if seen and self._take(time, sent, x, y):
            self._observe(time, x, y)
        number = self._next_state(time, x, y)
        return (*self._steer(sent), number)


def _stage(function: Any, *arrays: np.ndarray, numbers: int, short_loops: bool = True) -> Callable[..., Any]:
    """Compile a kernel that takes these `arrays` and then so many `numbers`, and bind it to the arrays."""
    if function not in _COMPILED:  # Working out a record's type takes milliseconds.
        _COMPILED[function] = specialised(function, *arrays, *[0.0] * numbers, short_loops=short_loops)
    return partial(_COMPILED[function], *arrays)


@kernel(allocates=False)
def _take(states: np.ndarray, time: float, sent: float, x: float, y: float) -> bool:
    """Whether a sighting passes the gate. If it does, the dead bands take it in."""
    state = states[0]
    model, forecaster, commands = state["model"], state["forecaster"], state["commands"]
    delay = model["delay"] + model["lag"]
    # With a prompt encoder, the model puts no moves into the target's path, which acquits it.
    harm = -1.0 if model["prompt"] else model["estimators"][PICTURE]["harm"]
    supervise(state["supervisor"], harm, time, delay, model["reach"])
    stride = 0.0 if model["prompt"] else state["steering"]["stride"]  # How far off the head's place may be.
    if state["state"] > COASTING:  # What a search finds is bound to be a surprise, and ends any doubt.
        state["gate"]["tentative"] = False
    elif not admit(state["gate"], forecaster, time, x, y, stride, is_outlier(model)):
        return False
    for axis in range(2):
        target, view, rest = y if axis else x, commands["view"][axis], state["rests"][axis]
        camera = commanded(commands, commands["issued"], sent, axis) + model["correction"][axis]
        miss = target - predict(forecaster, time, axis)
        # What looked like noise when it came to rest may have proved a cycle, or false detections.
        if forecaster["periodic"][axis] or is_cluttered(state["gate"]["clutter"]):
            rest["band"] = 0.0
        update_rest(rest, target, miss, forecaster["sightings"] + 1, camera, delay, view)
    return True
