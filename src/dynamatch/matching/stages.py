"""The decorator for the stages of a fit."""

from typing import cast

from numba.extending import register_jitable

from dynamatch.compiling import Function


def stage(function: Function) -> Function:
    """Like `routine`, but it may allocate, and is not inlined. A `kernel` would compile more slowly."""
    return cast(Function, register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function))
