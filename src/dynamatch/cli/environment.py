"""The ENV argument and its options, for every command that runs an env."""

import ast
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dynamatch.errors import InputError

if TYPE_CHECKING:
    from dynamatch.learning.env_names import EnvName


def parse_value(text: str) -> Any:
    """A Python literal, or true or false in any case, or inf; anything else is text."""
    if text in ("inf", "-inf"):
        return float(text)
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def _parse_options(
    context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    for pair in pairs:
        if not pair.partition("=")[0].isidentifier() or "=" not in pair:
            raise click.BadParameter(f"expected NAME=VALUE, got {pair!r}")
    return {name: parse_value(value) for name, _, value in (pair.partition("=") for pair in pairs)}


env_arg_option = click.option(
    "--env-arg",
    "env_options",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_parse_options,
    help="An option for the env. Saved files remember it. May be repeated.",
)
env_option = click.option("--env", metavar="ENV", help="The env, if it is not the one that FILE remembers.")


def choose_env(
    name: str | None, options: dict[str, Any], remembered: "EnvName | None", file: Path | None
) -> "EnvName":
    """The env that the user named, or else that the file did. New options override remembered ones."""
    from dynamatch.learning.env_names import EnvName

    if name is None:
        if remembered is None:
            raise InputError(f"{file} does not name its env: pass --env")
        if ":" in remembered.name:
            raise InputError(
                f"{file} names the env {remembered.name!r}, which runs Python code, and a file may not "
                "start that: if you trust it, pass it with --env"
            )
        name = remembered.name
    same = remembered is not None and _identity(remembered.name) == _identity(name)
    return EnvName(name, {**remembered.options, **options} if remembered and same else options)


def load_controller(file: Path) -> Any:
    """Load an agent or a small tree."""
    from dynamatch.loading import load

    loaded = load(file)
    if not hasattr(loaded, "act"):
        raise InputError(
            f"{file} holds a {type(loaded).__name__}, and this command needs an agent or a small tree"
        )
    return loaded


def _identity(name: str) -> str:
    """The same for one file's env, whichever folder it is named from."""
    return Path(name).name
