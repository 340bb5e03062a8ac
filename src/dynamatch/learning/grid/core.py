"""The table's state, as the drivers and saved files see it."""

from typing import Any

import numpy as np

from dynamatch.description import Description
from dynamatch.errors import InputError
from dynamatch.jit import pin
from dynamatch.learning.actions import NO_MASK, Levels
from dynamatch.learning.core import Core
from dynamatch.learning.grid import description, files, kernels
from dynamatch.learning.grid.cells import MAX_REFINEMENTS, Grid, possible_cells, refined
from dynamatch.learning.grid.method import STATUS, STREAM, State, release
from dynamatch.learning.grid.policy import GridPolicy
from dynamatch.learning.grid.table import Table, contents, new_table
from dynamatch.learning.policy import Policy
from dynamatch.learning.sensors import Sensors
from dynamatch.storage import MAX_BYTES, Saved

MAX_TABLE_BYTES = MAX_BYTES // 4  # A file holds two tables: the latest and the best.


class GridCore(Core):
    """Values for the visited cells of a grid."""

    name = "grid"
    state: State
    actions: Levels
    latest: GridPolicy

    def __init__(self, sensors: Sensors, actions: Levels, grid: Grid, random: np.ndarray) -> None:
        table = new_table(grid, actions, np.zeros(0, np.uint64), np.zeros((0, len(actions.levels))))
        state = State(table, np.zeros(1, STATUS), *_new_streams(1, actions), random)
        super().__init__(sensors, actions, kernels, state)
        self.status = state.status[0]
        self.latest = GridPolicy(sensors, actions, table)
        self._possible = possible_cells(grid)
        self._most_cells = MAX_TABLE_BYTES // (8 * (1 + len(actions.levels)))

    def trainer(self) -> tuple[Any, ...]:
        """Its steps are too short to be called through a pointer."""
        return kernels.train, self.state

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
            self._use(new_table(table.grid, self.actions, *contents(table), room=capacity - cells))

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

    def visited(self) -> np.ndarray:
        """A table stores no points, so these are the middles of its cells."""
        cells = self.latest.known_cells()
        return (cells.low + cells.high) / 2

    def freeze(self) -> Policy:
        table = self.state.table
        return self.latest.with_data(new_table(table.grid, self.actions, *contents(table)))

    def describe(self, policy: Policy, subject: str | None, summary: list[str]) -> Description:
        return description.describe(policy, subject, summary)

    def contents(self, best: Policy | None) -> dict[str, Any]:
        state = self.state
        if len(state.streams) > 1:  # The streams of a vector env end with its run.
            records, choices = _new_streams(1, self.actions)
            state = state._replace(streams=records, choices=choices)
        return files.state_contents(state) | (files.table_arrays("best", best.data) if best else {})

    def restore(self, saved: Saved, with_best: bool) -> Policy | None:
        self._use(files.read_table(saved, "latest", self.sensors.size, self.actions))
        files.restore_progress(saved, self.state, self.actions)
        if not with_best:
            return None
        return self.latest.with_data(files.read_table(saved, "best", self.sensors.size, self.actions))

    def _use(self, table: Table) -> None:
        if table.grid is not self.state.table.grid:
            self._possible = table.size.item() + possible_cells(table.grid)
        self.state = self.state._replace(table=table)
        self.latest.data = pin(table, like=self.latest.data)

    def _release(self) -> None:
        for stream in range(len(self.state.streams)):
            release(self.state, stream, NO_MASK)


def _new_streams(count: int, actions: Levels) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(count, STREAM), np.tile(actions.heads[:-1].astype(np.uint16), (count, 2, 1))
