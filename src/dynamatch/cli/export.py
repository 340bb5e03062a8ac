"""`dynamatch export`."""

from pathlib import Path

import click

from dynamatch.cli.console import OutputFile, announce_compiling, check_distinct, json_option, print_result
from dynamatch.cli.environment import load_controller

names_option = click.option(
    "--feature-names",
    metavar="A,B,...",
    callback=lambda context, parameter, text: (
        None if text is None else [name.strip() for name in text.split(",")]
    ),
    help="What to call the sensors, in order.",
)


@click.command("export")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--to", type=click.Choice(["c", "python", "rules"], case_sensitive=False), required=True)
@click.option("-o", "--output", type=OutputFile(), help="Where to write.  [default: standard output]")
@click.option("--name", default="policy", show_default=True, help="The C function is NAME_act.")
@names_option
@json_option
def command(
    file: Path, to: str, output: Path | None, name: str, feature_names: list[str] | None, as_json: bool
) -> None:
    """Write the controller in FILE as a C header, a Python module or plain rules."""
    from dynamatch.deploy.exporting import export
    from dynamatch.storage import write_text

    check_distinct(file, output)
    announce_compiling()
    source = export(load_controller(file), to, name, feature_names=feature_names)
    if output:
        write_text(output, source)
        print_result(as_json, {"to": to, "file": str(output)}, f"Saved to {output}")
    else:
        print_result(as_json, {"to": to, "source": source}, source.removesuffix("\n"))
