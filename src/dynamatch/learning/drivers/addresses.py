"""Calling a Simulator's functions, or a learner's `turn`, from a kernel by their addresses.

Numba can pass functions and Generators into a kernel itself, but that costs as much as thousands of steps,
which each episode of an evaluation would pay. Addresses are plain integers. Whoever hands them to a kernel
keeps the objects alive.
"""

import ctypes
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
STEP_RESULT = types.Tuple((types.float64, types.boolean, types.float64))
NO_FUNCTION = 0
_DRAWS = ("next_uint64", "next_uint32", "next_double")
_GENERATOR_FIELDS = ("state", "state_address", *(f"fnptr_{draw}" for draw in _DRAWS))


def function_address(dispatcher: Any, version: Any = None) -> int:
    """Where the machine code is of a function, or of the `specialised` version of one that has several."""
    if dispatcher is None:
        return NO_FUNCTION
    compiled = next(each for each in dispatcher.overloads.values() if version in (None, each.entry_point))
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def generator_addresses(bits: np.random.BitGenerator) -> np.ndarray:
    """Where a bit generator's state and functions are."""
    interface = bits.ctypes
    draws = [ctypes.cast(getattr(interface, draw), ctypes.c_void_p).value for draw in _DRAWS]
    return np.array([interface.state_address, interface.state_address, *draws], np.uintp)


def _generator(context: Any, builder: Any, kind: Any, addresses: Any) -> Any:
    """A Generator as Numba lays it out. It has no owner, so no references are counted."""
    generator = cgutils.create_struct_proxy(GENERATOR)(context, builder)
    bits_kind = context.data_model_manager[GENERATOR].get_member_fe_type("bit_generator")
    bits = cgutils.create_struct_proxy(bits_kind)(context, builder)
    data = context.make_array(kind)(context, builder, addresses).data
    for index, field in enumerate(_GENERATOR_FIELDS):
        setattr(bits, field, builder.load(cgutils.gep_inbounds(builder, data, index)))
    generator.bit_generator = bits._getvalue()
    return generator._getvalue()


def _call(context: Any, builder: Any, address: Any, signature: Any, arguments: list[Any]) -> Any:
    """Call by Numba's own convention, so that an exception reaches Python."""
    convention, result_kind, kinds = context.call_conv, signature.return_type, signature.args
    function = builder.inttoptr(address, convention.get_function_type(result_kind, kinds).as_pointer())
    status, result = convention.call_function(builder, function, result_kind, kinds, arguments)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


@intrinsic
def call_reset(typing: Any, address: Any, state: Any, rng: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [values[1], _generator(context, builder, rng, values[2])]
        return _call(context, builder, values[0], types.none(state, GENERATOR), arguments)

    return types.none(address, state, rng), build


@intrinsic
def call_step(typing: Any, address: Any, state: Any, action: Any, rng: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [values[1], values[2], _generator(context, builder, rng, values[3])]
        return _call(context, builder, values[0], STEP_RESULT(state, action, GENERATOR), arguments)

    return STEP_RESULT(address, state, action, rng), build


@intrinsic
def call_observe(typing: Any, address: Any, state: Any, out: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(context, builder, values[0], types.none(state, out), list(values[1:]))

    return types.none(address, state, out), build


@intrinsic
def call_turn(typing: Any, address: Any, state: Any, batch: Any, orders: Any) -> Any:
    """`state` and `batch` are references, and the kernel takes what they refer to."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [builder.load(values[1]), builder.load(values[2]), values[3]]
        called = types.boolean(state.target, batch.target, types.int64)
        return _call(context, builder, values[0], called, arguments)

    return types.boolean(address, state, batch, types.int64), build
