"""Keeping a plant near what its baseline would do, while an agent learns on it.

The baseline takes over whenever the plant leaves the range in which good rounds have stayed: the Simplex
architecture (Sha 2001).
"""

import math

import numpy as np

from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.rounds import TUNING


def empty_range(readings: int) -> np.ndarray:
    """(2, readings): the least and the greatest of no points."""
    return np.tile([[math.inf], [-math.inf]], readings)


def widen(known: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    """Make a range take in another, in place."""
    np.minimum(known[0], low, out=known[0])
    np.maximum(known[1], high, out=known[1])


def is_within(envelope: np.ndarray, readings: np.ndarray) -> bool:
    """Whether readings lie in the range of good rounds, or near it. Before the first round, all do."""
    low, high = envelope
    if low[0] > high[0]:
        return True
    margin = TUNING.margin * (high - low)
    return bool(((readings >= low - margin) & (readings <= high + margin)).all())


def perturbed(
    advice: np.ndarray, actions: Actions, mask: np.ndarray, exploration: float, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """An action to practise with, and whether it still demonstrates the baseline's.

    A real action gets Gaussian noise. Among levels, it is now and then the next one or, without order, any.
    """
    if not isinstance(actions, Levels):
        deviation = TUNING.noise * exploration * (actions.high - actions.low)
        return actions.nearest(rng.normal(advice, deviation)), True
    if rng.random() >= exploration:
        return advice, True
    action = np.empty(actions.size)
    for head, level in enumerate(actions.choices(advice)):
        others = np.arange(*actions.heads[head : head + 2])
        others = others[mask[others]] if len(mask) else others
        others = others[np.abs(others - level) <= 1] if actions.continuous else others
        action[head] = actions.levels[rng.choice(others)]
    return action, False
