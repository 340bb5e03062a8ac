"""The error that means "your input is at fault", and the checks that most arguments need."""

import math
from numbers import Integral, Real


class InputError(ValueError):
    """A mistake in what the user passed. The message names the cause and the remedy."""


def whole_number(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    """Return `value` as an int in [least, most]. A float such as 1e6 counts if it is whole."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or not least <= int(value) <= most:  # type: ignore[call-overload]
        limits = f"of at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise InputError(f"{name} must be a whole number {limits}, got {value!r}")
    return int(value)  # type: ignore[call-overload]


def finite_number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    """Return `value` as a finite float in [least, most]."""
    try:
        finite = isinstance(value, Real) and math.isfinite(value)
    except OverflowError:
        raise InputError(f"{name} must be a finite number, got one too large for a float") from None
    if not finite:
        raise InputError(f"{name} must be a finite number, got {value!r}")
    number = float(value)  # type: ignore[arg-type]
    if not least <= number <= most:
        limits = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise InputError(f"{name} must be {limits}, got {value!r}")
    return number


def positive_number(name: str, value: object) -> float:
    """Return `value` as a finite float above zero."""
    number = finite_number(name, value)
    if number <= 0:
        raise InputError(f"{name} must be positive, got {value!r}")
    return number
