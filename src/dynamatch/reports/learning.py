"""The page that `dynamatch learn --report` writes."""

import contextlib
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from dynamatch import storage
from dynamatch.errors import InputError
from dynamatch.learning.actions import Levels
from dynamatch.learning.env_names import as_name
from dynamatch.learning.learner import Learner
from dynamatch.learning.training import Run
from dynamatch.reports import maps
from dynamatch.reports.episode import Recording, moving_picture, record, traces
from dynamatch.reports.page import Margins, Picture, Section, Table, panels, still, write_page

_MOST_POINTS, _MOST_HEADS, _MOST_LISTED, _MOST_TICKS = 4000, 3, 12, 9
_MOST_FPS = 15
_BAR = (1.03, 0.0, 0.05, 1.0)  # Where a colour bar lies, in shares of its panel.


def write_report(path: storage.PathLike, agent: Learner, env: Any) -> None:
    """Write one self-contained HTML page about an agent's latest call of `learn`.

    Args:
        path: The file, which is replaced whole or not at all.
        agent: An agent that has learned since it was made or loaded.
        env: An id, an Env or a Simulator, on which one new episode is played.
    """
    if agent.run is None:
        raise InputError(
            "a report describes a call of learn, and this agent has made none since it was loaded"
        )
    recording, name = record(agent, env, most_fps=_MOST_FPS), as_name(env)
    film = [f"{recording.film.excuse}." if recording.film.excuse else moving_picture(recording)]
    sections = [
        Section("Result", [_summary(agent, agent.run)]),
        Section("Progress", [_progress(agent, agent.run)]),
        Section("What it learned", _what_it_learned(agent, recording)),
        Section(
            "An episode",
            [*film, still(traces(recording), f"{recording.caption} These are its readings and actions.")],
        ),
    ]
    write_page(path, f"Learning {name.name}" if name else "Learning a controller", sections)


def _summary(agent: Learner, run: Run) -> Table:
    cells = {
        "Return": str(agent.evidence or "too few steps to evaluate"),
        "Baseline's return": getattr(agent, "baseline_evidence", None),
        "Steps": f"{run.steps:,}",
        "Seconds": f"{run.seconds:.1f}",
        "Cells": agent.cells and f"{agent.cells:,}",
        "Time constant": f"{agent.time_constant:.4g}",
        "Stopped by": {"steps": "the budget", "target": "the target", "converged": "lack of progress"}.get(
            run.stop, "an interruption"
        ),
    }
    shown = {heading: text for heading, text in cells.items() if text}
    return Table(list(shown), [list(shown.values())])


def _progress(agent: Learner, run: Run) -> Picture:
    history = {
        field: [getattr(now, field) for now in run.history]
        for field in ("steps", "seconds", "cells", "practice_return")
    }
    figure, (by_steps, by_seconds, *by_cells) = panels(1, 3 if agent.cells else 2, 2.3, Margins(above=0.55))
    by_seconds.sharey(by_steps)
    for axes, unit, end in ((by_steps, "steps", run.steps), (by_seconds, "seconds", run.seconds)):
        axes.plot(history[unit], history["practice_return"], label="while exploring")
        if agent.evidence:
            error = 2 * agent.evidence.stderr if agent.evidence.episodes > 1 else None
            axes.errorbar(
                end, agent.evidence.mean, error, fmt="o", color="tab:orange", label="the policy kept"
            )
        axes.set(xlabel=unit, ylabel="return")
    for axes in by_cells:
        axes.plot(history["steps"], history["cells"], color="tab:green")
        axes.set(xlabel="steps", ylabel="cells", ylim=(0, None))
    figure.legend(*by_steps.get_legend_handles_labels(), loc="upper left", ncols=2, frameon=False)
    for axes in (by_steps, *by_cells):
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    caption = (
        "The line is the mean of recent episodes, exploration included. The dot is the policy that was kept, "
        "with two standard errors."
    )
    return still(figure, caption)


def _what_it_learned(agent: Learner, recording: Recording) -> list[Picture | Table]:
    names, points = agent.policy.sensors.names, recording.points
    with contextlib.suppress(InputError):  # A vast grid cannot list its cells.
        points = np.vstack([points, agent.core.visited()])
    points = points[:: 1 + len(points) // _MOST_POINTS]
    losses = maps.importance(agent.policy, points)
    ranked = np.argsort(-losses, kind="stable").tolist()
    plane = maps.plane_through(agent.policy, points, (min(ranked[:2]), max(ranked[:2])))
    rows = [
        (
            names[sensor],
            f"{losses[sensor] / (losses.sum() or 1):.0%}",
            "shown" if sensor in plane.sensors else f"{plane.anchor[sensor]:.3g}",
        )
        for sensor in ranked[:_MOST_LISTED]
    ]
    caption = (
        "The action and the value on the sensors that matter most, with the others held as in the table. "
        f"{'Lines outline the cells of one partition. ' * bool(agent.cells)}Dots are the episode below. "
        "A sensor's importance is its share of the harm done when each in turn is shuffled."
    )
    if agent.delegate is not agent.policy:
        caption += " This is the agent's own policy, which is not in use: it still acts by its baseline."
    return [still(_maps(agent, plane, recording), caption), Table(["Sensor", "Importance", "Held at"], rows)]


def _maps(agent: Learner, plane: maps.Plane, recording: Recording) -> Figure:
    policy, heads = agent.policy, min(agent.policy.actions.size, _MOST_HEADS)
    figure, everything = panels(1 + heads // 2, 2, 3.0, Margins(right=0.95, below=0.7))
    for spare in everything[1 + heads :]:
        spare.remove()
    *by_action, by_value = drawn = everything[: 1 + heads]
    for head, axes in enumerate(by_action):
        bar = figure.colorbar(maps.draw_actions(axes, policy, plane, head), axes.inset_axes(_BAR))
        if isinstance(policy.actions, Levels):
            levels = policy.actions.levels[slice(*policy.actions.heads[head : head + 2])]
            ticks = range(0, len(levels), 1 + len(levels) // _MOST_TICKS)
            bar.set_ticks(ticks, labels=[f"{levels[tick]:.3g}" for tick in ticks])
        axes.set_title("Action" if policy.actions.size == 1 else f"Action [{head}]", y=1)
    figure.colorbar(maps.draw_values(by_value, policy, plane), by_value.inset_axes(_BAR))
    by_value.set_title("Value", y=1)
    maps.draw_cells(drawn, policy, plane)
    for axes in drawn:
        _label(axes, plane, recording, policy.sensors.names)
    return figure


def _label(axes: Axes, plane: maps.Plane, recording: Recording, names: list[str]) -> None:
    across, up = plane.sensors
    heights = (
        recording.points[:, up] if up != across else np.full(len(recording.points), plane.ranges[1].mean())
    )
    (dots,) = axes.plot(recording.points[:, across], heights, "o", scalex=False, scaley=False)
    dots.set(color="#1c2430", markersize=3, markeredgecolor="white", markeredgewidth=0.5)
    axes.set_xlabel(names[across][:40], labelpad=14, parse_math=False)  # Clear of an offset's text.
    if up == across:
        axes.set_yticks([])
    else:
        axes.set_ylabel(names[up][:40], parse_math=False)
