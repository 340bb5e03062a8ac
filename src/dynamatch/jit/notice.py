"""Telling the user, and whoever else asks, that the library is being compiled."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_KEPT = "Later runs start at once."
_NOT_KEPT = "To do so only once, set NUMBA_CACHE_DIR to a folder that can be written."


def _announce(will_be_kept: bool) -> None:
    from tqdm import tqdm  # It writes above any progress bar.

    # A windowed program has no standard error, and a pool of workers would say it once each.
    if sys.stderr and multiprocessing.current_process().name == "MainProcess":
        tqdm.write(f"Compiling for this machine. {_KEPT if will_be_kept else _NOT_KEPT}", file=sys.stderr)


_WAITING: list[Callable[[bool], None]] = [_announce]


def note_compiling(will_be_kept: bool) -> None:
    """Call, and forget, all that wait for a kernel to be compiled."""
    while _WAITING:
        _WAITING.pop(0)(will_be_kept)


@contextmanager
def on_compiling(react: Callable[[bool], None]) -> Iterator[None]:
    """Call `react` once if the block has to compile a kernel, with whether there is a cache to keep it in."""
    _WAITING.append(react)
    try:
        yield
    finally:
        if react in _WAITING:
            _WAITING.remove(react)
