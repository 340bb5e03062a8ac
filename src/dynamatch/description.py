"""A controller as plain data, which is all that `dm.export` sees of it.

A new kind of controller needs a `describe()` method and, in `deploy/source/templates`, one template for each
language that it offers: `KIND.h.jinja` for C, `KIND.py.jinja` for Python and `KIND.txt.jinja` for rules.
They extend `policy.*.jinja` if it turns observations into actions, and otherwise `base.*.jinja`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dynamatch.errors import InputError


@dataclass(frozen=True)
class Memory:
    """A point is `depth` blocks, newest first. Each is some readings and the action before them."""

    depth: int
    rest: np.ndarray  # (actions,): the action before an episode.
    largest_change: np.ndarray  # (actions,): in one step. It may be infinite.


@dataclass(frozen=True)
class Interface:
    """What a policy reads and gives, with examples that its export has to reproduce."""

    names: Sequence[str]  # One for each reading.
    paths: Sequence[tuple[str | int, ...]] | None  # The keys to each array of an observation. None: a vector.
    ranges: Mapping[int, tuple[int, int]]  # The least and greatest value of each discrete reading.
    action_shape: tuple[int, ...]
    action_bounds: np.ndarray  # (2, actions), in the action's own type.
    is_box: bool  # Other actions are whole numbers, and take a mask.
    levels: Sequence[np.ndarray]  # The values that each number of the action may take. Empty: any in bounds.
    points: np.ndarray  # (examples, inputs): states that the policy has met,
    actions: np.ndarray  # (examples, actions): and what `act` does there, before any limit on its rate.
    memory: Memory | None = None  # Without one, a point is the readings.


@dataclass(frozen=True)
class Description:
    """What a template is filled in with. Text is escaped on the way, so it may hold anything."""

    kind: str  # Names the templates.
    subject: str | None  # The env or plant that it is for. Learning more must not change this.
    summary: Sequence[str]  # Sentences for the opening comment.
    # Constant arrays. Each is kept in flash, and read through a function with its name.
    tables: Mapping[str, np.ndarray] = field(default_factory=dict)
    # Sizes, and whatever else the templates use. One that is costly and seldom used may be a function.
    fields: Mapping[str, Any] = field(default_factory=dict)
    # The members of the struct that C keeps between calls. Only their shapes and types count.
    state: Mapping[str, np.ndarray] = field(default_factory=dict)
    code_bytes: int = 1000  # Roughly, of its own C on a 32-bit microcontroller.
    stack_bytes: int = 0  # The local arrays of its own C.
    interface: Interface | None = None


def checked_names(names: Sequence[str], count: int) -> list[str]:
    """One distinct name for each sensor."""
    listed = list(names) if np.iterable(names) and not isinstance(names, str) else []
    are_text = all(isinstance(name, str) and name for name in listed)
    if not are_text or not len(set(listed)) == len(listed) == count:
        raise InputError(f"expected {count} different names, one for each sensor, got {names!r}")
    return listed


def lagged_names(names: Sequence[str], actions: int, depth: int) -> list[str]:
    """A name for each number of a point with a `Memory`."""
    action_names = ["action"] if actions == 1 else [f"action[{index}]" for index in range(actions)]
    block = [(name, 0) for name in names] + [(name, 1) for name in action_names]
    return [f"{name}.lag{lag + age}" if lag + age else name for age in range(depth) for name, lag in block]
