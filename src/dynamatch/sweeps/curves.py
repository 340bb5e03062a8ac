"""Learning curves, with bootstrap intervals over seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dynamatch import storage

_RESAMPLES = 1000
_POINTS = 120
_MOST_CURVES = 10  # One for each colour.


def bootstrap_interval(samples: np.ndarray) -> np.ndarray:
    """(2, points): a 95% percentile interval for the mean of (seeds, points) samples."""
    seeds = len(samples)
    weights = np.random.default_rng(0).multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES) / seeds
    return np.quantile(weights @ samples, [0.025, 0.975], axis=0)


def plot_curves(path: Path, title: str, groups: Mapping[str, Sequence[Sequence[Sequence[float]]]]) -> None:
    """One curve for each label, from its runs' (steps, return) pairs. Labels come best first."""
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "Env steps", "ylabel": "Return while exploring"})
    for label, runs in list(groups.items())[:_MOST_CURVES]:
        curves = [np.transpose(run) for run in runs]
        steps = np.linspace(max(each[0, 0] for each in curves), max(each[0, -1] for each in curves), _POINTS)
        samples = np.array([np.interp(steps, *each) for each in curves])
        (line,) = axes.plot(steps, samples.mean(axis=0), label=_literal(f"{label} ({len(runs)} seeds)"))
        axes.fill_between(steps, *bootstrap_interval(samples), color=line.get_color(), alpha=0.2, linewidth=0)
    shown = f", the best {_MOST_CURVES} of {len(groups)} settings" if len(groups) > _MOST_CURVES else ""
    axes.set_title(_literal(f"{title}: mean and 95% bootstrap interval{shown}"))
    axes.grid(alpha=0.3)
    if groups:
        axes.legend()
    with storage.replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)


def _literal(text: str) -> str:
    return text.replace("$", r"\$")
