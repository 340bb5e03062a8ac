"""Rows of 64 float32 numbers that compiled code handles as one, and products of matrices of them.

A row takes +, -, * and /, with another row or with a number. It is one portable LLVM vector, which the
compiler spreads over whatever registers the machine has. In plain Python it is a NumPy array, and the body of
each function here says what its compiled form does. A matrix is a C-ordered (n, 64) float32 array.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

Function = TypeVar("Function", bound=Callable[..., Any])
Row = Any

WIDTH = 64
_TILE = 16  # The numbers in a cache line.
_FLOAT, _INDEX, _LANE = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, WIDTH)


class _RowType(types.Type):
    """Numba's name for the vector."""


_ROW = _RowType("row")
register_model(_RowType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def zeros(rows: int) -> np.ndarray:
    """A matrix that starts on a cache line, since a load across two costs double."""
    spare = np.zeros(rows * WIDTH + _TILE, np.float32)
    start = -(spare.ctypes.data // spare.itemsize) % _TILE
    return spare[start : start + rows * WIDTH].reshape(rows, WIDTH)


class _Emitter:
    """Writes the instructions for one call."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def argument(self, kind: Any, value: Any) -> Any:
        """An array as Numba's structure, an integer as an index, and a real number as a row of it."""
        if isinstance(kind, types.Array):
            return self.context.make_array(kind)(self.context, self.builder, value)
        if isinstance(kind, types.Integer):
            return self.context.cast(self.builder, value, kind, types.int64)
        if isinstance(kind, types.Float):
            return self.spread(self.context.cast(self.builder, value, kind, types.float32))
        return value

    def shuffle(self, left: Any, right: Any, lanes: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(left, right, ir.VectorType(_LANE, len(lanes))(list(lanes)))

    def spread(self, number: Any) -> Any:
        single = self.builder.insert_element(ir.VectorType(_FLOAT, 1)(ir.Undefined), number, _LANE(0))
        return self.shuffle(single, single, [0] * WIDTH)

    def _address(self, matrix: Any, row: Any, column: Any, kind: Any) -> Any:
        offset = self.builder.add(self.builder.mul(row, _INDEX(WIDTH)), column)
        if config.BOUNDSCHECK:
            for index in offset, self.builder.add(offset, _INDEX(kind.count - 1)):
                cgutils.do_boundscheck(self.context, self.builder, index, matrix.nitems)
        return self.builder.bitcast(self.builder.gep(matrix.data, [offset]), kind.as_pointer())

    def load(self, matrix: Any, row: Any, column: Any = None, count: int = WIDTH) -> Any:
        kind = ir.VectorType(_FLOAT, count)
        return self.builder.load(self._address(matrix, row, column or _INDEX(0), kind), align=4, typ=kind)

    def store(self, matrix: Any, row: Any, vector: Any, column: Any = None) -> None:
        self.builder.store(vector, self._address(matrix, row, column or _INDEX(0), vector.type), align=4)

    def sqrt(self, row: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        root = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.sqrt.v{WIDTH}f32")
        return self.builder.call(root, [row])

    def select(self, left: Any, right: Any, greater: Any, otherwise: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", left, right), greater, otherwise)

    def total(self, row: Any) -> Any:
        while (half := row.type.count // 2) > 0:
            halves = (self.shuffle(row, row, range(start, start + half)) for start in (0, half))
            row = self.builder.fadd(*halves)
        return self.builder.extract_element(row, _LANE(0))

    def transpose(self, out: Any, matrix: Any) -> None:
        """Tile by tile. Interleaving the two halves of a tile's rows log2(16) times transposes it."""
        builder, half = self.builder, _TILE // 2
        weaves = [[start + lane // 2 + lane % 2 * _TILE for lane in range(_TILE)] for start in (0, half)]
        with cgutils.for_range(builder, _INDEX((WIDTH // _TILE) ** 2)) as loop:
            top, left = (
                builder.mul(part(loop.index, _INDEX(WIDTH // _TILE)), _INDEX(_TILE))
                for part in (builder.udiv, builder.urem)
            )
            tile = [self.load(matrix, builder.add(top, _INDEX(row)), left, _TILE) for row in range(_TILE)]
            for _ in range(half.bit_length()):
                tile = [
                    self.shuffle(tile[row], tile[row + half], way) for row in range(half) for way in weaves
                ]
            for row, vector in enumerate(tile):
                self.store(out, builder.add(left, _INDEX(row)), vector, top)

    def multiply(self, out: Any, left: Any, right: Any, adding: bool = False) -> None:
        """Several rows of sums stay in registers, so that each row loaded is used as many times.

        Only AVX-512 has room for more than one. The order of the additions, and so the result, is the same.
        """
        builder, start = self.builder, _INDEX(0)
        count = builder.extract_value(left.shape, 0)
        for block in (4, 1) if binding.get_host_cpu_features().get("avx512f") else (1,):
            stop = builder.sub(count, builder.urem(count, _INDEX(block)))
            with cgutils.for_range_slice(builder, start, stop, _INDEX(block)) as (first, _):
                self._block(
                    out, left, right, [builder.add(first, _INDEX(row)) for row in range(block)], adding
                )
            start = stop

    def _block(self, out: Any, left: Any, right: Any, rows: list[Any], adding: bool) -> None:
        builder = self.builder
        down, across = cgutils.unpack_tuple(builder, left.strides)
        starts = [self.load(out, row) if adding else _VECTOR(None) for row in rows]
        sums = [cgutils.alloca_once_value(builder, each) for each in starts]
        with cgutils.for_range(builder, builder.extract_value(left.shape, 1)) as loop:
            vector = self.load(right, loop.index)
            for row, running in zip(rows, sums, strict=True):
                offset = builder.add(builder.mul(row, down), builder.mul(loop.index, across))
                address = builder.gep(builder.bitcast(left.data, cgutils.voidptr_t), [offset])
                factor = self.spread(builder.load(builder.bitcast(address, _FLOAT.as_pointer()), typ=_FLOAT))
                product = builder.fmul(factor, vector, flags=["contract"])
                builder.store(builder.fadd(builder.load(running), product, flags=["contract"]), running)
        for row, running in zip(rows, sums, strict=True):
            self.store(out, row, builder.load(running))


def _lower(function: Any, kinds: Sequence[Any], emit: Callable[..., Any]) -> None:
    @lower_builtin(function, *kinds)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emitter = _Emitter(context, builder)
        result = emit(emitter, *map(emitter.argument, signature.args, values))
        return context.get_dummy_value() if result is None else result


def _compiled(result: Any, emit: Callable[..., Any]) -> Callable[[Function], Function]:
    """Have kernels run what `emit` writes in place of a function."""

    def register(function: Function) -> Function:
        def typer(*kinds: Any) -> Any:
            return result

        typer.__wrapped__ = function  # type: ignore[attr-defined]  # Numba takes the parameters from it.
        type_callable(function)(lambda context: typer)
        _lower(function, [types.Any] * function.__code__.co_argcount, emit)
        return function

    return register


@_compiled(_ROW, _Emitter.load)
def load(matrix: np.ndarray, index: int) -> Row:
    """One row of a matrix."""
    return matrix[index].copy()


@_compiled(types.none, _Emitter.store)
def store(matrix: np.ndarray, index: int, row: Row) -> None:
    """Set one row of a matrix, to a row or a number."""
    matrix[index] = row


@_compiled(_ROW, lambda emitter, row: row)
def spread(number: float) -> Row:
    """A row of one number."""
    return np.full(WIDTH, number, np.float32)


@_compiled(_ROW, _Emitter.sqrt)
def sqrt(row: Row) -> Row:
    """The root of each number."""
    return np.sqrt(row)


@_compiled(_ROW, lambda emitter, left, right: emitter.select(left, right, left, right))
def maximum(left: Row, right: Row) -> Row:
    """The greater of each pair, or `right` where `left` is NaN."""
    return np.where(left > right, left, right)


@_compiled(_ROW, lambda emitter, left, right: emitter.select(right, left, left, right))
def minimum(left: Row, right: Row) -> Row:
    """The less of each pair, or `right` where `left` is NaN."""
    return np.where(left < right, left, right)


@_compiled(_ROW, lambda emitter, test, row: emitter.select(test, _VECTOR(None), row, _VECTOR(None)))
def where_positive(test: Row, row: Row) -> Row:
    """`row` where `test` is above 0, and 0 elsewhere."""
    return np.where(test > 0, row, 0).astype(np.float32)


@_compiled(types.float32, _Emitter.total)
def total(row: Row) -> float:
    """The sum of a row."""
    return row.sum()


@_compiled(types.none, _Emitter.transpose)
def transpose(out: np.ndarray, matrix: np.ndarray) -> None:
    """Fill a square matrix from the top of another."""
    out[:] = matrix[:WIDTH].T


@_compiled(types.none, _Emitter.multiply)
def multiply(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Multiply float32 `left`, of any shape and strides, by the top of a matrix, into the top of another."""
    out[: len(left)] = left @ right[: left.shape[1]]


@_compiled(types.none, lambda emitter, *matrices: emitter.multiply(*matrices, adding=True))
def add_product(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Like `multiply`, but add to `out`."""
    out[: len(left)] += left @ right[: left.shape[1]]


def _define(operation: Any, instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        fits = all(kind == _ROW or isinstance(kind, types.Float) for kind in (left, right))
        return _ROW if fits and _ROW in (left, right) else None

    def emit(emitter: _Emitter, left: Any, right: Any) -> Any:
        return getattr(emitter.builder, instruction)(left, right, flags=["contract"])

    type_callable(operation)(lambda context: typer)
    for kinds in (_RowType, _RowType), (_RowType, types.Float), (types.Float, _RowType):
        _lower(operation, kinds, emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
