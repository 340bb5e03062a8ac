"""The numbers behind every figure and verdict, as tables."""

import numpy as np

from dynamatch.papers.evidence import Dataset
from dynamatch.papers.lookahead.experiment import UNSETTLED, Experiment
from dynamatch.papers.lookahead.setups import parameters
from dynamatch.papers.lookahead.simulation import LOOKAHEADS


def datasets(experiment: Experiment) -> dict[str, Dataset]:
    """Each table, by the name of its file."""
    return {
        "conditions": _conditions(experiment),
        "seeds": _seeds(experiment),
        "trials": _trials(experiment),
        "paths": _paths(experiment),
    }


def _each_lookahead(*names: str) -> list[str]:
    return [name.format(lookahead) for name in names for lookahead in range(LOOKAHEADS)]


def _conditions(experiment: Experiment) -> Dataset:
    rows = []
    for number, (setup, outcome) in enumerate(experiment.outcomes.items()):
        target = "brownian" if setup.scene.brownian else "ellipse"
        rows.append(
            [number, target, setup.scene.limit, *parameters(setup).values(), *outcome.shares.tolist()]
        )
    return Dataset(
        ["condition", "target", "limit", *parameters(experiment.base), *_each_lookahead("settled_{}")], rows
    )


def _seeds(experiment: Experiment) -> Dataset:
    rows = []
    for number, outcome in enumerate(experiment.outcomes.values()):
        columns = [outcome.early_error, outcome.late_error, outcome.values, outcome.in_view, outcome.travel]
        measures = np.column_stack(columns).tolist()
        for seed, settled, row in zip(experiment.seeds, outcome.settled.tolist(), measures, strict=True):
            rows.append([number, seed, None if settled == UNSETTLED else settled, *row])
    names = _each_lookahead("q_{}", "in_view_{}", "travel_{}")
    return Dataset(["condition", "seed", "settled", "early_error", "late_error", *names], rows)


def _trials(experiment: Experiment) -> Dataset:
    rows = []
    for name, outcome in experiment.sweep().items():
        measures = np.column_stack([*outcome.errors, *outcome.probabilities]).tolist()
        rows += [[name, trial, *row] for trial, row in enumerate(measures, 1)]
    chances = _each_lookahead("probability_{}", "probability_{}_low", "probability_{}_high")
    return Dataset(["limit", "trial", "error_median", "error_p10", "error_p90", *chances], rows)


def _paths(experiment: Experiment) -> Dataset:
    rows = [
        [name, lookahead, frame, *row]
        for name, outcome in experiment.sweep().items()
        for lookahead, path in enumerate(outcome.paths.tolist())
        for frame, row in enumerate(path)
    ]
    return Dataset(["limit", "lookahead", "frame", "target_x", "target_y", "camera_x", "camera_y"], rows)
