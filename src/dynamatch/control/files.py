"""An MPC's saved form: its model, its limits, what tuning chose, and its memory of the plant."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dynamatch.control.assembly import Settings
from dynamatch.control.limits import checked_limits
from dynamatch.control.stepping import STATUS, Controller
from dynamatch.control.survey import Survey, survey
from dynamatch.control.tuning import Design
from dynamatch.errors import finite_number, positive_number, whole_number
from dynamatch.identification.model import Model
from dynamatch.storage import Saved, require

_MODEL = "model_"
_LIMITS = ("input_limits", "rate_limits", "output_limits", "weights")
_MAX_RUNGS, _MAX_KNOTS, _MAX_ITERATIONS, _MAX_PATIENCE = 16, 32, 30_000, 100  # An export counts in 16 bits.
_NEVER_FAR = 1e30  # A file from 0.3.0 has constant penalties.


class Moment(NamedTuple):
    """Where a controller has got to."""

    rung: int
    status: int
    start: tuple[np.ndarray, np.ndarray] | None  # The readings and inputs of a reset that is pending.
    memory: Mapping[str, np.ndarray]


def memory_of(controller: Controller) -> dict[str, np.ndarray]:
    """The arrays that one step leaves for the next. The rest is constant, or worked out from these."""
    return {
        **{name: getattr(controller.signals, name) for name in ("running", "inputs", "measured")},
        **{
            name: getattr(controller.observer, name)
            for name in ("estimate", "covariance", "history", "surprise", "doubted")
        },
        "plan": controller.program.plan,
    }


def snapshot(looked_over: Survey, tuned: Design, deadline: float | None, moment: Moment) -> Saved:
    """Times are left out, as they belong to the computer."""
    model = looked_over.model.snapshot()
    start = moment.start and [[None if np.isnan(x) else x for x in each.tolist()] for each in moment.start]
    fields = {
        "model": model.fields,
        "ladder": [settings._asdict() for settings in tuned.ladder],
        "robust": tuned.robust,
        "patience": tuned.patience,
        "deadline": deadline,
        "rung": moment.rung,
        "status": moment.status,
        "start": start,
    }
    arrays = {_MODEL + name: array for name, array in model.arrays.items()}
    arrays |= {name: array.copy() for name, array in zip(_LIMITS, looked_over.limits, strict=True)}
    arrays |= {name: np.nan_to_num(array) for name, array in moment.memory.items()}
    return Saved("MPC", fields, {**arrays, "alarms": tuned.alarms.copy()})


def restore_design(saved: Saved) -> tuple[Survey, Design, float | None]:
    """The survey, the design and the deadline, each checked."""
    fields = saved.fields
    arrays = {
        name.removeprefix(_MODEL): each for name, each in saved.arrays.items() if name.startswith(_MODEL)
    }
    model = Model.restore(Saved("Model", fields["model"], arrays, saved.version))
    looked_over = survey(model, checked_limits(model, *(saved.arrays[name] for name in _LIMITS)))
    require(0 < len(fields["ladder"]) <= _MAX_RUNGS, "it has too few or too many settings")
    require(isinstance(fields["robust"], bool), "robust is neither true nor false")
    tuned = Design(
        tuple(_settings(each, looked_over) for each in fields["ladder"]),
        saved.array("alarms", np.float64, (2, len(model.output_names))),
        fields["robust"],
        whole_number("patience", fields["patience"], 1, _MAX_PATIENCE),
    )
    deadline = fields["deadline"]
    return looked_over, tuned, None if deadline is None else positive_number("deadline", deadline)


def _settings(fields: Mapping[str, Any], looked_over: Survey) -> Settings:
    numbers = ("move_cost", "load_noise", "input_noise", "early_penalty")
    return Settings(
        lookahead=whole_number(
            "lookahead", fields["lookahead"], looked_over.delay + 1, len(looked_over.steps)
        ),
        knots=whole_number("knots", fields["knots"], 2, _MAX_KNOTS),
        iterations=whole_number("iterations", fields["iterations"], 0, _MAX_ITERATIONS),
        far_error=positive_number("far_error", fields.get("far_error", _NEVER_FAR)),
        **{name: positive_number(name, fields[name]) for name in numbers},
    )


def restore_moment(saved: Saved, ladder: Sequence[Controller]) -> Moment:
    """The memory, checked against the controllers that the design gave."""
    fields = saved.fields
    rung = whole_number("rung", fields["rung"], 0, len(ladder) - 1)
    memory = {
        name: saved.array(name, like.dtype, like.shape) for name, like in memory_of(ladder[rung]).items()
    }
    require(all(np.isfinite(array).all() for array in memory.values()), "its memory is not finite")
    start = None
    if fields["start"] is not None:
        measured, inputs = (
            np.array([np.nan if x is None else finite_number("start", x) for x in each])
            for each in fields["start"]
        )
        signals = ladder[rung].signals
        fits = len(measured) == len(signals.measured) and len(inputs) == len(signals.input_limits)
        require(fits, "start has the wrong length")
        start = measured, inputs
    return Moment(rung, whole_number("status", fields["status"], 0, sum(STATUS)), start, memory)
