"""`dynamatch identify`: a model of a plant, from its logs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dynamatch.cli import outputs
from dynamatch.cli.console import OutputFile, fall_short, json_option, print_result
from dynamatch.errors import InputError

if TYPE_CHECKING:
    from dynamatch.identification.identifying import Study
    from dynamatch.identification.log import Log

_SIGNAL_MARK = "test signal"


@click.command("identify")
@click.argument(
    "files", metavar="LOG...", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--demo", is_flag=True, help="Use a synthetic log of a heater in place of LOG.")
@click.option("--inputs", metavar="A,B", help="The columns that a controller sets, by name or number.")
@click.option("--outputs", metavar="C,D", help="The columns to control.")
@click.option("--disturbances", metavar="E", help="Columns that drive the plant, but cannot be set.")
@click.option("--time", metavar="T", help="The column of times, if it is not found by itself.")
@click.option("--period", type=float, metavar="S", help="Seconds between rows, or to resample to.")
@click.option("--time-unit", metavar="UNIT", help="Of the time column: s, ms, us, ns, min, h or d.")
@click.option("--keep-glitches", is_flag=True, help="Take spikes and stuck readings as real.")
@click.option("-o", "--output", "file", type=OutputFile(), help="Where to save the model [a new name].")
@click.option("--report", type=OutputFile(), metavar="FILE.html", help="Also write a page with pictures.")
@click.option(
    "--test-signal", type=OutputFile(), metavar="FILE.csv", help="Also write a signal to test with."
)
@click.option("--amplitudes", metavar="X,Y", help="The test signal's, in each input's unit [5% of range].")
@click.option("--anyway", is_flag=True, help="Give a model even if the log is not enough for control.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="S", help="For the search [0].")
@outputs.force_option
@json_option
def command(files: tuple[Path, ...], demo: bool, as_json: bool, **given: Any) -> None:
    """Learn a plant's model from one or more logs, for `dynamatch design`.

    It finds the delays, order, noise and cells by itself. If the logs are not enough, it says what experiment
    to run. Try `dynamatch identify --demo --report heater.html` first.

    --json prints samples, period, cells, fit, order, delays, noise, horizon, uncertainty (of each step
    response, as a share of it), inputs, outputs, disturbances, read_as, notes and file.
    """
    logs = _read(files, demo, given, as_json)
    from dynamatch.identification.experiment import InsufficientLog
    from dynamatch.identification.identifying import study

    title = f"Identifying {', '.join(file.name for file in files) or 'the demo'}"
    names = logs[0].input_names, logs[0].output_names
    outputs.check_outputs(
        outputs.saved_like(
            given["file"], "Model", "these signals", lambda old: (old.input_names, old.output_names) == names
        ),
        outputs.page(given["report"], title),
        outputs.marked(
            given["test_signal"], "an earlier test signal for these inputs", f"{names[0][0]} {_SIGNAL_MARK}"
        ),
        reads=files,
        force=given["force"],
    )
    file = given["file"] or outputs.UnusedName(f"{files[0].stem if files else 'demo'}-model", ".npz")
    if given["test_signal"]:  # First, since it is needed most when the log is refused.
        _write_test_signal(given["test_signal"], logs[0], given["amplitudes"], given["seed"])
    try:
        found = study(logs, given["seed"], refuse=not given["anyway"], keep_glitches=given["keep_glitches"])
    except InsufficientLog as refusal:
        if not given["test_signal"]:
            raise
        raise InsufficientLog.because(refusal.reason, logs, f"the wave in {given['test_signal']}") from None
    found.model.save(file)
    if given["report"]:
        from dynamatch.reports.identification import write_report

        write_report(given["report"], title, found, [note for log in logs for note in log.notes])
        click.echo(f"Wrote {given['report']}", err=True)
    print_result(as_json, _result(found, logs, str(file)), f"\n{found.model}\nSaved to {file}")
    if found.objection:
        fall_short("the model is not fit for control")


def _read(files: tuple[Path, ...], demo: bool, given: dict[str, Any], as_json: bool) -> "list[Log]":
    """The logs, each announced with how it was read."""
    reading = {
        name: given[name] for name in ("inputs", "outputs", "disturbances", "time", "period", "time_unit")
    }
    if bool(files) == demo:
        raise InputError("give either one or more LOG files, or --demo to try a synthetic one")
    if given["amplitudes"] and not given["test_signal"]:
        raise InputError("--amplitudes sizes the signal that --test-signal FILE.csv writes; give both")
    if demo:
        from dynamatch.identification.demo import demo_log

        if any(value is not None for value in reading.values()):
            raise InputError("the options for columns and times say how to read a LOG; --demo needs none")
        logs = [demo_log()]
    else:
        from dynamatch.identification.reading import read_log

        logs = [read_log(file, **reading, keep_glitches=given["keep_glitches"]) for file in files]
    for source, log in zip(files or ["Demo"], logs, strict=True):
        click.echo(f"{source}: {log}", err=as_json)
    return logs


def _write_test_signal(path: Path, log: "Log", amplitudes: str | None, seed: int) -> None:
    from dynamatch.identification.experiment import DEFAULT_PERCENT, excitation
    from dynamatch.spreadsheet import write_csv

    sizes: Any = amplitudes.split(",") if amplitudes else DEFAULT_PERCENT
    signal = excitation(log, sizes, seed=seed)
    units = log.input_units if amplitudes else ["% of range"] * len(log.input_units)
    header = [
        f"{name} {_SIGNAL_MARK}{unit and f' ({unit})'}"
        for name, unit in zip(log.input_names, units, strict=True)
    ]
    rows = ([float(f"{row * log.period:.10g}"), *values] for row, values in enumerate(signal.tolist()))
    write_csv(path, ["time (s)", *header], rows)
    click.echo(f"Wrote {path}", err=True)


def _result(found: "Study", logs: "list[Log]", file: str) -> dict[str, Any]:
    model = found.model
    return {
        "samples": sum(map(len, logs)),
        "period": model.period,
        "cells": model.cells,
        "fit": model.fit.tolist(),
        "order": model.order,
        "delays": model.delays.tolist(),
        "noise": model.noise.tolist(),
        "horizon": model.horizon,
        "uncertainty": found.doubts.tolist(),
        "inputs": model.input_names,
        "outputs": model.output_names,
        "disturbances": model.disturbance_names,
        "read_as": [note for log in logs for note in log.notes],
        "notes": model.notes,
        "file": file,
    }
