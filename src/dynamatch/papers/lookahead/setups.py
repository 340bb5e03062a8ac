"""The parameters that a user may change, and the four places where our reading departs from the print."""

from typing import Any

from dynamatch.envs.camera_scene import checked_scene
from dynamatch.errors import InputError, finite_number, whole_number
from dynamatch.papers.lookahead.simulation import Setup

# For each departure, the parameter and its printed value.
PRINTED: dict[str, tuple[str, Any]] = {
    "reward of 1 / error": ("reward_scale", 1.0),
    "error of the prediction": ("printed_error", True),
    "model step of 1e-9": ("model_step", 1e-9),
    "eq. 1 with x(t)": ("printed_gradient", True),
}
AS_PRINTED = dict(PRINTED.values())

MAX_FRAMES = 10_000_000  # In one run, over all its trials.
_WHOLE = {"trials": (10, 100_000), "iterations": (0, 1000), "lookahead_cost": (0, 1000)}
_REAL = {
    "model_step": (0, 1),
    "plan_step": (0, 1),
    "search_step": (0, 1e6),
    "sharpening": (0, 1e6),
    "step": (0, 1),
    "discount": (0, 1),
    "model_noise": (0, 1e6),
    "reward_scale": (0, 1e12),
}


def changed(setup: Setup, **changes: Any) -> Setup:
    """A copy with some parameters replaced, each named as its field is, whichever record holds it."""
    for name, value in changes.items():
        label = name.replace("_", " ")
        if name in _WHOLE:
            changes[name] = whole_number(label, value, *_WHOLE[name])
        elif name in _REAL:
            changes[name] = finite_number(label, value, *_REAL[name])
        elif name in ("limit", "view_size", "pace", "frames"):
            changes[name] = getattr(checked_scene(**{name: value}), name)
        elif name in ("brownian", "printed_error", "printed_gradient"):
            changes[name] = bool(value)
        else:
            raise InputError(f"the look-ahead experiment has no parameter {name!r}")

    def replaced(record: Any) -> Any:
        return record._replace(**{name: changes[name] for name in changes.keys() & record._fields})

    setup = replaced(setup)._replace(
        scene=replaced(setup.scene), tuning=replaced(setup.tuning), rates=replaced(setup.rates)
    )
    if setup.trials * setup.scene.frames > MAX_FRAMES:
        raise InputError(f"trials times frames must be at most {MAX_FRAMES:,}. Lower one of them")
    return setup


def parameters(setup: Setup) -> dict[str, Any]:
    """Every parameter by name, but for the two that the experiment itself varies."""
    flat = setup.scene._asdict() | setup.tuning._asdict() | setup.rates._asdict() | setup._asdict()
    hidden = ("scene", "tuning", "rates", "limit", "brownian")
    return {name: value for name, value in flat.items() if name not in hidden}
