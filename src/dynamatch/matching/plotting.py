"""Cost against time, with the deadline marked."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from dynamatch import storage
from dynamatch.matching.knobs import Settings
from dynamatch.matching.summary import Result, describe_value


class _PlainLogFormatter(LogFormatter):
    """Labels the ticks that there is room for as 0.03, and not as 3e-02."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and f"{x:g}"


def plot_results(path: storage.PathLike | None, axes: Axes | None, *results: Any) -> Figure:
    """`draw_results`, on a new figure unless there are `axes`, and saved if there is a `path`."""
    axes = axes or Figure(layout="constrained").subplots()
    draw_results(axes, *results)
    figure: Any = axes.figure
    if path is not None:
        with storage.replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:] or "png")
    return figure


def draw_results(
    axes: Axes, found: Sequence[Result], best: Settings, deadline: float | None, miss_rate: float
) -> None:
    """One dot for each setting that has a cost and a time. Its size grows with its trials."""
    found = [result for result in found if math.isfinite(result.cost + result.seconds)]
    times, costs = [result.seconds * 1e3 for result in found], [result.cost for result in found]
    sizes = [14 * math.sqrt(result.trials) for result in found]
    axes.scatter(
        times, costs, sizes, color="tab:blue", alpha=0.6, linewidths=0, label="tried (larger is more)"
    )
    for result in found:
        if result.settings == best:
            label = "best: " + ", ".join(f"{name}={describe_value(value)}" for name, value in best.items())
            axes.plot(result.seconds * 1e3, result.cost, "*", color="tab:orange", markersize=14, label=label)
    if deadline is not None:
        axes.axvline(
            deadline * 1e3, color="tab:red", linestyle="--", label=f"deadline, {deadline * 1e3:.4g} ms"
        )
    measure = (
        "typical tick" if deadline is None else f"time within which {100 - 100 * miss_rate:g}% of ticks end"
    )
    axes.set(xlabel=f"{measure} (ms)", ylabel="cost")
    if found:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(_PlainLogFormatter())
        if 0 < 30 * min(costs) < max(costs):
            axes.set_yscale("log")
    for text in axes.legend().get_texts():
        text.set_parse_math(False)
