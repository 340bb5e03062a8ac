"""Gymnasium spaces as plain data, so that a saved file can name one without running code."""

from typing import Any

import numpy as np
from gymnasium import spaces

from dynamatch.errors import InputError


def bounds(space: spaces.Space) -> np.ndarray:
    """(2, n) float64: the least and greatest value of each number in an array-like space."""
    if isinstance(space, spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        low = np.asarray(space.start, np.float64)
        high = low + (space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1
    else:
        raise InputError(
            f"cannot act in {space!r}: the actions must be a Box, Discrete, MultiDiscrete or MultiBinary "
            "space, so wrap the env in gymnasium.wrappers.TransformAction"
        )
    return np.array([np.ravel(low), np.ravel(high)], np.float64)


def describe(space: spaces.Space) -> dict[str, Any]:
    """A description for JSON. A Dict keeps its order, which depends on how it was built."""
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "members": [[key, describe(member)] for key, member in space.spaces.items()]}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "members": [describe(member) for member in space.spaces]}
    limits = bounds(space).tolist()
    kinds = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
    kind = next(each.__name__ for each in kinds if isinstance(space, each))
    return {"kind": kind, "shape": list(space.shape or ()), "dtype": str(space.dtype), "bounds": limits}


def rebuild(description: Any) -> spaces.Space:
    """The space that `describe` described."""
    kind = description["kind"]
    if kind == "Dict":
        return spaces.Dict([(key, rebuild(member)) for key, member in description["members"]])
    if kind == "Tuple":
        return spaces.Tuple([rebuild(member) for member in description["members"]])
    low, high = np.array(description["bounds"], np.float64).reshape(2, *description["shape"])
    dtype = np.dtype(description["dtype"]).type
    if kind == "Box":
        return spaces.Box(_cast(low, dtype), _cast(high, dtype), dtype=dtype)
    if kind == "Discrete":
        return spaces.Discrete(int(high - low + 1), start=int(low))
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete((high - low + 1).astype(dtype), dtype, start=low.astype(dtype))
    if kind == "MultiBinary":
        return spaces.MultiBinary(len(low) if low.ndim == 1 else low.shape)
    raise InputError(f"it names an unknown kind of space, {kind!r}")


def _cast(limits: np.ndarray, dtype: Any) -> np.ndarray:
    if np.dtype(dtype).kind in "iu":  # The largest 64-bit integers round upwards as floats, out of range.
        limits = np.minimum(limits, np.nextafter(np.iinfo(dtype).max + 1.0, 0))
    return np.asarray(limits).astype(dtype)
