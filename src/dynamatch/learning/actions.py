"""Action spaces as flat vectors of real numbers, and as choices among a few levels."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from dynamatch.errors import InputError, whole_number
from dynamatch.jit import routine
from dynamatch.learning.spaces import bounds, describe, rebuild

MAX_LEVELS = 1024  # Summed over the dimensions.
_DEFAULT_LEVELS = 3
NO_MASK = np.zeros(0, bool)  # Kernels take a mask of no length to allow everything.


class Actions:
    """Turns an action into a float64 vector, with one entry for each number in it, and back."""

    def __init__(self, space: spaces.Space) -> None:
        _check_count(math.prod(getattr(space, "shape", None) or ()))
        self.space = space
        self.low, self.high = bounds(space)
        self.size = len(self.low)
        self.discrete = isinstance(space, spaces.Discrete)
        self.continuous = isinstance(space, spaces.Box)
        self.description: dict[str, Any] = {"space": describe(space), "levels": None}
        self._shape = space.shape or ()
        self._ranges = list(zip(self.low.tolist(), self.high.tolist(), strict=True))

    @staticmethod
    def restore(description: Any) -> Any:
        """The Actions or Levels that a saved `description` names."""
        space, levels = rebuild(description["space"]), description["levels"]
        return Actions(space) if isinstance(space, spaces.Box) and levels is None else Levels(space, levels)

    def action(self, vector: np.ndarray) -> Any:
        """The member of the action space that a (size,) vector stands for."""
        if self.discrete:
            return int(vector.item())
        action = vector.astype(self.space.dtype)
        return action if len(self._shape) == 1 else action.reshape(self._shape)

    def batch(self, vectors: np.ndarray) -> np.ndarray:
        """The actions for (n, size) vectors, as a vector env takes them."""
        return vectors.astype(self.space.dtype).reshape(len(vectors), *self._shape)

    def vector(self, action: Any) -> list[float]:
        """An action's numbers. Those of a Box are clipped to its bounds."""
        try:
            numbers = np.asarray(action, np.float64).ravel().tolist()
        except (TypeError, ValueError):
            numbers = []
        if len(numbers) != self.size:
            raise InputError(f"the action {action!r} does not have the shape of {self.space}")
        for index, (number, (low, high)) in enumerate(zip(numbers, self._ranges, strict=True)):
            if self.continuous and math.isfinite(number):
                numbers[index] = min(high, max(low, number))
            elif self.continuous or not (low <= number <= high and number.is_integer()):
                raise InputError(f"the action {action!r} is not in {self.space}")
        return numbers

    def nearest(self, vectors: np.ndarray) -> np.ndarray:
        """The closest (..., size) vectors that a policy over these actions could give."""
        return np.clip(vectors, self.low, self.high)

    def mask(self, mask: Any, needed: bool = True) -> np.ndarray:
        """A flag for each level. If an action is `needed`, each dimension must allow one."""
        raise InputError(f"mask= needs discrete actions or levels=, and this acts anywhere in {self.space}")

    def check_fits(self, space: spaces.Space) -> None:
        """Refuse an env that does not take these actions."""
        fits = space.shape == self.space.shape and isinstance(space, spaces.Box) == self.continuous
        if fits and self.continuous:
            (low, high), (least, most) = bounds(space), self.nearest(np.array([self.low, self.high]))
            fits = bool((low <= least).all() and (most <= high).all())
        elif fits:
            fits = np.array_equal(bounds(space), bounds(self.space))
        if not fits:
            raise InputError(
                f"the agent does not fit this env: it acts in {self.space}, and the env takes {space}"
            )


class Levels(Actions):
    """Actions as independent choices among a few values, with one head for each dimension.

    Head h owns the entries `heads[h]` to `heads[h + 1]` of `levels`, in rising order, and a choice indexes
    `levels`. For a Box, `levels=` is a count, one list of values, or a list of them for each dimension.
    """

    def __init__(self, space: spaces.Space, levels: Any = None) -> None:
        super().__init__(space)
        if self.continuous:
            values = _box_levels(space, self.low, self.high, levels)
            self.description["levels"] = [each.tolist() for each in values]
        elif levels is not None:
            raise InputError(f"levels= is for Box actions, and this action space is {space}")
        else:
            _check_count((self.high - self.low + 1).sum())
            values = [np.arange(least, most + 1) for least, most in self._ranges]
        _check_count(sum(map(len, values)))
        self.heads = np.cumsum([0, *map(len, values)], dtype=np.int64)
        self.levels = np.concatenate(values).astype(np.float64)
        self._midpoints = [(each[1:] + each[:-1]) / 2 for each in values]

    def choices(self, vectors: np.ndarray) -> np.ndarray:
        """(..., size) int64: the nearest level of each head."""
        places = [np.searchsorted(each, vectors[..., head]) for head, each in enumerate(self._midpoints)]
        return np.stack(places, axis=-1) + self.heads[:-1]

    def nearest(self, vectors: np.ndarray) -> np.ndarray:
        return self.levels[self.choices(vectors)]

    def nearest_allowed(self, vectors: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The same, among the levels that (..., levels) masks allow."""
        distances = np.where(masks, np.abs(self.levels - vectors.repeat(np.diff(self.heads), -1)), np.inf)
        places = [head.argmin(axis=-1) for head in np.split(distances, self.heads[1:-1], axis=-1)]
        return self.levels[np.stack(places, axis=-1) + self.heads[:-1]]

    def mask(self, mask: Any, needed: bool = True) -> np.ndarray:
        try:
            numbers = np.hstack(mask) if isinstance(mask, tuple | list) else np.ravel(mask)
        except ValueError:
            numbers = np.zeros(0)
        if isinstance(self.space, spaces.MultiBinary) and numbers.shape == (self.size,):
            numbers = np.stack([numbers != 1, numbers != 0], axis=1).ravel()  # Gymnasium's 2 allows both.
        if numbers.shape != self.levels.shape or numbers.dtype.kind not in "biuf":
            raise InputError(f"an action mask for {self.space} needs {len(self.levels)} flags, got {mask!r}")
        flags = numbers > 0
        if needed and not np.logical_or.reduceat(flags, self.heads[:-1]).all():
            raise InputError(f"the action mask {mask!r} allows no action")
        return flags


@routine
def nearest_level(levels: np.ndarray, heads: np.ndarray, head: int, value: float) -> int:
    """`Levels.choices` for one number, in a kernel."""
    level = int(heads[head])
    for higher in range(level + 1, heads[head + 1]):
        level += 2.0 * value > levels[higher - 1] + levels[higher]
    return level


@routine
def allows(mask: np.ndarray, level: int) -> bool:
    """Whether a mask, which may be `NO_MASK`, allows a level."""
    return len(mask) == 0 or mask[level]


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
