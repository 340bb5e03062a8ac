"""Q as a sum over trees. Each cell holds, for each action, an affine function of the sensors.

A cell measures the sensors in its own frame, z = clip((x - mean) * scale), so that units, offsets and
bounds never matter. Its row of the table is

    mean[padded sensors], scale[padded sensors], coefficients[1 + sensors, padded levels]

With several action dimensions, Q is the sum of one head for each.
"""

from typing import Any, NamedTuple

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.jit.lanes import WIDTH, clip, load, padded, spread, store, with_item
from dynamatch.learning.actions import Levels, allows
from dynamatch.partition.trees import locate

REACH = 2.0  # z is clipped here: bootstrapping from values extrapolated further makes learning diverge.


class Values(NamedTuple):
    """A Q-function, with room to evaluate it."""

    nodes: np.ndarray  # (capacity,) NODE
    table: np.ndarray  # (capacity, row): see above.
    offset: np.ndarray  # (1,): added to every value.
    heads: np.ndarray  # (heads + 1,) int64: see `Levels`.
    levels: np.ndarray  # (levels,): the action that each stands for.
    roots: tuple[int, ...]  # One node for each tree.
    amounts: np.ndarray  # (trees,): the size of an update in each.
    cells: np.ndarray  # (trees,) uint32: the cells that hold the latest point,
    z: np.ndarray  # (trees, padded sensors): that point in each of their frames,
    q: np.ndarray  # (3, padded levels): and its Q, the first half's share of that, and an update's direction.


def new_values(
    nodes: np.ndarray, table: np.ndarray, offset: np.ndarray, actions: Levels, trees: int, sensors: int
) -> Values:
    """Values over these arrays, which are not copied."""
    heads, levels = actions.heads, actions.levels
    scratch = np.zeros(trees, np.uint32), np.zeros((trees, padded(sensors))), np.zeros((3, padded(heads[-1])))
    return Values(nodes, table, offset, heads, levels, tuple(range(trees)), np.zeros(trees), *scratch)


def row_size(sensors: int, levels: int) -> int:
    """The numbers that one cell holds."""
    return 2 * padded(sensors) + (1 + sensors) * padded(levels)


