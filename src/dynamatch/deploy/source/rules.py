"""A controller as if/else rules, for people to check."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from dynamatch.deploy.forest import Forest
from dynamatch.deploy.grid import known_cells
from dynamatch.deploy.source.controller import Controller, best_choices, single
from dynamatch.deploy.tree import Branch, Condition, Tree
from dynamatch.learning.actions import Actions
from dynamatch.learning.grid.table import Table

INDENT = "    "


def write(controller: Controller) -> str:
    """The summary as comments, and then the rules."""
    body = controller.body
    if isinstance(body, Forest):
        lines = _forest_rules(body, controller)
    elif isinstance(body, Table):
        lines = _grid_rules(body, controller)
    else:
        lines = _tree_rules(body, controller)
    return "\n".join([*(f"# {line}" for line in controller.summary), *lines, ""])


def _tree_rules(tree: Tree, controller: Controller) -> Iterator[str]:
    return if_else(
        tree,
        lambda condition: f"{condition_text(condition, controller.labels)}:",
        lambda leaf: _action_line(leaf, controller.actions),
    )


def if_else(
    tree: Tree, test: Callable[[Condition], str], action: Callable[[Sequence[int]], str], opening: str = "if"
) -> Iterator[str]:
    """A tree in Python's layout, given the text that follows `if` and the text of a leaf."""
    if not isinstance(tree, Branch):
        yield action(tree)
        return
    yield f"{opening} {test(tree.condition)}"
    yield from (INDENT + line for line in if_else(tree.above, test, action))
    if isinstance(tree.below, Branch):
        yield from if_else(tree.below, test, action, "elif")
    else:
        yield from ("else:", INDENT + action(tree.below))


def condition_text(condition: Condition, labels: list[str]) -> str:
    """A test, with every digit that the tree uses."""
    sign, relation = (-1, "<") if condition.weights[0] < 0 else (1, ">")
    terms = [
        (sign * weight, labels[at]) for weight, at in zip(condition.weights, condition.sensors, strict=True)
    ]
    return f"{_sum_text(terms, single)} {relation} {single(sign * condition.threshold + 0.0)}"


def _sum_text(terms: Iterable[tuple[float, str]], number: Callable[[float], str]) -> str:
    text = "".join(
        f" {'-' if weight < 0 else '+'} {name if abs(weight) == 1 else f'{number(abs(weight))} * {name}'}"
        for weight, name in terms
    )
    return text.removeprefix(" + ")


def _exact(number: float) -> str:
    return repr(float(number))


def _level_text(level: int, actions: Actions) -> str:
    return str(np.dtype(actions.space.dtype).type(actions.levels[level]))


def _action_line(choice: Iterable[int], actions: Actions) -> str:
    values = ", ".join(_level_text(level, actions) for level in choice)
    return f"action = {values}" if actions.size == 1 else f"action = [{values}]"


def _forest_rules(forest: Forest, controller: Controller) -> Iterator[str]:
    actions, labels = controller.actions, controller.labels
    if forest.trees == 1 and not forest.means.size:
        choices = best_choices(forest.bases, actions.heads)
        yield from _partition_rules(forest, 0, labels, lambda cell: [_action_line(choices[cell], actions)])
        return
    scores = [
        f"score{'' if actions.size == 1 else head}[{_level_text(level, actions)}]"
        for head, ends in enumerate(itertools.pairwise(actions.heads))
        for level in range(*ends)
    ]

    def cell_lines(cell: int) -> Iterator[str]:
        frames = zip(labels, forest.means[cell].tolist(), forest.scales[cell].tolist(), strict=False)
        for sensor, (name, mean, scale) in enumerate(frames):
            yield f"z{sensor} = clip(({name} {'+' if mean < 0 else '-'} {abs(mean)!r}) * {scale!r})"
        for score, base, slopes in zip(
            scores, forest.bases[cell], forest.slopes[cell].T.tolist(), strict=True
        ):
            terms = (
                f" {'-' if slope < 0 else '+'} {abs(slope)!r} * z{at}" for at, slope in enumerate(slopes)
            )
            yield f"{score} += {_exact(base)}{''.join(terms)}"

    yield "# Each value of the action has a score, which starts at 0."
    yield f"# clip limits a number to +/- {forest.reach!r}."
    for root in range(forest.trees):
        yield from _partition_rules(forest, root, labels, cell_lines)
    for head in [""] if actions.size == 1 else range(actions.size):
        yield f"action{head} = the value with the highest score{head}, or the first of those that tie"


def _partition_rules(
    forest: Forest, root: int, labels: list[str], cell_lines: Callable[[int], Iterable[str]]
) -> Iterator[str]:
    stack = [(root, "", "")]  # A partition can be too deep for recursion.
    while stack:
        node, indent, preface = stack.pop()
        threshold, slant, feature, partner, child = forest.nodes[node].tolist()
        if preface:
            yield preface
        if child:
            terms = [(1.0, labels[feature])] + [(slant, labels[partner])] * (slant != 0)
            yield f"{indent}if {_sum_text(terms, _exact)} > {threshold!r}:"
            stack += [(child, indent + INDENT, f"{indent}else:"), (child + 1, indent + INDENT, "")]
        else:
            yield from (indent + line for line in cell_lines(forest.cells[node]))


def _grid_rules(table: Table, controller: Controller) -> Iterator[str]:
    cells, axes, actions = known_cells(table), table.grid.axes, controller.actions
    choices, default = best_choices(table.values[cells.rows], table.heads), table.heads[:-1]
    # A reading past a bound is in the outermost cell, so those edges go unsaid.
    middles = (cells.high - cells.low) / 2
    bounded_below = cells.low - middles > axes["low"]
    bounded_above = cells.high + middles < axes["low"] + axes["top"] / axes["scale"]
    opening = "if"
    for cell in np.flatnonzero((choices != default).any(axis=1)):
        ranges = [
            f"{cells.low[cell, sensor]:.12g} <= " * bool(bounded_below[cell, sensor])
            + name
            + f" < {cells.high[cell, sensor]:.12g}" * bool(bounded_above[cell, sensor])
            for sensor, name in enumerate(controller.labels)
            if bounded_below[cell, sensor] or bounded_above[cell, sensor]
        ]
        yield from (
            f"{opening} {' and '.join(ranges) or True}:",
            INDENT + _action_line(choices[cell], actions),
        )
        opening = "elif"
    yield from (
        ["else:", INDENT + _action_line(default, actions)]
        if opening == "elif"
        else [_action_line(default, actions)]
    )
