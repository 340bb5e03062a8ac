"""Q-learning with Boltzmann choice, from section 4.2 of Ogawa, Sakaguchi, Namiki and Ishikawa.

The table `values` is (options, options) float64, and starts at zero. Its row is the option chosen in
the trial before, and its column is the option chosen now. One trial, counted from 1, is

    fill_probabilities(values[previous], trial, rates, probabilities)
    chosen = draw(probabilities, random)
    update(values[previous], chosen, reward, rates)
"""

import math
from typing import NamedTuple

import numpy as np

from dynamatch.jit import routine
from dynamatch.randomness import uniform


class Rates(NamedTuple):
    """The paper's constants. They suit rewards of about 0.1 to 3: much smaller ones are never told apart."""

    sharpening: float = 0.5  # alpha
    step: float = 0.01  # beta
    discount: float = 0.999  # gamma


@routine
def fill_probabilities(row: np.ndarray, trial: int, rates: Rates, out: np.ndarray) -> None:
    """Eq. 8: each option's chance is proportional to exp(alpha T Q), so choice hardens as trials pass."""
    best = _largest(row)
    total = 0.0
    for option in range(len(row)):
        out[option] = math.exp(rates.sharpening * trial * (row[option] - best))
        total += out[option]
    for option in range(len(row)):
        out[option] /= total


@routine
def draw(probabilities: np.ndarray, random: np.ndarray) -> int:
    """An option drawn by its probability. One whose probability is zero is never drawn."""
    remaining = uniform(random)
    chosen = 0
    for option in range(len(probabilities)):
        if probabilities[option] > 0.0:
            chosen = option
            remaining -= probabilities[option]
            if remaining < 0.0:
                break
    return chosen


@routine
def update(row: np.ndarray, chosen: int, reward: float, rates: Rates) -> None:
    """Eq. 6, with its parentheses as printed."""
    row[chosen] += rates.step * (reward + rates.discount * (_largest(row) - row[chosen]))


@routine
def _largest(row: np.ndarray) -> float:
    largest = row[0]
    for option in range(1, len(row)):
        largest = max(largest, row[option])
    return largest
