"""A disk cache for compiled code, which never serves stale code."""

import hashlib
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from dynamatch([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class _Cache(FunctionCache):
    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):  # A full disk costs only the next run's time.
            super().save_overload(*arguments)


def keep_on_disk(dispatcher: Any) -> None:
    """Give a Numba function a disk cache."""
    # Numba checks only the kernel's own file for changes, so the folder's name covers its imports too.
    chosen = numba.config.CACHE_DIR
    root = Path(chosen) if chosen else platformdirs.user_cache_path("dynamatch")
    numba.config.CACHE_DIR = str(root / _fingerprint(Path(dispatcher.py_func.__code__.co_filename)))
    try:
        with suppress(RuntimeError):  # Nowhere is writable: compile in each process.
            dispatcher._cache = _Cache(dispatcher.py_func)
    finally:
        numba.config.CACHE_DIR = chosen


@cache
def _fingerprint(path: Path) -> str:
    """A digest of a source file and of every module of this package that it imports, however indirectly."""
    found, queue = {path}, [path]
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
            imported |= {place / "__init__.py"} if module else set()
    return text, frozenset(each for each in imported if each.is_file())
