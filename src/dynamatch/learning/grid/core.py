"""The table's state, as the drivers and saved files see it."""

import numpy as np

from dynamatch.errors import InputError
from dynamatch.learning.actions import Actions
from dynamatch.learning.core import Core
from dynamatch.learning.grid import files, kernels
from dynamatch.learning.grid.cells import MAX_REFINEMENTS, Grid, possible_cells, refined
from dynamatch.learning.grid.method import STATUS, STREAM, State, release
from dynamatch.learning.grid.table import Table, contents, new_table
from dynamatch.learning.policy import Policy
from dynamatch.learning.sensors import Sensors
from dynamatch.storage import MAX_BYTES, Saved

MAX_TABLE_BYTES = MAX_BYTES // 4  # A file holds two tables: the latest and the best.


class GridCore(Core):
    """Values for the visited cells of a grid."""

    state: State

    def __init__(self, sensors: Sensors, actions: Actions, grid: Grid, random: np.ndarray) -> None:
        table = new_table(grid, actions.heads, np.zeros(0, np.uint64), np.zeros((0, len(actions.levels))))
        state = State(table, np.zeros(1, STATUS), *_new_streams(1, actions), random)
        super().__init__(sensors, actions, kernels, state)
        self.status = state.status[0]
        self._latest = Policy(sensors, actions, kernels, table)
        self._possible = possible_cells(grid)
        self._most_cells = MAX_TABLE_BYTES // (8 * (1 + len(actions.levels)))

    def refine(self, region: np.ndarray, inherit: bool) -> None:
        """Halve the cells that overlap a (2, sensors) region."""
        table = self.state.table
        if len(table.grid.regions) >= MAX_REFINEMENTS:
            raise InputError(f"a grid can be refined {MAX_REFINEMENTS:,} times: refine fewer, larger regions")
        self._release()
        self._use(table._replace(grid=refined(table.grid, region, inherit)))

    def reserve(self, steps: int) -> None:
        table, cells = self.state.table, self.cells
        if cells > self._most_cells:
            raise InputError(f"the table is full, at {cells:,} cells: use fewer divisions, or dm.Agent")
        needed = min(cells + 2 * steps, self._possible)  # A step can both start and end in a new cell.
        if needed >= len(table.keys):
            capacity = min(needed + cells + steps, self._possible)
            self._use(new_table(table.grid, table.heads, *contents(table), room=capacity - cells))

    def arrange(self, streams: int, effort: float) -> None:
        if streams != len(self.state.streams):
            self._release()
            records, choices = _new_streams(streams, self.actions)
            self.state = self.state._replace(streams=records, choices=choices)

    @property
    def steps(self) -> int:
        return int(self.status["steps"])

    @property
    def cells(self) -> int:
        return self.state.table.size.item() - 1

    @property
    def time_constant(self) -> float:
        return float(self.status["time_constant"])

    def policy(self, frozen: bool) -> Policy:
        if not frozen:
            return self._latest
        table = self.state.table
        return self._latest.with_data(new_table(table.grid, table.heads, *contents(table)))

    def arrays(self, best: Policy | None) -> dict[str, np.ndarray]:
        state = self.state
        if len(state.streams) > 1:  # The streams of a vector env end with its run.
            records, choices = _new_streams(1, self.actions)
            state = state._replace(streams=records, choices=choices)
        return files.state_arrays(state) | (files.table_arrays("best", best.data) if best else {})

    def restore(self, saved: Saved) -> Policy | None:
        self._use(files.read_table(saved, "latest", self.state.table))
        files.restore_progress(saved, self.state)
        if "best_keys" not in saved.arrays:
            return None
        return self._latest.with_data(files.read_table(saved, "best", self.state.table))

    def _use(self, table: Table) -> None:
        if table.grid is not self.state.table.grid:
            self._possible = table.size.item() + possible_cells(table.grid)
        self.state = self.state._replace(table=table)
        self._latest.data = table

    def _release(self) -> None:
        for stream in range(len(self.state.streams)):
            release(self.state, stream)


def _new_streams(count: int, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(count, STREAM), np.zeros((count, 2, actions.size), np.uint16)
