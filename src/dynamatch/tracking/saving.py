"""A Tracker's file: the name of each array in it, and where in the loop's state that array belongs.

Times are in frames since the first. Sequences are stored oldest first. Whatever follows from the settings,
such as limits and tuning, and all scratch space, is left out.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dynamatch.errors import finite_number, whole_number
from dynamatch.storage import Saved, require
from dynamatch.tracking.camera import LARGEST
from dynamatch.tracking.search.states import STATES

VERSION = 3

_ARRAYS = {
    "state": "state",
    "goal": "goal",
    "view": "commands.view",
    "commands": "commands.issued",
    "camera_stride": "steering.stride",
    "plan_bias": "steering.bias",
    "supervisor_sums": "supervisor.sums",
    "bandwidth": "supervisor.bandwidth",
    # The head. The estimators' arrays have a row for the encoder and one for the picture.
    "head_delay": "model.delay",
    "head_lag": "model.lag",
    "head_gain": "model.gain",
    "head_basis": "model.basis",
    "head_source": "model.source",
    "head_error": "model.error",
    "head_outliers": "model.outliers",
    "encoder_correction": "model.correction",
    "encoder_datum": "model.datum",
    "encoder_stalled": "model.stalled",
    "encoder_trusted": "model.trusted",
    "encoder_prompt": "model.prompt",
    **{
        f"estimator_{name}": f"model.estimators.{name}"
        for name in (
            "delays",
            "lags",
            "gains",
            "weights",
            "shares",
            "delay",
            "lag",
            "gain",
            "encoded_gain",
            "encoded_evidence",
            "time",
            "inputs",
            "paths",
            "measurements",
            "measured_time",
            "positions",
            "velocities",
            "squares",
            "products",
        )
    },
    "move_latency": "blocking.latency",
    "move_under_way": "blocking.moving",
    "move_blinded": "blocking.blinded",
    "move_arrival": "blocking.arrival",
    "move_ended": "blocking.ended",
    # The target.
    "gate_jump": "gate.jump",
    "gate_tentative": "gate.tentative",
    "gate_time": "gate.time",
    "gate_miss": "gate.miss",
    "gate_veer": "gate.veer",
    **{
        f"clutter_{name}": f"gate.clutter.{name}"
        for name in ("median", "count", "extent", "leap", "stride", "time", "place", "origin")
    },
    "sightings": "forecaster.sightings",
    "sighting_time": "forecaster.time",
    "jumps": "forecaster.shift",
    "gap_share": "forecaster.gaps",
    "periodic": "forecaster.periodic",
    "leads": "forecaster.leads",
    "forecast": "forecaster.path",
    "unscored": "forecaster.unscored",
    "history": "forecaster.history.entries",
    "filter_states": "forecaster.bank.states",
    "filter_covariances": "forecaster.bank.covariances",
    "regression_weights": "forecaster.regressions.weights",
    "regression_covariances": "forecaster.regressions.covariance",
    "cycle_length": "forecaster.cycle.length",
    "cycle_differences": "forecaster.cycle.differences",
    **{
        f"sinusoid_{name}": f"forecaster.sinusoids.{name}"
        for name in ("locked", "time", "noise", "state", "covariance")
    },
    **{f"blend_{name}": f"forecaster.blend.{name}" for name in ("scored", "errors", "moves", "losses")},
    **{
        f"rest_{name}": f"rests.{name}"
        for name in ("noise", "smoothed", "resting", "band", "dead_zone", "anchor", "count", "mean", "trim")
    },
    # A loss.
    "home": "loss.home",
    "loss_state": "loss.state",
    "last_seen": "loss.last_seen",
    "last_place": "loss.last_place",
    "search_radius": "loss.radius",
    "search_goal": "loss.goal",
    "random": "loss.random",
    **{
        f"particle_{name}": f"loss.particles.{name}"
        for name in ("began", "origin", "velocities", "returning", "haunts", "runs", "weights")
    },
    **{
        f"glimpse_{name}": f"loss.glimpses.{name}"
        for name in ("bouts", "left", "run", "gap", "sightings", "returns", "leaps")
    },
}
_POSITIVE = ("view", "bandwidth", "head_gain", "estimator_gains", "estimator_weights", "estimator_gain")
_NOT_NEGATIVE = ("head_delay", "head_lag", "head_error", "estimator_delays", "estimator_lags", "move_latency")
_LARGEST, _MOST_FRAMES = 1e200, 2**53


def arrays(state: np.void, ring: np.ndarray) -> dict[str, np.ndarray]:
    """Copies of all that the loop remembers."""
    found = {name: np.array(_field(state, path)) for name, path in _ARRAYS.items()}
    return found | {name: array[slots] for name, (array, slots) in _sequences(state, ring).items()}


def restore(saved: Saved, states: np.ndarray, ring: np.ndarray) -> None:
    """Fill in a new state and its ring, checking every value."""
    for name, path in _ARRAYS.items():
        place = _field(states, path)
        place[0] = _checked(saved, name, place.dtype, place.shape[1:])
    values = saved.arrays
    require(all((values[name] > 0).all() for name in _POSITIVE), "a view, gain or weight is not positive")
    require(all((values[name] >= 0).all() for name in _NOT_NEGATIVE), "a delay or an error is negative")
    require(max(values["state"], values["loss_state"]) < len(STATES), "its state is unknown")
    require(values["head_source"] < 2, "head_source is out of range")
    require((np.diff(values["leads"]) > 0).all(), "its leads do not rise")
    awaited = values["sightings"] - values["unscored"]
    require(((awaited >= 0) & (awaited <= len(ring) + 1)).all(), "unscored is out of range")
    held = not values["gate_tentative"] or values["gate_time"] > values["sighting_time"]
    require(held, "a tentative track is older than the last sighting")
    for name, (array, slots) in _sequences(states[0], ring).items():
        array[slots] = _checked(saved, name, array.dtype, (len(slots), *array.shape[1:]))


def clock(fields: Mapping[str, Any]) -> tuple[Any, ...]:
    """The times of the first frame, the last frame and the last reading, and the last command."""
    times = [
        None if fields[name] is None else finite_number(name, fields[name], -LARGEST, LARGEST)
        for name in ("epoch", "time", "position_time")
    ]
    if fields["time"] is None:
        require(fields["epoch"] is None, "it has a first frame but no last")
        return (*times, None)
    x, y, move_x, move_y, state = fields["command"]
    command = [finite_number("command", each) for each in (x, y, move_x, move_y)]
    return (*times, (*command, whole_number("the command's state", state, 0, len(STATES) - 1)))


def _sequences(state: np.void, ring: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each array that is a ring, with its slots from the oldest to the newest."""

    def newest(array: np.ndarray, end: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        return array, np.arange(end - min(count, len(array)), end) % len(array)

    commands, history = state["commands"], state["forecaster"]["history"]
    sent, entries, made = commands["issued"] + 1, history["entries"], state["forecaster"]["sightings"]
    return {
        **{
            f"command_{name}": newest(commands[name], sent, sent)
            for name in ("times", "origins", "velocities", "durations")
        },
        **{
            f"history_{name}": newest(history[name], entries + 1, len(history[name]) if entries else 0)
            for name in ("times", "positions", "seen")
        },
        **{
            f"forecast_{name}": newest(ring[name], made, made)
            for name in ("time", "origin", "features", "gains", "moves")
        },
    }


def _field(record: Any, path: str) -> Any:
    for name in path.split("."):
        record = record[name]
    return record


def _checked(saved: Saved, name: str, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    array = saved.array(name, dtype, shape).reshape(shape)
    low, high = {"f": (-_LARGEST, _LARGEST), "i": (0, _MOST_FRAMES), "u": (0, math.inf)}[dtype.kind]
    low = -_MOST_FRAMES if name == "glimpse_run" else low
    require(((array >= low) & (array <= high)).all(), f"{name} is out of range")
    return array
