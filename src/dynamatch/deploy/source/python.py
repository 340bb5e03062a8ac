"""A controller as one module, in the part of Python that MicroPython runs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dynamatch.deploy.forest import Forest
from dynamatch.deploy.source.controller import Controller, level_values, lookup_of, render, single
from dynamatch.deploy.source.rules import condition_text, if_else
from dynamatch.deploy.tree import Condition, Tree
from dynamatch.learning.grid.table import Table

_BYTES_A_LINE = 4096


def write(controller: Controller) -> str:
    """The module."""
    body, parts = controller.body, controller.sensors.parts
    if isinstance(body, Forest):
        template, fields = "forest.py.jinja", _forest_fields(body)
    elif isinstance(body, Table):
        template, fields = "grid.py.jinja", _grid_fields(body)
    else:
        template, fields = "tree.py.jinja", {"rules": _tree_lines(body, controller)}
    members = ["observation" + "".join(f"[{key!a}]" for key in part.path) for part in parts]
    return render(
        template,
        controller,
        members=members,
        vector=not parts[0].path and len(parts[0].shape) == 1,
        levels=level_values(controller.actions),
        action=_shaped([f"_LEVELS[choice[{head}]]" for head in range(controller.actions.size)], controller),
        **fields,
    )


def _tree_lines(tree: Tree, controller: Controller) -> list[str]:
    levels = level_values(controller.actions)

    def test(condition: Condition) -> str:
        terms = zip(condition.weights, condition.sensors, strict=True)
        listed = ", ".join(f"{single(weight)}, x[{sensor}]" for weight, sensor in terms)
        meaning = condition_text(condition, controller.labels)
        return f"_above({listed}, {single(condition.threshold)}):  # {meaning}"

    def action(leaf: Sequence[int]) -> str:
        return f"return {_shaped([repr(levels[level]) for level in leaf], controller)}"

    return list(if_else(tree, test, action))


def _forest_fields(forest: Forest) -> dict[str, Any]:
    nodes = np.zeros(len(forest.nodes), "<f8,<f8,<u2,<u2,<i4")
    nodes[:] = forest.nodes
    nodes["f4"] = np.where(forest.nodes["child"], forest.nodes["child"], -1 - forest.cells)
    rows = forest.rows()
    return {
        "forest": forest,
        "row": rows.shape[1],
        "nodes": _packed(nodes),
        "cells": _packed(rows.astype("<f8")),
    }


def _grid_fields(table: Table) -> dict[str, Any]:
    lookup = lookup_of(table)
    grid = lookup.grid
    return {
        "lookup": lookup,
        "axes": [(low, scale, math.ceil(top)) for low, scale, top in grid.axes.tolist()],
        "regions": list(zip(grid.regions.tolist(), grid.inherits.tolist(), strict=True)),
        "keys": _packed(lookup.keys.astype("<u8")),
        "choices": _packed(lookup.choices.astype("<u2")),
    }


def _shaped(values: list[str], controller: Controller) -> str:
    """An expression for the action: one number, or lists in the shape of the action space."""
    nested = np.array(values, object).reshape(controller.actions.space.shape or ()).tolist()
    return str(nested).replace("'", "")


def _packed(array: np.ndarray) -> list[str]:
    """Lines of a bytes literal, which takes far less memory than a list of floats, and loses no digits."""
    data = array.tobytes()
    return [repr(data[first : first + _BYTES_A_LINE]) for first in range(0, max(1, len(data)), _BYTES_A_LINE)]
