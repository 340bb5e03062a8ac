"""Ctrl-C, and a job scheduler's SIGTERM, as a KeyboardInterrupt that is never lost."""

import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_RETRY_SECONDS = 0.01


def _interrupt(number: int, frame: FrameType | None) -> None:
    """LLVM calls back into Python while it compiles or loads code, and would swallow an exception there."""
    stack = traceback.walk_stack(frame)
    if not any(each.f_globals.get("__name__", "").startswith("llvmlite.binding") for each, _ in stack):
        raise KeyboardInterrupt
    threading.Timer(_RETRY_SECONDS, signal.raise_signal, [number]).start()


@contextmanager
def interruptible() -> Iterator[None]:
    """Handle both signals, unless the process was told to ignore one, as a background job is."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {
        each: signal.signal(each, _interrupt) for each in numbers if signal.getsignal(each) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
