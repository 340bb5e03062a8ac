"""What all of the tracker's compiled parts share."""

import numpy as np
from numpy.typing import ArrayLike

from dynamatch.jit import routine

TINY = 1e-100  # Added to squared lengths, so that nothing divides by zero or decays into slow denormals.


def constants(**values: ArrayLike) -> np.ndarray:
    """A record of the numbers that tune one method.

    Each method keeps a copy in its state, so an ablation can change them without compiling again.
    """
    return np.array(tuple(values.values()), [(name, float, np.shape(each)) for name, each in values.items()])


@routine
def clamp(value: float, low: float, high: float) -> float:
    """The nearest value in [low, high]."""
    return min(max(value, low), high)


@routine
def squared(x: float, y: float) -> float:
    """The squared length of (x, y)."""
    return x * x + y * y
