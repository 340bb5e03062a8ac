"""A model's `Dynamics` as compiled loops: the change of state, its derivatives, and many samples at once."""

from typing import NamedTuple

import numpy as np

from dynamatch.identification.dynamics import Dynamics, gate, hinge
from dynamatch.jit import routine


class Equations(NamedTuple):
    """n states, t taps, s splits and p outputs, with room to work at one point z = [x, taps, 1]."""

    drift: np.ndarray  # (n, n + t + 1): the transition less the identity, which keeps its digits in C
    output: np.ndarray  # (p, n + 1)
    splits: np.ndarray  # (s, n + t + 1)
    bends: np.ndarray  # (n, s)
    sources: np.ndarray  # (t,)
    delays: np.ndarray  # (t,)
    point: np.ndarray  # (n + t + 1,)
    change: np.ndarray  # (n,): the next state less this one
    slopes: np.ndarray  # (n, n + t): the derivatives of `change`
    sums: np.ndarray  # (levels, n, n): I + A + ... + A ** (2 ** level - 1)
    square: np.ndarray  # (n, n)


def new_equations(dynamics: Dynamics, longest_leap: int = 1) -> Equations:
    """Equations that can leap by this many samples."""
    n, width = dynamics.transition.shape
    drift = np.ascontiguousarray(dynamics.transition - np.eye(n, width))
    return Equations(
        drift,
        output=np.array(dynamics.output, float, order="C"),
        splits=np.array(dynamics.splits, float, order="C"),
        bends=np.array(dynamics.bends, float, order="C"),
        sources=np.array(dynamics.sources, np.int64),
        delays=np.array(dynamics.delays, np.int64),
        point=np.eye(width)[-1].copy(),
        change=np.zeros(n),
        slopes=drift[:, :-1].copy(),
        sums=np.tile(np.eye(n), (longest_leap.bit_length(), 1, 1)),
        square=np.zeros((n, n)),
    )


@routine
def evaluate(equations: Equations) -> None:
    """Set `change` and `slopes` for `point`."""
    drift, splits, bends = equations.drift, equations.splits, equations.bends
    point, change, slopes = equations.point, equations.change, equations.slopes
    for i in range(len(change)):
        total = 0.0
        for j in range(len(point)):
            total += drift[i, j] * point[j]
        change[i] = total
    for s in range(len(splits)):
        level = 0.0
        for j in range(len(point)):
            level += splits[s, j] * point[j]
        height, steepness = hinge(level), gate(level)
        for i in range(len(change)):
            change[i] += bends[i, s] * height
            bend = bends[i, s] * steepness
            for j in range(len(point) - 1):
                slopes[i, j] = (slopes[i, j] if s else drift[i, j]) + bend * splits[s, j]


@routine
def measure(equations: Equations, index: int) -> float:
    """One output at `point`."""
    output, point, n = equations.output, equations.point, len(equations.change)
    total = output[index, n]
    for j in range(n):
        total += output[index, j] * point[j]
    return total


@routine
def double(equations: Equations, level: int) -> None:
    """Fill `sums` up to `level` from `slopes`: S(2h) = S(h) (2 I + (A - I) S(h))."""
    sums, square, slopes, n = equations.sums, equations.square, equations.slopes, len(equations.change)
    for below in range(level):
        for i in range(n):
            for j in range(n):
                total = 2.0 if i == j else 0.0
                for k in range(n):
                    total += slopes[i, k] * sums[below, k, j]
                square[i, j] = total
        for i in range(n):
            for j in range(n):
                total = 0.0
                for k in range(n):
                    total += sums[below, i, k] * square[k, j]
                sums[below + 1, i, j] = total


@routine
def leap(equations: Equations, level: int) -> None:
    """Move the state on by 2 ** level samples: exact within a cell (the exponential Euler method)."""
    sums, point, change = equations.sums, equations.point, equations.change
    for i in range(len(change)):
        total = point[i] if level else point[i] + change[i]
        for j in range(len(change) if level else 0):
            total += sums[level, i, j] * change[j]
        point[i] = total
