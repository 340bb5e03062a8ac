"""The disk cache serves a later process, and never with stale or damaged code."""

import ast
import errno
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import dynamatch
from dynamatch.jit import caching
from dynamatch.jit.notice import on_compiling

PACKAGE = Path(dynamatch.__file__).parent


def imported_files(path):
    """By Python's own parser and finder."""
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("dynamatch"):
            module = importlib.util.find_spec(node.module)
            if module.submodule_search_locations is None:
                yield Path(module.origin)
            else:
                members = (importlib.util.find_spec(f"{node.module}.{each.name}") for each in node.names)
                yield from (Path(member.origin) for member in members if member)
                yield from [Path(module.origin)] * (node.module != "dynamatch")


def test_the_cache_key_sees_every_import_however_it_is_laid_out():
    for path in PACKAGE.rglob("*.py"):
        assert caching._read(path)[1] == set(imported_files(path)), path


SOURCE = """
from dynamatch.jit import kernel

@kernel
def scaled(numbers, index):
    return 2 * numbers[index]
"""
WHOLE, REAL = np.arange(4), np.arange(4) / 4


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "scaling.py").write_text(SOURCE)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    return tmp_path


def fresh_kernel(folder):
    """As a new process would find it."""
    caching._read.cache_clear()
    caching._fingerprint.cache_clear()
    spec = importlib.util.spec_from_file_location("scaling", folder / "scaling.py")
    module = sys.modules["scaling"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.scaled


def run(folder, numbers=WHOLE):
    """The result, and whether it had to be compiled."""
    scaled = fresh_kernel(folder)
    return scaled(numbers, 3), bool(scaled.stats.cache_misses)


def test_each_signature_is_compiled_once(folder):
    assert [run(folder), run(folder, REAL)] == [(6, True), (1.5, True)]
    assert [run(folder), run(folder, REAL)] == [(6, False), (1.5, False)]


def test_an_edit_is_seen_even_by_a_process_that_outlives_it(folder):
    earlier = fresh_kernel(folder)
    (folder / "scaling.py").write_text(SOURCE.replace("2 *", "3 *"))
    assert earlier(WHOLE, 3) == 6
    assert run(folder) == (9, True)


def test_checked_and_unchecked_code_are_kept_apart(folder, monkeypatch):
    monkeypatch.setattr("numba.config.BOUNDSCHECK", 0)
    assert fresh_kernel(folder)(WHOLE[:2], 3) == 6
    monkeypatch.setattr("numba.config.BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        fresh_kernel(folder)(WHOLE[:2], 3)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc", "checksum"])
@pytest.mark.parametrize("damage", ["emptied", "halved", "flipped", "deleted"])
def test_a_damaged_file_is_replaced(folder, pattern, damage):
    run(folder)
    (file,) = (folder / "cache").rglob(pattern)
    content = bytearray(file.read_bytes())
    middle = len(content) // 2
    content[middle] ^= 1
    file.write_bytes({"emptied": b"", "halved": content[:middle]}.get(damage, content))
    if damage == "deleted":
        file.unlink()
    assert [run(folder), run(folder)] == [(6, True), (6, False)]


def test_a_full_disk_costs_only_time(folder, monkeypatch):
    """Numba writes its index first, which then names the code of whichever signature was there before."""
    run(folder)
    for index in (folder / "cache").rglob("*.nbi"):
        index.unlink()

    def replace_unless_code(source, target, replace=os.replace):
        if str(target).endswith(".nbc"):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr("os.replace", replace_unless_code)
        assert run(folder, REAL) == (1.5, True)
    assert [run(folder, REAL), run(folder, REAL)] == [(1.5, True), (1.5, False)]


def test_with_nowhere_to_write_nothing_is_kept_elsewhere(folder):
    (folder / "cache").touch()  # Nothing can be made below a file, even by root.
    heard = []
    with on_compiling(heard.append):
        assert [run(folder), run(folder)] == [(6, True), (6, True)]
    assert heard == [False]
    assert not list(folder.rglob("*.nbi"))


def test_python_says_once_that_it_compiles_and_a_later_process_does_not(folder):
    program = "import numpy, scaling; print(scaling.scaled(numpy.ones(1), 0), scaling.scaled((4, 5), 1))"
    settings = os.environ | {"NUMBA_CACHE_DIR": numba.config.CACHE_DIR}
    first, later = (
        subprocess.run(
            [sys.executable, "-c", program], cwd=folder, env=settings, capture_output=True, text=True
        )
        for _ in range(2)
    )
    assert first.stdout == later.stdout == "2.0 10\n"
    assert (first.stderr, later.stderr) == ("Compiling for this machine. Later runs start at once.\n", "")
