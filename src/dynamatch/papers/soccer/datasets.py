"""The numbers behind every figure and verdict, as tables."""

import numpy as np

from dynamatch.papers.evidence import Band, Dataset, mean_band
from dynamatch.papers.soccer.corridor import DIVISIONS, Corridor
from dynamatch.papers.soccer.experiment import Experiment


def datasets(experiment: Experiment, corridor: Corridor) -> dict[str, Dataset]:
    """Each table, by the name of its file."""
    return {"trials": _trials(experiment), "seeds": _seeds(experiment), "corridor": _corridor(corridor)}


def smoothing(experiment: Experiment) -> int:
    """The trials in the moving average of a learning curve."""
    return max(1, experiment.setup.trials // 40)


def learning_curve(experiment: Experiment, arm: str) -> Band:
    """The success rate over the trials up to each one. Looking back only, it shows no refinement early."""
    scored, width = experiment.outcomes[arm].scored, smoothing(experiment)
    goals = scored.cumsum(axis=1)
    goals[:, width:] -= goals[:, :-width].copy()
    band = mean_band(goals / np.minimum(np.arange(1, scored.shape[1] + 1), width))
    return Band(*np.clip(band, 0, 1))


def _trials(experiment: Experiment) -> Dataset:
    rows = []
    for arm, outcome in experiment.outcomes.items():
        measures = np.column_stack([outcome.scored.mean(axis=0), *learning_curve(experiment, arm)]).tolist()
        rows += [[arm, trial, *row] for trial, row in enumerate(measures, 1)]
    return Dataset(["arm", "trial", "success", "smoothed", "smoothed_low", "smoothed_high"], rows)


def _seeds(experiment: Experiment) -> Dataset:
    rows, windows = [], experiment.setup.windows()
    for arm, outcome in experiment.outcomes.items():
        columns = [*(experiment.rates(arm, window) for window in windows), outcome.steps, outcome.cells]
        rows += [
            [arm, *row] for row in zip(experiment.seeds, *(each.tolist() for each in columns), strict=True)
        ]
    return Dataset(["arm", "seed", *(f"success_{window}" for window in windows), "steps", "cells"], rows)


def _corridor(corridor: Corridor) -> Dataset:
    names = [f"{discount}_{count}" for discount in ("by_time", "per_transition") for count in DIVISIONS]
    return Dataset(["position", "exact", *names], np.vstack(corridor).T.tolist())
