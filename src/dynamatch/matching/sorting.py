"""Order statistics of short arrays. NumPy's take Numba seconds to compile."""

import numpy as np

from dynamatch.jit import routine


@routine(allocates=True)
def quantile(values: np.ndarray, count: int, share: float) -> float:
    """Shell sort the first `count` values in place, and return the one at `share`, rounding down."""
    gap = 1
    while gap < count // 3:
        gap = 3 * gap + 1
    while gap:
        for end in range(gap, count):
            value, place = values[end], end
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value
        gap //= 3
    return values[int(share * (count - 1))]
