"""The checks on what a Matcher is given, but for its knobs."""

from math import hypot
from numbers import Rational
from typing import Any

import numpy as np

from dynamatch.errors import InputError, positive_number
from dynamatch.matching.knobs import as_float
from dynamatch.matching.state import MAX_FEATURES

_LARGEST = 1e50  # Of a context, which keeps its square finite too.
_LEAST_MISS_RATE = 1e-6
_FLOAT = np.dtype(np.float64)


def checked_miss_rate(miss_rate: float) -> float:
    """A share of ticks."""
    if not _LEAST_MISS_RATE <= (share := positive_number("miss_rate", miss_rate)) < 1.0:
        raise InputError(
            f"miss_rate is a share of ticks, from 1e-6 to below 1, such as 0.05; got {miss_rate!r}"
        )
    return share


def checked_max_step(max_step: float | None) -> float | None:
    """A share of each range, or None."""
    share = None if max_step is None else positive_number("max_step", max_step)
    if share and share > 1.0:
        raise InputError(f"max_step is a share of each range, up to 1, such as 0.2; got {max_step!r}")
    return share


def check_strategy(strategy: str, needs_bayesian: bool) -> None:
    """Refuse one that is unknown, or cannot do the job."""
    if strategy not in ("bayesian", "paper"):
        raise InputError(f'strategy must be "bayesian" or "paper", got {strategy!r}')
    if strategy == "paper" and needs_bayesian:
        raise InputError('strategy="paper" takes only lists of values, and no Range or max_step')


def require_features(given: int, settled: int | None) -> None:
    """Refuse a context of another length than the first."""
    if settled not in (None, given):
        before, now = (f"a context of length {size}" if size else "no context" for size in (settled, given))
        raise InputError(f"the first trial had {before} and this call has {now}; keep them the same")


def checked_cost(cost: Any) -> float:
    """A float, which may be NaN or infinite."""
    if isinstance(cost, Rational):  # It may be too large for NumPy, or for a float.
        return as_float(cost)
    numbers = _numbers(cost)
    if numbers is None or len(numbers) != 1:
        raise InputError(f"cost must be one number, or NaN for a failed trial; got {cost!r:.200}")
    return float(numbers[0])


def checked_times(elapsed: Any) -> np.ndarray:
    """A fresh float64 array of one or more times."""
    times = _numbers(elapsed)
    if times is None or not len(times) or not (times.min() >= 0.0 and times.max() < np.inf):
        raise InputError(
            "elapsed must be a time in seconds, or a list with one for each tick, "
            f"finite and not negative; got {elapsed!r:.200}"
        )
    return times


def checked_context(context: Any) -> np.ndarray:
    """A fresh float64 array of features."""
    try:  # This is in every call of `ask`, and NumPy's own checks would take longer than the search.
        numbers = context.tolist() if type(context) is np.ndarray else context
        numbers = numbers if type(numbers) is list else np.array(numbers, ndmin=1).tolist()
        if 0 < len(numbers) <= MAX_FEATURES and hypot(*numbers) < _LARGEST:
            return np.fromiter(numbers, _FLOAT, len(numbers))
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(
        f"context must be a list of 1 to {MAX_FEATURES} finite numbers (below 1e50), got {context!r:.200}"
    )


def _numbers(given: Any) -> np.ndarray | None:
    try:
        array = np.array(given, ndmin=1)
    except ValueError:
        return None
    return array.astype(np.float64, copy=False) if array.ndim == 1 and array.dtype.kind in "biuf" else None
