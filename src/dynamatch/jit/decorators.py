"""The decorators for compiled code."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import models, register_jitable, register_model

from dynamatch.jit.caching import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])
_ROUTINES: list[Any] = []  # Numba refers to them weakly.


class _Unbuilt(JITCodeLibrary):
    """Code that is only ever linked into a kernel, which optimises it and makes the machine code.

    Numba would do both for every routine too, with all that it calls, which is a quarter of all compiling.
    """

    codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _LinkOnly(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Unbuilt(self.state.targetctx.codegen(), "routine")
        return super().define_pipelines()


class _Routine(numba.types.Dispatcher):
    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        # Otherwise each constant that it is called with would compile it again.
        return super().get_call_type(context, tuple(map(numba.types.unliteral, arguments)), keywords)


register_model(_Routine)(models.OpaqueModel)


def kernel(function: Any = None, *, nogil: bool = False) -> Any:
    """Compile a function that Python calls, on first use, and keep the result on disk.

    It keeps the GIL unless `nogil`, since winning it back can take milliseconds.
    """
    if function is None:
        return lambda function: kernel(function, nogil=nogil)
    return cached(numba.njit(function, nogil=nogil, error_model="numpy", no_cfunc_wrapper=True))


def cached(dispatcher: Any) -> Any:
    """Make a Numba function a kernel: compiled once on this machine, and kept."""
    keep_on_disk(dispatcher)
    dispatcher.compile = _without_collecting()(dispatcher.compile)
    return dispatcher


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Pausing garbage collection saves a tenth of the compiling."""
    with global_compiler_lock:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


def specialised(dispatcher: Any, *examples: Any, short_loops: bool = False) -> Callable[..., Any]:
    """Compile a kernel now, for arguments like these. The result is quick to call, as it checks no types.

    Not vectorising `short_loops` saves near a tenth of the compiling.
    """
    kinds = tuple(map(numba.typeof, examples))
    with global_compiler_lock:
        vectorising = numba.config.LOOP_VECTORIZE
        numba.config.LOOP_VECTORIZE = vectorising and not short_loops
        try:
            return dispatcher.compile(kinds)
        finally:
            numba.config.LOOP_VECTORIZE = vectorising


def routine(function: Any = None, *, allocates: bool = False) -> Any:
    """Mark a function that kernels call. Called from Python, it runs as plain Python.

    Unless it `allocates`, it may neither make nor return an array, because it is compiled without reference
    counting, which would otherwise cost an atomic operation per array and call.
    """
    if allocates:
        return register_jitable(error_model="numpy", no_cfunc_wrapper=True)
    options = {"_nrt": False, "forceinline": True, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    # One dispatcher serves every caller, where `register_jitable` compiles again for each caller's flags.
    _ROUTINES.append(numba.njit(function, error_model="numpy", pipeline_class=_LinkOnly, **options))
    cpu_target.typing_context.insert_global(function, _Routine(_ROUTINES[-1]))
    return function


def inlined(function: Function) -> Function:
    """A routine whose source is pasted into its caller.

    For a routine with one caller, this is quicker to compile than a function of its own.
    """
    return cast(Function, numba.njit(function, inline="always"))
