"""The default learner in a saved file. Every number that a kernel uses as an index is checked."""

import numpy as np

from dynamatch.learning.adaptive.holding import LONGEST_HOLD, PROBES
from dynamatch.learning.adaptive.state import (
    MEASURING,
    MEMORY,
    RATING,
    SCORING,
    SPLITTING,
    State,
    new_streams,
)
from dynamatch.learning.adaptive.values import Values
from dynamatch.partition.trees import restore_partition
from dynamatch.storage import Saved, require

_MAX_COUNT = 2**53


def value_arrays(name: str, values: Values, used: int | None = None) -> dict[str, np.ndarray]:
    """A Q-function. Only cells have rows, in the order of their nodes."""
    nodes = values.nodes[:used]
    cells = values.table[np.flatnonzero(nodes["child"] == 0)]
    return {f"{name}_nodes": nodes, f"{name}_cells": cells, f"{name}_offset": values.offset}


def read_values(saved: Saved, name: str, state: State) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes, table and offset that `value_arrays` gave."""
    nodes = restore_partition(saved, f"{name}_nodes", len(state.senses), len(state.values.cells)).nodes
    require(len(nodes) <= len(state.values.nodes), f"{name}_nodes is too long")
    cells, row = np.flatnonzero(nodes["child"] == 0), state.values.table.shape[1]
    table = np.zeros((len(nodes), row))
    table[cells] = saved.array(f"{name}_cells", np.float64, (len(cells), row))
    require(np.isfinite(table).all(), f"{name}_cells is not finite")
    return nodes, table, saved.array(f"{name}_offset", np.float64, (1,))


def _used(state: State) -> dict[str, np.ndarray]:
    """Views of the arrays that a file holds as they are, cut to the part in use."""
    status, memory, streams = state.status[0], state.memory, state.streams
    nodes, stored = state.size[0], min(status["entries"], MEMORY)
    return {
        "steps": state.steps[:nodes],
        "tallies": state.tallies[:nodes],
        "senses": state.senses,
        "contenders": state.contenders[: status["contenders"]],
        "entries": memory.entries[:stored],
        "points": memory.points[:stored, : len(state.senses)],
        "choices": memory.choices[:stored],
        "stream": streams.records,
        "stream_point": streams.points,
        "stream_choices": streams.choices,
        "random": state.random,
    }


def state_arrays(state: State) -> dict[str, np.ndarray]:
    """All that is needed to carry on exactly. A vector env's streams end with its run, so are left out."""
    if len(state.streams.records) > 1:
        state = state._replace(streams=new_streams(1, len(state.senses), len(state.values.heads) - 1))
    return {"status": state.status, **value_arrays("latest", state.values, state.size[0]), **_used(state)}


def restore_state(saved: Saved, state: State) -> None:
    """Fill a new state from a file."""
    nodes, table, state.values.offset[:] = read_values(saved, "latest", state)
    state.values.nodes[: len(nodes)], state.values.table[: len(nodes)], state.size[0] = (
        nodes,
        table,
        len(nodes),
    )
    state.status[:] = saved.array("status", state.status.dtype, (1,))
    _check_status(state)
    for name, view in _used(state).items():
        view[:] = saved.array(name, view.dtype, view.shape)
    used = _used(state)
    entries, stream, heads = used["entries"], used["stream"][0], state.values.heads
    require((used["choices"] < heads[-1]).all(), "its memory holds an unknown action")
    require(_within(used["stream_choices"], 0, heads[-1] - 1), "it is holding an unknown action")
    require(_within(entries["previous"], -1, state.status[0]["entries"] - 1), "its memory is not in order")
    require(_within(stream["latest"], -1, state.status[0]["entries"] - 1), "its memory is not in order")
    require(_within(stream["steps"], 0, LONGEST_HOLD), "it is holding an action for too long")
    require(_within(used["contenders"]["cell"], 0, len(nodes) - 1), "it is splitting an unknown cell")
    require(
        _within(used["contenders"]["sensor"], 0, len(state.senses) - 1),
        "it is splitting an unknown sensor",
    )
    require(np.isfinite(used["points"]).all(), "its memory is not finite")
    # Cells are not saved. An entry that knows only the roots finds its cells when it is next replayed.
    entries["nodes"] = 0
    state.memory.cells[: len(entries)] = np.arange(len(state.values.cells))


def _check_status(state: State) -> None:
    status, nodes = state.status[0], state.size[0]
    counts = ("steps", "entries", "episodes", "probe_start", "progress", "quota", "samples", "surveys", "age")
    limits = dict.fromkeys(counts, (0, _MAX_COUNT)) | {
        "owed": (-MEMORY, 0),
        "exploration": (0, 1),
        "guidance": (0, 1),
        "time_constant": (1e-300, 1e300),
        "hold": (1, LONGEST_HOLD),
        "max_hold": (1, _MAX_COUNT),
        "longest_burst": (1, MEMORY),
        "probes": (0, PROBES),
        "phase": (0, SPLITTING),
        "contenders": (0, status["progress"] if status["phase"] == RATING else nodes),
    }
    if status["phase"] not in (MEASURING, SCORING):
        most = status["contenders"] if status["phase"] == SPLITTING else nodes
        limits |= {"quota": (0, most), "progress": (0, status["quota"])}
    if status["phase"] == SCORING:
        limits["contenders"] = (0, 0)
    for name, (least, greatest) in limits.items():
        require(_within(status[name], least, greatest), f"its {name} is {status[name]}, which is impossible")


def _within(numbers: np.ndarray, least: float, greatest: float) -> bool:
    return bool(((numbers >= least) & (numbers <= greatest)).all())
