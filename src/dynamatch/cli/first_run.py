"""Sharing the work of compiling between two cores."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def compiling_meanwhile(function: Callable[[], object]) -> Iterator[None]:
    """If the block has to compile, call a module's `function` in another process, to fill the same cache.

    Numba compiles one thing at a time in a process. If the other one fails, this one does its work later.
    """
    from dynamatch.jit.notice import on_compiling

    # On its own path, `python -c` would import the working folder's files in place of the libraries.
    program = (
        f"import sys; sys.path[:] = {sys.path!r}\n"
        f"from {function.__module__} import {function.__name__} as function; function()"
    )
    helpers = []

    def start(will_be_kept: bool) -> None:
        import loky

        if will_be_kept and loky.cpu_count() > 1:
            helpers.append(subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL))

    try:
        with on_compiling(start):
            yield
        for helper in helpers:
            helper.wait()
    finally:
        for helper in helpers:
            helper.kill()
