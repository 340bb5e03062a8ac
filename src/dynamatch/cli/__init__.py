"""The `dynamatch` command. Each subcommand is one small module that parses, calls and prints.

Those modules import the library inside their functions, so that `--help` loads no Numba.
"""

import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from dynamatch.errors import InputError

_COMMANDS = ("learn", "evaluate", "distill", "export", "track", "reproduce", "sweep")
_PACKAGE = Path(__file__).parent.parent
_ENV_CALLERS = ("single.py", "vector.py", "compiled.py", "environments.py", "simulator.py")


def _frames_in_env(error: Exception) -> list[traceback.FrameSummary]:
    """Where an error arose, if that was in the user's env and not in this package."""
    frames = traceback.extract_tb(error.__traceback__)
    last = max(index for index, frame in enumerate(frames) if Path(frame.filename).is_relative_to(_PACKAGE))
    return (frames[last + 1 :] or frames[last:]) if Path(frames[last].filename).name in _ENV_CALLERS else []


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
        except Exception as error:
            if not (frames := _frames_in_env(error)):
                raise
            places = "".join(traceback.format_list(frames[-3:]))
            message, status = f"{places}Error: the env raised {type(error).__name__}: {error}", 2
        click.echo(message, err=True)
        sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dynamatch")
def main() -> None:
    """Learn controllers that set their own resolution to suit the task and the hardware."""
