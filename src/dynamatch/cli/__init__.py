"""The `dynamatch` command. Each subcommand is one small module that parses, calls and prints.

Those modules import the library inside their functions, so that `--help` loads no Numba.
"""

import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from dynamatch.cli.interrupts import interruptible
from dynamatch.errors import InputError

_COMMANDS = {  # With a summary that fits on its line of --help.
    "identify": "Learn a plant's model from its logs.",
    "design": "Design a predictive controller and a PID for a model.",
    "learn": "Learn a controller for an env or a simulator.",
    "evaluate": "Measure a learned controller on new episodes.",
    "distill": "Turn an agent into one small decision tree.",
    "export": "Write a controller as C, Python or plain rules.",
    "track": "Replay a recorded track under a camera's limits.",
    "reproduce": "Rerun a paper's experiment and test its claims.",
    "sweep": "Learn an env with many seeds and settings.",
}
_PACKAGE = Path(__file__).parent.parent
_ENV_CALLERS = (
    "single.py",
    "vector.py",
    "vector_env.py",
    "compiled.py",
    "environments.py",
    "env_names.py",
    "simulator.py",
)
_INTERFACE = (
    "An env needs an observation_space and an action_space, reset(seed=...) must return (observation, info), "
    "and step(action) must return (observation, reward, terminated, truncated, info), with info a dict."
)


def _explained(error: Exception) -> str | None:
    """The message for an error that comes from the user's input, env or disk, and not from this package."""
    frames = traceback.extract_tb(error.__traceback__)
    last = max(index for index, frame in enumerate(frames) if Path(frame.filename).is_relative_to(_PACKAGE))
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, InputError):
        return f"Error: {error}"
    if Path(frames[last].filename).name in _ENV_CALLERS:
        if theirs := frames[last + 1 :]:
            return f"{''.join(traceback.format_list(theirs[-3:]))}Error: the env raised {cause}"
        return f"Error: the env failed with {cause}\n{_INTERFACE}"
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):  # Click handles that one.
        return f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}"
    return None


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command = import_module(f"dynamatch.cli.{cmd_name}").command
        command.short_help = _COMMANDS[cmd_name]
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with interruptible():
                return super().invoke(ctx)
        except KeyboardInterrupt:
            message, status = "Interrupted.", 130
        except Exception as error:
            if not (explained := _explained(error)):
                raise
            message, status = explained, 2
        click.echo(message, err=True)
        sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dynamatch")
def main() -> None:
    """Controllers for plants and robots, made in seconds on a CPU, with nothing to tune."""
