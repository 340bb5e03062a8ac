"""Q as a sum over trees. Each cell holds, for each action, an affine function of the sensors.

A cell measures the sensors in its own frame, z = clip((x - mean) * scale), so that units, offsets and
bounds never matter. Its row of the table is

    mean[padded sensors], scale[padded sensors], coefficients[1 + sensors, padded levels]

With several action dimensions, Q is the sum of one head for each.
"""

from typing import NamedTuple

import numpy as np

from dynamatch.compiling import routine
from dynamatch.learning.lanes import WIDTH, clip, load, padded, spread, store
from dynamatch.partition.trees import locate

REACH = 2.0  # z is clipped here: bootstrapping from values extrapolated further makes learning diverge.


class Values(NamedTuple):
    """A Q-function, with room to evaluate it."""

    nodes: np.ndarray  # (capacity,) NODE
    table: np.ndarray  # (capacity, row): see above.
    heads: np.ndarray  # (heads + 1,) int64: see `Actions`.
    cells: np.ndarray  # (trees,) uint32: the cells that hold the latest point,
    z: np.ndarray  # (trees, padded sensors): that point in each of their frames,
    q: np.ndarray  # (3, padded levels): and its Q, the first half's share of that, and an update's direction.


def new_values(nodes: np.ndarray, table: np.ndarray, heads: np.ndarray, trees: int, sensors: int) -> Values:
    """Values over these arrays, which are not copied."""
    scratch = np.zeros(trees, np.uint32), np.zeros((trees, padded(sensors))), np.zeros((3, padded(heads[-1])))
    return Values(nodes, table, heads, *scratch)


def row_size(sensors: int, levels: int) -> int:
    """The numbers that one cell holds."""
    return 2 * padded(sensors) + (1 + sensors) * padded(levels)


@routine
def evaluate(values: Values, cells: np.ndarray, point: np.ndarray, sensors: int) -> None:
    """Fill `z` and `q` for a padded point that lies in `cells`. `point` may be the last row of `z`."""
    table, z, q = values.table, values.z, values.q
    trees, width = z.shape
    row, levels = table.shape[1], q.shape[1]
    low, high = spread(-REACH), spread(REACH)
    for block in range(width // WIDTH):
        first = block * WIDTH
        readings = load(point, first)
        for tree in range(trees):
            frame = cells[np.uint64(tree)] * row + first
            scaled = (readings - load(table, frame)) * load(table, frame + width)
            store(z, tree * width + first, clip(scaled, low, high))
    for block in range(levels // WIDTH):
        first = block * WIDTH
        total = half = spread(0.0)
        for tree in range(trees):
            place = cells[np.uint64(tree)] * row + 2 * width + first
            part = load(table, place)
            for sensor in range(sensors):
                place += levels
                part = part + load(table, place) * spread(z[np.uint64(tree), np.uint64(sensor)])
            total = total + part
            if tree == (trees - 1) // 2:
                half = total
        store(q, first, total)
        store(q, levels + first, half)


@routine
def adjust(values: Values, tree: int, cell: int, sensors: int, amount: float, slope_step: float) -> None:
    """Move a cell's function at the point last evaluated, by `amount` times the direction in `q`."""
    table, z, q = values.table, values.z, values.q
    levels = q.shape[1]
    for block in range(levels // WIDTH):
        place = cell * table.shape[1] + 2 * z.shape[1] + block * WIDTH
        change = load(q, 2 * levels + block * WIDTH) * spread(amount)
        store(table, place, load(table, place) + change)
        change = change * spread(slope_step)
        for sensor in range(sensors):
            place += levels
            store(table, place, load(table, place) + change * spread(z[np.uint64(tree), np.uint64(sensor)]))


@routine
def best_level(values: Values, head: int) -> int:
    """The level of a head with the greatest Q at the point last evaluated; the first, in a tie."""
    best = values.heads[head]
    greatest = values.q[0, np.uint64(best)]
    for level in range(best + 1, values.heads[head + 1]):
        value = values.q[0, np.uint64(level)]
        best = level if value > greatest else best
        greatest = max(value, greatest)
    return best


@routine
def find(values: Values, point: np.ndarray, cells: np.ndarray) -> None:
    """Fill `cells` with the cell of each tree that holds `point`."""
    for tree in range(len(cells)):
        cells[tree] = locate(values.nodes, tree, point)


@routine
def choose_in(values: Values, point: np.ndarray, choice: np.ndarray) -> float:
    """Fill `choice` with the best action at a point that lies in `values.cells`, and return its value."""
    staged = values.z[len(values.z) - 1]
    for sensor in range(len(point)):
        staged[sensor] = point[sensor]
    evaluate(values, values.cells, staged, len(point))
    value = 0.0
    for head in range(len(choice)):
        choice[head] = best_level(values, head)
        value += values.q[0, choice[head]]
    return value


@routine
def greedy(values: Values, point: np.ndarray, choice: np.ndarray) -> float:
    """Fill `choice` with the best action at a point, and return its value."""
    find(values, point, values.cells)
    return choose_in(values, point, choice)


@routine
def reframe(values: Values, cell: int, sensor: int, mean: float, deviation: float) -> None:
    """Change how a cell measures one sensor, keeping its function the same within reach."""
    row, width, levels = values.table[cell], values.z.shape[1], values.q.shape[1]
    shift = min(REACH, max(-REACH, (mean - row[sensor]) * row[width + sensor]))
    stretch = row[width + sensor] * deviation
    for level in range(2 * width, 2 * width + levels):
        slope = level + (1 + sensor) * levels
        row[level] += row[slope] * shift
        row[slope] *= min(stretch, REACH)  # Beyond the old reach, the old slope was never tested.
    row[sensor] = mean
    row[width + sensor] = 1.0 / deviation if deviation > 0.0 else 0.0
