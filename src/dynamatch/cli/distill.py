"""`dynamatch distill`."""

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
from dynamatch.cli.environment import choose_env, env_arg_option, env_option, load_controller
from dynamatch.cli.export import names_option
from dynamatch.cli.outputs import check_outputs, force_option, saved_file
from dynamatch.errors import InputError


@click.command("distill")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--leaves", type=Count(), help="The most rules.  [default: the fewest that keep the return]")
@click.option("-o", "--output", type=OutputFile(), required=True, help="Where to save the tree.")
@env_option
@click.option("--offline", is_flag=True, help="Use no env: imitate the agent on its stored experience.")
@click.option(
    "--steps",
    type=Count(),
    help="The most env steps to take, evaluation included.  [default: 600,000, or 2,000,000 on a "
    "Simulator; twice that without --leaves]",
)
@click.option("--terms", type=Count(), default=4, show_default=True, help="The most sensors in one test.")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="The same seed gives the same tree.",
)
@names_option
@env_arg_option
@force_option
@json_option
def command(
    file: Path,
    output: Path,
    env: str | None,
    offline: bool,
    env_options: dict[str, Any],
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Turn the agent in FILE into one small decision tree.

    If FILE names no env and --env is not given, the tree is made from the agent's stored experience. So it is
    if the agent still acts by its baseline. A tree far below its agent is saved, with exit code 1.

    With --json it prints `leaves`, `steps`, `episodes`, `mean_return`, `stderr`, `agent_return`,
    `agent_stderr`, `agreement`, `falls_short` and `file`.
    """
    from dynamatch.deploy.distilling import distill

    if offline and (env or env_options):
        raise InputError("--offline uses no env: leave out either it or --env and --env-arg")
    agent = load_controller(file)
    if not hasattr(agent, "learn"):
        raise InputError(f"{file} is a small tree already: distil the agent that it came from")
    can_play = not getattr(agent, "follows_baseline", False)  # A file cannot hold the baseline's function.
    has_env = not offline and (env or env_options or (agent.env_name and can_play))
    name = choose_env(env, env_options, agent.env_name, file) if has_env else None
    check_outputs(saved_file(output, "SmallTree", name or agent.env_name), reads=[file], force=force)
    if name is None:
        small = distill(agent, None, **options)
    else:
        with progress_bar(None, "steps") as bar:

            def show(taken: int, most: int) -> None:
                bar.total = most
                bar.update(taken - bar.n)

            small = distill(agent, name, progress=show, **options)
            bar.total = bar.n  # It may not have needed them all.
    small.save(output)
    _print(small, output, as_json)
    if small.falls_short:
        fall_short(
            f"the tree earns {small.evidence}, far below the agent's {small.agent_evidence}. Allow more "
            "--leaves or --steps, or export the agent itself."
        )


def _print(small: Any, output: Path, as_json: bool) -> None:
    from dynamatch.deploy.exporting import export

    ours, theirs = small.evidence, small.agent_evidence
    result = {
        "leaves": small.leaves,
        "steps": small.steps,
        "episodes": ours.episodes if ours else 0,
        "mean_return": ours and ours.mean,
        "stderr": ours and ours.stderr,
        "agent_return": theirs and theirs.mean,
        "agent_stderr": theirs and theirs.stderr,
        "agreement": small.agreement,
        "falls_short": small.falls_short,
        "file": str(output),
    }
    cause = "There were too few steps" if small.steps else "With no env, there was no way"
    untried = f"{cause} to measure its return. It agrees with the agent on {small.agreement:.1%} of states.\n"
    rules = export(small, "rules").partition("\n")[2]  # Without the line that says it was exported.
    print_result(as_json, result, f"{rules}\n{'' if ours else untried}Saved to {output}")
