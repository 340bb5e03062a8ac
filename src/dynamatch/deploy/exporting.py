"""`dm.export`: a controller as source code or as rules."""

import re
from collections.abc import Sequence
from typing import Any

from dynamatch.deploy.small_tree import SmallTree, checked_names
from dynamatch.deploy.source import c, python, rules
from dynamatch.deploy.source.controller import controller_of
from dynamatch.errors import InputError
from dynamatch.learning.learner import Learner

_WRITERS = {"c": c.write, "python": python.write, "rules": rules.write}


def export(
    controller: Any, to: str, name: str = "policy", *, feature_names: Sequence[str] | None = None
) -> str:
    """The text of an agent or a small tree as "c", "python" or "rules".

    name: the C function is `<name>_act`, so that several controllers can share a program.
    feature_names: what to call the sensors, in place of the controller's own names.
    """
    if not isinstance(controller, SmallTree | Learner):
        raise InputError(f"export needs an agent or a small tree, got {controller!r}")
    if not isinstance(to, str) or to not in _WRITERS:
        raise InputError(f"cannot export to {to!r}: choose from {', '.join(_WRITERS)}")
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,199}", name):
        raise InputError(
            "the name must be up to 200 ASCII letters, digits and underscores, and not start with a digit; "
            f"got {name!r}"
        )
    if getattr(controller, "follows_baseline", False):
        raise InputError(
            "this agent still acts by its baseline, a function that cannot be exported: distill it and "
            "export the tree, or let it learn until agent.follows_baseline is False"
        )
    own = controller.feature_names
    names = own if feature_names is None else checked_names(feature_names, len(own))
    return _WRITERS[to](controller_of(controller, name, names))
