"""A controller as one C99 header. Its tables are constant, so they stay in flash."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dynamatch.deploy.forest import Forest
from dynamatch.deploy.source.controller import Controller, level_values, lookup_of, render, single
from dynamatch.deploy.source.rules import INDENT, condition_text
from dynamatch.deploy.tree import Branch, Condition, Tree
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
        template, fields = "tree.h.jinja", _tree_fields(body, controller, levels)
    return render(template, controller, levels=levels, unsigned=_unsigned, **fields)


def _tree_fields(tree: Tree, controller: Controller, levels: list[Any]) -> dict[str, Any]:
    tested: list[int] = []
    weights: list[float] = []

    def test(condition: Condition) -> str:
        sign, relation = (-1, "<") if condition.weights[0] < 0 else (1, ">")
        left = f"observation[{condition.sensors[0]}]"
        if condition.weights != (sign,):
            left = (
                f"{controller.name}_sum(observation, {len(tested)}, {len(tested) + len(condition.sensors)})"
            )
            tested.extend(condition.sensors)
            weights.extend(sign * weight for weight in condition.weights)
        meaning = condition_text(condition, controller.labels)
        return f"({left} {relation} {single(sign * condition.threshold + 0.0)}f) {{ /* {meaning} */"

    def lines(node: Tree, opening: str = "if") -> list[str]:
        if not isinstance(node, Branch):
            if controller.actions.discrete:
                return [f"return {levels[node[0]]};"]
            return [f"action[{head}] = {levels[level]};" for head, level in enumerate(node)]
        first = [f"{opening} {test(node.condition)}", *(INDENT + line for line in lines(node.above))]
        if isinstance(node.below, Branch):
            return first + lines(node.below, "} else if")
        return [*first, "} else {", *(INDENT + line for line in lines(node.below)), "}"]

    rules = lines(tree) if isinstance(tree, Branch) else ["(void)observation;", *lines(tree)]
    return {"rules": rules, "tested": tested, "weights": _singles(weights)}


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


def _singles(numbers: Iterable[float]) -> list[str]:
    return [f"{single(number)}f" for number in numbers]


def _rows(array: np.ndarray) -> list[str]:
    return [_braced(row) for row in array.tolist()]


def _braced(items: Iterable[Any]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def _unsigned(greatest: int) -> str:
    """The smallest type that holds a number on every compiler."""
    return f"unsigned {'char' if greatest < 2**8 else 'short' if greatest < 2**16 else 'long'}"
