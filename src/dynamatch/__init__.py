"""Controllers for plants and robots, made in seconds on a CPU, with nothing to tune.

Public names load on first use, so that `dynamatch --help` does not wait for Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gymnasium import register

if TYPE_CHECKING:
    from dynamatch.errors import InputError as InputError

_HOMES = {
    "Agent": "learning.agent",
    "Camera": "tracking.camera",
    "GridAgent": "learning.grid.agent",
    "InputError": "errors",
    "InsufficientLog": "identification.experiment",
    "Log": "identification.log",
    "MPC": "control.mpc",
    "Matcher": "matching.matcher",
    "Model": "identification.model",
    "Range": "matching.knobs",
    "Simulator": "learning.simulator",
    "Tracker": "tracking.tracker",
    "demo_log": "identification.demo",
    "distill": "deploy.distilling",
    "evaluate": "learning.evaluation",
    "excitation": "identification.experiment",
    "export": "deploy.exporting",
    "identify": "identification.identifying",
    "learn": "learning.agent",
    "load": "loading",
    "pixel_to_angle": "tracking.camera",
    "read_log": "identification.reading",
    "read_track": "tracking.files.reading",
    "sweep": "sweeps.running",
    "tune_pid": "control.pid",
}
__all__ = list(_HOMES)

register("dynamatch/Soccer-v0", entry_point="dynamatch.envs.soccer:SoccerEnv")
register("dynamatch/Camera-v0", entry_point="dynamatch.envs.camera:CameraEnv")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dynamatch' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"dynamatch.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
