"""Four float64 numbers that compiled code handles as one, with +, -, * and /.

Numba does not vectorise loops as short as "for each action". These few primitives do it by hand, in
portable LLVM types. `load` and `store` take a C-ordered float64 array and a flat offset into it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from dynamatch.jit.decorators import routine

WIDTH = 4
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    """Numba's name for the vector."""


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(count: int) -> int:
    """The least multiple of the width that holds `count` numbers."""
    return -(-count // WIDTH) * WIDTH


def _address(context: Any, builder: Any, kind: Any, value: Any, offset: Any) -> Any:
    array = context.make_array(kind)(context, builder, value)
    if config.BOUNDSCHECK:
        for index in offset, builder.add(offset, offset.type(WIDTH - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [offset]), _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=8, typ=_VECTOR)

    return _LANES(array, types.intp), build


@intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, _LANES), build


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _VECTOR(ir.Undefined)
        for lane in range(WIDTH):
            lanes = builder.insert_element(lanes, arguments[0], ir.IntType(32)(lane))
        return lanes

    return _LANES(types.float64), build


@intrinsic
def clip(typing: Any, lanes: Any, low: Any, high: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, lowest, most = arguments
        value = builder.select(builder.fcmp_ordered(">", value, lowest), value, lowest)
        return builder.select(builder.fcmp_ordered("<", value, most), value, most)

    return _LANES(_LANES, _LANES, _LANES), build


@intrinsic
def smaller(typing: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments), *arguments)

    return _LANES(_LANES, _LANES), build


@intrinsic
def numbers(typing: Any, lanes: Any) -> Any:
    """The lanes as a tuple."""
    kind = types.UniTuple(types.float64, WIDTH)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        each = [builder.extract_element(arguments[0], ir.IntType(32)(lane)) for lane in range(WIDTH)]
        return context.make_tuple(builder, kind, each)

    return kind(_LANES), build


@routine
def total(lanes: Any) -> float:
    first, second, third, fourth = numbers(lanes)
    return (first + second) + (third + fourth)


@routine
def least(lanes: Any) -> float:
    first, second, third, fourth = numbers(lanes)
    return min(min(first, second), min(third, fourth))


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return _LANES(_LANES, _LANES), build

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba wants the same signature as the lambda.
        return (lambda left, right: apply(left, right)) if left == right == _LANES else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
