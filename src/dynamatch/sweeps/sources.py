"""The files that an env is made of: the modules that it imports, and the data that it reads.

A worker notes a digest of each, so that runs of an env that has since been edited are never taken for new.
"""

import hashlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from dynamatch.learning.env_names import FILE_MODULE_PREFIX

Digests = dict[str, str]  # By a path from a folder in `sys.path`, so that it holds on other machines too.

_LEARNER = ("dynamatch", "numba", "llvmlite")
_NOT_THE_ENV = {*sys.stdlib_module_names, *_LEARNER, "numpy", "scipy", "distributed"}
_NOT_DATA = (".py", ".pyc")
_SYSTEM = (
    "/proc/",
    "/sys/",
    "/etc/",
    *(os.path.join(each, "lib", "") for each in (sys.prefix, sys.base_prefix)),
)
_LARGEST_READ = 1 << 28  # A larger file is known by its size and its first bytes.

_imported: Digests = {}  # A process keeps a module as it first found it, whatever happens to its file.
_watchers: list[dict[str, bool]] = []  # For each block that is watching: whether each file was written.


@contextmanager
def watching(digests: Digests) -> Iterator[None]:
    """Add to `digests` the modules that envs have imported in this process, and the data read meanwhile."""
    before = _start()
    opened: dict[str, bool] = {}
    _watchers.append(opened)
    try:
        yield
    finally:
        _watchers[:] = [each for each in _watchers if each is not opened]
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        ours = name in before or name.partition(".")[0] in _NOT_THE_ENV or name.startswith(FILE_MODULE_PREFIX)
        if isinstance(file, str) and not ours:
            if file not in _imported:
                _imported[file] = _digest(Path(file))
            digests[_portable(file)] = _imported[file]
    for file, written in opened.items():
        if not written and _is_data(file):
            digests[_portable(file)] = _digest(Path(file))


def changed(digests: Digests) -> list[str]:
    """The files that this machine has with other contents."""
    found = {name: _located(name) for name in digests}
    return [str(file) for name, file in found.items() if file and _digest(file) != digests[name]]


@cache
def _start() -> frozenset[str]:
    """Listen for files being opened, and return the modules that were here before any env."""
    sys.addaudithook(_note_opening)
    return frozenset(sys.modules)


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _watchers and not isinstance(arguments[0], int) and not _is_our_doing():
        file, writing = os.path.abspath(os.fsdecode(arguments[0])), arguments[2] & (os.O_WRONLY | os.O_RDWR)
        for opened in _watchers:
            opened[file] = opened.get(file, False) or bool(writing)


def _is_our_doing() -> bool:
    """Whether the learner is opening a file, such as its compiled code, and not the env."""
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(2)))
    packages = (name.partition(".")[0] for name in callers)
    return next((each for each in packages if each not in sys.stdlib_module_names), "") in _LEARNER


def _is_data(file: str) -> bool:
    """Whether a file that was read is the user's, and not a cache or part of the system."""
    hidden = any(part.startswith(".") for part in Path(_portable(file)).parts)
    return not (hidden or file.endswith(_NOT_DATA) or file.startswith(_SYSTEM)) and os.path.isfile(file)


def _digest(file: Path) -> str:
    with suppress(OSError), file.open("rb") as stream:
        digest = hashlib.sha256(str(file.stat().st_size).encode())
        while stream.tell() < _LARGEST_READ and (block := stream.read(1 << 20)):
            digest.update(block)
        return digest.hexdigest()
    return "unreadable"


def _portable(file: str) -> str:
    path = Path(file)
    names = [path.relative_to(folder).as_posix() for folder in _folders() if path.is_relative_to(folder)]
    return min((name for name in names if _located(name) == path), key=len, default=file)


def _located(name: str) -> Path | None:
    return next((folder / name for folder in _folders() if os.path.isfile(folder / name)), None)


def _folders() -> list[Path]:
    return [Path(folder).absolute() for folder in sys.path]
