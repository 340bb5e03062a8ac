"""`dm.export`: a controller as source code or as rules."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from dynamatch.deploy.source.checking import check
from dynamatch.deploy.source.rendering import EXTENSIONS, render
from dynamatch.description import Description, Interface, checked_names
from dynamatch.errors import InputError

_C_TYPES = {"single": "float", "double": "double"}
_LARGEST_INT, _LARGEST_WHOLE_FLOAT = 2**31 - 1, 2**24


def export(
    controller: Any,
    to: str,
    name: str = "policy",
    *,
    feature_names: Sequence[str] | None = None,
    safe_action: Any = None,
    precision: str = "single",
) -> str:
    """Write a controller as a C header, a Python module or plain rules.

    A policy's code is first run on states that it has met, and refused if it acts otherwise there.

    Args:
        controller: A small tree, an Agent, a GridAgent or an MPC.
        to: "c", "python" or "rules".
        name: A C identifier that starts every name in the C, so that several controllers can share a program.
        feature_names: What to call each sensor, in place of the controller's own names. Any character that
            could end a comment or a line is spelled out, as in `<U+002A>`.
        safe_action: What a policy does on a bad reading, such as NaN, in the action's own units. By default,
            its action nearest to zero.
        precision: Whether a policy's C takes its readings as floats, "single", or as doubles, "double".

    Returns:
        The text, to be saved as UTF-8.

    Raises:
        InputError: If the controller has no such form, or its code would act otherwise on over 0.5% of the
            states, as when a float loses a reading to its offset.
    """
    if not isinstance(to, str) or to not in EXTENSIONS:
        raise InputError(f"cannot export to {to!r}: choose from {', '.join(EXTENSIONS)}")
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,199}", name):
        raise InputError(
            "the name must be up to 200 ASCII letters, digits and underscores, and not start with a digit; "
            f"got {name!r}"
        )
    if not isinstance(precision, str) or precision not in _C_TYPES:
        raise InputError(f'precision must be "single" or "double", got {precision!r}')
    description = describe(controller)
    interface = description.interface
    if interface is None:
        if feature_names is not None or safe_action is not None or precision != "single":
            raise InputError("feature names, a safe action and a precision are for agents and small trees")
        return render(description, to, name=name)
    if feature_names is not None:
        interface = dataclasses.replace(interface, names=checked_names(feature_names, len(interface.names)))
    description = dataclasses.replace(description, interface=interface)
    options = {"name": name, "real": _C_TYPES[precision], "safe_action": _safe_action(safe_action, interface)}
    agreement = None
    if to != "rules":
        module = render(description, "python", agreement=None, **options)
        agreement = check(
            module, interface, controller.delegate, takes_floats=to == "c" and precision == "single"
        )
    largest = _LARGEST_WHOLE_FLOAT if interface.action_shape else _LARGEST_INT
    if to == "c" and not interface.is_box and np.abs(interface.action_bounds).max() > largest:
        raise InputError(f"these actions do not fit C's int or float, past {largest:,}: number them from 0")
    return render(description, to, agreement=agreement, **options)


def describe(controller: Any) -> Description:
    """The plain data that a controller is exported from."""
    if not hasattr(controller, "describe") or not isinstance(found := controller.describe(), Description):
        raise InputError(f"export needs an agent, a small tree or an MPC, got {controller!r}")
    return found


def _safe_action(action: Any, interface: Interface) -> np.ndarray:
    """(actions,), in the action's own type."""
    low, high = bounds = interface.action_bounds
    if action is None:
        nearest = [values[np.abs(values).argmin()] for values in interface.levels]
        return np.array(nearest or np.clip(0, low, high), bounds.dtype)
    try:
        numbers = np.broadcast_to(np.ravel(np.array(action, np.float64)), low.shape)
    except (TypeError, ValueError):
        numbers = np.full(low.shape, np.nan)
    with np.errstate(all="ignore"):
        typed = numbers.astype(bounds.dtype)
    is_whole = bounds.dtype.kind == "f" or (typed == numbers).all()
    if not (is_whole and np.isfinite(typed).all() and (low <= typed).all() and (typed <= high).all()):
        kind = "number" if bounds.dtype.kind == "f" else "whole number"
        raise InputError(
            f"the safe action must be {len(low)} {kind}{'s' * (len(low) > 1)} from {low} to {high}, "
            f"got {action!r}"
        )
    return typed
