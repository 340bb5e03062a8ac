"""A perceptron with two hidden layers and a linear path from input to output, and its gradient.

A batch is a matrix with a row for each feature and a column for each sample, so that one operation on a row
serves the whole batch. The first row of any input is all ones, and the weights on it are the biases.
"""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.jit import routine, rows
from dynamatch.jit.rows import WIDTH, Row, load, store

NORM_EPSILON = 1e-6


class Layers(NamedTuple):
    """Weights, or something of their shape. All are views of the first."""

    flat: np.ndarray  # A matrix.
    first: np.ndarray  # (1 + inputs, WIDTH)
    second: np.ndarray  # (1 + WIDTH, WIDTH), with the biases last.
    head: np.ndarray  # (outputs, WIDTH)
    skip: np.ndarray  # (outputs, 1 + inputs), or (outputs, 1) for biases alone.


class Hidden(NamedTuple):
    """A hidden layer's part in a pass."""

    sums: np.ndarray  # (WIDTH, batch)
    scale: np.ndarray  # (1, batch): 1 over the root mean square of the sums.
    units: np.ndarray  # (WIDTH + 1, batch), with ones last.


class Pass(NamedTuple):
    """What `forward` leaves for `backward`, and the room that it works in."""

    first: Hidden
    second: Hidden
    outputs: np.ndarray  # (outputs, batch)
    slopes: np.ndarray  # (outputs, batch): of the loss, by each output. The caller fills it.
    spare: np.ndarray  # (WIDTH, WIDTH)


def new_layers(inputs: int, outputs: int, skips: bool) -> Layers:
    """Layers of zeros."""
    direct = 1 + inputs * skips
    ends = np.cumsum([1 + inputs, 1 + WIDTH, outputs])
    flat = rows.zeros(ends[-1] + math.ceil(outputs * direct / WIDTH))
    first, second, head, rest = np.split(flat, ends)
    return Layers(flat, first, second, head, rest.ravel()[: outputs * direct].reshape(outputs, direct))


def copy_layers(layers: Layers) -> Layers:
    """Layers with the same numbers."""
    copy = new_layers(len(layers.first) - 1, len(layers.head), layers.skip.shape[1] > 1)
    copy.flat[:] = layers.flat
    return copy


def new_pass(outputs: int, spare: np.ndarray) -> Pass:
    """Room for one batch. Passes may share their `spare` matrix."""
    first, second = (Hidden(rows.zeros(WIDTH), rows.zeros(1), rows.zeros(WIDTH + 1)) for _ in range(2))
    first.units[WIDTH] = 1.0
    return Pass(first, second, rows.zeros(outputs), rows.zeros(outputs), spare)


@routine
def _activate(hidden: Hidden, normalised: bool) -> None:
    """ReLU after RMS normalisation (Zhang and Sennrich 2019), which keeps a critic from extrapolating."""
    sums, units, scale = hidden.sums, hidden.units, rows.spread(1.0)
    if normalised:
        squares = rows.spread(0.0)
        for unit in range(WIDTH):
            squares = squares + load(sums, unit) * load(sums, unit)
        scale = 1.0 / rows.sqrt(squares * (1.0 / WIDTH) + NORM_EPSILON)
    store(hidden.scale, 0, scale)
    for unit in range(WIDTH):
        store(units, unit, rows.maximum(load(sums, unit), 0.0) * scale)


@routine
def _deactivate(hidden: Hidden, slopes: np.ndarray, normalised: bool) -> None:
    """Replace the sums by the loss's slopes in them, given its `slopes` in the units."""
    sums, units, scale, shared = hidden.sums, hidden.units, load(hidden.scale, 0), rows.spread(0.0)
    if normalised:
        for unit in range(WIDTH):
            shared = shared + load(slopes, unit) * load(units, unit)
        shared = shared * scale * (1.0 / WIDTH)
    for unit in range(WIDTH):
        before = load(sums, unit)
        store(sums, unit, (rows.where_positive(before, load(slopes, unit)) - shared * before) * scale)


@routine(inline=False)
def forward(layers: Layers, inputs: np.ndarray, run: Pass, normalised: bool) -> None:
    """Fill `run.outputs`. Rows of `inputs` beyond those that the layers take are ignored."""
    rows.multiply(run.first.sums, layers.first.T, inputs)
    _activate(run.first, normalised)
    rows.multiply(run.second.sums, layers.second.T, run.first.units)
    _activate(run.second, normalised)
    rows.multiply(run.outputs, layers.head, run.second.units)
    rows.add_product(run.outputs, layers.skip, inputs)


@routine(inline=False)
def backward(layers: Layers, run: Pass, normalised: bool) -> None:
    """Carry `run.slopes` back, leaving the loss's slopes in each layer's sums in their place."""
    rows.multiply(run.spare, layers.head.T, run.slopes)
    _deactivate(run.second, run.spare, normalised)
    rows.multiply(run.spare, layers.second[:WIDTH], run.second.sums)
    _deactivate(run.first, run.spare, normalised)


@routine(inline=False)
def add_gradient(gradient: Layers, inputs: np.ndarray, run: Pass) -> None:
    """After `backward`, add the loss's slope in each weight, summed over the batch."""
    rows.transpose(run.spare, run.first.sums)
    rows.add_product(gradient.first, inputs[: len(gradient.first)], run.spare)
    rows.transpose(run.spare, run.second.sums)
    rows.add_product(gradient.second, run.first.units, run.spare)
    rows.transpose(run.spare, run.second.units)
    rows.add_product(gradient.head, run.slopes, run.spare)
    skip = gradient.skip
    for output in range(len(skip)):
        slope = load(run.slopes, output)
        for feature in range(skip.shape[1]):
            skip[output, feature] += rows.total(slope * load(inputs, feature))


@routine
def _units(sums: Row, normalised: bool) -> Row:
    scale = 1.0 / math.sqrt(rows.total(sums * sums) / WIDTH + NORM_EPSILON) if normalised else 1.0
    return rows.maximum(sums, 0.0) * scale


@routine(inline=False)
def evaluate(
    layers: Layers, inputs: np.ndarray, spare: np.ndarray, outputs: np.ndarray, normalised: bool
) -> None:
    """`forward` for one sample, whose `inputs` and `outputs` are vectors. `spare` is a matrix of one row."""
    sums = rows.spread(0.0)
    for feature in range(len(layers.first)):
        sums = sums + inputs[feature] * load(layers.first, feature)
    store(spare, 0, _units(sums, normalised))
    sums = load(layers.second, WIDTH)
    for unit in range(WIDTH):
        sums = sums + spare[0, unit] * load(layers.second, unit)
    units = _units(sums, normalised)
    for output in range(len(layers.head)):
        result = rows.total(units * load(layers.head, output))
        for feature in range(layers.skip.shape[1]):
            result += layers.skip[output, feature] * inputs[feature]
        outputs[output] = result
