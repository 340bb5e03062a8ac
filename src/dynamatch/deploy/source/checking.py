"""Running an exported policy on the states that the controller has met, to see that it acts alike.

No C compiler is at hand, so the Python export stands in for the C: the two do the same arithmetic. It is run
once as it is, and once with every number in single precision, as on a board whose doubles have 32 bits.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dynamatch.description import Interface
from dynamatch.errors import InputError

_TOLERATED_SHARE = 0.005  # Of the states. Any rounding sends a few close calls the other way.
_TOLERATED_ERROR = 5e-4  # Of an action's range, or its levels'. Under one step of the largest Discrete space.
_UNBOUNDED = 1e30


class Agreement(NamedTuple):
    """On how many states an export acts as the controller does."""

    states: int
    alike: int
    needs_doubles: bool  # Whether too many differ where doubles have 32 bits.


def check(module: str, interface: Interface, takes_floats: bool) -> Agreement:
    """Refuse an export that acts otherwise than the controller. `takes_floats` rounds the readings first."""
    points, code = interface.points, compile(module, "<export>", "exec")
    with np.errstate(all="ignore"):
        rounded = points.astype(np.float32)
        actions = _run(code, (rounded if takes_floats else points).tolist(), struct.unpack_from)
        differing = _count_differing(actions, interface, takes_floats)
        in_singles = _count_differing(_run(code, list(map(list, rounded)), _unpack_singles), interface, True)
    allowed = _TOLERATED_SHARE * len(points)
    if differing > allowed:
        cause = f": {_rounding_fault(interface)}" if takes_floats else ""
        raise InputError(
            f"the export would act otherwise than the controller on {differing / len(points):.1%} of the "
            f"states that it has met{cause}"
        )
    return Agreement(len(points), len(points) - differing, in_singles > allowed)


def _run(code: Any, points: list, unpack: Callable[..., tuple]) -> np.ndarray:
    names: dict[str, Any] = {}
    exec(code, names)  # Our own template, in which a user's text is only ever a comment or a literal.
    names["unpack_from"] = unpack
    return np.array([names["_choose"](point, None) for point in points], np.float64)


def _unpack_singles(layout: str, data: bytes, offset: int) -> tuple:
    numbers = struct.unpack_from(layout, data, offset)
    return tuple(np.array(numbers, np.float32)) if isinstance(numbers[0], float) else numbers


def _count_differing(actions: np.ndarray, interface: Interface, as_floats: bool) -> int:
    wanted, choices = interface.actions, interface.levels or interface.action_bounds.T
    spans = np.array([np.ptp(each.astype(np.float64)) for each in choices])
    given = (actions.astype(np.float32) if as_floats and interface.is_box else actions).reshape(wanted.shape)
    ranges = np.where((spans > 0) & (spans < _UNBOUNDED), spans, np.abs(wanted).max(axis=0, initial=0.0))
    return int((~(np.abs(given - wanted) <= _TOLERATED_ERROR * ranges)).any(axis=1).sum())


def _rounding_fault(interface: Interface) -> str:
    """Name the signal that rounding to a float harms most."""
    signals = np.hstack([interface.points[:, : len(interface.names)], interface.actions])
    with np.errstate(all="ignore"):
        errors = np.abs(signals.astype(np.float32) - signals).mean(axis=0) / signals.std(axis=0)
    worst = int(np.where(np.ptp(signals, axis=0) > 0, errors, 0.0).argmax())
    name = interface.names[worst] if worst < len(interface.names) else "the action"
    return (
        f"{name} is near {np.median(signals[:, worst]):.7g}, and C's float, with its 7 digits, loses the "
        'changes that matter. Export it with precision="double" (--precision double), or subtract the '
        "offset before learning"
    )
