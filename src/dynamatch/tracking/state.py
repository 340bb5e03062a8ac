"""All that the loop remembers, as one record, and how it is set up."""

from typing import NamedTuple

import numpy as np

from dynamatch.tracking import rest, steering, supervisor
from dynamatch.tracking.camera import Camera
from dynamatch.tracking.forecasting.forecaster import FORECASTER, prepare_forecaster
from dynamatch.tracking.forecasting.gating import GATE, prepare_gate
from dynamatch.tracking.forecasting.leads import choose_leads
from dynamatch.tracking.head import blocking
from dynamatch.tracking.head.commands import COMMANDS, set_limits, start_at
from dynamatch.tracking.head.estimator import restart_estimators
from dynamatch.tracking.head.model import MODEL, prepare_model
from dynamatch.tracking.planner import ITERATIONS, LOOKAHEAD
from dynamatch.tracking.search import states

STATE = np.dtype(
    [
        ("state", np.int64),
        ("goal", np.float64, (2,)),  # Of the latest command.
        ("commands", COMMANDS),
        ("model", MODEL),
        ("blocking", blocking.BLOCKING),
        ("gate", GATE),
        ("forecaster", FORECASTER),
        ("loss", states.LOSS),
        ("rests", rest.REST, (2,)),
        ("supervisor", supervisor.SUPERVISOR),
        ("steering", steering.STEERING),
    ]
)
# What a reset leaves: all that is known of the head and its surroundings.
_KEPT = {
    "model": ("estimators", "source", "delay", "lag", "gain", "basis", "trusted", "stalled"),
    "blocking": ("latency",),
    "steering": ("lookahead", "iterations"),
    "commands": ("view",),
    "loss": ("home",),
}


class Settings(NamedTuple):
    """A Tracker's options, checked."""

    lost: str
    patience: float | None
    lookahead: int | None
    budget: float | None
    dead_band: list[float]


def new_state(
    camera: Camera, period: float, settings: Settings, random: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An array of one STATE record that knows nothing yet, and its ring of forecasts."""
    whole, guess = np.zeros(1, STATE), camera.latency / period
    state = whole[0]
    own, rests = state["steering"], state["rests"]
    own["tuning"], own["moves"], own["iterations"] = steering.TUNING, steering.MOVES[camera.moves], ITERATIONS
    own["lookahead"] = LOOKAHEAD if settings.lookahead is None else settings.lookahead
    state["blocking"]["tuning"], state["blocking"]["latency"] = (
        blocking.TUNING,
        guess or blocking.TUNING["latency"] / period,
    )
    state["supervisor"]["tuning"], state["supervisor"]["bandwidth"] = supervisor.TUNING, 1.0
    rests["tuning"], rests["dead_band"], rests["resting"] = (
        rest.TUNING,
        settings.dead_band,
        np.sign(settings.dead_band),
    )
    if camera.moves == "blocking":
        rests["tuning"]["settling"] = blocking.TUNING["settling"]
    prepare_model(state["model"], camera, period)
    prepare_gate(state["gate"], period)
    states.prepare_loss(state["loss"], settings.lost, random)
    set_camera(state, camera, period, settings)
    horizon = own["lookahead"] + state["model"]["reach"]
    return whole, prepare_forecaster(state["forecaster"], choose_leads(guess, horizon))


def set_camera(state: np.void, camera: Camera, period: float, settings: Settings) -> None:
    """Take a camera's view, limits and home."""
    set_limits(state["commands"], camera, period)
    patience = None if settings.patience is None else settings.patience / period
    states.set_patience(state["loss"], state["commands"], patience)
    if camera.home:
        state["loss"]["home"] = camera.home


def forget_target(whole: np.ndarray, camera: Camera, period: float, settings: Settings) -> None:
    """Make the state as good as new, but for what it knows of the head."""
    fresh, _ = new_state(camera, period, settings, whole[0]["loss"]["random"])
    for part, names in _KEPT.items():
        for name in names:
            fresh[part][name] = whole[part][name]
    whole[:] = fresh


def place(state: np.void, position: np.ndarray) -> None:
    """Put the head at rest at `position`, before frame 0."""
    start_at(state["commands"], position)
    start = state["commands"]["origins"][0]
    restart_estimators(state["model"]["estimators"], start)
    state["goal"] = state["loss"]["last_place"] = state["forecaster"]["path"][0] = start
    state["blocking"]["ended"] = -1.0
