"""`Log`: a plant's inputs, outputs and measured disturbances, sampled at a fixed period."""

import copy
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from dynamatch.errors import InputError, positive_number

MAX_SAMPLES = 5_000_000
MAX_COLUMNS = 16  # Of inputs, of outputs and of disturbances, each.


class Log:
    """Row k holds the outputs measured at time k, and the inputs applied from then until time k + 1.

    NaN marks a value that is not known: a missed sample in `outputs`, and a gap in `inputs` or
    `disturbances`, across which the plant cannot be simulated. `log[a:b]` is a part of the log.

    Args:
        inputs: What the controller sets: shape (samples, inputs), in the plant's own units. One dimension is
            one column.
        outputs: What it is to control: shape (samples, outputs), in the plant's own units.
        period: Seconds from one row to the next.
        disturbances: What is measured and drives the plant, but cannot be set: shape (samples, disturbances),
            in the plant's own units.
        input_names: One for each input. By default a data frame's own, or u1, u2 and so on.
        output_names: One for each output. By default a data frame's own, or y1, y2 and so on.
        disturbance_names: One for each disturbance. By default a data frame's own, or d1, d2 and so on.
        input_units: A label such as "%" for each input, or "" where unknown. Nothing is converted.
        output_units: The same, for each output.
        disturbance_units: The same, for each disturbance.
        notes: How the log was read, a sentence each.

    Attributes:
        inputs: Shape (samples, inputs), in the plant's own units. `len(log)` counts the samples.
        outputs: Shape (samples, outputs), in the plant's own units.
        disturbances: Shape (samples, disturbances), in the plant's own units. It may have no columns.
        period: Seconds from one row to the next.
        input_names: A name for each input.
        output_names: A name for each output.
        disturbance_names: A name for each disturbance.
        input_units: A label for each input's unit, or "".
        output_units: A label for each output's unit, or "".
        disturbance_units: A label for each disturbance's unit, or "".
        notes: How the log was read, a sentence each.

    Raises:
        InputError: If the arrays differ in length or hold an infinite value, or past 5,000,000 samples or 16
            columns in one of them.
    """

    def __init__(
        self,
        inputs: ArrayLike,
        outputs: ArrayLike,
        period: float,
        disturbances: ArrayLike | None = None,
        *,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
        disturbance_names: Sequence[str] | None = None,
        input_units: Sequence[str] | None = None,
        output_units: Sequence[str] | None = None,
        disturbance_units: Sequence[str] | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.period = positive_number("period", period)
        self.inputs = _signals("inputs", inputs)
        self.outputs = _signals("outputs", outputs)
        self.disturbances = np.empty((len(self), 0))
        if disturbances is not None and np.size(disturbances):
            self.disturbances = _signals("disturbances", disturbances)
        for role, signals in (("outputs", self.outputs), ("disturbances", self.disturbances)):
            if len(signals) != len(self):
                raise InputError(f"inputs has {len(self):,} rows and {role} has {len(signals):,}")

        m, p, d = self.inputs.shape[1], self.outputs.shape[1], self.disturbances.shape[1]
        self.input_names = _labels("input_names", input_names, _own_names(inputs, "u", m))
        self.output_names = _labels("output_names", output_names, _own_names(outputs, "y", p))
        self.disturbance_names = _labels(
            "disturbance_names", disturbance_names, _own_names(disturbances, "d", d)
        )
        self.input_units = _labels("input_units", input_units, ("",) * m)
        self.output_units = _labels("output_units", output_units, ("",) * p)
        self.disturbance_units = _labels("disturbance_units", disturbance_units, ("",) * d)
        self.notes = tuple(notes)

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: slice) -> "Log":
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise InputError(f"take a run of consecutive rows from a log, such as log[:600]; got {rows!r}")
        part = copy.copy(self)
        part.inputs, part.outputs = self.inputs[rows], self.outputs[rows]
        part.disturbances = self.disturbances[rows]
        return part

    def __repr__(self) -> str:
        lines = [f"Log of {len(self):,} samples, {self.period:g} s apart"]
        for role, names, units in (
            ("inputs", self.input_names, self.input_units),
            ("outputs", self.output_names, self.output_units),
            ("disturbances", self.disturbance_names, self.disturbance_units),
        ):
            labels = [f"{name} ({unit})" if unit else name for name, unit in zip(names, units, strict=True)]
            if labels:
                lines.append(f"{role}: {', '.join(labels)}")
        return "\n  ".join([*lines, *self.notes])


def _signals(role: str, values: ArrayLike) -> np.ndarray:
    """A C-ordered float copy of shape (samples, columns). Masked values become NaN."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        signals: np.ndarray = np.ma.asanyarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{role} must be an array of real numbers ({error})") from error
    if signals.ndim not in (1, 2) or not signals.size:
        raise InputError(f"{role} must have shape (samples,) or (samples, columns), got {signals.shape}")
    signals = signals.reshape(len(signals), -1)
    samples, columns = signals.shape
    if columns > MAX_COLUMNS:
        advice = "; each row must be one sample, so transpose it" if columns > samples else ""
        raise InputError(f"{role} has {columns:,} columns, and the limit is {MAX_COLUMNS}{advice}")
    if samples > MAX_SAMPLES:
        raise InputError(f"{role} has {samples:,} samples, and the limit is {MAX_SAMPLES:,}")
    signals = np.array(np.ma.filled(signals, np.nan), order="C")
    if np.isinf(signals).any():
        row = np.isinf(signals).any(axis=1).argmax()
        raise InputError(f"{role}[{row}] is infinite; mark a missed sample with NaN")
    if np.isnan(signals[0]).any() and (empty := np.isnan(signals).all(axis=0)).any():
        raise InputError(f"column {empty.argmax() + 1} of {role} holds nothing but NaN")
    return signals


def _own_names(values: object, letter: str, count: int) -> tuple[str, ...]:
    """The names that a pandas frame or series carries, or else numbered ones."""
    names = list(getattr(values, "columns", [getattr(values, "name", None)]))
    if len(names) == count and all(isinstance(name, str) for name in names):
        return tuple(names)
    return tuple(f"{letter}{number}" for number in range(1, count + 1))


def _labels(name: str, given: Sequence[str] | None, default: tuple[str, ...]) -> tuple[str, ...]:
    if given is None:
        return default
    labels = (given,) if isinstance(given, str) else tuple(given)
    if len(labels) != len(default) or not all(isinstance(label, str) for label in labels):
        raise InputError(f"{name} must hold one string for each of {len(default)} columns, got {given!r}")
    return labels
