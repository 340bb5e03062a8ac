"""An MPC as the plain data that `dm.export` renders."""

import numpy as np

from dynamatch.control import stepping
from dynamatch.control.assembly import Settings, assemble, short_of_rounding
from dynamatch.control.export.c import c_source
from dynamatch.control.export.lowering import Lowered
from dynamatch.control.export.python import python_source
from dynamatch.control.survey import Survey
from dynamatch.description import Description
from dynamatch.errors import InputError

_SINGLE_TOLERANCE = 1e-6
_CODE_BYTES, _STACK_BYTES = 7000, 200
_LEAST_STEPS = 1000  # Between neighbouring floats, across a signal's range.


def describe(survey: Survey, settings: Settings, alarms: np.ndarray) -> Description:
    """Arrays that a step only reads are tables. The rest are the state, with tables of first values."""
    model, controller = survey.model, assemble(survey, settings)
    _check_precision(survey)
    signals, limits = controller.signals, _inwards(survey.limits.inputs)
    signals.alarms[:], signals.input_limits[:] = alarms, limits
    signals.largest_moves[:] = short_of_rounding(signals.largest_moves, limits)
    lowered = Lowered(stepping.step, controller)
    lowered.constants["TOLERANCE"] = (
        _SINGLE_TOLERANCE  # Python may be MicroPython, with floats as short as C's.
    )
    arrays = {name: _short(array) for name, array in lowered.arrays.items() if name in lowered.used}
    state = {name: array for name, array in arrays.items() if name in lowered.written}
    tables = {name: array for name, array in arrays.items() if name not in state}
    tables |= {f"first_{name}": array for name, array in state.items() if array.any()}
    shapes = {
        "measured": (len(survey.noise),),
        "setpoints": ("rows", len(survey.noise)),
        "given": survey.inputs.shape,
    }
    ahead, iterations = settings.lookahead, controller.planner.iterations[0]
    return Description(
        "mpc",
        f"{', '.join(model.input_names)} -> {', '.join(model.output_names)}",
        [
            f"A predictive controller. Call it every {model.period:g} s.",
            f"It looks {ahead} samples ahead, in at most {iterations} iterations of its solver.",
        ],
        tables,
        {
            "model": model,
            "limits": survey.limits,
            "flags": stepping.STATUS,
            "arrays": arrays,
            "c_routines": lambda prefix: c_source(lowered, prefix, shapes),
            "python_routines": lambda: python_source(lowered),
        },
        {**state, "ready": np.zeros((), np.uint8)},
        _CODE_BYTES,
        _STACK_BYTES,
    )


def _short(array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return array.astype(np.float32 if array.dtype.kind == "f" else np.int16)


def _inwards(limits: np.ndarray) -> np.ndarray:
    """The widest limits in single precision that lie within these."""
    rounded = _short(limits)
    outside = (rounded - limits) * [-1, 1] > 0
    return np.where(outside, np.nextafter(rounded, rounded[:, ::-1]), rounded)


def _check_precision(survey: Survey) -> None:
    model = survey.model
    names = model.input_names + model.disturbance_names + model.output_names
    centres, scales = (
        np.r_[model.input_centre, model.output_centre],
        np.r_[model.input_scale, model.output_scale],
    )
    for name, centre, scale in zip(names, centres, scales, strict=True):
        if not _LEAST_STEPS * np.spacing(_short(np.abs(centre) + scale)) < scale:
            raise InputError(
                f"{name} varies by about {scale:.3g} around {centre:.6g}, which single precision cannot "
                "follow: subtract that level from the signal, in the log and on the device"
            )
