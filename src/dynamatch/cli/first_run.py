"""Noticing that the library is being compiled, and sharing that work between two cores."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


def on_compiling(react: Callable[[bool], None]) -> AbstractContextManager[Any]:
    """Call `react` once if a kernel has to be compiled, with whether there is a cache to keep it in."""
    from numba.core import event

    class Listener(event.Listener):
        reacted, depth = False, 0

        def on_start(self, compilation: event.Event) -> None:
            dispatcher, self.depth = compilation.data["dispatcher"], self.depth + 1
            if (
                not self.reacted
                and self.depth == 1
                and dispatcher.py_func.__module__.startswith("dynamatch.")
            ):
                self.reacted = True
                react(bool(dispatcher.stats.cache_path))

        def on_end(self, compilation: event.Event) -> None:
            self.depth -= 1

    return event.install_listener("numba:compile", Listener())


@contextmanager
def compiling_meanwhile(function: Callable[[], object]) -> Iterator[None]:
    """If the block has to compile, call a module's `function` in another process, to fill the same cache.

    Numba compiles one thing at a time in a process. If the other one fails, this one does its work later.
    """
    program = f"from {function.__module__} import {function.__name__} as function; function()"
    helpers = []

    def start(will_be_kept: bool) -> None:
        import loky

        if will_be_kept and loky.cpu_count() > 1:
            helpers.append(subprocess.Popen([sys.executable, "-P", "-c", program], stderr=subprocess.DEVNULL))

    try:
        with on_compiling(start):
            yield
        for helper in helpers:
            helper.wait()
    finally:
        for helper in helpers:
            helper.kill()
