"""The tree learner in a saved file. Every number that a kernel uses as an index is checked."""

from typing import Any

import numpy as np

from dynamatch.errors import finite_number
from dynamatch.learning import schema
from dynamatch.learning.actions import Levels
from dynamatch.learning.adaptive.state import MEASURING, RATING, SCORING, SPLITTING, State
from dynamatch.learning.adaptive.values import Values, parts_of
from dynamatch.learning.experience.buffer import CAPACITY, stored
from dynamatch.learning.experience.files import buffer_contents, restore_buffer
from dynamatch.learning.schema import Column, count, within
from dynamatch.partition.trees import node_arrays, read_nodes
from dynamatch.storage import Saved, require

_STATUS = {
    "pending_updates": Column("pending", -CAPACITY, 0),
    "typical_error": Column("typical_error", 0),
    "typical_reward": Column("typical_reward", 0),
    "phase": Column("phase", 0, SPLITTING),
    "progress": count("progress"),
    "quota": count("quota"),
    "samples": count("samples"),
    "contenders": count("contenders"),
    "surveys": count("surveys"),
    "next_survey": count("next_survey"),
}
_ANOVAS = {"muted_counts": Column("counts"), "muted_sums": Column("sums"), "muted_squares": Column("squares")}
_CONTENDERS = {
    "contender_scores": Column("score"),
    "contender_cells": count("cell"),
    "contender_sensors": count("sensor"),
}
_PARTS = ("means", "scales", "coefficients")


def value_contents(name: str, values: Values, sensors: int, used: int | None = None) -> dict[str, Any]:
    """A Q-function. Only cells have values, in the order of their nodes."""
    nodes = values.nodes[:used]
    parts = parts_of(values.table[np.flatnonzero(nodes["child"] == 0)], sensors, len(values.levels))
    named = {f"{name}_{part}": array for part, array in zip(_PARTS, parts, strict=True)}
    return {**node_arrays(name, nodes), **named, f"{name}_offset": values.offset.item()}


def read_values(saved: Saved, name: str, state: State) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes, table and offset that `value_contents` gave."""
    values, sensors = state.values, len(state.anovas)
    nodes = read_nodes(saved, name, sensors, len(values.cells))
    require(len(nodes) <= len(values.nodes), f"its {name} trees are too large")
    table, cells = np.zeros((len(nodes), values.table.shape[1])), np.flatnonzero(nodes["child"] == 0)
    for part, view in zip(_PARTS, parts_of(table, sensors, len(values.levels)), strict=True):
        view[cells] = saved.array(f"{name}_{part}", np.float64, (len(cells), *view.shape[1:]))
    require(np.isfinite(table).all(), f"its {name} values are not finite")
    return nodes, table, np.array([finite_number(f"its {name}_offset", saved.fields[f"{name}_offset"])])


def _arrays(state: State) -> dict[str, np.ndarray]:
    nodes = state.size[0]
    return {
        "node_steps": state.steps[:nodes],
        "node_tallies": state.tallies[:nodes],
        "replay_fresh": state.lookup.fresh[: stored(state.buffer)],
        "random": state.random,
    }


def state_contents(state: State) -> dict[str, Any]:
    """All that is needed to carry on exactly."""
    return {
        "survey": schema.write_record(state.status, _STATUS),
        **value_contents("latest", state.values, len(state.anovas), state.size[0]),
        **schema.write_columns(state.anovas, _ANOVAS),
        **schema.write_columns(state.contenders[: state.status[0]["contenders"]], _CONTENDERS),
        **buffer_contents(state.buffer),
        **_arrays(state),
    }


def restore_state(saved: Saved, state: State, actions: Levels) -> None:
    """Fill a new state from a file."""
    nodes, table, state.values.offset[:] = read_values(saved, "latest", state)
    state.size[0] = size = len(nodes)
    state.values.nodes[:size], state.values.table[:size] = nodes, table
    restore_buffer(saved, state.buffer, actions.low, actions.high)
    schema.read_record(saved.fields["survey"], state.status, _STATUS)
    _check_survey(state.status[0], size)
    contenders = state.contenders[: state.status[0]["contenders"]]
    schema.read_columns(saved, contenders, _CONTENDERS)
    known = within(contenders["cell"], 0, size - 1) and within(contenders["sensor"], 0, len(state.anovas) - 1)
    require(known, "it is splitting an unknown cell or sensor")
    schema.read_columns(saved, state.anovas, _ANOVAS)
    for name, view in _arrays(state).items():
        view[:] = saved.array(name, view.dtype, view.shape)
    used = stored(state.buffer)
    state.lookup.choices[:used] = actions.choices(state.buffer.actions[:used])
    # An entry that knows only the roots finds its cells when it is next replayed.
    state.lookup.cells[:used] = np.arange(len(state.values.cells))


def _check_survey(status: Any, nodes: int) -> None:
    phase = status["phase"]
    sound = status["contenders"] <= {SCORING: 0, RATING: min(nodes, status["progress"])}.get(phase, nodes)
    if phase not in (MEASURING, SCORING):
        sound &= (
            status["progress"] <= status["quota"] <= (status["contenders"] if phase == SPLITTING else nodes)
        )
    require(sound, "its survey is impossible")
