"""`dynamatch reproduce`: one subcommand per paper."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dynamatch.cli.console import json_option, print_result, progress_bar
from dynamatch.cli.outputs import Output, check_outputs, force_option, page
from dynamatch.errors import InputError

if TYPE_CHECKING:
    from dynamatch.reports.reproduction import Reproduction


@click.group("reproduce")
def command() -> None:
    """Rerun a paper's experiment and test its claims."""


def _shared_options(seeds: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        folder = click.Path(file_okay=False, path_type=Path)
        for option in (
            json_option,
            force_option,
            click.option("--seed", default=0, show_default=True, help="The first seed."),
            click.option("--seeds", default=seeds, show_default=True, help="Runs of each condition."),
            click.option("-o", "--output", "folder", type=folder, required=True, help="Where to write."),
        ):
            function = option(function)
        return function

    return decorate


def _prepare(folder: Path, title: str, force: bool) -> bool:
    """Make sure of the folder before the work. Return whether the files in it may be replaced."""
    from dynamatch.reports.reproduction import PAGE

    check_outputs(page(folder / PAGE, title), force=force)
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write to {folder}: make it writable, or choose another folder with -o")
    return force or (folder / PAGE).exists()


def _publish(
    folder: Path, reproduction: "Reproduction", replace: bool, as_json: bool, result: Mapping[str, Any]
) -> None:
    from dynamatch.reports.reproduction import PAGE, tally, write_reproduction

    names = [f"{name}.csv" for name in ("claims", *reproduction.datasets)]
    names += [f"{name}.png" for name in reproduction.figures]
    files = [Output(folder / name, "part of this reproduction", lambda path: False) for name in names]
    check_outputs(*files, force=replace)
    write_reproduction(folder, reproduction)
    claims = [
        {"claim": each.statement, "measured": each.measured, "verdict": each.verdict}
        for each in reproduction.claims
    ]
    lines = [f"{each.verdict:15}{each.statement}" for each in reproduction.claims]
    text = "\n".join([*lines, "", f"{tally(reproduction.claims)} See {folder / PAGE}"])
    print_result(as_json, {**result, "claims": claims, "page": str(folder / PAGE)}, text)


@command.command()
@_shared_options(seeds=100)
@click.option("--as-printed", is_flag=True, help="Read the paper literally, under which nothing is learned.")
@click.option(
    "--limit", "limits", type=float, multiple=True, help="Sweep this D, besides 255 and 355. Repeatable."
)
@click.option("--trials", type=int, help="Trials in a run.  [default: 600]")
@click.option("--frames", type=int, help="N, frames in a trial.  [default: 30]")
@click.option("--view", "view_size", type=float, help="The side of the view, in mm.  [default: 300]")
@click.option("--pace", type=float, help="The target's speed, as a multiple of the paper's.  [default: 1]")
@click.option("--model-noise", type=float, help="The variance of the first model's error.  [default: 0.1]")
@click.option("--model-step", type=float, help="beta_s, the model's step.  [default: 1e-6; printed: 1e-9]")
@click.option("--plan-step", type=float, help="mu, the planner's step.  [default: 0.1]")
@click.option("--iterations", type=int, help="n, the planner's iterations.  [default: 9]")
@click.option("--lookahead-cost", type=int, help="nu, iterations lost per frame of look-ahead.  [default: 1]")
@click.option("--search-step", type=float, help="The move per frame while lost, in mm.  [default: 100]")
@click.option("--sharpening", type=float, help="alpha, how fast the choice hardens.  [default: 0.5]")
@click.option("--step", type=float, help="beta, the step of Q-learning.  [default: 0.01]")
@click.option("--discount", type=float, help="gamma.  [default: 0.999]")
@click.option("--reward-scale", type=float, help="The reward times the error.  [default: 30000; printed: 1]")
def lookahead(
    folder: Path,
    seeds: int,
    seed: int,
    as_json: bool,
    force: bool,
    as_printed: bool,
    limits: tuple[float, ...],
    **given: Any,
) -> None:
    """Ogawa et al.: a camera learns how far to look ahead.

    Sweeps the camera's limit D from 155 to 355 mm, with a Brownian target and controls, and writes
    index.html, figures and CSV files.
    """
    from dynamatch.papers.lookahead.experiment import LIMITS, plan_experiment
    from dynamatch.papers.lookahead.setups import AS_PRINTED, changed
    from dynamatch.papers.lookahead.simulation import Setup
    from dynamatch.reports.lookahead import TITLE, lookahead_report

    changes = {name: value for name, value in given.items() if value is not None}
    setup = changed(Setup(), **(AS_PRINTED | changes if as_printed else changes))
    plan = plan_experiment(setup, limits or LIMITS, seeds, seed)
    replace = _prepare(folder, TITLE, force)
    with progress_bar(len(plan.setups) * seeds, "runs") as bar:
        experiment = plan.run(bar.update)
    settled = {name: outcome.shares.tolist() for name, outcome in experiment.sweep().items()}
    _publish(folder, lookahead_report(experiment), replace, as_json, {"seeds": seeds, "settled": settled})


@command.command()
@_shared_options(seeds=60)
@click.option("--trials", type=int, help="Trials in a run.  [default: 2000]")
@click.option("--refine-at", type=int, help="Refine after this trial.  [default: a tenth of the trials]")
@click.option("--divisions", type=int, help="Parts of each axis in the coarse grid.  [default: 4]")
@click.option("--halvings", type=int, help="Halvings from the coarse grid to the fine one.  [default: 2]")
@click.option("--time-constant", type=float, help="T, in seconds.  [default: 10]")
@click.option("--discount", type=float, help="gamma, for the arm with a fixed discount.  [default: 0.9]")
@click.option("--learning-rate", type=float, help="alpha.  [default: 0.85]")
@click.option("--exploration", type=float, help="The chance of a random action.  [default: 0.05]")
@click.option("--max-hold", type=int, help="The most 0.1 s steps that an action is held.  [default: 30]")
@click.option("--spread", type=float, help="The size of the start regions, up to 1.  [default: 0.15]")
def soccer(folder: Path, seeds: int, seed: int, as_json: bool, force: bool, **given: Any) -> None:
    """Kawamura et al.: a robot learns to score while its grid is refined.

    Runs the paper's three arms, two controls and the default agent, and writes index.html, figures and CSV
    files.
    """
    from dynamatch.papers.soccer.experiment import ARMS, Setup, choose_seeds, compile_arms, run_experiment
    from dynamatch.reports.soccer import TITLE, soccer_report

    changes = {name: value for name, value in given.items() if value is not None}
    setup = Setup(**{"refine_at": max(1, changes.get("trials", Setup.trials) // 10)} | changes)
    chosen = choose_seeds(setup, seeds, seed)
    replace = _prepare(folder, TITLE, force)
    compile_arms()
    with progress_bar(len(ARMS) * seeds, "runs") as bar:
        experiment = run_experiment(setup, chosen, bar.update)
    success = {arm: outcome.scored.mean(axis=0).tolist() for arm, outcome in experiment.outcomes.items()}
    _publish(folder, soccer_report(experiment), replace, as_json, {"seeds": seeds, "success": success})
