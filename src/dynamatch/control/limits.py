"""What the user asks of a controller, checked against the model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dynamatch.control.recipe import RECIPE
from dynamatch.errors import InputError
from dynamatch.identification.model import Model


class Limits(NamedTuple):
    """In the plant's units. A limit that is absent is infinite."""

    inputs: np.ndarray  # (m, 2)
    rates: np.ndarray  # (m,), per second
    outputs: np.ndarray  # (p, 2)
    weights: np.ndarray  # (p,)


def checked_limits(
    model: Model, input_limits: Any, rate_limits: Any = None, output_limits: Any = None, weights: Any = None
) -> Limits:
    """The arguments of `MPC` as arrays."""
    if not isinstance(model, Model):
        raise InputError(f"the model must come from dm.identify, got {type(model).__name__}")
    inputs = _pairs("input_limits", input_limits, model.input_names)
    if not np.isfinite(inputs).all():
        raise InputError(f"input_limits must be finite (low, high) pairs, got {input_limits!r}")
    rates = _numbers("rate_limits", rate_limits, model.input_names, np.inf)
    if not (rates > 0).all():
        raise InputError(f"rate_limits must be positive, or None for no limit, got {rate_limits!r}")
    importance = _numbers("weights", weights, model.output_names, 1.0)
    if not (np.isfinite(importance).all() and importance.min() >= 0 and importance.max() > 0):
        raise InputError(f"weights must be finite, none negative and not all 0, got {weights!r}")
    return Limits(inputs, rates, _pairs("output_limits", output_limits, model.output_names), importance)


def known_range(logged: np.ndarray) -> np.ndarray:
    """Where a model can be trusted, from the least and most of each signal in its log."""
    return logged + np.diff(logged) * RECIPE.range_margin * np.array([-1.0, 1.0])


def within_reach(model: Model, limits: Limits) -> Limits:
    """The same limits, unless they keep an input where the model knows nothing."""
    for name, (low, high), (least, most), logged in zip(
        model.input_names, limits.inputs, known_range(model.input_range), model.input_range, strict=False
    ):
        if high <= least or low >= most:
            raise InputError(
                f"the limits of {name}, {low:g} to {high:g}, lie outside the {logged[0]:.6g} to "
                f"{logged[1]:.6g} that its log covers. Give them in the log's unit and in the order of the "
                "model's inputs, or identify the plant from a log within them"
            )
    return limits


def _entries(name: str, value: Any, signals: Sequence[str], each: str) -> list[Any]:
    entries = list(value) if np.iterable(value) and not isinstance(value, str | dict | set) else []
    if len(entries) != len(signals):
        raise InputError(f"{name} needs a list with {each} for each of {', '.join(signals)}, got {value!r}")
    return entries


def _number(name: str, value: Any, absent: float) -> float:
    try:
        return absent if value is None else float(value)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, got {value!r}") from None


def _numbers(name: str, value: Any, signals: Sequence[str], absent: float) -> np.ndarray:
    if value is None or (np.isscalar(value) and len(signals) == 1):
        value = [value] * len(signals)
    return np.array([_number(name, entry, absent) for entry in _entries(name, value, signals, "a number")])


def _pairs(name: str, value: Any, signals: Sequence[str]) -> np.ndarray:
    if value is None:
        value = [None] * len(signals)
    elif len(signals) == 1 and isinstance(value, tuple | list) and [*map(np.iterable, value)] == [False] * 2:
        value = [value]
    pairs = np.empty((len(signals), 2))
    for index, entry in enumerate(_entries(name, value, signals, "a (low, high) pair")):
        low, high = (None, None) if entry is None else _entries(name, entry, ("low", "high"), "a number")
        pairs[index] = _number(name, low, -np.inf), _number(name, high, np.inf)
        if not pairs[index, 0] < pairs[index, 1]:
            raise InputError(f"{name} for {signals[index]} must have low below high, got ({low}, {high})")
    return pairs
