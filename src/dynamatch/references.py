"""Pass a large named tuple between compiled routines as one pointer.

Numba passes a tuple by value, as seven or more numbers for each array in it. With dozens of arrays and
routines, spelling those out takes most of the time that compiling does.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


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
