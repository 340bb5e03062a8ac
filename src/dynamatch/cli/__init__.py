"""The `dynamatch` command. Each subcommand is one small module that parses, calls and prints.

Those modules import the library inside their functions, so that `--help` loads no Numba.
"""

import sys
from importlib import import_module
from typing import Any

import click

from dynamatch.errors import InputError

_COMMANDS = ("learn", "evaluate", "distill", "export", "track", "reproduce", "sweep")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"dynamatch.cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            message, status = f"Error: {error}", 2
        except BrokenPipeError:
            raise
        except OSError as error:
            message, status = (
                f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}",
                2,
            )
        except KeyboardInterrupt:
            message, status = "Interrupted.", 130
        click.echo(message, err=True)
        sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dynamatch")
def main() -> None:
    """Learn controllers that set their own resolution to suit the task and the hardware."""
