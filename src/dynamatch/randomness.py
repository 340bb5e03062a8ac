"""Random numbers for compiled code: SplitMix64, whose whole state is one array element.

A NumPy Generator costs microseconds to pass into a kernel, and this can be saved like any other array.
"""

import math

import numpy as np

from dynamatch.errors import whole_number
from dynamatch.jit import routine

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)


def random_state(seed: int | None) -> np.ndarray:
    """A (1,) uint64 state. Without a seed, the operating system provides one."""
    entropy = None if seed is None else whole_number("seed", seed, least=0)
    return np.random.SeedSequence(entropy).generate_state(1, np.uint64)


@routine
def uniform(state: np.ndarray) -> float:
    """A number in [0, 1)."""
    state[0] += _STRIDE
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MIX
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
    bits ^= bits >> np.uint64(31)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@routine
def below(state: np.ndarray, count: int) -> int:
    """A whole number in [0, count)."""
    return int(uniform(state) * count)


@routine
def normal(state: np.ndarray) -> float:
    """A standard normal number, by the Box-Muller transform."""
    return math.sqrt(-2.0 * math.log(1.0 - uniform(state))) * math.cos(2.0 * math.pi * uniform(state))
