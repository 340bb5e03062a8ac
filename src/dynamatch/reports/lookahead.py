"""The look-ahead paper's figures, redrawn from our runs, and the words around them."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from dynamatch.papers.evidence import Band, mean_band
from dynamatch.papers.lookahead.claims import judge
from dynamatch.papers.lookahead.datasets import datasets
from dynamatch.papers.lookahead.experiment import CONJECTURE_LIMITS, FAST, SLOW, Experiment, Outcome
from dynamatch.papers.lookahead.setups import AS_PRINTED, PRINTED, changed, parameters
from dynamatch.papers.lookahead.simulation import LOOKAHEADS
from dynamatch.reports.page import Picture, Section, Table, still
from dynamatch.reports.reproduction import Reproduction, plot_band

TITLE = "Dynamics matching: learning how far to look ahead"
_CONFIDENCE = "Lines are means over seeds, and bands are 95% confidence intervals."
_TARGET, _CAMERA, _LOST = "black", "tab:blue", "tab:red"


def lookahead_report(experiment: Experiment) -> Reproduction:
    """Everything that `dynamatch reproduce lookahead` writes."""
    literal = experiment.base == changed(experiment.base, **AS_PRINTED)
    introduction = [
        "Ogawa, Sakaguchi, Namiki and Ishikawa, “Sensory-Motor Fusion Based on Dynamics Matching: "
        "Learning of Strategies in Target Tracking Task”. A camera with a limited view and speed follows a "
        "target. Looking further ahead helps a slow camera, but takes time from its planner. Q-learning "
        "picks the look-ahead, from 0 to 3 frames, once per trial. The limit is the camera's largest move "
        "per axis and frame.",
        f"Every condition ran with the seeds {experiment.seeds[0]} to {experiment.seeds[-1]}. A seed has "
        "settled when one look-ahead takes 90% of the last sixth of its trials.",
        "This run reads the paper literally."
        if literal
        else "This run departs from the printed text. The table of departures shows what each one changes.",
    ]
    settings = Table(["Parameter", "Value"], list(parameters(experiment.base).items()))
    appendices = [*([] if literal else [_departures(experiment)]), Section("Parameters", [settings])]
    return Reproduction(
        TITLE, introduction, judge(experiment), _figures(experiment), datasets(experiment), appendices
    )


def _departures(experiment: Experiment) -> Section:
    readings: dict[str, Mapping[str, object]] = {"nothing": {}}
    readings |= {label: {name: value} for label, (name, value) in PRINTED.items()} | {"all four": AS_PRINTED}
    rows = [
        [label, *(f"{outcome.shares[k]:.0%}" for k, outcome in enumerate(experiment.headlines(**changes)))]
        for label, changes in readings.items()
    ]
    header = ["Put back as printed", "Brownian, on 0", f"{FAST:g} mm, on 1", f"{SLOW:g} mm, on 2"]
    return Section("Departures", ["The share of seeds that settle as the paper says.", Table(header, rows)])


def _figures(experiment: Experiment) -> dict[str, Picture]:
    brownian, fast, slow = experiment.headlines()
    panels = {f"limit {SLOW:g} mm": slow, f"limit {FAST:g} mm": fast, "Brownian target": brownian}
    return {
        "figure-06": still(_task(slow), "Fig. 6. The target's path, and the camera's view at the start."),
        "figures-07-08": still(
            _errors(panels),
            "Figs. 7 and 8. The error in each trial: the median, and the middle 80% of seeds.",
        ),
        "figures-09-10": still(
            _probabilities(panels), f"Figs. 9 and 10. The chance of choosing each look-ahead. {_CONFIDENCE}"
        ),
        "figure-11": still(
            _values(experiment, brownian),
            f"Fig. 11. The final Q-values, given the last choice, as shares of their sum. {_CONFIDENCE}",
        ),
        "figure-12": still(
            _tracking([(slow, 1), (slow, 2)], frames=6),
            "Fig. 12. Six frames of a trial after learning, for the first seed. Squares are the view.",
        ),
        "figures-13-14": still(
            _tracking([(slow, 2), (fast, 1)], frames=experiment.base.scene.frames),
            "Figs. 13 and 14. A whole trial after learning, for the first seed.",
        ),
        "conjecture": still(
            _conjecture(experiment),
            f"Section 5.3. Fig. 11 again, as the view narrows or the target speeds up. {_CONFIDENCE}",
        ),
    }


def _new_figure(height: float) -> Figure:
    return Figure(figsize=(9, height), layout="constrained")


def _legend(figure: Figure) -> Figure:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=5, frameon=False)
    return figure


def _plot_lookaheads(axes: Axes, x: ArrayLike, band: Band, marker: str = "") -> None:
    for lookahead in range(LOOKAHEADS):
        curve = Band(*(part[:, lookahead] for part in band))
        plot_band(axes, x, curve, label=f"look-ahead {lookahead}", marker=marker, markersize=4)
    axes.set_ylim(-0.03, 1.03)


def _plot_values(axes: Axes, x: ArrayLike, outcomes: Sequence[Outcome]) -> None:
    _plot_lookaheads(axes, x, mean_band(np.stack([each.values for each in outcomes], axis=1)), marker="o")


def _draw_view(axes: Axes, centre: np.ndarray, size: float, colour: str, alpha: float) -> None:
    corner = centre[0] - size / 2, centre[1] - size / 2
    axes.add_patch(Rectangle(corner, size, size, fill=False, edgecolor=colour, alpha=alpha))


def _task(outcome: Outcome) -> Figure:
    figure = _new_figure(3.2)
    axes, path = figure.subplots(), outcome.paths[0]
    axes.plot(path[:, 0], path[:, 1], "o-", color=_TARGET, linewidth=1)
    _draw_view(axes, path[0, 2:], outcome.setup.scene.view_size, _CAMERA, 1)
    axes.set(aspect="equal", xlabel="x (mm)", ylabel="y (mm)")
    return figure


def _errors(panels: Mapping[str, Outcome]) -> Figure:
    figure = _new_figure(3.2)
    for axes, (title, outcome) in zip(figure.subplots(1, 3, sharey=True), panels.items(), strict=True):
        plot_band(axes, 1 + np.arange(outcome.setup.trials), outcome.errors, linewidth=1)
        axes.set(title=title, xlabel="trial")
    figure.axes[0].set(yscale="log", ylabel="mean squared error (mm²)")
    return figure


def _probabilities(panels: Mapping[str, Outcome]) -> Figure:
    figure = _new_figure(3.4)
    for axes, (title, outcome) in zip(figure.subplots(1, 3, sharey=True), panels.items(), strict=True):
        _plot_lookaheads(axes, 1 + np.arange(outcome.setup.trials), outcome.probabilities)
        axes.set(title=title, xlabel="trial")
    figure.axes[0].set_ylabel("probability")
    return _legend(figure)


def _values(experiment: Experiment, brownian: Outcome) -> Figure:
    figure = _new_figure(3.6)
    ellipse, random = figure.subplots(1, 2, sharey=True, width_ratios=[4, 1])
    _plot_values(ellipse, experiment.limits, [experiment.at(limit=limit) for limit in experiment.limits])
    ellipse.set(
        title="ellipse", xlabel="limit (mm per frame)", ylabel="normalised Q", xticks=experiment.limits
    )
    band = mean_band(brownian.values)
    colours = [f"C{lookahead}" for lookahead in range(LOOKAHEADS)]
    random.bar(range(LOOKAHEADS), band.centre, yerr=band.high - band.centre, color=colours)
    random.set(title="Brownian target", xlabel="look-ahead", xticks=range(LOOKAHEADS))
    return _legend(figure)


def _tracking(panels: Sequence[tuple[Outcome, int]], frames: int) -> Figure:
    figure = _new_figure(3.2)
    for axes, (outcome, lookahead) in zip(
        figure.subplots(1, 2, sharex=True, sharey=True), panels, strict=True
    ):
        path, scene = outcome.paths[lookahead, : frames + 1], outcome.setup.scene
        lost = np.abs(path[:, :2] - path[:, 2:]).max(axis=1) > scene.view_size / 2
        axes.plot(path[:, 0], path[:, 1], "o-", color=_TARGET, linewidth=1, markersize=4, label="target")
        axes.plot(path[:, 2], path[:, 3], "s-", color=_CAMERA, linewidth=1, markersize=4, label="camera")
        if lost.any():
            axes.plot(path[lost, 0], path[lost, 1], "x", color=_LOST, markersize=11, label="out of view")
        for centre, is_lost in zip(path[-7:, 2:], lost[-7:], strict=True):
            _draw_view(axes, centre, scene.view_size, _LOST if is_lost else _CAMERA, 0.25)
        axes.set(title=f"limit {scene.limit:g} mm, look-ahead {lookahead}", aspect="equal", xlabel="x (mm)")
    figure.axes[0].set_ylabel("y (mm)")
    return _legend(figure)


def _conjecture(experiment: Experiment) -> Figure:
    figure = _new_figure(5.6)
    labels = {"view_size": "view (mm)", "pace": "target's speed (paper = 1)"}
    for row, (parameter, label) in zip(figure.subplots(2, 3, sharey=True), labels.items(), strict=True):
        for axes, limit in zip(row, CONJECTURE_LIMITS, strict=True):
            outcomes = experiment.conjecture(parameter, limit)
            _plot_values(axes, [getattr(each.setup.scene, parameter) for each in outcomes], outcomes)
            axes.set(title=f"limit {limit:g} mm", xlabel=label)
            axes.xaxis.set_inverted(parameter == "view_size")  # Harder is always to the right.
        row[0].set_ylabel("normalised Q")
    return _legend(figure)
