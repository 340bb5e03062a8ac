"""`dynamatch learn`."""

import math
import re
from pathlib import Path
from typing import Any

import click

from dynamatch.cli.console import (
    Count,
    OutputFile,
    fall_short,
    json_option,
    print_result,
    progress_bar,
)
from dynamatch.cli.environment import choose_env, env_arg_option, load_controller, parse_value
from dynamatch.cli.outputs import UnusedName, check_outputs, force_option, page, saved_file
from dynamatch.errors import InputError

_STOPS = {
    "steps": "The steps are used up",
    "target": "The target is verified",
    "converged": "Progress has stopped",
}


@click.command("learn")
@click.argument("env")
@click.option("--steps", type=Count(), help="The most env steps to take, evaluation included.")
@click.option("--target", type=float, help="Stop once this mean return is verified.")
@click.option("--seed", type=click.IntRange(min=0), help="The same seed gives the same result.  [default: 0]")
@click.option("-o", "--output", type=OutputFile(), help="Where to save.  [default: a name that is not taken]")
@click.option(
    "--resume", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Carry on from this file."
)
@click.option(
    "--time-constant", type=float, help="T in the discount exp(-t/T).  [default: found from the task]"
)
@click.option("--exploration", type=float, help="The chance of a random burst, at first.  [default: 0.5]")
@click.option("--max-hold", type=int, help="The most steps to hold one action while learning.")
@click.option(
    "--levels", type=parse_value, metavar="N|A,B,...", help="The values that a Box action may take."
)
@click.option(
    "--history", type=Count(), metavar="N", help="Let the policy see the last N observations and actions."
)
@click.option(
    "--rate-limits",
    type=parse_value,
    metavar="R[,R...]",
    help="The most that a Box action may change in a unit of duration.",
)
@click.option("--report", type=OutputFile(), metavar="FILE.html", help="Write a page about the run.")
@force_option
@env_arg_option
@json_option
def command(
    env: str,
    steps: int | None,
    target: float | None,
    output: Path | None,
    resume: Path | None,
    report: Path | None,
    force: bool,
    env_options: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Learn a controller for ENV and save it.

    ENV is a Gymnasium id, module:Id, or path/to/file.py:name. Without --steps, learning stops when
    progress does. Ctrl-C saves what has been learned. If --target is not verified, the exit status is 1.
    """
    from dynamatch.learning.agent import learn

    options = {name: value for name, value in options.items() if value is not None}
    resumed = _resume(resume, options) if resume else None
    name = choose_env(env, env_options, resumed and resumed.env_name, resume)
    in_place = bool(output and resume and output.exists() and output.samefile(resume))
    agent_file = saved_file(
        None if in_place else output, type(resumed).__name__ if resumed else "Agent", name
    )
    check_outputs(agent_file, page(report, f"Learning {name.name}"), reads=[resume], force=force)
    checkpoint = output or UnusedName(_stem(env), ".npz", avoiding=report)
    untouched = _stamp(output)
    try:
        with progress_bar(steps, "steps") as bar:

            def show(now: Any) -> None:
                bar.set_postfix_str(_status(now), refresh=False)
                if not bar.n:
                    bar.unpause()  # Time spent compiling says nothing about the rate.
                bar.update(now.steps - bar.n)

            agent: Any = (resumed.learn if resumed else learn)(
                name, steps, target=target, checkpoint=checkpoint, progress=show, **options
            )
    except BaseException:
        path = checkpoint.written() if isinstance(checkpoint, UnusedName) else checkpoint
        if _stamp(path) != untouched:
            click.echo(f"Saved what was learned to {path}. Carry on with --resume {path}", err=True)
        raise
    path = Path(checkpoint)
    _print(agent, path, target, as_json)
    if report:
        from dynamatch.reports.learning import write_report

        write_report(report, agent, name)
        click.echo(f"Saved the report to {report}", err=True)
    if target is not None and agent.run.stop != "target":
        fall_short(f"the target of {target:g} is not verified. Carry on with --resume {path}")


def _resume(file: Path, options: dict[str, Any]) -> Any:
    agent = load_controller(file)
    if not hasattr(agent, "learn"):
        raise InputError(f"{file} holds a small tree, which cannot learn: resume the agent that it came from")
    # The file holds the random state, so the first command can be repeated as it was.
    options.pop("seed", None)
    for option in options:
        raise InputError(f"--{option.replace('_', '-')} is fixed by the file that is resumed: leave it out")
    return agent


def _status(now: Any) -> str:
    parts = [f"{now.cells:,} cells"] if now.cells else []
    parts += [] if math.isnan(now.practice_return) else [f"exploring return {now.practice_return:.4g}"]
    return ", ".join(parts)


def _stem(env: str) -> str:
    return re.sub(r"[^\w-]+", "-", re.split(r"[/:\\]", env)[-1]).strip("-")[:100] or "agent"


def _stamp(path: Path | None) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path and path.exists() else None


def _print(agent: Any, path: Path, target: float | None, as_json: bool) -> None:
    run, evidence = agent.run, agent.evidence
    history = getattr(agent, "suggested_history", None)  # A grid agent has none.
    practice = run.history[-1].practice_return
    result = {
        "steps": run.steps,
        "seconds": run.seconds,
        "cells": agent.cells,
        "mean_return": evidence.mean if evidence else practice,
        "stderr": evidence.stderr if evidence else None,
        "episodes": evidence.episodes if evidence else 0,
        "terminated": evidence.terminated if evidence else None,
        "time_constant": agent.time_constant,
        "suggested_history": history,
        "stop": run.stop,
        "file": str(path),
    }
    unjudged = "" if math.isnan(practice) else f" ({practice:.5g} while exploring)"
    missed = ", and the target is not verified" if target is not None and run.stop != "target" else ""
    lines = [
        f"{_STOPS[run.stop]}{missed}: {run.steps:,} steps in {run.seconds:.1f} s.",
        f"Return: {evidence or f'too few steps to evaluate{unjudged}'}",
    ]
    if evidence and evidence.terminated:
        lines.append(f"Terminated: {evidence.terminated:,} of {evidence.episodes:,} episodes")
    if history:
        lines.append(f"Past steps predict clearly better than one observation: try --history {history}")
    size = f"{agent.cells:,} cells, time" if agent.cells else "Time"
    lines.append(f"{size} constant {agent.time_constant:.4g}. Saved to {path}")
    print_result(as_json, result, "\n".join(lines))
