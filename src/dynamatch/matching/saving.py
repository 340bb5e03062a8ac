"""A Matcher's knobs and state as plain data, and the checks that make them safe to hand to kernels."""

from typing import Any

import numpy as np

from dynamatch.errors import InputError
from dynamatch.matching.knobs import Grid
from dynamatch.matching.state import COST, MEMORY, STATUS, TIE_BREAK, TIME, VARIANCE, State
from dynamatch.partition.trees import new_partition, node_arrays, read_nodes
from dynamatch.storage import Saved, require

_MAY_BE_INFINITE = {"deadline", "value", "last_error"}


def require_plain(grid: Grid) -> None:
    """Refuse values that JSON would not give back as they are."""
    for name, values in grid.knobs.items():
        for value in values:
            if not _is_plain(value):
                raise InputError(
                    f"cannot save knob {name!r}: files hold only numbers, strings, None and tuples of them, "
                    f"and it holds {value!r}; make the knob a list of names, and look the objects up by name"
                )


def restore_grid(saved: Saved) -> Grid:
    """The grid, with the verdicts of `allowed` in place of the function."""
    knobs = {name: _with_tuples(values) for name, values in saved.fields["knobs"].items()}
    verdicts = iter(saved.array("allowed", bool, (None,)))
    grid = Grid(knobs, lambda _: next(verdicts, False))
    require(np.array_equal(grid.mask, saved.arrays["allowed"]), "allowed does not match the knobs")
    return grid


def state_arrays(state: State) -> dict[str, np.ndarray]:
    """Views of the parts of the state that are in use."""
    nodes, trials = state.partition.size[0], min(state.status[0]["trials"], MEMORY)
    return {
        "status": state.status,
        "random": state.random,
        "tie_breaks": state.guesses[TIE_BREAK],
        "cells": state.partition.nodes[:nodes],
        "surfaces": state.surfaces[:nodes],
        "weights": state.weights[:nodes],
        "slopes": state.slopes[:nodes],
        "beliefs": state.beliefs[:nodes],
        "trials": state.trials[:trials],
        "contexts": state.contexts[:trials],
        "times": state.readings[TIME, :trials],
        "costs": state.readings[COST, :trials],
    }


def restore_state(saved: Saved, fresh: State) -> State:
    """Fill a new state for the same grid and features."""
    features = fresh.contexts.shape[1]
    columns = Saved(saved.kind, {}, node_arrays("cells", saved.arrays["cells"]))
    nodes, partition = read_nodes(columns, "cells", max(features, 1), 2), new_partition(len(fresh.beliefs), 2)
    partition.nodes[: len(nodes)], partition.size[0] = nodes, len(nodes)
    require(partition.nodes[TIME]["child"] == 0, "the time surface is split")
    state, status = fresh._replace(partition=partition), saved.array("status", STATUS, (1,))[0]
    for name in ("deadline", "miss_rate", "max_groups"):
        require(status[name] == state.status[0][name], f"status has the wrong {name}")
    require(0 <= status["trials"] < 2**60, "the count of trials is impossible")
    state.status[0] = status
    for name, view in state_arrays(state).items():
        view[...] = saved.array(name, view.dtype, view.shape)
        for field in set(view.dtype.names or [""]) - _MAY_BE_INFINITE:
            require(np.isfinite(view[field] if field else view).all(), f"{name} holds an infinite number")
    _require_possible(state)
    return state


def _require_possible(state: State) -> None:
    used, settings = state_arrays(state), state.beliefs.shape[2]
    require(-1 <= state.status[0]["start"] < settings, "start is not a setting")
    require(_within(used["trials"]["setting"], 0, settings), "a trial names an unknown setting")
    require(_within(used["surfaces"]["former"], 0, settings), "a cell names an unknown setting")
    require(_within(used["trials"]["ticks"], 1, 2**60), "a trial has an impossible number of ticks")
    require(_within(used["costs"]["surface"], COST, len(used["cells"])), "a trial names an unknown cell")
    require((used["times"]["surface"] == TIME).all(), "a time belongs to a cell")
    require(
        (used["weights"] >= 0).all() and (used["beliefs"][:, VARIANCE] >= 0).all(), "a variance is negative"
    )


def _within(values: np.ndarray, least: int, limit: int) -> bool:
    return bool(((values >= least) & (values < limit)).all())


def _is_plain(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
