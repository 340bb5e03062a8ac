"""Call a kernel without Numba working out its arguments' types, which takes longer than many kernels do."""

import functools
from collections.abc import Callable
from typing import Any

from dynamatch.jit import specialised


def quick(kernel: Any) -> Callable[..., Any]:
    """The first call settles the types, so every caller must pass the same. Other kernels cannot call it."""
    compiled = None

    @functools.wraps(kernel, updated=())
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        compiled = compiled or specialised(kernel, *arguments)
        return compiled(*arguments)

    return call