def parts_of(rows: np.ndarray, sensors: int, levels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views of n rows' (n, sensors) means and scales and (n, 1 + sensors, levels) coefficients, unpadded."""
    width = padded(sensors)
    coefficients = rows[:, 2 * width :].reshape(len(rows), 1 + sensors, padded(levels))
    return rows[:, :sensors], rows[:, width : width + sensors], coefficients[:, :, :levels]


@routine
def rows_of(values: Values, cells: np.ndarray) -> tuple[int, ...]:
    """Where the cells' rows start in the table. Loops over a tuple are unrolled, and keep it in registers."""
    rows = values.roots
    for tree in range(len(rows)):
        rows = with_item(rows, tree, cells[tree] * values.table.shape[1])
    return rows


@routine
def evaluate(values: Values, rows: tuple[int, ...], point: np.ndarray, sensors: int) -> None:
    """Fill `z` and `q` for a padded point in the cells at `rows`. `point` may be the last row of `z`."""
    table, z, q = values.table, values.z, values.q
    width, levels, half = z.shape[1], q.shape[1], (len(rows) + 1) // 2
    for block in range(width // WIDTH):
        first = block * WIDTH
        readings = load(point, first)
        for tree in range(len(rows)):
            frame = rows[tree] + first
            scaled = (readings - load(table, frame)) * load(table, frame + width)
            store(z, tree * width + first, clip(scaled, spread(-REACH), spread(REACH)))
    for block in range(levels // WIDTH):
        place = 2 * width + block * WIDTH
        first_half = second_half = spread(0.0)
        for tree in range(half):
            first_half = first_half + load(table, rows[tree] + place)
        for tree in range(half, len(rows)):
            second_half = second_half + load(table, rows[tree] + place)
        for sensor in range(sensors):
            place += levels
            first_half = first_half + _slopes(table, z, rows, 0, half, place, sensor)
            second_half = second_half + _slopes(table, z, rows, half, len(rows), place, sensor)
        store(q, block * WIDTH, first_half + second_half)
        store(q, levels + block * WIDTH, first_half)


@routine
def _slopes(
    table: np.ndarray, z: np.ndarray, rows: Any, start: int, stop: int, place: int, sensor: int
) -> Any:
    total = spread(-0.0)
    for tree in range(start, stop):
        total = total + load(table, rows[tree] + place) * spread(z[np.uint64(tree), np.uint64(sensor)])
    return total


@routine
def adjust(values: Values, rows: tuple[int, ...], sensors: int, slope_step: float) -> None:
    """Move each cell's function at the point last evaluated, by its amount times the direction in `q`.

    This uses up `z`.
    """
    table, z, q, amounts = values.table, values.z, values.q, values.amounts
    width, levels = z.shape[1], q.shape[1]
    for block in range(width // WIDTH):
        for tree in range(len(rows)):
            place = tree * width + block * WIDTH
            store(z, place, load(z, place) * spread(slope_step * amounts[tree]))
    for block in range(levels // WIDTH):
        place = 2 * width + block * WIDTH
        direction = load(q, 2 * levels + block * WIDTH)
        for tree in range(len(rows)):
            store(
                table, rows[tree] + place, load(table, rows[tree] + place) + direction * spread(amounts[tree])
            )
        for sensor in range(sensors):
            place += levels
            for tree in range(len(rows)):
                change = direction * spread(z[np.uint64(tree), np.uint64(sensor)])
                store(table, rows[tree] + place, load(table, rows[tree] + place) + change)


@routine
def best_level(values: Values, head: int, mask: np.ndarray) -> int:
    """The allowed level of a head with the greatest Q at the point last evaluated; the first, in a tie."""
    best = values.heads[head]
    while len(mask) > 0 and not mask[best] and best + 1 < values.heads[head + 1]:
        best += 1
    greatest = values.q[0, np.uint64(best)]
    for level in range(best + 1, values.heads[head + 1]):
        value = values.q[0, np.uint64(level)] if allows(mask, level) else greatest
        best = level if value > greatest else best
        greatest = max(value, greatest)
    return best


@routine
def find(values: Values, point: np.ndarray, cells: np.ndarray) -> None:
    """Fill `cells` with the cell of each tree that holds `point`."""
    for tree in range(len(cells)):
        cells[tree] = locate(values.nodes, tree, point)


@routine
def evaluate_at(values: Values, point: np.ndarray) -> None:
    """Fill `q` for a point that lies in `values.cells`."""
    staged = values.z[len(values.z) - 1]
    for sensor in range(len(point)):
        staged[sensor] = point[sensor]
    evaluate(values, rows_of(values, values.cells), staged, len(point))


@inlined
def greedy(values: Values, point: np.ndarray, mask: np.ndarray, action: np.ndarray) -> float:
    """Fill `action` with the best at a point, and return its value."""
    find(values, point, values.cells)
    evaluate_at(values, point)
    value = values.offset[0]
    for head in range(len(action)):
        level = best_level(values, head, mask)
        action[head] = values.levels[level]
        value += values.q[0, level]
    return value


@routine
def reframe(values: Values, cell: int, sensor: int, mean: float, deviation: float, decay: float) -> None:
    """Change how a cell measures one sensor. Within reach, and but for `decay`, its function stays."""
    row, width, levels = values.table[cell], values.z.shape[1], values.q.shape[1]
    shift = min(REACH, max(-REACH, (mean - row[sensor]) * row[width + sensor]))
    # Beyond the old reach, the old slope was never tested.
    stretch = (1.0 - decay) * min(REACH, row[width + sensor] * deviation)
    for level in range(2 * width, 2 * width + levels):
        slope = level + (1 + sensor) * levels
        row[level] += row[slope] * shift
        row[slope] *= stretch
    row[sensor] = mean
    row[width + sensor] = 1.0 / deviation if deviation > 0.0 else 0.0
