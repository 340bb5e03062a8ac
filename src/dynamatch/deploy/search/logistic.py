"""The direction of a test, by logistic regression with backward elimination.

Sensors leave one at a time, by the least Wald statistic. This is the inner loop of every fit, so it runs on
64 points at once, in single precision.
"""

import numpy as np

from dynamatch.deploy.search.tuning import LOGISTIC
from dynamatch.jit import kernel, routine, rows

_SQUARINGS = 5  # exp(x) is taken as (1 + x / 32) ** 32.


def directions(points: np.ndarray, gains: np.ndarray, sizes: range) -> np.ndarray:
    """(k, sensors): weights whose sum rises with the gain, with each of `sizes` sensors, the most first."""
    centres = points.sum(axis=0) / len(points)
    centred = points.T - centres[:, None]
    spreads = np.sqrt(np.einsum("ij,ij->i", centred, centred) / len(points))
    sensors = (spreads > LOGISTIC.flat * np.abs(centres)).nonzero()[0]
    if len(sensors) > LOGISTIC.most_sensors:
        links = np.abs(centred @ gains)[sensors] / spreads[sensors]
        sensors = sensors[np.argsort(-links)[: LOGISTIC.most_sensors]]
    if not len(sensors):
        return np.zeros((0, len(centres)))
    terms, blocks, signs = 1 + len(sensors), -(-len(points) // rows.WIDTH), np.sign(gains)
    design = rows.zeros((terms + 1) * blocks)
    table = design.reshape(terms + 1, -1)[:, : len(points)]
    # Each point is turned so that a positive margin means the right side.
    table[0], table[1:-1] = signs, centred[sensors] * (1 / spreads[sensors, None]) * signs
    table[-1] = gains * signs / (gains @ signs)
    fitted, fewest = np.zeros((terms, terms)), min(sizes[0], len(sensors))
    scratch = np.arange(terms), np.zeros((terms, terms + 1)), rows.zeros(terms * (terms + 1))
    _eliminate(design, fewest, sizes[-1], fitted, *scratch)
    found = np.zeros((min(sizes[-1], len(sensors)) + 1 - fewest, len(centres)))
    found[::-1, sensors] = fitted[fewest : fewest + len(found), 1:] / spreads[sensors]
    return found


@kernel(allocates=False)
def _eliminate(
    design: np.ndarray,
    fewest: int,
    most: int,
    fitted: np.ndarray,
    kept: np.ndarray,
    system: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill row k of `fitted` with the intercept and the weights of the k best sensors, down to `fewest`.

    `design` holds the rows of each term in turn, and then those of the points' stakes.
    """
    passes = LOGISTIC.first_passes
    for sensors in range(len(kept) - 1, fewest - 1, -1):
        weights, terms = fitted[sensors], kept[: sensors + 1]
        for _ in range(passes):
            _sum_terms(design, weights, terms, sums)
            _newton_step(sums, weights, terms, system)
        weakest = _least_significant(weights, terms, system)
        shift = weights[terms[weakest]] / system[weakest, weakest]
        for place in range(len(terms)):
            fitted[sensors - 1, terms[place]] = weights[terms[place]] - shift * system[weakest, place]
        fitted[sensors - 1, terms[weakest]], terms[weakest] = 0.0, terms[sensors]
        passes = LOGISTIC.later_passes if sensors - 1 <= most else 1


@routine
def _sum_terms(design: np.ndarray, weights: np.ndarray, terms: np.ndarray, sums: np.ndarray) -> None:
    """For each term in turn: its curvature with each term up to itself, and then its slope."""
    blocks = len(design) // (len(weights) + 1)
    for at in range(len(terms) * (len(terms) + 3) // 2):
        rows.store(sums, at, 0.0)
    for block in range(blocks):
        margin = rows.spread(0.0)
        for term in terms:
            margin = margin + weights[term] * rows.load(design, term * blocks + block)
        odds = rows.maximum(1.0 - margin * 0.5**_SQUARINGS, rows.spread(0.5))
        for _ in range(_SQUARINGS):
            odds = odds * odds
        right = 1.0 / (1.0 + odds)
        heed = 1.0 - LOGISTIC.forgiveness + LOGISTIC.forgiveness * rows.minimum(2.0 * right, rows.spread(1.0))
        pull = heed * (1.0 - right) * rows.load(design, len(weights) * blocks + block)
        bend, at = pull * rows.maximum(right, rows.spread(LOGISTIC.least_curvature)), 0
        for place in range(len(terms)):
            own = rows.load(design, terms[place] * blocks + block)
            bent = bend * own
            for other in range(place + 1):
                rows.store(
                    sums, at, rows.load(sums, at) + bent * rows.load(design, terms[other] * blocks + block)
                )
                at += 1
            rows.store(sums, at, rows.load(sums, at) + pull * own)
            at += 1


@routine
def _newton_step(sums: np.ndarray, weights: np.ndarray, terms: np.ndarray, system: np.ndarray) -> None:
    """Move the weights by Gauss-Jordan elimination, which leaves their covariance in `system`."""
    size, at = len(terms), 0
    for place in range(size):
        for other in range(place + 2):
            system[place, other if other <= place else size] = rows.total(rows.load(sums, at))
            at += 1
        for other in range(place):
            system[other, place] = system[place, other]
        system[place, place] += LOGISTIC.ridge
        system[place, size] -= LOGISTIC.ridge * weights[terms[place]]
    for pivot in range(size):
        scale, system[pivot, pivot] = 1.0 / system[pivot, pivot], 1.0
        for column in range(size + 1):
            system[pivot, column] *= scale
        for place in range(size):
            if place != pivot:
                factor, system[place, pivot] = system[place, pivot], 0.0
                for column in range(size + 1):
                    system[place, column] -= factor * system[pivot, column]
    for place in range(size):
        weights[terms[place]] += system[place, size]


@routine
def _least_significant(weights: np.ndarray, terms: np.ndarray, covariance: np.ndarray) -> int:
    weakest, least = 1, np.inf
    for place in range(1, len(terms)):
        wald = weights[terms[place]] ** 2 / covariance[place, place]
        if wald < least:
            weakest, least = place, wald
    return weakest
