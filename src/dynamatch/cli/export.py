"""`dynamatch export`."""

from pathlib import Path
from typing import Any

import click

from dynamatch.cli.console import OutputFile, json_option, print_result
from dynamatch.cli.outputs import check_outputs, force_option, source_file
from dynamatch.errors import InputError


def _split(context: click.Context, parameter: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",")]


names_option = click.option(
    "--feature-names", metavar="A,B,...", callback=_split, help="What to call the sensors, in order."
)


@click.command("export")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--to",
    type=click.Choice(["c", "python", "rules"], case_sensitive=False),
    required=True,
    help="What to write.",
)
@click.option("-o", "--output", type=OutputFile(), help="Where to write.  [default: standard output]")
@click.option("--name", default="policy", show_default=True, help="Starts each name in C, as in NAME_act.")
@names_option
@click.option(
    "--safe-action",
    metavar="A,B,...",
    callback=_split,
    help="What to do on a bad reading, such as NaN.  [default: the action nearest to zero]",
)
@click.option(
    "--precision",
    type=click.Choice(["single", "double"], case_sensitive=False),
    default="single",
    show_default=True,
    help="Whether C takes its readings as floats or as doubles.",
)
@force_option
@json_option
def command(file: Path, to: str, output: Path | None, force: bool, as_json: bool, **options: Any) -> None:
    """Write the controller in FILE as a C header, a Python module or plain rules.

    With --json it prints `to`, and `file` or else `source`. For C it adds `flash_bytes` and `ram_bytes`.
    """
    from dynamatch.deploy.exporting import describe, export
    from dynamatch.deploy.source.rendering import footprint
    from dynamatch.loading import load
    from dynamatch.storage import write_text

    controller = load(file)
    if not hasattr(controller, "describe"):
        raise InputError(f"{file} holds a {type(controller).__name__}, and this command needs a controller")
    source = export(controller, to, **options)
    check_outputs(source_file(output, source), reads=[file], force=force)
    result: dict[str, Any] = {"to": to, "file": str(output)} if output else {"to": to, "source": source}
    needs = ""
    if to == "c":
        _, flash, ram = footprint(describe(controller), options["precision"] == "double")
        result |= {"flash_bytes": flash, "ram_bytes": ram}
        needs = f"It needs about {flash:,} bytes of flash and {ram:,} of RAM.\n"
    if output:
        write_text(output, source)
    if output or as_json:
        print_result(as_json, result, f"{needs}Saved to {output}")
    else:
        click.echo(source.encode(), nl=False)  # UTF-8, whatever the terminal's encoding.
