import copy
import pickle
import sys
from typing import Any, NamedTuple

import numpy as np
import pytest

from dynamatch.jit import function_pointer, kernel, pin, routine, specialised


class Inner(NamedTuple):
    counts: np.ndarray
    records: np.ndarray


class Outer(NamedTuple):
    flag: bool
    inner: Inner
    columns: np.ndarray
    pair: tuple[np.ndarray, float]


def new_outer():
    inner = Inner(np.zeros(1, np.int64), np.array([(1, 2.5)], [("small", "u1"), ("real", "f8")]))
    return Outer(True, inner, np.arange(12.0).reshape(3, 4)[:, ::2], (np.full(2, 100.0), 1000.0))


@routine
def count(inner):
    inner.counts[0] += 1
    return inner.records[0]["real"]


@kernel
def add_up(outer):
    return count(outer.inner) + outer.flag + outer.columns[2].copy().sum() + outer.pair[0][1] + outer.pair[1]


TOTAL = 2.5 + 1 + (8 + 10) + 100 + 1000


def test_a_kernel_reads_and_writes_the_records_own_arrays():
    outer = new_outer()
    pinned = pin(outer)
    quick, unflagged = specialised(add_up, pinned), pinned._replace(flag=False)
    before = sys.getrefcount(outer.columns)
    totals = [add_up(pinned), quick(pinned), quick(unflagged)]
    after = sys.getrefcount(outer.columns)
    assert totals == [TOTAL, TOTAL, TOTAL - 1]
    assert outer.inner.counts[0] == pinned.inner.counts[0] == 3
    assert after == before
    assert all(given is kept for given, kept in zip(outer, pinned, strict=True))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_has_arrays_of_its_own(clone):
    pinned = pin(new_outer()._replace(columns=np.arange(12.0).reshape(3, 4)[:, ::2].copy()))
    other = clone(pinned)
    assert add_up(other) == TOTAL
    assert (pinned.inner.counts[0], other.inner.counts[0]) == (0, 1)


class Source(NamedTuple):
    draw: Any
    rng: np.random.Generator


@kernel(allocates=False)
def draw_twice(source):
    return source.draw(source.rng) + source.draw(source.rng)


@kernel
def uniform(rng):
    return rng.random()


@kernel
def refuse(rng):
    if rng.random() < 1.0:
        raise ValueError("no")
    return 0.0


def test_one_kernel_calls_any_function_with_the_users_own_generator():
    rng, twin = np.random.default_rng(3), np.random.default_rng(3)
    good, bad = (pin(Source(function_pointer(each, (rng,), 0.0), rng)) for each in (uniform, refuse))
    assert draw_twice(good) == twin.random() + twin.random()
    assert rng.random() == twin.random()
    with pytest.raises(ValueError, match="no"):
        draw_twice(bad)
    assert len(draw_twice.signatures) == 1
