"""The page that `dynamatch design` writes: a predictive controller against the best PID, on the model."""

import numpy as np
from matplotlib.figure import Figure

from dynamatch.control.comparison import Comparison
from dynamatch.control.mpc import MPC
from dynamatch.control.scenario import ROBUST
from dynamatch.reports.page import Section, Table, still, write_page
from dynamatch.storage import PathLike

_COLOURS = {"MPC": "#1f6fb4", "PID": "#e08a1e"}
_PLANTS = ("The model, with its noise", "30% less gain, more delay", "30% more gain, more delay")


def write_report(path: PathLike, title: str, mpc: MPC, comparison: Comparison) -> None:
    """Write the page."""
    caption = "Set points are dashed, and limits dotted. At each grey line, an unmeasured load comes or goes."
    plots = [
        still(_runs(mpc, comparison, index), f"{plant}. {caption}") for index, plant in enumerate(_PLANTS)
    ]
    sections = [
        Section("Result", [*_verdict(mpc, comparison), _errors(mpc, comparison)]),
        Section("On the model", plots[:1]),
        Section("If the model is wrong", ["Neither controller is told of the change.", *plots[1:]]),
        Section("If you must keep a PID", [_PID_FORM, _gains(mpc, comparison)]),
    ]
    write_page(path, title, sections)


_PID_FORM = (
    "input = kp × error + ki × the integral of the error − kd × the slope of the measurement. The slope goes "  # noqa: RUF001
    "through a first-order filter, the integral stops while the input is limited, and time is in seconds."
)


def _verdict(mpc: MPC, comparison: Comparison) -> list[str]:
    model, robust = mpc.model, {"MPC": mpc.robust, "PID": comparison.pid_robust}
    return [
        f"The MPC runs every {model.period:g} s, and looks {mpc.lookahead} samples "
        f"({mpc.lookahead * model.period:g} s) ahead. This page is simulated, so it is only as true as "
        "the model.",
        *(
            f"The {name} {ROBUST}." if holds else f"Take care: no {name} was found that {ROBUST}."
            for name, holds in robust.items()
        ),
    ]


def _errors(mpc: MPC, comparison: Comparison) -> Table:
    model, runs = mpc.model, comparison.runs.values()
    rows = [
        [f"Mean error of {_named(name, unit)}", plant, *(f"{run.errors[trial, index]:.3g}" for run in runs)]
        for index, (name, unit) in enumerate(zip(model.output_names, model.output_units, strict=True))
        for trial, plant in enumerate(_PLANTS)
    ]
    rows.append(
        ["Input's move per sample at rest", _PLANTS[0], *(f"{run.chatter:.2%} of range" for run in runs)]
    )
    return Table(["Measure", "Plant", *comparison.runs], rows)


def _gains(mpc: MPC, comparison: Comparison) -> Table:
    inputs, outputs = mpc.model.input_names, mpc.model.output_names
    rows = [
        [outputs[loop.output], inputs[loop.input], *(f"{gain:.4g}" for gain in loop[:4])]
        for loop in comparison.gains
    ]
    return Table(["Output", "Input", "kp", "ki", "kd", "Filter (s)"], rows)


def _runs(mpc: MPC, comparison: Comparison, trial: int) -> Figure:
    model, limits = mpc.model, mpc.survey.limits
    names, units = model.output_names + model.input_names, model.output_units + model.input_units
    figure = Figure(figsize=(9, 0.6 + 1.8 * len(names)), layout="constrained")
    panels = figure.subplots(len(names), sharex=True)
    times = model.period * np.arange(len(comparison.setpoints))
    for panel, setpoints in zip(panels, comparison.setpoints.T, strict=False):
        panel.step(times, setpoints, "k--", where="post", linewidth=1)
    for name, run in reversed(comparison.runs.items()):
        for panel, values in zip(panels, np.hstack([run.outputs[trial], run.inputs[trial]]).T, strict=True):
            panel.step(times, values, where="post", color=_COLOURS[name], label=name, linewidth=1.1)
    for panel, name, unit, edges in zip(panels, names, units, [*limits.outputs, *limits.inputs], strict=True):
        panel.set_ylabel(_named(name, unit), parse_math=False)
        for edge in edges[np.isfinite(edges)]:
            panel.axhline(edge, color="k", linestyle=":", linewidth=0.8)
        for time in times[comparison.load_changes]:
            panel.axvline(time, color="0.8", linewidth=0.8, zorder=0)
    panels[-1].set_xlabel("Time (s)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    return figure


def _named(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name
