"""Observation spaces as a flat list of named numbers."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from dynamatch.errors import InputError
from dynamatch.learning.spaces import bounds, describe

MAX_SENSORS = 256
MAX_MAGNITUDE = 1e100  # Squares of anything smaller cannot overflow.


class Part(NamedTuple):
    """One array inside an observation."""

    path: tuple[str | int, ...]  # The Dict keys and Tuple positions that lead to it.
    space: spaces.Space
    shape: tuple[int, ...]
    columns: slice


class Sensors:
    """Turns an observation into a point: a float64 vector with one entry for each number in it.

    A discrete value is its own integer. `names`, `low`, `high` and `whole` describe the entries, and
    `discrete` marks those that name one of some states, and so measure nothing.
    """

    remembers = False  # Whether a point also holds earlier steps: see `history.History`.

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        self.parts: list[Part] = []
        self.size = 0
        for path, leaf in _leaves(space, ()):
            shape = leaf.shape or ()
            count = math.prod(shape)
            if len(shape) > 1 and (count > MAX_SENSORS or (leaf.dtype == np.uint8 and count > 16)):
                raise InputError(
                    f"an observation of shape {shape} looks like an image, and dynamatch learns from "
                    "measurements: wrap the env so that it returns a few, such as positions and speeds"
                )
            self.parts.append(Part(path, leaf, shape, slice(self.size, self.size + count)))
            self.size += count
        if not 1 <= self.size <= MAX_SENSORS:
            raise InputError(f"an observation must hold 1 to {MAX_SENSORS} numbers, and this has {self.size}")
        self.description, self.readings = describe(space), self.size
        self.names = [name for part in self.parts for name in _names(part)]
        self.low, self.high = np.hstack([bounds(part.space) for part in self.parts])
        counts = [_count(part) for part in self.parts]
        self.whole = np.repeat([_is_whole(part.space) for part in self.parts], counts)
        self.discrete = np.repeat([not isinstance(part.space, spaces.Box) for part in self.parts], counts)
        # The readings accepted. A Box's bounds are often wrong, so they do not count.
        self.limits = np.tile([[-MAX_MAGNITUDE], [MAX_MAGNITUDE]], self.size)
        self.limits[:, self.discrete] = self.low[self.discrete], self.high[self.discrete]
        self._vector_shape = space.shape if isinstance(space, spaces.Box) and len(space.shape) == 1 else None

    def point(self, observation: Any) -> np.ndarray:
        """A new (readings,) array. Only the shape is checked here; kernels check the values."""
        if type(observation) is np.ndarray and observation.shape == self._vector_shape:
            try:
                return observation.astype(np.float64)
            except (TypeError, ValueError):
                pass  # The general path names the cause.
        return self.points(observation, ())

    def points(self, observations: Any, batch: tuple[int, ...]) -> np.ndarray:
        """A (*batch, readings) array, from observations batched as a vector env batches them."""
        points = np.empty((*batch, self.readings))
        for part in self.parts:
            value = observations
            try:
                for key in part.path:
                    value = value[key]
                numbers = np.asarray(value, np.float64)
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(
                    f"the observation {observations!r} does not fit {self.space}: {error!r}"
                ) from None
            lone_number = _count(part) == 1 and numbers.size == math.prod(batch)
            if numbers.shape != batch + part.shape and not lone_number:
                name = _label(part.path) or "the observation"
                raise InputError(f"{name} has shape {numbers.shape}, but its space has {batch + part.shape}")
            points[..., part.columns] = numbers.reshape(*batch, -1)
        return points

    def start(self, readings: np.ndarray) -> np.ndarray:
        """The (..., size) points at which episodes start."""
        return readings

    def advance(self, points: np.ndarray, actions: np.ndarray, readings: np.ndarray) -> np.ndarray:
        """The (..., size) points that follow these, once actions have led to new readings."""
        return readings

    def observation(self, point: np.ndarray) -> Any:
        """The observation that a point stands for."""
        arrays = (point[part.columns].reshape(part.shape).astype(part.space.dtype) for part in self.parts)
        return _assemble(self.space, arrays)

    def check(self, points: np.ndarray) -> None:
        """Raise the error that names the first impossible reading, if there is one."""
        low, high = self.limits[:, : points.shape[-1]]
        for place in np.argwhere(~((points >= low) & (points <= high)))[:1]:
            reading, column = points[tuple(place)], place[-1]
            fault = (
                f"outside {low[column]:g} to {high[column]:g}"
                if math.isfinite(reading)
                else "NaN or infinite"
            )
            raise InputError(f"the observation is {fault}: {self.names[column]} is {reading}")

    def check_fits(self, space: spaces.Space) -> None:
        """Refuse an env whose observations have another structure. Box bounds and Dict order may differ."""
        if _structure(Sensors(space)) != _structure(self):
            raise InputError(
                f"the agent does not fit this env: it observes {self.space}, and the env gives {space}"
            )


def _leaves(space: spaces.Space, path: tuple[str | int, ...]) -> Iterator[tuple[tuple, spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        members = space.spaces.items() if isinstance(space.spaces, Mapping) else enumerate(space.spaces)
        for key, member in members:
            yield from _leaves(member, (*path, key))
    elif isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        yield path, space
    else:
        raise InputError(
            f"cannot observe {space!r}: use Box, Discrete, MultiDiscrete, MultiBinary, "
            "or a Dict or Tuple of these"
        )


def _assemble(space: spaces.Space, arrays: Iterator[np.ndarray]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _assemble(member, arrays) for key, member in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_assemble(member, arrays) for member in space.spaces)
    return int(next(arrays)) if isinstance(space, spaces.Discrete) else next(arrays)


def _count(part: Part) -> int:
    return part.columns.stop - part.columns.start


def _is_whole(space: spaces.Space) -> bool:
    return np.dtype(space.dtype).kind in "biu"


def _label(path: tuple[str | int, ...]) -> str:
    text = "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in path)
    return text[1:] if text.startswith(".") else text and f"x{text}"


def _names(part: Part) -> list[str]:
    if _count(part) == 1 and part.path:
        return [_label(part.path)]
    return [_label((*part.path, *index)) or "x" for index in np.ndindex(part.shape)]


def _structure(sensors: Sensors) -> dict[tuple, tuple]:
    limits = sensors.limits
    return {part.path: (part.shape, limits[:, part.columns].tolist()) for part in sensors.parts}
