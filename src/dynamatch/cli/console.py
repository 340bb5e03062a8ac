"""What every command prints: results on standard output, and progress on standard error."""

import json
import math
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dynamatch.errors import InputError
from dynamatch.storage import is_device

if TYPE_CHECKING:
    from tqdm import tqdm

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


class OutputFile(click.Path):
    """A file to write, checked before the work starts so that no result is lost to a typing slip."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        if not is_device(path) and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise InputError(f"cannot write {path}: create the folder {path.parent}, or make it writable")
        return path


def print_result(as_json: bool, result: Mapping[str, Any], text: str) -> None:
    """Print `result` as strict JSON, in which a number that is not finite is null, or else print `text`."""
    click.echo(json.dumps(_finite(result)) if as_json else text)


def progress_bar(total: int | None, unit: str) -> "tqdm[Any]":
    """A bar on standard error, which redraws seldom when that is a log file."""
    from tqdm import tqdm

    interval = 0.1 if sys.stderr.isatty() else 5.0
    return tqdm(total=total, unit=f" {unit}", unit_scale=not total or total > 9999, mininterval=interval)


def announce_compiling() -> None:
    """From now on, say so once if Numba has to compile the library, which it does on a first run only."""
    from numba.core import event
    from tqdm import tqdm

    class Announcer(event.Listener):
        said = False

        def on_start(self, compilation: event.Event) -> None:
            if not self.said and compilation.data["dispatcher"].stats.cache_path:
                self.said = True
                tqdm.write("Compiling for this machine. Later runs start at once.", file=sys.stderr)

        def on_end(self, compilation: event.Event) -> None:
            """Required by Numba's interface."""

    event.register("numba:compile", Announcer())


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
