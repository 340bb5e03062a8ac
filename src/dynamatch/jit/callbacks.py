"""A user's functions, compiled so that kernels can call them. Each means what it did when handed over."""

import dis
import inspect
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted, overload

from dynamatch.jit.decorators import kernel
from dynamatch.jit.pinning import function_pointer

_LIBRARIES = {"dynamatch", "numba", "numpy", *sys.stdlib_module_names}
_GLOBAL_GENERATORS = {np.random: np.random.RandomState, random: random.Random}
_SEEDS = 2**32
# Only a user's code needs bounds checks. As in NumPy, dividing by zero gives infinity.
_OPTIONS = {"boundscheck": True, "error_model": "numpy"}


class CompileError(Exception):
    """Numba's reason for refusing a function."""


class Callbacks:
    """Functions that work together, with a copy of every global that they or their helpers read.

    Numba freezes globals when it first compiles a function, so a helper that it had seen would keep old ones.
    """

    def __init__(self, *functions: Callable[..., Any]) -> None:
        self._copies: dict[Callable[..., Any], Any] = {}
        self._draws_from: set[ModuleType] = set()
        for function in functions:
            self._copy(function)

    def compiled(self, function: Callable[..., Any], examples: tuple[Any, ...], result: Any) -> Any:
        """One of the functions, for arguments and a result like these, as a `function_pointer`.

        If any of them draws from `np.random` or `random`, each call that ends with a Generator seeds those
        from it, so that a run depends on that Generator alone.
        """
        plain = plain_function(function)
        # Its own helpers may call the copy, and give it another type of result.
        copy = numba.njit(plain_function(self._copy(plain)), **_OPTIONS)
        if self._draws_from and isinstance(examples[-1], np.random.Generator):
            copy = _seeding(copy, len(examples), np.random in self._draws_from, random in self._draws_from)
        elif _package(plain) == "dynamatch" and not plain.__closure__:
            copy = _built_in(plain)
        try:
            pointer = function_pointer(copy, examples, result)
        except Exception as error:  # Not all of Numba's refusals are of its own classes.
            raise CompileError(error) from None
        if is_jitted(copy) and copy.nopython_signatures[-1].return_type != numba.typeof(result):
            return function_pointer(_as_if_returning(copy, result), examples, result)
        return pointer

    def _copy(self, function: Any) -> Any:
        plain = plain_function(function)
        if plain not in self._copies:
            code, scope = plain.__code__, {"__name__": plain.__module__}
            cells = tuple(CellType() for _ in code.co_freevars)
            copy = FunctionType(code, scope, plain.__name__, plain.__defaults__, cells)
            copy.__kwdefaults__ = plain.__kwdefaults__
            self._copies[plain] = numba.njit(copy, **_OPTIONS)
            closure = zip(code.co_freevars, plain.__closure__ or (), strict=True)
            source = plain.__globals__ | {name: cell.cell_contents for name, cell in closure}
            for path in list(_dotted_names(code)):
                self._copy_name(path, source, scope, _package(plain))
            for name, cell in zip(code.co_freevars, cells, strict=True):
                cell.cell_contents = scope.get(name, source[name])
        return self._copies[plain]

    def _copy_name(
        self, path: list[str], source: Mapping[str, Any], scope: dict[str, Any], home: str
    ) -> None:
        """Put in `scope` a copy of what a dotted name means in `source`."""
        if not path or path[0] not in source:
            return
        name, value = path[0], source[path[0]]
        for module, generator in _GLOBAL_GENERATORS.items():
            if value is module or isinstance(getattr(value, "__self__", None), generator):
                self._draws_from.add(module)
        if inspect.ismodule(value):
            if _is_users(value, home) and name not in scope:
                scope[name] = ModuleType(f"copy of {value.__name__}")
                vars(scope[name])["__getattr__"] = partial(getattr, value)
            copy = scope.setdefault(name, value)
            self._copy_name(path[1:], vars(value), {} if copy is value else vars(copy), home)
        elif (inspect.isfunction(value) or is_jitted(value)) and _is_users(value, home):
            scope[name] = self._copy(value)
        elif name not in scope:
            if is_jitted(value):
                self._copy(value)  # A library's function stays as it is, but it may draw.
            scope[name] = np.copy(value) if isinstance(value, np.ndarray) else value


def plain_function(function: Any) -> Any:
    """The Python function inside one that Numba has wrapped, or else the argument."""
    return getattr(function, "py_func", function)


def _dotted_names(code: CodeType) -> Iterator[list[str]]:
    """Each name that code reads from outside itself. The attributes that follow are added afterwards."""
    path: list[str] = []
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            yield (path := [step.argval])
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            path.append(step.argval)
        elif step.opname != "EXTENDED_ARG":
            path = []
        if inspect.iscode(step.argval):
            yield from _dotted_names(step.argval)


def _package(value: Any) -> str:
    return str(value.__name__ if inspect.ismodule(value) else value.__module__).partition(".")[0]


def _is_users(value: Any, home: str) -> bool:
    """Whether a function or module is the user's own. Numba has its own versions of a library's."""
    package = _package(value)
    folders = Path(getattr(sys.modules.get(package), "__file__", None) or "").parts
    installed = package in _LIBRARIES or "site-packages" in folders or "dist-packages" in folders
    return package == home or not installed


@cache
def _built_in(function: Callable[..., Any]) -> Any:
    """This package's globals never change, so its functions can be kept on disk."""
    return kernel(function)


def _seeding(function: Any, arguments: int, numpy: bool, python: bool) -> Any:
    @numba.njit
    def seed(rng: np.random.Generator) -> None:
        if numpy:
            np.random.seed(int(rng.random() * _SEEDS))
        if python:
            random.seed(int(rng.random() * _SEEDS))

    def of_two(first: Any, rng: np.random.Generator) -> Any:
        seed(rng)
        return function(first, rng)

    def of_three(first: Any, second: Any, rng: np.random.Generator) -> Any:
        seed(rng)
        return function(first, second, rng)

    return numba.njit({2: of_two, 3: of_three}[arguments], **_OPTIONS)


def _as_if_returning(function: Any, result: Any) -> Any:
    """Numba gives no type of result to a function that always raises."""

    def of_three(first: Any, second: Any, third: Any) -> Any:
        function(first, second, third)
        return result

    return numba.njit(of_three)


@overload(float)
def _float_of_bool(value):  # type: ignore[no-untyped-def]
    """`float(reached)` is a natural reward, and Numba lacks it."""
    return (lambda value: 1.0 if value else 0.0) if isinstance(value, numba.types.Boolean) else None
