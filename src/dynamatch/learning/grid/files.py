"""The table in a saved file. Every number that a kernel uses as an index is checked on the way in."""

import numpy as np

from dynamatch.learning.grid.cells import AXIS, MAX_DIVISIONS, MAX_REFINEMENTS, Grid
from dynamatch.learning.grid.method import State
from dynamatch.learning.grid.table import BLANK, Table, contents, new_table
from dynamatch.storage import Saved, require

MAX_COUNT = 2**53
_LIMITS = {
    "steps": (0, MAX_COUNT),
    "time_constant": (5e-324, np.finfo(np.float64).max),
    "discount": (0, 1),
    "learning_rate": (0, 1),
    "exploration": (0, 1),
    "max_hold": (1, MAX_COUNT),
}


def table_arrays(name: str, table: Table) -> dict[str, np.ndarray]:
    """A table's refinements and visited cells. The best policy may date from before a refinement."""
    keys, values = contents(table)
    parts = {"regions": table.grid.regions, "inherits": table.grid.inherits, "keys": keys, "values": values}
    return {f"{name}_{part}": array for part, array in parts.items()}


def state_arrays(state: State) -> dict[str, np.ndarray]:
    """All that is needed to carry on exactly."""
    return {"axes": state.table.grid.axes, **table_arrays("latest", state.table), **_progress(state)}


def read_grid(saved: Saved, name: str, sensors: int) -> Grid:
    """The grid of the table that `table_arrays` gave."""
    axes = saved.array("axes", AXIS, (sensors,))
    regions = saved.array(f"{name}_regions", np.float64, (None, 2, sensors))
    require(np.isfinite(axes["low"]).all() and np.isfinite(axes["scale"]).all(), "its grid is not finite")
    sound = (axes["scale"] > 0) & (axes["top"] > 0) & (axes["top"] < MAX_DIVISIONS)
    require(sound.all(), "its divisions are impossible")
    require(len(regions) <= MAX_REFINEMENTS, f"{name}_regions is too long")
    require(((regions >= 0) & (regions <= axes["top"])).all(), f"{name}_regions reaches outside the grid")
    return Grid(axes, regions, saved.array(f"{name}_inherits", np.bool_, (len(regions),)))


def read_table(saved: Saved, name: str, like: Table) -> Table:
    """The table that `table_arrays` gave."""
    keys = saved.array(f"{name}_keys", np.uint64, (None,))
    values = saved.array(f"{name}_values", np.float64, (len(keys), like.values.shape[1]))
    require(np.isfinite(values).all(), f"{name}_values is not finite")
    require(np.diff(np.sort(keys)).all(), f"{name}_keys names a cell twice")
    return new_table(read_grid(saved, name, len(like.grid.axes)), like.heads, keys, values)


def restore_progress(saved: Saved, state: State) -> None:
    """Fill in a state whose table has been read."""
    for name, view in _progress(state).items():
        view[:] = saved.array(name, view.dtype, view.shape)
    status, span, table = state.status[0], state.streams[0], state.table
    for name, (least, greatest) in _LIMITS.items():
        require(least <= status[name] <= greatest, f"its {name} is {status[name]}, which is impossible")
    require((state.choices < table.heads[-1]).all(), "it holds an unknown action")
    require(span["row"] < table.size[0], "it is in an unknown cell")
    longest = 0 if span["row"] == BLANK else status["max_hold"]
    require(0 <= span["steps"] <= longest, "it is holding an action for too long")
    require(np.isfinite(span.tolist()).all(), "the action that it holds has earned no finite reward")


def _progress(state: State) -> dict[str, np.ndarray]:
    return {"status": state.status, "stream": state.streams, "choices": state.choices, "random": state.random}
