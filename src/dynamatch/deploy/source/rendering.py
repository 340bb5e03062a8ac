"""Filling in the templates."""

import inspect
import math
from functools import cache
from typing import Any, NamedTuple

import jinja2
import numpy as np

from dynamatch.deploy.source import text
from dynamatch.description import Description, Interface, lagged_names
from dynamatch.errors import InputError

EXTENSIONS = {"c": "h", "python": "py", "rules": "txt"}
_SHARED_CODE_BYTES, _SHARED_STACK_BYTES = 200, 128  # Checks and calls; saved registers and scalars.


class Footprint(NamedTuple):
    """Bytes that the C takes on a 32-bit microcontroller, without the compiler's routines for floats."""

    tables: int
    flash: int  # With the tables.
    ram: int  # The stack, and the state if there is one.


def footprint(description: Description, in_doubles: bool = False) -> Footprint:
    """The tables are counted, and the code and the stack are estimated."""
    tables = sum(_narrowed(table).nbytes for table in description.tables.values())
    state = sum(member.nbytes for member in description.state.values())
    if (interface := description.interface) and interface.memory:
        state += (8 if in_doubles else 4) * (interface.points.shape[1] + interface.actions.shape[1] + 1)
    return Footprint(
        tables,
        tables + description.code_bytes + _SHARED_CODE_BYTES,
        state + description.stack_bytes + _SHARED_STACK_BYTES,
    )


def render(description: Description, to: str, **options: Any) -> str:
    """The text of one kind's template in one language. It sees the fields and `options` by their names."""
    names = {language: f"{description.kind}.{extension}.jinja" for language, extension in EXTENSIONS.items()}
    offered = [language for language, name in names.items() if name in _templates().list_templates()]
    if to not in offered:
        advice = ", or distil it to get rules" if description.interface else ""
        raise InputError(f"cannot export this controller to {to!r}: choose from {', '.join(offered)}{advice}")
    tables = {name: _narrowed(table) for name, table in description.tables.items() if table.size}
    context = {**vars(description), **description.fields, "tables": tables, **options}
    context["footprint"] = footprint(description, options.get("real") == "double")
    if description.interface:
        context |= _policy_fields(description.interface)
    return _templates().get_template(names[to]).render(context)


def _policy_fields(interface: Interface) -> dict[str, Any]:
    names, outputs, memory = interface.names, interface.actions.shape[1], interface.memory
    return {
        "readings": len(names),
        "inputs": interface.points.shape[1],
        "outputs": outputs,
        "levels": sum(map(len, interface.levels)),
        "labels": list(map(text.label, lagged_names(names, outputs, memory.depth) if memory else names)),
        "memory": memory,
    }


def _narrowed(table: np.ndarray) -> np.ndarray:
    """Whole numbers in the smallest type that holds them."""
    if table.dtype.kind == "f" or not table.size:
        return table
    least, greatest = int(table.min()), int(table.max())
    return table.astype(np.min_scalar_type(greatest if least >= 0 else min(least, -greatest - 1)))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dynamatch.deploy.source"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    helpers = dict(inspect.getmembers(text, inspect.isfunction))
    templates.filters.update(helpers)
    templates.globals.update(helpers, zip=zip, inf=math.inf)
    return templates
