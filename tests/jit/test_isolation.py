"""Only `dynamatch.jit` knows about Numba."""

import ast
from pathlib import Path

import dynamatch

PACKAGE = Path(dynamatch.__file__).parent


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{each.name}".strip(".") for each in node.names)


NUMBA = [
    (path.relative_to(PACKAGE).parts[0], name.split("."))
    for path in PACKAGE.rglob("*.py")
    for name in imported_names(path)
    if name.split(".")[0] in ("numba", "llvmlite")
]


def test_no_other_module_imports_numba():
    assert {folder for folder, _ in NUMBA} == {"jit"}


def test_nothing_private_or_unsafe_is_imported_from_it():
    assert [name for _, name in NUMBA if any(part == "unsafe" or part.startswith("_") for part in name)] == []
