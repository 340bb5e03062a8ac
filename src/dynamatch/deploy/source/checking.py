"""Running an exported policy on the states that the controller has met, to see that it acts alike.

No C compiler is at hand, so the Python export stands in for the C: the two do the same arithmetic. It is run
once as it is, and once with every number in single precision, as on a board whose doubles have 32 bits.

That is slow, and rounding can only change a close call. So the compiled policy finds those, and the export
runs on them and on a sample of the others. If it differs anywhere in that sample, it runs on them all.
"""

import struct
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dynamatch.description import Interface
from dynamatch.errors import InputError
from dynamatch.learning.policy import Policy

_TOLERATED_SHARE = 0.005  # Of the states. Any rounding sends a few close calls the other way.
_TOLERATED_ERROR = 5e-4  # Of an action's range, or its levels'. Under one step of the largest Discrete space.
_UNBOUNDED = 1e30
_SAMPLE = 100
_NUDGE = 1e-5  # Of a reading. It is a hundred times the rounding error of a float.


class Agreement(NamedTuple):
    """On how many states an export acts as the controller does."""

    states: int
    alike: int
    needs_doubles: bool  # Whether too many differ where doubles have 32 bits.


def check(module: str, interface: Interface, policy: Policy, takes_floats: bool) -> Agreement:
    """Refuse an export that acts otherwise than the policy. `takes_floats` rounds the readings first."""
    points, code = interface.points, compile(module, "<export>", "exec")
    with np.errstate(all="ignore"):
        rounded = points.astype(np.float32)
        readings = rounded if takes_floats else points
        as_it_is, in_singles = _chooser(code, struct.unpack_from), _chooser(code, cache(_unpack_singles))
        is_close = _close_calls(interface, policy)
        is_sampled = np.arange(len(points)) % max(1, len(points) // _SAMPLE) == 0
        differs, tried = np.zeros((2, len(points)), bool), np.zeros(len(points), bool)
        for rows in is_close | is_sampled, ~(is_close | is_sampled):
            differs[0, rows] = _differs(as_it_is(readings[rows].tolist()), interface, rows, takes_floats)
            differs[1, rows] = _differs(in_singles(list(map(list, rounded[rows]))), interface, rows, True)
            tried |= rows
            if not (differs & ~is_close).any():
                break
    (differing, in_singles_differing), allowed = differs.sum(axis=1).tolist(), _TOLERATED_SHARE * len(points)
    if differing > allowed:
        cause = f": {_rounding_fault(interface)}" if takes_floats else ""
        raise InputError(
            f"the export would act otherwise than the controller on {differing / len(points):.1%} of the "
            f"states that it has met{cause}"
        )
    states = int(tried.sum())
    return Agreement(states, states - differing, in_singles_differing > allowed)


def _close_calls(interface: Interface, policy: Policy) -> np.ndarray:
    """(examples,) bool: where a nudge to the readings changes the action."""
    points, everywhere = interface.points, np.ones(len(interface.points), bool)
    nudges = (
        _NUDGE * points * np.random.default_rng(0).choice([-1, 1], points.shape) * ~policy.sensors.discrete
    )
    nudged = (np.clip(points + each, *policy.sensors.limits) for each in (nudges, -nudges))
    first, second = (_differs(policy.actions_at(each), interface, everywhere, False) for each in nudged)
    return first | second | (np.abs(points) > _UNBOUNDED).any(axis=1)


def _chooser(code: Any, unpack: Callable[..., tuple]) -> Callable[[list], np.ndarray]:
    names: dict[str, Any] = {}
    exec(code, names)  # Our own template, in which a user's text is only ever a comment or a literal.
    names["unpack_from"] = unpack
    return lambda points: np.array([names["_choose"](point, None) for point in points], np.float64)


def _unpack_singles(layout: str, data: bytes, offset: int) -> tuple:
    numbers = struct.unpack_from(layout, data, offset)
    return tuple(np.array(numbers, np.float32)) if isinstance(numbers[0], float) else numbers


def _differs(actions: np.ndarray, interface: Interface, rows: np.ndarray, as_floats: bool) -> np.ndarray:
    wanted, choices = interface.actions, interface.levels or interface.action_bounds.T
    spans = np.array([np.ptp(each.astype(np.float64)) for each in choices])
    ranges = np.where((spans > 0) & (spans < _UNBOUNDED), spans, np.abs(wanted).max(axis=0, initial=0.0))
    given = (actions.astype(np.float32) if as_floats and interface.is_box else actions).reshape(
        -1, len(spans)
    )
    return ~(np.abs(given - wanted[rows]) <= _TOLERATED_ERROR * ranges).all(axis=1)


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
