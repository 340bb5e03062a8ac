import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynamatch.jit import kernel, rows

WIDTH = rows.WIDTH


def matrix(count, seed):
    """Small whole numbers, whose sums and products are exact."""
    numbers = rows.zeros(count)
    numbers[:] = np.random.default_rng(seed).integers(-9, 10, numbers.shape)
    return numbers


@kernel(allocates=False)
def products(out, left, flipped, right):
    rows.multiply(out, left, right)
    rows.add_product(out, flipped.T, right)


@kernel(allocates=False)
def operations(out, square, source):
    first, second = rows.load(source, 0), rows.load(source, 1)
    rows.store(out, 0, (first + 1.0) * second - 2.0 * first / rows.spread(4.0))
    rows.store(out, 1, rows.sqrt(first * first))
    rows.store(out, 2, rows.maximum(first, second) - rows.minimum(first, 0.0))
    rows.store(out, 3, rows.where_positive(first, second))
    rows.transpose(square, source)
    return rows.total(first)


@given(st.integers(1, 11), st.integers(1, 70), st.integers(0, 100))
def test_products_of_any_shape_fill_just_their_rows(count, depth, seed):
    left, other = np.random.default_rng(seed).integers(-9, 10, (2, count, depth)).astype(np.float32)
    out, right = matrix(count + 1, 0), matrix(depth + 1, seed)
    products(out, left, other.T.copy(), right)
    assert np.array_equal(out[:count], (left + other).astype(int) @ right[:depth].astype(int))
    assert np.array_equal(out[count], matrix(count + 1, 0)[count])


@pytest.mark.parametrize("run", [operations, getattr(operations, "py_func", operations)])
def test_each_operation_does_the_same_compiled_and_in_python(run):
    out, square, source = rows.zeros(4), rows.zeros(WIDTH), matrix(WIDTH, 1)
    first, second = source[:2].astype(float)
    assert run(out, square, source) == first.sum()
    assert np.array_equal(out[0], (first + 1) * second - first / 2)
    assert np.array_equal(out[1], abs(first))
    assert np.array_equal(out[2], np.maximum(first, second) - np.minimum(first, 0))
    assert np.array_equal(out[3], second * (first > 0))
    assert np.array_equal(square, source.T)


def test_a_matrix_starts_on_a_cache_line():
    assert all(rows.zeros(count).ctypes.data % 64 == 0 for count in range(1, 20))
