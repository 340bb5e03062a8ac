"""The decorators for compiled code, and a disk cache that never serves stale code."""

import gc
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from dynamatch([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    return cached(numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True))


def live_kernel(function: Function) -> Function:
    """A kernel for real-time loops. It keeps the GIL, since winning it back can take milliseconds."""
    return cached(numba.njit(function, error_model="numpy", no_cfunc_wrapper=True))


def cached(dispatcher: Any) -> Any:
    """Give a Numba function a disk cache."""
    # Numba checks only the kernel's own file for changes, so the folder's name covers its imports too.
    chosen = numba.config.CACHE_DIR
    root = Path(chosen) if chosen else platformdirs.user_cache_path("dynamatch")
    numba.config.CACHE_DIR = str(root / _fingerprint(Path(dispatcher.py_func.__code__.co_filename)))
    try:
        with suppress(RuntimeError):  # Nowhere is writable: compile in each process.
            dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = chosen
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


def routine(function: Function) -> Function:
    """Mark a function that kernels call. Called from Python, it runs as plain Python.

    It may neither allocate nor return an array, because it is compiled without reference counting,
    which would otherwise cost an atomic operation per array and call.
    """
    register = register_jitable(_nrt=False, error_model="numpy", forceinline=True, no_cfunc_wrapper=True)
    return cast(Function, register(function))


def stage(function: Function) -> Function:
    """A routine that may allocate, and is not inlined. A `kernel` would compile more slowly."""
    return cast(Function, register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function))


def inlined(function: Function) -> Function:
    """A routine whose source is pasted into its caller.

    Each level of routines is optimised again with all that it calls, so a thin outer one is slow to compile.
    """
    return cast(Function, numba.njit(function, inline="always"))


@cache
def _fingerprint(path: Path) -> str:
    """A digest of a source file and of every module of this package that it imports, however indirectly."""
    found, queue = {path, Path(__file__)}, [path]
    while queue:
        fresh = _read(queue.pop())[1] - found
        found |= fresh
        queue.extend(fresh)
    return hashlib.sha256("".join(_read(each)[0] for each in sorted(found)).encode()).hexdigest()[:16]


@cache
def _read(path: Path) -> tuple[str, frozenset[Path]]:
    """A module's text, and the files of the modules that it imports from this package."""
    text = path.read_text(encoding="utf-8")
    imported = set()
    for module, names in _IMPORT.findall(text):
        place = _PACKAGE.joinpath(*module.split("."))
        if module and place.with_suffix(".py").is_file():
            imported.add(place.with_suffix(".py"))
        else:
            imported |= {place / f"{name}.py" for name in re.findall(r"\w+", names)}
    return text, frozenset(each for each in imported if each.is_file())
