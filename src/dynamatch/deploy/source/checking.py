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
_TOLERATED_ERROR = 1e-3  # Of the range of a continuous action.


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
        differing = _count_differing(
            _chooser(code), (rounded if takes_floats else points).tolist(), interface
        )
        in_singles = _count_differing(_chooser(code, _unpack_singles), list(map(list, rounded)), interface)
    allowed = _TOLERATED_SHARE * len(points)
    if differing > allowed:
        cause = f": {_rounding_fault(interface, rounded)}" if takes_floats else ""
        raise InputError(
            f"the export would act otherwise than the controller on {differing / len(points):.1%} of the "
            f"states that it has met{cause}"
        )
    return Agreement(len(points), len(points) - differing, in_singles > allowed)


def _chooser(code: Any, unpack: Callable[..., tuple] = struct.unpack_from) -> Callable[..., list]:
    names: dict[str, Any] = {}
    exec(code, names)  # Our own template, in which a user's text is only ever a comment or a literal.
    names["unpack_from"] = unpack
    return names["_choose"]


def _unpack_singles(layout: str, data: bytes, offset: int) -> tuple:
    numbers = struct.unpack_from(layout, data, offset)
    return tuple(np.array(numbers, np.float32)) if isinstance(numbers[0], float) else numbers


def _count_differing(choose: Callable[..., list], points: list, interface: Interface) -> int:
    wanted = interface.actions
    actions = np.array([choose(point, None) for point in points], np.float64).reshape(wanted.shape)
    low, high = interface.action_bounds.astype(np.float64)
    spans = np.minimum(high - low, np.abs(wanted).max(axis=0, initial=0.0) * 2)  # Bounds may be infinite.
    tolerance = 0.0 if interface.levels else _TOLERATED_ERROR * spans
    return int((~(np.abs(actions - wanted) <= tolerance)).any(axis=1).sum())


def _rounding_fault(interface: Interface, rounded: np.ndarray) -> str:
    points = interface.points[:, : len(interface.names)]
    errors = np.abs(rounded[:, : points.shape[1]] - points).mean(axis=0)
    worst = int(np.argmax(errors / np.maximum(points.std(axis=0), np.finfo(np.float32).tiny)))
    return (
        f"{interface.names[worst]} is near {np.median(points[:, worst]):.7g}, and C's float, with its 7 "
        'digits, loses the changes that matter. Export it with precision="double" (--precision double), '
        "or subtract the offset before learning"
    )
