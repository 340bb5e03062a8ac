import gc

import numba
import numpy as np
import pytest

from dynamatch.jit import inlined, kernel, routine, specialised


@routine
def first(numbers):
    return numbers[0]


@routine(allocates=True)
def doubled(numbers):
    return 2 * numbers


@kernel
def ratio(top, bottom):
    return top / bottom


@inlined
def share(numbers):
    return ratio(first(doubled(numbers)), numbers[1])


def test_the_three_kinds_call_each_other_and_divide_as_numpy_does():
    outer = kernel(lambda numbers: share(numbers))
    assert outer(np.array([3.0, 4.0])) == 1.5
    assert specialised(outer, np.ones(2))(np.array([3.0, 0.0])) == np.inf
    assert first(["in plain Python"]) == "in plain Python"


def test_a_failure_leaves_numbas_settings_as_they_were():
    def settings():
        return numba.config.OPT, numba.config.CACHE_DIR, numba.config.LOOP_VECTORIZE, gc.isenabled()

    before = settings()
    with pytest.raises(numba.TypingError):
        specialised(kernel(lambda number: first(number)), 1.0, short_loops=True)
    assert settings() == before
