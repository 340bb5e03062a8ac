"""The table in a saved file. Every number that a kernel uses as an index is checked on the way in."""

from typing import Any

import numpy as np

from dynamatch.learning import schema
from dynamatch.learning.actions import Levels
from dynamatch.learning.discounting import SPAN_SCHEMA
from dynamatch.learning.grid.cells import AXIS, MAX_DIVISIONS, MAX_REFINEMENTS, Grid
from dynamatch.learning.grid.method import APPLIED, PROPOSED, State
from dynamatch.learning.grid.table import BLANK, Table, contents, new_table
from dynamatch.learning.schema import Column, count
from dynamatch.storage import Saved, require

_STATUS = {
    "steps": count("steps"),
    "time_constant": Column("time_constant", 5e-324, float(np.finfo(np.float64).max)),
    "derives_time_constant": Column("derived"),
    "fixes_discount": Column("fixed"),
    "discount": Column("discount", 0, 1),
    "learning_rate": Column("learning_rate", 0, 1),
    "exploration": Column("exploration", 0, 1),
    "max_hold": count("max_hold", 1),
}
_STREAM = SPAN_SCHEMA | {"key": Column("key"), "row": count("row")}
_AXES = {"axis_lows": Column("low"), "axis_scales": Column("scale"), "axis_tops": Column("top")}


def table_arrays(name: str, table: Table) -> dict[str, np.ndarray]:
    """A table's refinements and visited cells. The best policy may date from before a refinement."""
    keys, values = contents(table)
    parts = {"regions": table.grid.regions, "inherits": table.grid.inherits, "keys": keys, "values": values}
    return {f"{name}_{part}": array for part, array in parts.items()}


def state_contents(state: State) -> dict[str, Any]:
    """All that is needed to carry on exactly."""
    return {
        "method": schema.write_record(state.status, _STATUS),
        "stream": schema.write_record(state.streams, _STREAM),
        "stream_applied": state.table.levels[state.choices[0, APPLIED]],
        "stream_proposed": state.table.levels[state.choices[0, PROPOSED]],
        "random": state.random,
        **schema.write_columns(state.table.grid.axes, _AXES),
        **table_arrays("latest", state.table),
    }


def read_grid(saved: Saved, name: str, sensors: int) -> Grid:
    """The grid of the table that `table_arrays` gave."""
    axes = np.zeros(sensors, AXIS)
    schema.read_columns(saved, axes, _AXES)
    regions = saved.array(f"{name}_regions", np.float64, (None, 2, sensors))
    require(np.isfinite(axes["low"]).all() and np.isfinite(axes["scale"]).all(), "its grid is not finite")
    sound = (axes["scale"] > 0) & (axes["top"] > 0) & (axes["top"] < MAX_DIVISIONS)
    require(sound.all(), "its divisions are impossible")
    require(len(regions) <= MAX_REFINEMENTS, f"{name}_regions is too long")
    require(((regions >= 0) & (regions <= axes["top"])).all(), f"{name}_regions reaches outside the grid")
    return Grid(axes, regions, saved.array(f"{name}_inherits", np.bool_, (len(regions),)))


def read_table(saved: Saved, name: str, sensors: int, actions: Levels) -> Table:
    """The table that `table_arrays` gave."""
    keys = saved.array(f"{name}_keys", np.uint64, (None,))
    values = saved.array(f"{name}_values", np.float64, (len(keys), len(actions.levels)))
    require(np.isfinite(values).all(), f"{name}_values is not finite")
    require(np.diff(np.sort(keys)).all(), f"{name}_keys names a cell twice")
    return new_table(read_grid(saved, name, sensors), actions, keys, values)


def restore_progress(saved: Saved, state: State, actions: Levels) -> None:
    """Fill in a state whose table has been read."""
    schema.read_record(saved.fields["method"], state.status, _STATUS)
    schema.read_record(saved.fields["stream"], state.streams, _STREAM)
    for role, name in (APPLIED, "stream_applied"), (PROPOSED, "stream_proposed"):
        state.choices[0, role] = actions.choices(saved.array(name, np.float64, (actions.size,)))
    state.random[:] = saved.array("random", np.uint64, (1,))
    span = state.streams[0]
    require(span["row"] < state.table.size[0], "it is in an unknown cell")
    longest = 0 if span["row"] == BLANK else state.status[0]["max_hold"]
    require(span["steps"] <= longest, "it is holding an action for too long")
