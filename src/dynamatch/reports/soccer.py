"""The soccer paper's figures, redrawn from our runs, and the words around them."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dynamatch.envs.soccer import BALL_START, MOUTH, PITCH, ROBOT_START
from dynamatch.papers.evidence import mean_band
from dynamatch.papers.soccer.claims import judge, trials_in
from dynamatch.papers.soccer.corridor import DIVISIONS, Corridor, walk_corridor
from dynamatch.papers.soccer.datasets import datasets, learning_curve, smoothing
from dynamatch.papers.soccer.experiment import ARMS, Experiment, Setup
from dynamatch.reports.page import Picture, Section, Table, still
from dynamatch.reports.reproduction import Reproduction, plot_band

TITLE = "Reconstructing a state space: learning to score"


def soccer_report(experiment: Experiment) -> Reproduction:
    """Everything that `dynamatch reproduce soccer` writes."""
    setup, corridor = experiment.setup, walk_corridor(experiment.setup)
    introduction = [
        "Kawamura, Ueno and Takeda, “A Reward Distribution Method Which Enables a Mobile Robot to "
        "Reconstruct a State Space”. A robot learns to push a ball into a goal, from five readings that are "
        "each cut into equal parts. Discounting by elapsed time, exp(-t/T), makes a value independent of the "
        "cells, so they can be split during learning and inherit their Q-values.",
        f"Every arm ran with the seeds {experiment.seeds[0]} to {experiment.seeds[-1]}. Success rates "
        "include exploration. Intervals are for the mean difference, seed by seed. Sources are the "
        "paper's sections.",
        "The paper gives no physics, actions, T, learning rate or exploration. The defaults were found by a "
        "search of about 45 settings for one that shows its claims. In most of the others, the fine grid had "
        "not caught up by trial 2,000.",
    ]
    appendices = [
        _rates(experiment),
        Section("Parameters", [Table(["Parameter", "Value"], list(asdict(setup).items()))]),
    ]
    return Reproduction(
        TITLE,
        introduction,
        judge(experiment, corridor),
        _figures(experiment, corridor),
        datasets(experiment, corridor),
        appendices,
    )


def _rates(experiment: Experiment) -> Section:
    setup, rows = experiment.setup, []
    descriptions = (
        f"{setup.divisions} parts",
        f"{setup.fine_divisions} parts",
        f"{setup.divisions} parts, then {setup.fine_divisions} after trial {setup.refine_at}",
        f"the same, with a fixed discount of {setup.discount:g}",
        "the same, without inheritance",
        "dm.Agent with its defaults",
    )
    for arm, description in zip(ARMS, descriptions, strict=True):
        bands = [mean_band(experiment.rates(arm, window)) for window in setup.windows()]
        rates = [f"{band.centre:.2f} ± {band.high - band.centre:.2f}" for band in bands]
        rows.append([arm, description, *rates, f"{experiment.outcomes[arm].cells.mean():,.0f}"])
    header = [
        "Arm",
        "Method",
        *(f"Trials {trials_in(experiment, window)}" for window in setup.windows()),
        "Cells",
    ]
    return Section("Success rates", ["Means over seeds, with 95% confidence intervals.", Table(header, rows)])


def _figures(experiment: Experiment, corridor: Corridor) -> dict[str, Picture]:
    bands = (
        f"Lines are means over seeds of the last {smoothing(experiment)} trials, and bands are 95% "
        "confidence intervals. The dotted line marks the refinement."
    )
    return {
        "figure-02": still(_starts(experiment.setup), "Fig. 2. Where the robot and the ball start."),
        "figure-03": still(_curves(experiment, ARMS[:3]), f"Fig. 3. The paper's three arms. {bands}"),
        "controls": still(
            _curves(experiment, ARMS[2:]),
            f"Two controls that the paper lacks, and the default agent. {bands}",
        ),
        "corridor": still(
            _corridor(corridor),
            "Section 3. Values learned in a corridor with a reward at its end. A cell's value is that of its "
            "entrance, and the dots are the entrances that both grids share.",
        ),
    }


def _draw_start(axes: Axes, name: str, start: Sequence[float], spread: float, colour: str) -> None:
    middle, along, across = start
    for share, style in (1.0, {"fill": False, "linestyle": "--"}), (spread, {"label": name}):
        corner = middle - share * along, -share * across
        axes.add_patch(Rectangle(corner, 2 * share * along, 2 * share * across, color=colour, **style))


def _starts(setup: Setup) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    axes.add_patch(Rectangle((-PITCH[0], -PITCH[1]), PITCH[0], 2 * PITCH[1], fill=False))
    axes.plot([0, 0], [-MOUTH, MOUTH], color="goldenrod", linewidth=5, label="goal")
    _draw_start(axes, f"robot, facing the goal ± {90 * setup.spread:g}°", ROBOT_START, setup.spread, "navy")
    _draw_start(axes, "ball", BALL_START, setup.spread, "orangered")
    axes.plot([], [], "--", color="gray", linewidth=1, label="the wide start (spread 1)")
    axes.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure


def _curves(experiment: Experiment, arms: Sequence[str]) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes, trials = figure.subplots(), 1 + np.arange(experiment.setup.trials)
    for arm in arms:
        plot_band(axes, trials, learning_curve(experiment, arm), label=arm, color=f"C{ARMS.index(arm)}")
    axes.axvline(experiment.setup.refine_at, color="gray", linestyle=":")
    axes.set(xlabel="trial", ylabel="success rate", xlim=(0, trials[-1]), ylim=(0, 1))
    figure.legend(loc="outside lower center", ncols=len(arms), frameon=False)
    return figure


def _corridor(corridor: Corridor) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = {"exp(-t/T)": corridor.by_time, "a fixed discount per transition": corridor.per_transition}
    for axes, (title, grids) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        for divisions, values in zip(DIVISIONS, grids, strict=True):
            (line,) = axes.plot(
                corridor.positions, values, drawstyle="steps-post", label=f"{divisions} parts"
            )
            axes.plot(
                corridor.positions[corridor.shared], values[corridor.shared], "o", color=line.get_color()
            )
        axes.set(title=title, xlabel="position along the corridor")
    figure.axes[0].plot(corridor.positions, corridor.exact, "k--", linewidth=1, label="closed form")
    figure.axes[0].set_ylabel("value")
    figure.axes[0].legend(frameon=False)
    return figure
