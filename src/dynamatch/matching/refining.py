"""The part of searching ranges that calls the user's `allowed`, and so cannot be compiled."""

import io
import math
import pickle
import warnings
from typing import Any

import numpy as np

from dynamatch.errors import InputError
from dynamatch.matching.candidates import propose, value_at
from dynamatch.matching.space import Allowed, Space, require_callable
from dynamatch.matching.state import CANDIDATES, SURCHARGE, State

_ATTEMPTS = 10_000  # Random settings that are put to `allowed` in search of a first one.


class Refiner:
    """Draws candidates, and strikes out those that `allowed` rejects.

    A file cannot hold that function. While it is `missing`, the settings that it has passed must do.
    """

    def __init__(self, space: Space, allowed: Allowed | None, missing: bool = False) -> None:
        self.space, self.allowed, self.missing = space, allowed, missing

    def __call__(self, state: State, cell: int, centre: int) -> None:
        if self.missing:
            warnings.warn(MISSING, stacklevel=2)
            return
        first = propose(state, cell, centre)
        if self.allowed is not None:
            surcharges = state.beliefs[cell, SURCHARGE, first : first + CANDIDATES]
            offers, rows = surcharges.tolist(), state.values[first : first + CANDIDATES].tolist()
            surcharges[:] = math.inf  # In case the function raises.
            for index, row in enumerate(rows):
                if offers[index] < math.inf and self.allowed(self.space.decode(row)):
                    surcharges[index] = offers[index]

    def allows(self, row: np.ndarray) -> bool:
        """Whether the settings in a row may be tried."""
        if self.missing:
            raise InputError(MISSING)
        return self.allowed is None or bool(self.allowed(self.space.decode(row.tolist())))

    def first_allowed(self, timed: bool, random: np.ndarray) -> np.ndarray:
        """The middle of each knob, or with a deadline the least of each count; failing that, any setting."""
        axes, rng = self.space.axes, np.random.default_rng(random)
        shares = np.where(timed & (axes["count"] > 0), 0.0, 0.5)
        for _ in range(_ATTEMPTS):
            row = np.array([value_at(axis, share - 0.5) for axis, share in zip(axes, shares, strict=True)])
            if self.allows(row):
                return row
            shares = rng.random(len(axes))
        raise InputError(f"allowed= rejects all of {_ATTEMPTS:,} random settings; loosen it, or give start=")

    def __copy__(self) -> "Refiner":
        return Refiner(self.space, self.allowed, self.missing)

    def __deepcopy__(self, memo: object) -> "Refiner":
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            _Probe(io.BytesIO()).dump(self.allowed)
        except (pickle.PicklingError, AttributeError, TypeError):  # As for a lambda.
            return Refiner, (self.space, None, True)
        return Refiner, (self.space, self.allowed, self.missing)


def give_back(allowed: Allowed, refiner: Refiner | None, space: Space, state: State) -> None:
    """Put a function in the place of the one that a file could not hold, if it passes all that did."""
    require_callable(allowed)
    if refiner and not refiner.missing:
        raise InputError("allowed cannot be changed; make a new Matcher, and add this one's results")
    settings = state.status[0]["settings"]
    offered = state.beliefs[: state.partition.size[0], SURCHARGE, :settings].min(axis=0) < math.inf
    rows = state.values[:settings][offered | (state.told[:settings] >= 0)].tolist()
    if not all(allowed(space.decode(row)) for row in rows):
        raise InputError("this function rejects settings that the Matcher's own allowed= had passed")
    if refiner:
        refiner.allowed, refiner.missing = allowed, False


class _Probe(pickle.Pickler):
    """Stops at a Refiner, since `allowed` may be a method of the very object that holds the Matcher."""

    def persistent_id(self, value: object) -> int | None:
        return 0 if isinstance(value, Refiner) else None


MISSING = (
    "this Matcher was saved without its allowed= function, so it tries no settings but those that the "
    "function had passed; give it back with `matcher.allowed = function`"
)
