"""Whether one observation holds all that matters: a Granger test of the Markov property, on held-out steps.

Each change of a sensor is predicted from the present point and action, by ridge regression on random Fourier
features (Rahimi and Recht 2007), and then with earlier points and actions as well.
"""

from typing import NamedTuple

import numpy as np

from dynamatch.learning.experience.buffer import CAPACITY, Buffer, oldest


class _Tuning(NamedTuple):
    depths: tuple[int, ...] = (2, 4, 8)
    samples: int = 4000
    samples_a_regressor: int = 5
    waves: int = 96
    products: int = 200
    ridge: float = 1e-4
    block: int = 25  # Neighbours in time are alike, so blocks of steps are held out,
    held_out: int = 4  # one in this many.
    reach: float = 4.0  # In deviations, so that a few jumps or impacts do not decide.
    least_gain: float = 0.1  # The share of a change's variance that the past must explain,
    least_ratio: float = 0.6  # and of what the present leaves unexplained.
    enough: float = 0.97  # Of the best gain, for the depth that is suggested.


TUNING = _Tuning()


def useful_history(buffer: Buffer) -> int | None:
    """How many observations would clearly predict the next better than one does. None if one will do."""
    chains = _chains(buffer, max(TUNING.depths))
    sensors, actions = len(buffer.signals), buffer.actions.shape[1]
    regressors = TUNING.waves + max(TUNING.depths) * (sensors + actions)
    if buffer.status[0]["tabular"] or len(chains) < TUNING.samples_a_regressor * regressors:
        return None
    points = buffer.points[chains, :sensors]
    steps = _standardised(np.concatenate([points[:, 1:], buffer.actions[chains[:, :-1]]], axis=2))
    changes = _standardised(points[:, 0] - points[:, 1])
    features = _features(steps[:, 0])
    present, *deeper = (
        _unexplained(np.hstack([features, steps[:, :depth].reshape(len(steps), -1)]), changes)
        for depth in (1, *TUNING.depths)
    )
    present = np.minimum(present, _unexplained(steps[:, 0], changes))  # The features may only overfit.
    gains = present - np.array(deeper)
    gains = np.where(gains >= np.maximum(TUNING.least_gain, TUNING.least_ratio * present), gains, 0.0).sum(
        axis=1
    )
    if not gains.any():
        return None
    return TUNING.depths[np.argmax(gains >= TUNING.enough * gains.max())]


def _chains(buffer: Buffer, depth: int) -> np.ndarray:
    """(n, depth + 1) slots: some of the newest entries, each followed by those before it in its episode."""
    first, count = oldest(buffer), buffer.status[0]["entries"]
    numbers = np.arange(max(first, count - 2 * TUNING.samples), count)[:, None]
    for _ in range(depth):
        entries = buffer.entries[numbers[:, -1] % CAPACITY]
        linked = (entries["steps"] > 0) & (entries["previous"] >= first) & ~entries["terminated"]
        numbers = np.column_stack([numbers, entries["previous"]])[linked]
    return numbers[-TUNING.samples :] % CAPACITY


def _features(values: np.ndarray) -> np.ndarray:
    """Waves, and products of pairs, which is how angles and speeds combine."""
    rng, size = np.random.default_rng(0), values.shape[1]
    waves = rng.normal(size=(size, TUNING.waves)) / np.sqrt(size)
    pairs = rng.permutation(np.column_stack(np.triu_indices(size)))[: TUNING.products]
    phases = rng.uniform(0, 2 * np.pi, TUNING.waves)
    return np.hstack([np.cos(values @ waves + phases), values[:, pairs[:, 0]] * values[:, pairs[:, 1]]])


def _standardised(values: np.ndarray) -> np.ndarray:
    deviations = values.std(axis=0)
    scores = (values - values.mean(axis=0)) / np.where(deviations > 0, deviations, np.inf)
    return scores.clip(-TUNING.reach, TUNING.reach)


def _unexplained(regressors: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each target's held-out squared error, as a share of its variance, and 1 at most."""
    held = np.arange(len(targets)) // TUNING.block % TUNING.held_out == 0
    known = np.column_stack([np.ones(len(targets)), regressors])
    gram = known[~held].T @ known[~held] + TUNING.ridge * len(targets) * np.eye(known.shape[1])
    errors = known[held] @ np.linalg.solve(gram, known[~held].T @ targets[~held]) - targets[held]
    return np.minimum(1.0, (errors**2).mean(axis=0) / np.maximum(targets[held].var(axis=0), 1e-12))
