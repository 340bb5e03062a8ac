"""A disk cache for compiled code, which never serves stale or damaged code.

Numba writes and reads the files. It checks only the kernel's own source, and trusts whatever it finds. So
each signature of a kernel gets a folder, named by all that its code depends on, with a checksum of its files.
"""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from llvmlite import binding

from dynamatch.jit.notice import note_compiling
from dynamatch.jit.settings import compiling_quickly, setting

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from dynamatch([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM = "checksum"


def keep_on_disk(dispatcher: Any) -> None:
    """Make a Numba function look on disk before it compiles, and keep there what it does compile."""
    function, build = dispatcher.py_func, dispatcher.compile
    # Read now, since the files may have changed by the time that it is first called.
    path = function.__code__.co_filename
    source = path, function.__qualname__, _fingerprint(Path(path))

    def load_or_build(signature: Any) -> Callable[..., Any]:
        kinds = tuple(getattr(signature, "args", signature))
        if kinds in dispatcher.signatures:
            return build(signature)
        with compiling_quickly(dispatcher):
            folder = _folder(source, kinds)
            found, usable = _prepare(folder)
            if not found:
                note_compiling(will_be_kept=usable)
            if usable:
                with setting("CACHE_DIR", str(folder)):
                    dispatcher.enable_caching()
            with suppress(OSError):  # A full disk costs only the next run's time.
                build(signature)
                if usable and signature not in dispatcher.stats.cache_hits:
                    (folder / _CHECKSUM).write_bytes(_checksum(folder))
            return build(signature)

    dispatcher.compile = load_or_build


def full_name(kind: Any) -> str:
    """Numba's own name for a named tuple's type leaves out its module and its fields."""
    if not isinstance(kind, numba.types.BaseNamedTuple):
        return str(kind)
    members = ", ".join(f"{name}: {full_name(each)}" for name, each in zip(kind.fields, kind, strict=True))
    return f"{kind.instance_class.__module__}.{kind.instance_class.__qualname__}({members})"


def _folder(source: tuple[str, ...], kinds: tuple[Any, ...]) -> Path:
    config = numba.config
    options = bool(config.BOUNDSCHECK), os.environ.get("NUMBA_OPT")
    compiler = sys.version, numba.__version__, binding.get_host_cpu_name(), options
    key = repr((source, [full_name(kind) for kind in kinds], compiler))
    root = Path(config.CACHE_DIR or platformdirs.user_cache_path("dynamatch"))
    return root / hashlib.sha256(key.encode()).hexdigest()[:20]


def _prepare(folder: Path) -> tuple[bool, bool]:
    """Empty a folder unless it is sound. Return whether it holds code, and whether Numba can use it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # Or Numba would turn to a folder that we do not check.
        with suppress(OSError):
            if (folder / _CHECKSUM).read_bytes() == _checksum(folder):
                return True, True
        for file in _files(folder):
            file.unlink(missing_ok=True)
    except OSError:
        return False, False
    return False, True


def _files(folder: Path) -> list[Path]:
    """Numba's index and its code."""
    return sorted(folder.glob("*/*.nb[ic]"))


def _checksum(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(file.read_bytes() for file in _files(folder))).digest()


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
