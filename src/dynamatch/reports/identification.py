"""The page of `dynamatch identify`: how well the model predicts, how sure it is, and where it holds."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dynamatch.identification.dynamics import radius
from dynamatch.identification.identifying import Study
from dynamatch.identification.model import Model
from dynamatch.identification.simulation import step_responses
from dynamatch.reports.page import Picture, Section, Table, still, write_page
from dynamatch.storage import PathLike

_MOST_POINTS = 6000  # Along a line.
_WIDTH, _ROW_HEIGHT = 9.0, 2.1  # Inches.
_PLACES = (0.1, 0.5, 0.9)  # Quantiles of the outputs, at which cells are compared.
_TIME_CONSTANTS = 5


def write_report(path: PathLike, title: str, study: Study, read_as: Sequence[str]) -> None:
    """Write the page. `read_as` says how the logs were read."""
    model = study.model
    cells = "is linear" if model.cells == 1 else f"blends {model.cells} linear cells"
    summary = (
        f"The model has order {model.order} and {cells}. It was fitted to {model.samples:,} samples, "
        f"{model.period:g} s apart."
    )
    sections = [
        Section("Model", [summary, *model.notes, *_tables(study)]),
        Section("Measured and simulated", [_free_runs(study)]),
        Section("Step responses", [_steps(study)]),
        Section("What the log covers", [_coverage(study)]),
        Section("How the log was read", read_as),
    ]
    write_page(path, title, [section for section in sections if section.parts])


def _labels(model: Model) -> tuple[list[str], list[str]]:
    """Of the inputs and disturbances, and of the outputs."""
    names = model.input_names + model.disturbance_names + model.output_names
    units = model.input_units + model.disturbance_units + model.output_units
    labels = [f"{name} ({unit})" if unit else name for name, unit in zip(names, units, strict=True)]
    return labels[: len(model.input_scale)], labels[len(model.input_scale) :]


def _tables(study: Study) -> list[Table]:
    model, (inputs, outputs) = study.model, _labels(study.model)
    by_output = zip(outputs, model.output_range, model.noise, model.fit, strict=True)
    by_input = zip(inputs, model.input_range, model.delays, study.doubts, strict=True)
    return [
        Table(
            ["Output", "From", "To", "Noise", "Fit on held-out samples"],
            [
                [name, f"{low:.7g}", f"{high:.7g}", f"{noise:.2g}", f"{fit:.1%}"]
                for name, (low, high), noise, fit in by_output
            ],
        ),
        Table(
            ["Input or disturbance", "From", "To", "Dead time (s)", "Uncertainty of its response"],
            [
                [name, f"{low:.7g}", f"{high:.7g}", f"{delay:g}", f"{doubt:.1%}"]
                for name, (low, high), delay, doubt in by_input
            ],
        ),
    ]


def _grid(rows: int, columns: int, height: float, share_x: str) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(_WIDTH, height * rows + 0.5), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, sharex=share_x)  # type: ignore[call-overload]
    for each in axes.flat:
        each.grid(alpha=0.25)
    return figure, axes


def _label(axes: Axes, x: str = "", y: str = "") -> None:
    """Names come from the user's file, so a dollar sign in one is not mathematics."""
    axes.set_xlabel(x, parse_math=False)
    axes.set_ylabel(y, parse_math=False)


def _free_runs(study: Study) -> Picture:
    model, record, (inputs, outputs) = study.model, study.record, _labels(study.model)
    figure, axes = _grid(len(outputs) + len(inputs), 1, _ROW_HEIGHT, "all")
    rows = np.arange(0, record.samples, -(-record.samples // _MOST_POINTS))
    signals = np.hstack([record.outputs[rows], record.inputs[rows]])
    for each, signal, label in zip(axes[:, 0], signals.T, outputs + inputs, strict=True):
        known = ~np.isnan(signal)
        each.plot(rows[known] * model.period, signal[known], color="0.55", linewidth=1.8, label="measured")
        for first in record.runs[1:, 0]:
            each.axvline(first * model.period, color="0.7", linestyle=":")
        _label(each, y=label)
    for each, simulated, (low, high) in zip(
        axes[:, 0], study.simulated[rows].T, model.output_range, strict=False
    ):
        each.plot(rows * model.period, simulated, color="C1", linewidth=1.1, label="simulated")
        bottom, top = each.get_ylim()
        each.set_ylim(max(bottom, 2 * low - high), min(top, 2 * high - low))
    axes[0, 0].legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    axes[-1, 0].set_xlabel("time (s)")
    return still(
        figure,
        f"Each stretch of {model.horizon:,} samples is a free run, from the inputs alone, of a model that "
        "was fitted without that stretch. Dotted lines mark gaps, and the start of another log.",
    )


def _steps(study: Study) -> Picture:
    model, (inputs, outputs) = study.model, _labels(study.model)
    places = np.nanquantile(study.record.outputs, _PLACES if model.cells > 1 else [0.5], axis=0)
    samples = _step_length(model)
    figure, axes = _grid(len(outputs), len(inputs), 1.5 * _ROW_HEIGHT, "all")
    times, fits = np.arange(samples) * model.period, (model.dynamics, *model.refits)
    for index, place in enumerate(places):
        state, held = model.operating_point(place)
        point = np.r_[state, held[model.dynamics.sources]]
        responses = np.array([step_responses(dynamics, point, samples) for dynamics in fits])
        responses *= model.output_scale / model.input_scale[:, None, None]
        spreads = 2 * np.sqrt(len(model.refits) - 1) * responses[1:].std(axis=0)
        near = "near " + ", ".join(f"{value:.6g}" for value in place)
        for (row, column), each in np.ndenumerate(axes):
            middle, spread = responses[0, column, :, row], spreads[column, :, row]
            each.plot(times, middle, color=f"C{index}", label=near)
            each.fill_between(
                times, middle - spread, middle + spread, color=f"C{index}", alpha=0.2, linewidth=0
            )
            _label(each, "time (s)" if row == len(outputs) - 1 else "", "" if column else outputs[row])
            each.set_title("" if row else f"+1 in {inputs[column]}", parse_math=False, fontsize="medium")
    if model.cells > 1:
        axes[0, 0].legend(fontsize="small")
    return still(
        figure,
        "The change in each output after a small step, per unit of that step. The band is two standard "
        "errors, from how far fits to different parts of the log disagree.",
    )


def _step_length(model: Model) -> int:
    """Samples: until the slowest pole has died away, within the horizon that the model was judged over."""
    state, held = model.operating_point()
    decay = 1 - radius(model.dynamics.slopes(state, held[model.dynamics.sources])[0])
    longest = min(2 * model.horizon, _MOST_POINTS) if decay * model.samples > 1 else model.horizon
    return int(
        model.dynamics.delays.max() + 2 + min(longest, _TIME_CONSTANTS / max(decay, 1 / model.samples))
    )


def _coverage(study: Study) -> Picture:
    record, (inputs, outputs) = study.record, _labels(study.model)
    figure, axes = _grid(len(outputs), len(inputs), 1.5 * _ROW_HEIGHT, "col")
    rows = slice(None, None, -(-record.samples // _MOST_POINTS))
    for (row, column), each in np.ndenumerate(axes):
        each.plot(record.inputs[rows, column], record.outputs[rows, row], ".", markersize=3, alpha=0.4)
        _label(each, inputs[column] if row == len(outputs) - 1 else "", "" if column else outputs[row])
    return still(figure, "Each dot is a sample. Where there are none, the model is a guess.")
