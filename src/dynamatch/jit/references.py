"""Pass a large named tuple between compiled routines as one pointer.

Numba passes a tuple by value, as seven or more numbers for each array in it. With dozens of arrays and
routines, spelling those out takes most of the time that compiling does, and of each call from Python.
"""

from typing import Any, TypeVar, cast

import numpy as np
from numba import typeof, types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

Record = TypeVar("Record", bound=tuple[Any, ...])


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target.instance_class.__module__}.{target}")

    def member(self, name: str) -> Any:
        kind = self.target.types[self.target.fields.index(name)]
        return _Reference(kind) if isinstance(kind, types.BaseNamedTuple) else kind


@register_model(_Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr
class _Members(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        return kind.member(name) if name in kind.target.fields else None


@lower_getattr_generic(_Reference)
def _get_member(context: Any, builder: Any, kind: _Reference, pointer: Any, name: str) -> Any:
    member = kind.member(name)
    place = cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(name))
    return (
        place
        if isinstance(member, _Reference)
        else impl_ret_borrowed(context, builder, member, builder.load(place))
    )


@intrinsic
def reference(typing: Any, record: Any) -> Any:
    """Stands in for a kernel's named tuple until that kernel returns. Only its fields can be read."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return _Reference(record)(record), build


def pin(record: Record) -> Record:
    """Stands in for a named tuple of arrays, or of such tuples, and reaches kernels as a `reference`.

    The arrays' contents may change. A kernel must not return one of them, or a view of one.
    """
    return cast(Record, _Pinned(record))


class _Pinned:
    def __init__(self, record: Any) -> None:
        vars(self).update(record._asdict())
        self._record, self._words = record, np.array(_words(record), np.intp)
        self._address, self._numba_type_ = self._words.ctypes.data, _Reference(typeof(record))

    def _replace(self, **fields: Any) -> "_Pinned":
        return _Pinned(self._record._replace(**fields))


def _words(member: Any) -> list[int]:
    """Numba's layout. An array's first two words name its owners, and with none, nothing is counted."""
    if isinstance(member, tuple):
        return [word for each in member for word in _words(each)]
    return [0, 0, member.size, member.itemsize, member.ctypes.data, *member.shape, *member.strides]


@unbox(_Reference)
def _unbox(kind: _Reference, pinned: Any, unboxing: Any) -> NativeValue:
    address = unboxing.pyapi.object_getattr_string(pinned, "_address")
    pointer = unboxing.pyapi.long_as_voidptr(address)
    unboxing.pyapi.decref(address)
    return NativeValue(unboxing.builder.bitcast(pointer, unboxing.context.get_value_type(kind)))
