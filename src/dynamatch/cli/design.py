"""`dynamatch design`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dynamatch.cli.console import OutputFile, fall_short, json_option, print_result
from dynamatch.cli.outputs import UnusedName, check_outputs, force_option, page, saved_like
from dynamatch.errors import InputError

if TYPE_CHECKING:
    from dynamatch.control.comparison import Comparison
    from dynamatch.control.mpc import MPC


def _number(text: str) -> float | None:
    try:
        return float(text) if text.strip() else None
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number.") from None


def _numbers(context: click.Context, parameter: click.Parameter, text: str | None) -> list[Any] | None:
    return None if text is None else [_number(item) for item in text.split(",")]


def _pairs(context: click.Context, parameter: click.Parameter, text: str | None) -> list[Any] | None:
    if text is None:
        return None
    items = [item.split(":") if item.strip() else ["", ""] for item in text.split(",")]
    if any(len(item) != 2 for item in items):
        raise click.BadParameter(
            f"write LOW:HIGH for each signal, with commas between, such as 0:100; got {text!r}."
        )
    return [tuple(map(_number, item)) for item in items]


@click.command("design")
@click.argument("file", metavar="MODEL", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--limits",
    "input_limits",
    metavar="LOW:HIGH,...",
    required=True,
    callback=_pairs,
    help="Each input's range.",
)
@click.option(
    "--rate-limits",
    metavar="R,...",
    callback=_numbers,
    help="The most that each input may change in a second. Leave one empty for no limit.",
)
@click.option(
    "--output-limits",
    metavar="LOW:HIGH,...",
    callback=_pairs,
    help="Soft limits for each output. Leave a side empty for no limit, as in :80.",
)
@click.option("--weights", metavar="W,...", callback=_numbers, help="How much each output's error counts.")
@click.option("--lookahead", type=int, metavar="N", help="Samples to predict.  [default: it chooses]")
@click.option(
    "--deadline", type=float, metavar="S", help="The seconds that a step may take on this computer."
)
@click.option("-o", "--output", type=OutputFile(), help="Where to save it.  [default: MODEL-mpc.npz]")
@click.option("--report", type=OutputFile(), help="Write a page that plays it against the best PID.")
@force_option
@json_option
def command(
    file: Path, output: Path | None, report: Path | None, force: bool, as_json: bool, **options: Any
) -> None:
    """Design a predictive controller, and tune a PID, for the MODEL that identify saved.

    It exits with 1 if the controller is not robust, or misses its deadline.

    --json prints lookahead, period, robust, pid (each loop's kp, ki, kd, filter, input and output),
    pid_robust, error and chatter (each for mpc and pid, on the model), file and report.
    """
    from dynamatch.control.comparison import compare
    from dynamatch.control.mpc import MPC
    from dynamatch.control.scenario import ROBUST
    from dynamatch.identification.model import Model
    from dynamatch.loading import load

    if not isinstance(model := load(file), Model):
        raise InputError(f"{file} holds a {type(model).__name__}, and design needs a model from identify")
    plant = _plant(model)
    title = f"Controller for {plant}"
    earlier = saved_like(output, "MPC", plant, lambda mpc: _plant(mpc.model) == plant)
    check_outputs(earlier, page(report, title), reads=[file], force=force)
    destination = output or UnusedName(f"{file.stem}-mpc", ".npz", avoiding=report)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "no tuning was found")  # The exit code says so.
        mpc = MPC(model, **options)
    mpc.save(destination)
    comparison = compare(mpc)
    if report:
        from dynamatch.reports.design import write_report

        write_report(report, title, mpc, comparison)
    saved = f"Saved to {destination}" + (f", with a page in {report}" if report else "")
    result = {**_result(mpc, comparison), "file": str(destination), "report": report and str(report)}
    print_result(as_json, result, "\n".join([*_lines(mpc, comparison), saved]))
    if not mpc.robust:
        fall_short(f"no tuning was found that {ROBUST}")
    if not mpc.on_time:
        fall_short(f"even the quickest sound settings take longer than {mpc.deadline:g} s on this computer")


def _plant(model: Any) -> str:
    return f"{', '.join(model.input_names)} -> {', '.join(model.output_names)}"


def _result(mpc: "MPC", comparison: "Comparison") -> dict[str, Any]:
    inputs, outputs = mpc.model.input_names, mpc.model.output_names
    return {
        "lookahead": mpc.lookahead,
        "period": mpc.model.period,
        "robust": mpc.robust,
        "pid": [
            {**loop._asdict(), "input": inputs[loop.input], "output": outputs[loop.output]}
            for loop in comparison.gains
        ],
        "pid_robust": comparison.pid_robust,
        "error": {name.lower(): run.errors[0].tolist() for name, run in comparison.runs.items()},
        "chatter": {name.lower(): run.chatter for name, run in comparison.runs.items()},
    }


def _lines(mpc: "MPC", comparison: "Comparison") -> list[str]:
    model, runs = mpc.model, comparison.runs
    lines = [f"The MPC looks {mpc.lookahead} samples ({mpc.lookahead * model.period:g} s) ahead."]
    for name, ours, theirs in zip(
        model.output_names, runs["MPC"].errors[0], runs["PID"].errors[0], strict=True
    ):
        lines.append(f"Mean error of {name} on the model: {ours:.3g}, against the best PID's {theirs:.3g}.")
    for loop in comparison.gains:
        lines.append(
            f"PID for {model.output_names[loop.output]} by {model.input_names[loop.input]}: "
            f"kp {loop.kp:.4g}, ki {loop.ki:.4g} /s, kd {loop.kd:.4g} s, filter {loop.filter:.3g} s"
        )
    if not comparison.pid_robust:
        lines.append("That PID may not settle if the plant differs from the model.")
    return lines
