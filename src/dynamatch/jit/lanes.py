"""Four float64 numbers that compiled code handles as one, with +, -, * and /.

Numba does not vectorise loops as short as "for each action". These few primitives do it by hand. Each is
written in plain Python, where lanes are a small array, and then in portable LLVM types.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from dynamatch.jit.decorators import routine

WIDTH = 4


def padded(count: int) -> int:
    """The least multiple of the width that holds `count` numbers."""
    return -(-count // WIDTH) * WIDTH


def load(array: np.ndarray, offset: int) -> Any:
    """The lanes at a flat offset into a C-ordered float64 array."""
    return array.take(range(offset, offset + WIDTH))


def store(array: np.ndarray, offset: int, lanes: Any) -> None:
    """Put lanes where `load` finds them."""
    array.put(range(offset, offset + WIDTH), lanes)


def spread(number: float) -> Any:
    """One number in every lane."""
    return np.full(WIDTH, number, np.float64)


def smaller(left: Any, right: Any) -> Any:
    """In each lane, `left` if it is less, and otherwise `right`."""
    return np.where(left < right, left, right)


def clip(lanes: Any, low: Any, high: Any) -> Any:
    """NaN becomes `low`."""
    return smaller(np.where(lanes > low, lanes, low), high)


def numbers(lanes: Any) -> tuple[float, ...]:
    """The lanes as a tuple."""
    return tuple(lanes)


def with_item(items: tuple[int, ...], index: int, item: int) -> tuple[int, ...]:
    """A tuple with one item replaced. Unlike an array, a tuple stays in registers, and its loops unroll."""
    return (*items[:index], item, *items[index + 1 :])


@routine
def total(lanes: Any) -> float:
    first, second, third, fourth = numbers(lanes)
    return (first + second) + (third + fourth)


@routine
def least(lanes: Any) -> float:
    first, second, third, fourth = numbers(lanes)
    return min(min(first, second), min(third, fourth))


class _Lanes(types.Type):
    """Numba's name for the vector."""


_LANES, _VECTOR = _Lanes("lanes"), ir.VectorType(ir.DoubleType(), WIDTH)
_NUMBERS = types.UniTuple(types.float64, WIDTH)
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _compiles(function: Any, result: Any, *kinds: Any) -> Callable[[Any], Any]:
    """Register the code for a function of these types. A `result` of None is the first argument's type."""

    def typer(*given: Any) -> Any:
        fits = len(given) == len(kinds) and all(map(isinstance, given, kinds))
        return (result or given[0]) if fits else None

    # Numba reads the names of the arguments from the typer.
    named = [lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c)][len(kinds) - 1]
    type_callable(function)(lambda context: named)
    return lower_builtin(function, *kinds)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = cgutils.create_struct_proxy(signature.args[0])(context, builder, values[0])
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    if config.BOUNDSCHECK:
        for index in offset, builder.add(offset, offset.type(WIDTH - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [offset]), _VECTOR.as_pointer())


@_compiles(load, _LANES, types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=8, typ=_VECTOR)


@_compiles(store, types.none, types.Array, types.Integer, _Lanes)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


@_compiles(spread, _LANES, types.Number)
def _spread(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    number, lanes = context.cast(builder, values[0], signature.args[0], types.float64), _VECTOR(ir.Undefined)
    for lane in range(WIDTH):
        lanes = builder.insert_element(lanes, number, ir.IntType(32)(lane))
    return lanes


@_compiles(smaller, _LANES, _Lanes, _Lanes)
def _smaller(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", *values), *values)


@_compiles(clip, _LANES, _Lanes, _Lanes, _Lanes)
def _clip(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes, low, high = values
    raised = builder.select(builder.fcmp_ordered(">", lanes, low), lanes, low)
    return _smaller(context, builder, signature, [raised, high])


@_compiles(numbers, _NUMBERS, _Lanes)
def _numbers(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    each = [builder.extract_element(values[0], ir.IntType(32)(lane)) for lane in range(WIDTH)]
    return context.make_tuple(builder, _NUMBERS, each)


@_compiles(with_item, None, types.UniTuple, types.Integer, types.Integer)
def _with_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    room = cgutils.alloca_once_value(builder, values[0])
    item = context.cast(builder, values[2], signature.args[2], signature.args[0].dtype)
    builder.store(item, builder.gep(room, [values[1].type(0), values[1]], inbounds=True))
    return builder.load(room)


def _arithmetic(operation: Any, instruction: str) -> None:
    @_compiles(operation, _LANES, _Lanes, _Lanes)
    def apply(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=["contract"])


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")
