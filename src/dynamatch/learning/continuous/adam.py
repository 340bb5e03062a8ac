"""A network in training: Adam (Kingma and Ba 2015) and a Polyak average, in one pass over it."""

import math
from typing import Any, NamedTuple

import numpy as np

from dynamatch.jit import routine, rows
from dynamatch.jit.rows import WIDTH, load, store
from dynamatch.learning.continuous.network import Layers, copy_layers, new_layers

_EPSILON = 1e-8
_NUDGE = 1e-15  # Without it, the moments of an unused weight decay to subnormal numbers, which are slow.


class Network(NamedTuple):
    """Weights, and what trains them."""

    weights: Layers
    average: Layers
    gradient: Layers  # Zero between updates.
    mean: Layers  # Of the gradient.
    square: Layers
    steps: np.ndarray  # (1,) int64


def new_network(inputs: int, outputs: int, skips: bool, generator: np.random.RandomState) -> Network:
    """A network whose output is 0. Hidden weights are uniform within 1 over the root of their fan-in."""
    weights, gradient, mean, square = (new_layers(inputs, outputs, skips) for _ in range(4))
    for layer in weights.first, weights.second:
        layer[:] = generator.uniform(-1, 1, (len(layer), WIDTH)) / math.sqrt(len(layer))
    return Network(weights, copy_layers(weights), gradient, mean, square, np.zeros(1, np.int64))


@routine(inline=False)
def descend(network: Network, rate: float, averaging: float, tuning: Any) -> None:
    """Take one step down the gradient, and clear it."""
    network.steps[0] += 1
    steps, momentum, square_momentum = float(network.steps[0]), tuning["momentum"], tuning["square_momentum"]
    unbiased = rate * math.sqrt(1.0 - square_momentum**steps) / (1.0 - momentum**steps)
    weights, averages, gradients = network.weights.flat, network.average.flat, network.gradient.flat
    means, squares = network.mean.flat, network.square.flat
    for row in range(len(weights)):
        gradient = load(gradients, row) + _NUDGE
        mean = momentum * load(means, row) + (1.0 - momentum) * gradient
        square = square_momentum * load(squares, row) + (1.0 - square_momentum) * gradient * gradient
        weight = load(weights, row) - unbiased * mean / (rows.sqrt(square) + _EPSILON)
        store(gradients, row, 0.0)
        store(means, row, mean)
        store(squares, row, square)
        store(weights, row, weight)
        store(averages, row, load(averages, row) + averaging * (weight - load(averages, row)))
