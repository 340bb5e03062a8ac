"""Q-values for the cells that have been visited, in a hash table.

A cell gets its row on its first visit, as a copy of its nearest ancestor's. A cell that has been halved is
never updated again, so that is the same as copying to all of its children at once.
"""

from typing import NamedTuple

import numpy as np

from dynamatch.jit import kernel, routine
from dynamatch.learning.actions import Levels, allows
from dynamatch.learning.grid.cells import Grid, key_at, lineage

BLANK = 0  # The row of zeros that stands for every cell with no values of its own or to inherit.
FORBIDDEN = -1e30  # The value of an action that a mask has always ruled out in a cell.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


class Table(NamedTuple):
    """Rows are in the order of their first visits."""

    grid: Grid
    heads: np.ndarray  # See `Levels`. Indices are unsigned, which spares Numba's check for negative ones.
    levels: np.ndarray
    keys: np.ndarray  # (capacity,) uint64
    values: np.ndarray  # (capacity, levels)
    size: np.ndarray  # (1,) int64: the rows in use, with the blank one.
    slots: np.ndarray  # uint32 rows, by open addressing. Its length is a power of two, and most are free.


def new_table(grid: Grid, actions: Levels, keys: np.ndarray, values: np.ndarray, room: int = 0) -> Table:
    """A table with a copy of these cells, and room for more."""
    size = 1 + len(keys)
    table = Table(
        grid,
        actions.heads.astype(np.uint32),
        actions.levels,
        np.zeros(size + room, np.uint64),
        np.zeros((size + room, len(actions.levels))),
        np.array([size], np.int64),
        np.zeros(4 << (size + room).bit_length(), np.uint32),
    )
    table.keys[1:size], table.values[1:size] = keys, values
    _index(table)
    return table


def contents(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Views of the keys and values of the visited cells."""
    return table.keys[1 : table.size[0]], table.values[1 : table.size[0]]


@kernel
def _index(table: Table) -> None:
    for row in range(1, table.size[0]):
        table.slots[_slot(table, table.keys[row])] = row


@routine
def _slot(table: Table, key: np.uint64) -> np.uint64:
    """The slot that holds a key's row, or else the free one where it belongs."""
    mask = np.uint64(len(table.slots) - 1)
    slot = (key * _SCATTER) >> np.uint64(32) & mask
    while table.slots[slot] != BLANK and table.keys[table.slots[slot]] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@routine
def find(table: Table, point: np.ndarray) -> int:
    """The row whose values apply at `point`: its cell's, or else an ancestor's, or else the blank one."""
    depth, eldest = lineage(table.grid, point)
    row = BLANK
    while row == BLANK and depth >= eldest:
        row = int(table.slots[_slot(table, key_at(table.grid, point, depth))])
        depth -= 1
    return row


@routine
def visit(table: Table, point: np.ndarray, key: np.uint64) -> int:
    """The row of the cell with this key, which holds `point`. The caller has made room for a new one."""
    slot = _slot(table, key)
    if table.slots[slot] == BLANK:
        ancestor, row = find(table, point), table.size[0]
        for level in range(table.values.shape[1]):
            table.values[row, level] = table.values[ancestor, level]
        table.keys[row], table.slots[slot] = key, row
        table.size[0] += 1
    return int(table.slots[slot])


@routine
def best_level(table: Table, row: int, head: int, mask: np.ndarray) -> tuple[int, float]:
    """The first of a head's allowed levels with the highest value, and that value."""
    best = level = table.heads[head]
    highest = -np.inf
    while level < table.heads[head + 1]:
        value = table.values[row, level] if allows(mask, level) else -np.inf
        best = level if value > highest else best
        highest = max(highest, value)
        level = np.uint32(level + 1)
    return best, highest


@routine
def value_of(table: Table, row: int, heads: int, mask: np.ndarray) -> float:
    """max Q. Each head makes its own estimate of the return, so they are averaged."""
    total = 0.0
    for head in range(heads):
        highest = best_level(table, row, head, mask)[1]
        if len(mask) > 0 and highest == -np.inf:  # The mask is not known.
            highest = best_level(table, row, head, mask[:0])[1]
        total += highest if highest != FORBIDDEN else 0.0
    return total / heads


@routine
def greedy(table: Table, point: np.ndarray, mask: np.ndarray, action: np.ndarray) -> float:
    """Fill `action` with the best, and return its value."""
    row = find(table, point)
    for head in range(len(action)):
        action[head] = table.levels[best_level(table, row, head, mask)[0]]
    return value_of(table, row, len(action), mask)
