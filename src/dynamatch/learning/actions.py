"""Action spaces as independent choices among levels, one head for each dimension."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np
from gymnasium import spaces

from dynamatch.errors import InputError, whole_number
from dynamatch.learning.spaces import bounds, describe, rebuild

MAX_LEVELS = 1024  # Summed over the dimensions.
_DEFAULT_LEVELS = 3


class Actions:
    """Turns a choice, an int64 array with one entry for each head, into an action and back.

    Head h owns the entries `heads[h]` to `heads[h + 1]` of `levels`, and a choice indexes `levels`.
    For a Box, `levels=` is a count, one list of values, or a list of them for each dimension.
    """

    def __init__(self, space: spaces.Space, levels: Any = None) -> None:
        _check_count(math.prod(getattr(space, "shape", None) or ()))
        low, high = bounds(space)
        self.space = space
        self.discrete = isinstance(space, spaces.Discrete)
        self.continuous = isinstance(space, spaces.Box)
        if self.continuous:
            values = _box_levels(space, low, high, levels)
        elif levels is not None:
            raise InputError(f"levels= is for Box actions, and this action space is {space}")
        else:
            _check_count((high - low + 1).sum())
            values = [np.arange(least, most + 1) for least, most in zip(low, high, strict=True)]
        _check_count(sum(map(len, values)))
        self.heads = np.cumsum([0, *map(len, values)], dtype=np.int64)
        self.levels = np.concatenate(values).astype(np.float64)
        self.size = len(values)
        listed = [each.tolist() for each in values] if self.continuous else None
        self.description = {"space": describe(space), "levels": listed}
        self._typed = self.levels.astype(space.dtype)
        self._is_vector = space.shape == (self.size,)
        self._start = int(low[0]) if self.discrete else 0
        self._ranges = list(zip(low.tolist(), high.tolist(), self.heads.tolist(), strict=False))
        self._midpoints = [((each[1:] + each[:-1]) / 2).tolist() for each in values]

    @classmethod
    def restore(cls, description: Any) -> "Actions":
        """The actions that a saved `description` names."""
        return cls(rebuild(description["space"]), description["levels"])

    def action(self, choice: np.ndarray) -> Any:
        """The member of the action space that a (size,) choice stands for."""
        if self.discrete:
            return choice.item() + self._start
        action = self._typed[choice]
        return action if self._is_vector else action.reshape(self.space.shape or ())

    def batch(self, choices: np.ndarray) -> np.ndarray:
        """The actions for (n, size) choices, as a vector env takes them."""
        return self._typed[choices].reshape(len(choices), *(self.space.shape or ()))

    def choice(self, action: Any) -> list[int]:
        """The choice that is nearest to an action."""
        try:
            numbers = np.asarray(action, np.float64).ravel().tolist()
        except (TypeError, ValueError):
            numbers = []
        if len(numbers) != self.size:
            raise InputError(f"the action {action!r} does not have the shape of {self.space}")
        choice = []
        for number, (low, high, first), midpoints in zip(numbers, self._ranges, self._midpoints, strict=True):
            if not (
                math.isfinite(number) if self.continuous else low <= number <= high and number.is_integer()
            ):
                raise InputError(f"the action {action!r} is not in {self.space}")
            choice.append(first + bisect_left(midpoints, number))
        return choice

    def member(self, action: Any) -> np.ndarray:
        """The nearest member of a Box space, which need not be at a level."""
        low, high = bounds(self.space)
        return np.clip(np.ravel(action), low, high).astype(self.space.dtype).reshape(self.space.shape or ())

    def check_fits(self, space: spaces.Space) -> None:
        """Refuse an env that does not take these actions."""
        fits = space.shape == self.space.shape and isinstance(space, spaces.Box) == self.continuous
        if fits and self.continuous:
            low, high = bounds(space)
            fits = bool(
                (low <= self.levels[self.heads[:-1]]).all()
                and (self.levels[self.heads[1:] - 1] <= high).all()
            )
        elif fits:
            fits = np.array_equal(bounds(space), bounds(self.space))
        if not fits:
            raise InputError(
                f"the agent does not fit this env: it acts in {self.space}, and the env takes {space}"
            )


def _check_count(count: float) -> None:
    if not 1 <= count <= MAX_LEVELS:
        raise InputError(
            f"actions may have 1 to {MAX_LEVELS:,} values, summed over dimensions, not {count:,.0f}"
        )


def _box_levels(space: spaces.Space, low: np.ndarray, high: np.ndarray, levels: Any) -> list[np.ndarray]:
    if levels is None or np.isscalar(levels):
        if (high - low > 1e30).any():
            raise InputError(
                f"the actions {space} have no bounds: pass levels=, the values that they may take"
            )
        count = _DEFAULT_LEVELS if levels is None else whole_number("levels", levels, 2, MAX_LEVELS)
        shares = np.linspace(-1, 1, count)
        spaced = np.clip((low + high) / 2 + np.outer(shares, high - low) / 2, low, high).T
        lists = list(spaced if np.dtype(space.dtype).kind == "f" else spaced.round())
    else:
        try:
            nested = len(levels) > 0 and not np.isscalar(levels[0])
            lists = [
                np.array(each, np.float64).ravel() for each in (levels if nested else [levels] * len(low))
            ]
        except (TypeError, ValueError, KeyError):
            lists = []
        if len(lists) != len(low) or not all(len(each) and np.isfinite(each).all() for each in lists):
            raise InputError(
                f"levels must be finite numbers, in one list or {len(low)} lists, got {levels!r}"
            )
    lists = [np.unique(each.astype(space.dtype)).astype(np.float64) for each in lists]
    if any(each[0] < least or each[-1] > most for each, least, most in zip(lists, low, high, strict=True)):
        raise InputError(f"the levels {levels!r} reach outside the action space {space}")
    return lists
