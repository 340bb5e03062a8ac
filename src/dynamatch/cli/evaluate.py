"""`dynamatch evaluate`."""

from pathlib import Path
from typing import Any

import click

from dynamatch.cli.console import (
    Count,
    OutputFile,
    json_option,
    print_result,
)
from dynamatch.cli.environment import choose_env, env_arg_option, env_option, load_controller
from dynamatch.cli.outputs import check_outputs, film, force_option


@click.command("evaluate")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@env_option
@click.option("--episodes", type=Count(), default=100, show_default=True, help="How many to play.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Picks the episodes.")
@click.option("--max-steps", type=Count(), help="Cut episodes off here.  [default: the env's limit]")
@click.option("--gif", type=OutputFile(), help="Record the first episode in this file.")
@force_option
@env_arg_option
@json_option
def command(
    file: Path,
    env: str | None,
    episodes: int,
    seed: int,
    max_steps: int | None,
    gif: Path | None,
    force: bool,
    env_options: dict[str, Any],
    as_json: bool,
) -> None:
    """Measure the controller in FILE on new episodes: its return, terminations and chatter."""
    from dynamatch.learning.evaluation import evaluate

    controller = load_controller(file)
    name = choose_env(env, env_options, controller.env_name, file)
    check_outputs(film(gif, name.name), reads=[file], force=force)
    evaluation = evaluate(controller, name, episodes, seed, max_steps=max_steps)
    result = {
        "episodes": evaluation.episodes,
        "mean_return": evaluation.mean,
        "stderr": evaluation.stderr,
        "cut_off": evaluation.cut_off,
        "terminated": evaluation.terminated,
        "chatter": evaluation.chatter,
    }
    lines = [
        f"Return: {evaluation}",
        f"Terminated: {evaluation.terminated:,} of {evaluation.episodes:,} episodes",
    ]
    if evaluation.chatter is not None:
        lines.append(f"Chatter: the action moves by {evaluation.chatter:.2%} of its range in a step")
    print_result(as_json, result, "\n".join(lines))
    if gif:
        from dynamatch.reports.episode import write_gif

        click.echo(f"Saved to {gif}: {write_gif(gif, controller, name, seed, max_steps)}", err=True)
