"""The three decorators for compiled code. With NUMBA_DISABLE_JIT=1, all of it runs as plain Python."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted, register_jitable

from dynamatch.jit.caching import keep_on_disk
from dynamatch.jit.settings import setting

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Any = None, *, allocates: bool = True, nogil: bool = False) -> Any:
    """Compile a function that Python calls, on first use, and keep the result on disk.

    For `allocates`, see `routine`. It keeps the GIL unless `nogil`, as winning it back can take
    milliseconds.
    """
    if function is None:
        return partial(kernel, allocates=allocates, nogil=nogil)
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # Machine code wraps and overflows in silence too.
    dispatcher = numba.njit(function, nogil=nogil, error_model="numpy", _nrt=allocates)
    keep_on_disk(dispatcher)
    return dispatcher


def routine(function: Any = None, *, allocates: bool = False, inline: bool = True) -> Any:
    """Mark a function that kernels call. Called from Python, it runs as plain Python.

    Unless it `allocates`, it may neither make nor return an array, because it is compiled without reference
    counting, which would otherwise cost an atomic operation per array and call. Its machine code is copied
    into each caller, which `inline=False` spares a long routine that has many.
    """
    if function is None:
        return partial(routine, allocates=allocates, inline=inline)
    options = {"_nrt": allocates, "forceinline": inline and not allocates, "no_cfunc_wrapper": True}
    return register_jitable(error_model="numpy", **options)(function)


def inlined(function: Function) -> Function:
    """A routine whose source is pasted into its caller.

    With one caller, this can be quicker to compile than a function of its own, until that caller grows long.
    """
    return cast(Function, numba.njit(function, inline="always"))


def specialised(function: Any, *examples: Any, short_loops: bool = False) -> Callable[..., Any]:
    """Compile a kernel now, for arguments like these. The result is quick to call, as it checks no types.

    Not vectorising `short_loops` saves near a tenth of the compiling.
    """
    if not is_jitted(function):
        return function
    with setting("LOOP_VECTORIZE", numba.config.LOOP_VECTORIZE and not short_loops):
        return function.compile(tuple(map(numba.typeof, examples)))
