"""The disk cache must follow every module that a kernel's code can come from."""

import ast
import importlib.util
from pathlib import Path

import dynamatch
from dynamatch.jit import caching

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
