"""A controller as one C99 header. Its tables are constant, so they stay in flash."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dynamatch.deploy.forest import Forest
from dynamatch.deploy.source.controller import Controller, level_values, lookup_of, render, single
from dynamatch.deploy.source.rules import tree_rules
from dynamatch.deploy.tree import Tree, flatten
from dynamatch.errors import InputError
from dynamatch.learning.grid.table import Table


def write(controller: Controller) -> str:
    """The header."""
    body, actions = controller.body, controller.actions
    if actions.discrete and not -(2**31) < actions.levels.min() <= actions.levels.max() < 2**31:
        raise InputError(f"the actions {actions.space} do not fit C's int: number them from 0")
    levels = level_values(actions) if actions.discrete else _singles(actions.levels)
    if isinstance(body, Forest):
        template, fields = "forest.h.jinja", _forest_fields(body)
    elif isinstance(body, Table):
        template, fields = "grid.h.jinja", _grid_fields(body)
    else:
        template, fields = "tree.h.jinja", _tree_fields(body, controller)
    return render(template, controller, levels=levels, unsigned=_unsigned, **fields)


def _tree_fields(tree: Tree, controller: Controller) -> dict[str, Any]:
    flat = flatten(tree)
    return {
        "rules": list(tree_rules(tree, controller)),
        "tests": [_braced([f"{single(threshold)}f", *rest]) for threshold, *rest in flat.tests.tolist()],
        "tested": flat.sensors.tolist(),
        "weights": _singles(flat.weights),
        "choices": _rows(flat.choices),
    }


def _forest_fields(forest: Forest) -> dict[str, Any]:
    nodes = [
        _braced([threshold, slant, child or cell, feature, partner, int(child == 0)])
        for (threshold, slant, feature, partner, child), cell in zip(
            forest.nodes.tolist(), forest.cells.tolist(), strict=True
        )
    ]
    return {"forest": forest, "nodes": nodes, "cells": _rows(forest.rows())}


def _grid_fields(table: Table) -> dict[str, Any]:
    lookup = lookup_of(table)
    regions = [
        _braced([_braced(first), _braced(last), int(inherits)])
        for (first, last), inherits in zip(lookup.grid.regions.tolist(), lookup.grid.inherits, strict=True)
    ]
    return {
        "lookup": lookup,
        "axes": _rows(lookup.grid.axes),
        "regions": regions,
        # One more key keeps the array from being empty, and lines up with the choice for an unknown cell.
        "keys": [f"{key:#x}ull" for key in [*lookup.keys.tolist(), 0]],
        "choices": _rows(lookup.choices),
    }


def _singles(numbers: np.ndarray) -> list[str]:
    return [f"{single(number)}f" for number in numbers]


def _rows(array: np.ndarray) -> list[str]:
    return [_braced(row) for row in array.tolist()]


def _braced(items: Iterable[Any]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def _unsigned(greatest: int) -> str:
    """The smallest type that holds a number on every compiler."""
    return f"unsigned {'char' if greatest < 2**8 else 'short' if greatest < 2**16 else 'long'}"
