"""What every command prints: results on standard output, and progress on standard error."""

import json
import math
import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from dynamatch.errors import InputError
from dynamatch.storage import is_device

if TYPE_CHECKING:
    from tqdm import tqdm

_RESULTS = "dynamatch.results"  # The key of the real standard output, while JSON has it to itself.


def _reserve_output(context: click.Context, parameter: click.Parameter, as_json: bool) -> bool:
    """Whatever else is printed, as by the user's env, goes to standard error."""
    if as_json:
        context.meta[_RESULTS] = sys.stdout
        context.find_root().with_resource(redirect_stdout(sys.stderr))
    return as_json


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_reserve_output, help="Print the result as one JSON object."
)


class Count(click.IntRange):
    """A whole number of at least 1, which may be written as 1e6."""

    def __init__(self) -> None:
        super().__init__(min=1)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        number = click.FLOAT.convert(value, param, ctx)
        if not number.is_integer():
            self.fail(f"{value!r} is not a whole number.", param, ctx)
        return super().convert(int(number), param, ctx)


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
    output = click.get_current_context().meta.get(_RESULTS)
    click.echo(json.dumps(_finite(result)) if as_json else text, output)


def fall_short(reason: str) -> NoReturn:
    """End a command that ran, but did not achieve what was asked. Save and print its result first."""
    click.echo(f"Fell short: {reason}", err=True)
    sys.exit(1)


def progress_bar(total: int | None, unit: str) -> "tqdm[Any]":
    """A bar on standard error, which redraws seldom when that is a log file."""
    from tqdm import tqdm

    interval = 0.1 if sys.stderr.isatty() else 5.0
    return tqdm(total=total, unit=f" {unit}", unit_scale=not total or total > 9999, mininterval=interval)


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
