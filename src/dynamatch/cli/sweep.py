"""`dynamatch sweep`."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from dynamatch.cli.console import (
    Count,
    fall_short,
    json_option,
    print_result,
    progress_bar,
)
from dynamatch.cli.environment import env_arg_option, parse_value


def _parse_settings(
    context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list]:
    settings = {}
    for text in texts:
        name, _, values = text.partition("=")
        name = name.replace("-", "_")
        if not all(map(str.isidentifier, name.split("."))) or not values or name in settings:
            raise click.BadParameter(f"expected NAME=A,B,... once for each name, got {text!r}")
        whole = parse_value(f"[{values}]")  # This keeps a value that is itself a list in one piece.
        settings[name] = (
            whole if isinstance(whole, list) else [parse_value(each) for each in values.split(",")]
        )
    return settings


@click.command("sweep")
@click.argument("env")
@click.option("--seeds", type=Count(), required=True, help="Runs of each setting, from seed 0.")
@click.option("--steps", type=Count(), help="The most env steps for each run.")
@click.option("--target", type=float, help="Stop each run once this mean return is verified.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=A,B",
    callback=_parse_settings,
    help="Values of an option of the learner, or else of the env. May be repeated.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for runs.csv, curves.png and each finished run.",
)
@click.option(
    "--episodes", type=Count(), default=100, show_default=True, help="New episodes to evaluate each run on."
)
@click.option("--workers", type=Count(), help="Local processes.  [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option("--force", is_flag=True, help="Discard the runs that the folder holds, and start afresh.")
@env_arg_option
@json_option
def command(env: str, output: Path, as_json: bool, **options: Any) -> None:
    """Learn ENV with many seeds and settings. Run it again to resume.

    ENV is a Gymnasium id, module:Id, or path/to/file.py:name. The exit status is 1 if every run failed, or
    none verified its target. --json prints runs, failed, folder and, with a target, verified.
    """
    from dynamatch.sweeps.running import sweep

    try:
        with progress_bar(1, "runs") as bar:

            def show(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            rows = sweep(env, output, progress=show, **options)
    except KeyboardInterrupt:
        click.echo(f"Finished runs are kept in {output}. Run the same command to resume.", err=True)
        raise
    _print(rows, list(options["settings"]), output, as_json)


def _print(rows: list[dict[str, Any]], settings: list[str], output: Path, as_json: bool) -> None:
    from dynamatch.sweeps.running import describe

    groups = defaultdict(list)
    for row in rows:
        groups[describe({name: row[name] for name in settings})].append(row)
    errors = [row["error"] for row in rows if row["error"]]
    verdicts = [row["verified"] for row in rows if row["verified"] is not None]
    result = {"runs": len(rows), "failed": len(errors), "folder": str(output)}
    lines = [_summary(label, group) for label, group in groups.items()]
    lines.append(
        f"{len(rows)} runs, {len(errors)} failed. See {output / 'runs.csv'} and {output / 'curves.png'}"
    )
    print_result(as_json, result | ({"verified": sum(verdicts)} if verdicts else {}), "\n".join(lines))
    if errors:
        click.echo(f"The first failure: {errors[0]}", err=True)
    if len(errors) == len(rows):
        fall_short("every run failed.")
    if verdicts and not any(verdicts):
        fall_short("no run verified its target.")


def _summary(label: str, rows: list[dict[str, Any]]) -> str:
    """A line for one setting. Runs that failed are not in its mean, so it counts them."""
    returns = [row["mean_return"] for row in rows if not row["error"]]
    figures = (
        f"{fmean(returns):10.5g}  ({min(returns):.5g} to {max(returns):.5g})" if returns else f"{'-':>10}"
    )
    counts = {
        "failed": len(rows) - len(returns),
        "missed the target": sum(row["verified"] is False for row in rows),
    }
    remarks = "".join(f"; {count} of {len(rows)} {what}" for what, count in counts.items() if count)
    return f"{figures}  {label}{remarks}"
