"""A controller as the writers see it, and the words and numbers that they share."""

import re
import textwrap
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import jinja2
import numpy as np

from dynamatch.deploy.forest import Forest, forest_of
from dynamatch.deploy.small_tree import SmallTree
from dynamatch.deploy.tree import Tree
from dynamatch.learning.actions import Actions
from dynamatch.learning.grid.cells import MAX_DEPTH, RADIX, Grid
from dynamatch.learning.grid.table import Table, contents
from dynamatch.learning.learner import Learner
from dynamatch.learning.sensors import Sensors

_PLAIN_NAME = re.compile(r"(?!\d)\w+(\.\w+|\[\d+\])*")
# Nothing left by this can end a comment, a quotation or a line in C or Python, or start a trigraph.
_UNSAFE = re.compile(r"[^\w !#$%&'()+,\-./:;<=>@\[\]^{|}~°²³·]")


class Controller(NamedTuple):
    """`labels` and `summary` are safe to put in any comment."""

    name: str
    summary: list[str]
    labels: list[str]
    sensors: Sensors
    actions: Actions
    body: Tree | Forest | Table


class Lookup(NamedTuple):
    """A table cut down to what acting needs."""

    grid: Grid
    keys: np.ndarray  # (cells,) uint64, rising.
    choices: np.ndarray  # (cells + 1, heads): the last is for a cell with no values.
    radix: int = int(RADIX)
    max_depth: int = MAX_DEPTH


def controller_of(source: SmallTree | Learner, name: str, names: list[str]) -> Controller:
    """Gather what the writers need."""
    policy = source.policy
    body: Tree | Forest | Table
    if isinstance(source, SmallTree):
        body, summary = source.root, [f"A decision tree with {source.leaves} leaves, from dynamatch."]
        if source.leaves == 1:
            summary = ["A constant action, from dynamatch."]
    else:
        body = policy.data if isinstance(policy.data, Table) else forest_of(policy)
        summary = [f"A dynamatch {source.kind}, after {source.steps:,} steps of learning."]
    if source.evidence:
        summary.append(f"Return: {source.evidence}.")
    if isinstance(source, SmallTree) and source.agent_evidence:
        summary.append(f"The agent that it was distilled from: {source.agent_evidence}.")
    return Controller(name, summary, list(map(label, names)), policy.sensors, policy.actions, body)


def lookup_of(table: Table) -> Lookup:
    """Each visited cell's best choice, in the order of the keys."""
    keys, values = contents(table)
    order = np.argsort(keys)
    return Lookup(
        table.grid, keys[order], best_choices(np.vstack([values[order], table.values[:1]]), table.heads)
    )


def best_choices(scores: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """(n, heads) for (n, levels) scores. The first wins a tie, as it does in the agent."""
    parts = np.split(scores, heads[1:-1], axis=1)
    return np.stack([part.argmax(axis=1) for part in parts], axis=1) + heads[:-1]


def label(name: str) -> str:
    """A sensor's name, quoted unless it is one word, with any character that could do harm spelled out."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    return '"' + _UNSAFE.sub(lambda found: f"<U+{ord(found[0]):04X}>", name) + '"'


def single(number: float) -> str:
    """The shortest decimal that reads back as the same single-precision number."""
    return repr(float(str(np.float32(number))))


def level_values(actions: Actions) -> list[Any]:
    """What each level means, as Python numbers of the action space's own kind."""
    return actions.levels.astype(actions.space.dtype).tolist()


def wrapped(items: Iterable[Any], indent: int) -> str:
    """Items with a comma after each, as lines of a readable length."""
    texts = [f"{item}," for item in items]
    count = max(1, (110 - indent) // (1 + max(map(len, texts), default=1)))
    lines = (" ".join(texts[first : first + count]) for first in range(0, len(texts), count))
    return textwrap.indent("\n".join(lines), " " * indent)


def render(template: str, controller: Controller, **fields: Any) -> str:
    """Fill in one of the templates."""
    return _templates().get_template(template).render(**controller._asdict(), **fields)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dynamatch.deploy.source"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["wrapped"] = wrapped
    return templates
