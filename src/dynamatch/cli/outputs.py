"""Which files a command may replace: without --force, only its own earlier output for the same env or plant.

A command describes each file that it will write as an `Output`, and calls `check_outputs` before the work.
"""

import contextlib
import html
import itertools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from dynamatch.errors import InputError
from dynamatch.storage import is_device

if TYPE_CHECKING:
    from dynamatch.learning.env_names import EnvName

_HEAD_BYTES = 8192  # A file says what it is within this many.

force_option = click.option("--force", is_flag=True, help="Replace output files, whatever they hold.")


class Output(NamedTuple):
    """A file to write, or None if it was not asked for, with a way to recognise an earlier one like it."""

    path: Path | None
    description: str  # Completes "it is not ...".
    is_earlier: Callable[[Path], bool]


def check_outputs(*outputs: Output, reads: Iterable[Path | None] = (), force: bool = False) -> None:
    """Refuse outputs that would destroy something. Even `force` spares what the command `reads`."""
    taken = [path for path in reads if path]
    for path, description, is_earlier in outputs:
        if path is None or is_device(path):
            continue
        if any(_same_file(path, other) for other in taken):
            raise InputError(
                f"writing to {path} would destroy a file that this command reads or writes: "
                "choose another name"
            )
        taken.append(path)
        if not force and path.exists() and path.stat().st_size and not is_earlier(path):
            raise InputError(
                f"{path} exists, and is not {description}: choose another name, or replace it with --force"
            )


def saved_like(path: Path | None, kind: str, subject: str, same_subject: Callable[[Any], bool]) -> Output:
    """A file for `dm.load`. It replaces one of the class `kind` that `same_subject` accepts."""

    def is_earlier(path: Path) -> bool:
        from dynamatch.loading import load

        try:
            earlier = load(path)
        except InputError:
            return False
        return type(earlier).__name__ == kind and same_subject(earlier)

    return Output(path, f"an earlier {kind} for {subject}", is_earlier)


def saved_file(path: Path | None, kind: str, env: "EnvName | None") -> Output:
    """A controller's file. It replaces one of the class `kind` that names the same env and options."""
    if env is None:
        return saved_like(path, kind, "an unnamed env", lambda earlier: earlier.env_name is None)
    return saved_like(path, kind, str(env), lambda earlier: env.same_as(earlier.env_name))


def marked(path: Path | None, description: str, mark: str) -> Output:
    """A file that replaces one with `mark` near its start."""
    return Output(path, description, lambda path: mark in _head(path))


def page(path: Path | None, title: str) -> Output:
    """A report. Its title says what kind it is, and of what."""

    def is_earlier(path: Path) -> bool:
        return f"<title>{title}</title>" in html.unescape(_head(path))

    return Output(path, f'an earlier page on "{title}"', is_earlier)


def film(path: Path | None, env: str) -> Output:
    """A GIF, whose comment names the env."""
    return marked(path, f"an earlier film of {env}", f"dynamatch episode of {env}.")


def source_file(path: Path | None, source: str) -> Output:
    """Exported text. Its first line that mentions dynamatch says what kind it is, and for what."""
    line = re.search(r"^.*dynamatch.*\n", source, re.MULTILINE | re.IGNORECASE)
    mark = line[0] if line else source[:_HEAD_BYTES]
    return marked(path, "an earlier export in this language for the same env or plant", mark)


class UnusedName(os.PathLike[str]):
    """`stem.npz`, `stem-2.npz` and so on, claimed on first use: a kill before that leaves no file."""

    def __init__(self, stem: str, suffix: str, avoiding: Path | None = None) -> None:
        if not os.access(".", os.W_OK):
            raise InputError("cannot write to this folder: say where to save with -o")
        self._stem, self._suffix, self._avoiding = stem, suffix, avoiding
        self._path: Path | None = None
        click.get_current_context().call_on_close(self.written)  # A save may fail, or be interrupted.

    def __fspath__(self) -> str:
        numbers = itertools.count(1)
        while self._path is None:
            number = next(numbers)
            path = Path(f"{self._stem}{f'-{number}' if number > 1 else ''}{self._suffix}")
            if not (self._avoiding and _same_file(path, self._avoiding)):
                with contextlib.suppress(FileExistsError):
                    path.touch(exist_ok=False)  # So that two runs at once cannot choose the same.
                    self._path = path
        return str(self._path)

    def __str__(self) -> str:
        return str(self._path or f"{self._stem}{self._suffix}")

    def written(self) -> Path | None:
        """The file, if anything was saved in it. Otherwise the name is given up."""
        if self._path and not (self._path.exists() and self._path.stat().st_size):
            self._path.unlink(missing_ok=True)
            self._path = None
        return self._path


def _head(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(_HEAD_BYTES)


def _same_file(first: Path, second: Path) -> bool:
    return (
        first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
    )
