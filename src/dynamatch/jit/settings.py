"""Changing Numba's settings while this package compiles, and leaving them as they were for everyone else."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import event

_LOCK = threading.RLock()  # The settings belong to the whole process.
_FULL_OPTIMISATION = numba.config.OPT
_LIGHT_OPTIMISATION = min(1, _FULL_OPTIMISATION)


@contextmanager
def setting(name: str, value: Any) -> Iterator[None]:
    """Within the block, act as if the environment variable NUMBA_`name` had this value."""
    with _LOCK:
        before = getattr(numba.config, name)
        setattr(numba.config, name, value)
        try:
            yield
        finally:
            setattr(numba.config, name, before)


class _OptimiseKernelOnly(event.Listener):
    """Numba optimises each routine, and then again inside each of its callers. Only the last time counts."""

    def __init__(self, kernel: Any) -> None:
        self._levels: list[Any] = []
        self._kernel, self._thread = kernel, threading.get_ident()

    def on_start(self, compilation: event.Event) -> None:
        if threading.get_ident() == self._thread:
            self._levels.append(numba.config.OPT)
            is_kernel = compilation.data["dispatcher"] is self._kernel
            numba.config.OPT = _FULL_OPTIMISATION if is_kernel else _LIGHT_OPTIMISATION

    def on_end(self, compilation: event.Event) -> None:
        if threading.get_ident() == self._thread:
            numba.config.OPT = self._levels.pop()


@contextmanager
def compiling_quickly(kernel: Any) -> Iterator[None]:
    """Pausing garbage collection saves a tenth of the compiling, and so does optimising routines lightly."""
    with _LOCK, event.install_listener("numba:compile", _OptimiseKernelOnly(kernel)):
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()
