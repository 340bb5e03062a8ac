"""`dm.sweep`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from gymnasium import Space

from dynamatch import storage
from dynamatch.errors import InputError, whole_number
from dynamatch.learning.agent import Agent
from dynamatch.spreadsheet import write_csv
from dynamatch.sweeps.curves import plot_curves
from dynamatch.sweeps.executors import run_locally, run_on_dask
from dynamatch.sweeps.folder import Folder
from dynamatch.sweeps.job import Result
from dynamatch.sweeps.plan import RESULT_COLUMNS, Plan, env_spaces, make_plan


def sweep(
    env: str,
    output: storage.PathLike,
    *,
    seeds: int,
    steps: int | None = None,
    target: float | None = None,
    settings: Mapping[str, Iterable[Any]] | None = None,
    env_options: Mapping[str, Any] | None = None,
    episodes: int = 100,
    workers: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> list[dict[str, Any]]:
    """Learn an env with many seeds and every combination of some settings, in parallel.

    Each run is stored as it finishes, so the same call resumes a sweep that was stopped. A run that fails
    gets an `error`, does not stop the rest, and is tried again by the next call.

    Args:
        env: A Gymnasium id, `module:Id` or `path/to/file.py:name`, since workers make their own envs.
        output: The folder for `runs.csv`, `curves.png`, each finished run in `runs/`, and `sweep.json`, which
            says which sweep it holds.
        seeds: How many runs each combination gets, with seeds from 0. A sweep has up to 100,000 runs.
        steps: The most env steps for each run. By default, it stops when progress does.
        target: A mean return, in the env's units of reward. Each run stops once that is verified.
        settings: A list of values for each name: `steps`, `target`, `time_constant`, `exploration`,
            `max_hold`, `levels`, `history`, `rate_limits`, or else an option of the env. If both have the
            name, write `env.target` or `learner.target`. Values are numbers, text, arrays, and lists, tuples,
            sets and dicts of those.
        env_options: Options of the env that are the same in every run.
        episodes: How many new episodes each run is evaluated on.
        workers: How many local processes to use. By default, one for each core.
        scheduler: The address of a Dask scheduler, whose workers then do the runs.
        force: Discard the runs that the folder holds, and start afresh.
        progress: A function that is called with the number of runs done, and the number in all.

    Returns:
        The rows of `runs.csv`, a dict for each run: `seed`, the settings, `mean_return` and its `stderr`,
        `steps_taken`, `cells`, `terminated` (a count of episodes), `verified` (None without a target) and
        `error`.

    Raises:
        InputError: If the env cannot be made, or the folder holds runs from other arguments, from another
            release, or from before one of the env's files was edited.
    """
    plan = make_plan(env, env_options or {}, seeds, steps, target, settings or {}, episodes)
    workers = None if workers is None else whole_number("workers", workers, most=1024)
    folder, runs, spaces = Path(output), plan.runs(), env_spaces(plan)
    kept = Folder(folder, plan, force)
    results = kept.results
    report = progress or (lambda done, total: None)
    report(len(results), len(runs))
    if jobs := {number: run for number, run in enumerate(runs) if number not in results}:
        if not scheduler:
            _compile_first(plan, spaces)
        with closing(
            run_on_dask(plan, jobs, scheduler) if scheduler else run_locally(plan, jobs, workers)
        ) as finished:
            for number, result in finished:
                kept.store(number, result)
                results[number] = result
                report(len(results), len(runs))
    return _publish(folder, plan, [results[number] for number in range(len(runs))])


def describe(settings: Mapping[str, Any]) -> str:
    """A label for one combination."""
    return ", ".join(f"{name}={value}" for name, value in settings.items()) or "defaults"


def _compile_first(plan: Plan, spaces: tuple[Space, Space]) -> None:
    """On a first run, compile once what every worker would. The levels decide which learner that is."""
    for levels in plan.settings.get("levels") or plan.settings.get("learner.levels") or [None]:
        with suppress(InputError):  # Each run reports its own.
            Agent(*spaces, levels=levels)


def _publish(folder: Path, plan: Plan, results: list[Result]) -> list[dict[str, Any]]:
    rows, plotted = [], defaultdict(list)
    for (seed, settings), result in zip(plan.runs(), results, strict=True):
        rows.append({"seed": seed, **settings, **{column: result.get(column) for column in RESULT_COLUMNS}})
        if result.get("curve"):
            plotted[describe(settings)].append(result)
    write_csv(folder / "runs.csv", list(rows[0]), (list(row.values()) for row in rows))
    ranked = sorted(plotted, key=lambda label: -fmean(each["mean_return"] for each in plotted[label]))
    curves = {label: [each["curve"] for each in plotted[label]] for label in ranked}
    plot_curves(folder / "curves.png", Path(plan.env).name, curves)
    return rows
