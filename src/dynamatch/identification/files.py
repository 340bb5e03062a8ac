"""A Model's saved form. The fitted arrays have a first axis: the model itself, then each refit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dynamatch.errors import positive_number, whole_number
from dynamatch.identification.dynamics import Dynamics
from dynamatch.identification.settings import MAX_DELAY, MAX_INPUTS, MAX_ORDER, MAX_OUTPUTS, MAX_SPLITS
from dynamatch.storage import Saved, require

_FITTED = Dynamics._fields[:5]
_ROLES = ("input", "output", "disturbance")
_TEXTS = (*(f"{role}_{label}" for role in _ROLES for label in ("names", "units")), "notes")
_COUNTS = {"horizon": 0, "cells": 1, "samples": 0}  # The least of each.
_MAX_REFITS = 32
_MAX_TAPS = 32 * MAX_INPUTS
_LARGEST = 1e50  # Of a fitted number. They are near 1, and products of three must not overflow.


def snapshot(model: Mapping[str, Any]) -> Saved:
    """From a Model's attributes."""
    dynamics = model["dynamics"]
    arrays = {name: np.array(model[name], float) for name in _shapes(0, 0, 0, 0)}
    for name in _FITTED:
        arrays[name] = np.array([getattr(each, name) for each in (dynamics, *model["refits"])], float)
    arrays.update(sources=np.array(dynamics.sources, np.int64), delays=np.array(dynamics.delays, np.int64))
    fields = {name: list(model[name]) for name in _TEXTS} | {name: int(model[name]) for name in _COUNTS}
    return Saved("Model", {**fields, "period": float(model["period"])}, arrays)


def restore(saved: Saved) -> dict[str, Any]:
    """A Model's attributes, each checked."""
    model: dict[str, Any] = {"period": positive_number("period", saved.fields["period"])}
    model.update({name: whole_number(name, saved.fields[name], least) for name, least in _COUNTS.items()})
    for name in _TEXTS:
        texts = saved.fields[name]
        require(
            isinstance(texts, list) and all(isinstance(each, str) for each in texts), f"{name} is not text"
        )
        model[name] = tuple(texts)
    m, p, d = (len(model[f"{role}_names"]) for role in _ROLES)
    require([m, p, d] == [len(model[f"{role}_units"]) for role in _ROLES], "its units do not match its names")
    require(0 < m <= MAX_INPUTS - d and 0 < p <= MAX_OUTPUTS, "it has too few or too many signals")
    model["dynamics"], *refits = _dynamics(saved, m + d, p)
    model["refits"] = tuple(refits)
    for name, shape in _shapes(model["dynamics"].order, m, d, p).items():
        model[name] = _finite(saved, name, shape)
    for name in ("input_scale", "output_scale", "noise"):
        require((model[name] > 0).all(), f"{name} is not positive")
    require((model["disturbance_noise"] >= 0).all(), "disturbance_noise is negative")
    for name in ("input_range", "output_range"):
        require((np.diff(model[name]) >= 0).all(), f"{name} runs backwards")
    return model


def _shapes(n: int, m: int, d: int, p: int) -> dict[str, tuple[int, ...]]:
    return {
        **dict.fromkeys(("input_centre", "input_scale"), (m + d,)),
        **dict.fromkeys(("output_centre", "output_scale", "noise", "fit"), (p,)),
        "disturbance_noise": (d,),
        "input_range": (m + d, 2),
        "output_range": (p, 2),
        "drift": (n, p),
    }


def _dynamics(saved: Saved, inputs: int, p: int) -> list[Dynamics]:
    sources = saved.array("sources", np.int64, (None,))
    delays = saved.array("delays", np.int64, sources.shape)
    require(
        len(sources) <= _MAX_TAPS and set(sources) == set(range(inputs)), "its taps do not match its inputs"
    )
    require(((delays >= 0) & (delays <= MAX_DELAY)).all(), f"a delay is not from 0 to {MAX_DELAY}")
    count, n, splits = saved.array("bends", float, (None, None, None)).shape
    require(
        0 < count <= _MAX_REFITS + 1 and 0 < n <= MAX_ORDER and splits <= MAX_SPLITS,
        "it is too small or too large",
    )
    size = n + len(sources) + 1
    shapes = (n, size), (p, n + 1), (splits, size), (n, splits), (n, p)
    stacks = [_finite(saved, name, (count, *shape)) for name, shape in zip(_FITTED, shapes, strict=True)]
    require(all((np.abs(stack) < _LARGEST).all() for stack in stacks), "a fitted number is impossible")
    return [Dynamics._make([*arrays, sources, delays]) for arrays in zip(*stacks, strict=True)]


def _finite(saved: Saved, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = saved.array(name, float, shape)
    require(np.isfinite(array).all(), f"{name} is not finite")
    return array
