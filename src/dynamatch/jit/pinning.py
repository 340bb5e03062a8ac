"""Pass a large named tuple to kernels, and between routines, as one pointer.

Numba passes a tuple by value, as seven or more numbers for each array in it, and converts it anew at each
call from Python. With dozens of arrays and routines, that takes most of the time that compiling does, and of
each call. So Numba converts it once, into memory that Python keeps.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    is_jitted,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from dynamatch.jit.caching import full_name
from dynamatch.jit.decorators import kernel

Record = TypeVar("Record", bound=tuple[Any, ...])


def pin(record: Record, like: Any = None) -> Record:
    """Stands in for a named tuple, of which a kernel can then only read the fields, by name.

    They may be arrays, numbers, Generators, results of `function_pointer`, and tuples of these. The arrays'
    contents may change. Kernels borrow them without counting references, and so must not return one, or a
    view of one. Working out their types takes 0.2 ms, unless they are `like` those of another pinned record.
    """
    if numba.config.DISABLE_JIT or isinstance(record, _Pinned):
        return record
    return cast(Record, _Pinned(record, like))


def function_pointer(function: Any, examples: tuple[Any, ...], result: Any) -> Callable[..., Any]:
    """Compile a function for arguments and a result like these, so that a pinned record can hold it.

    A kernel that calls it from there serves every function of that signature, and holds no copy of its code.
    Python can call it too. As with `specialised`, no types are checked.
    """
    if not is_jitted(function):
        return function
    return _Function(function, numba.typeof(result)(*map(numba.typeof, examples)))


class _Function:
    def __init__(self, dispatcher: Any, signature: Any) -> None:
        self.dispatcher, self.py_func, self.signature = dispatcher, dispatcher.py_func, signature
        self._call = dispatcher.compile(signature)

    def __call__(self, *arguments: Any) -> Any:
        return self._call(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Function, (self.dispatcher, self.signature)


class _Pinned:
    def __init__(self, record: Any, like: Any = None) -> None:
        vars(self).update(record._asdict())
        self._record, self._fields = record, record._fields
        if like is None:
            record, kind = _typed(record)
            self._kind, self._convert = _Pointer(kind), _convert.compile((kind,))
        else:
            self._kind, self._convert = like._kind, like._convert
        self._memory = self._convert(record)
        self._address = self._memory.ctypes.data

    def __iter__(self) -> Iterator[Any]:
        return iter(self._record)

    def _asdict(self) -> dict[str, Any]:
        return self._record._asdict()

    def _replace(self, **fields: Any) -> "_Pinned":
        return _Pinned(self._record._replace(**fields))

    def __reduce__(self) -> tuple[Any, ...]:
        return pin, (self._record,)  # A copy has arrays of its own, at other addresses.


def _typed(member: Any) -> tuple[Any, Any]:
    """What Numba is to convert, and to which of its types."""
    if isinstance(member, _Function):
        return member.dispatcher, types.FunctionType(member.signature)
    if isinstance(member, tuple) and hasattr(member, "_fields"):
        values, kinds = zip(*map(_typed, member), strict=True)
        return values, types.NamedTuple(kinds, type(member))
    return member, numba.typeof(member)


@kernel
def _convert(record: Any) -> np.ndarray:
    memory = np.empty(_size_of(record), np.uint8)
    _write(record, memory.ctypes.data)
    return memory


@intrinsic
def _size_of(typing: Any, record: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.intp, context.get_abi_sizeof(values[0].type))

    return types.intp(record), build


@intrinsic
def _write(typing: Any, record: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[0], builder.inttoptr(values[1], values[0].type.as_pointer()))
        return context.get_dummy_value()

    return types.none(record, address), build


class _Pointer(types.Type):
    """Numba's name for a pinned record, or for a named tuple inside one."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{full_name(target)}")

    def member(self, name: str) -> Any:
        kind = self.target.types[self.target.fields.index(name)]
        return _Pointer(kind) if isinstance(kind, types.BaseNamedTuple) else kind


@register_model(_Pointer)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Pointer) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@typeof_impl.register(_Pinned)
def _typeof(pinned: _Pinned, context: Any) -> _Pointer:
    return pinned._kind


@unbox(_Pointer)
def _unbox(kind: _Pointer, pinned: Any, unboxing: Any) -> NativeValue:
    address = unboxing.pyapi.object_getattr_string(pinned, "_address")
    pointer = unboxing.pyapi.long_as_voidptr(address)
    unboxing.pyapi.decref(address)
    pointer = unboxing.builder.bitcast(pointer, unboxing.context.get_value_type(kind))
    return NativeValue(pointer, is_error=cgutils.is_null(unboxing.builder, pointer))


@infer_getattr
class _Members(AttributeTemplate):
    key = _Pointer

    def generic_resolve(self, kind: _Pointer, name: str) -> Any:
        return kind.member(name) if name in kind.target.fields else None


@lower_getattr_generic(_Pointer)
def _get_member(context: Any, builder: Any, kind: _Pointer, pointer: Any, name: str) -> Any:
    index = kind.target.fields.index(name)
    place = cgutils.gep_inbounds(builder, pointer, 0, index)
    if isinstance(kind.target.types[index], types.BaseNamedTuple):
        return place
    value = builder.load(place)
    value.set_metadata("tbaa", _constant(builder.module))
    return _borrowed(context, builder, kind.target.types[index], value)


def _constant(module: Any) -> Any:
    """LLVM's tag for memory that never changes, which it then need not load again after each write."""
    zero, one = cgutils.intp_t(0), cgutils.intp_t(1)
    kind = module.add_metadata(["pinned", module.add_metadata(["dynamatch"]), zero])
    return module.add_metadata([kind, kind, zero, one])


def _borrowed(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The value without the owner that Numba gave it, which lasted only while it was converted."""
    if isinstance(kind, types.BaseTuple):
        for index, member in enumerate(kind):
            item = _borrowed(context, builder, member, builder.extract_value(value, index))
            value = builder.insert_value(value, item, index)
    elif isinstance(kind, types.Array | types.NumPyRandomGeneratorType):
        index = context.data_model_manager[kind].get_field_position("meminfo")
        value = builder.insert_value(value, value.type.elements[index](None), index)
    return value
