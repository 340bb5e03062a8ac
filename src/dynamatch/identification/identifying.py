"""`identify`: from logs to a Model."""

from collections.abc import Sequence

import numpy as np

from dynamatch.errors import InputError, whole_number
from dynamatch.identification.estimate import Estimate, Noise
from dynamatch.identification.fitting import Objective
from dynamatch.identification.log import Log
from dynamatch.identification.model import Model, check_alike
from dynamatch.identification.record import Record, join, standardise
from dynamatch.identification.settings import SETTINGS
from dynamatch.identification.splitting import shrinking, split
from dynamatch.identification.structure import Search
from dynamatch.identification.validation import Validation, feedback, horizon, validate


def identify(logs: Log | Sequence[Log], seed: int = 0) -> Model:
    """Learn a plant's delays, order, hidden state, noise and cells from one or more logs of it."""
    logs = [logs] if isinstance(logs, Log) else list(logs)
    if not logs or not all(isinstance(log, Log) for log in logs):
        raise InputError("identify takes a Log or a list of them")
    for number, log in enumerate(logs[1:], 2):
        check_alike(f"log {number}", log, "log 1", logs[0])
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    raw, _ = join(logs)
    record, scaling = standardise(raw)
    validation = _fit(record, rng)
    estimate, span = validation.estimate, horizon(validation.estimate, record)
    errors = record.outputs - estimate.predictions(record)
    sides = estimate.points(record) @ estimate.dynamics.splits.T > 0
    labels = [
        f"{role}_{label}" for role in ("input", "output", "disturbance") for label in ("names", "units")
    ]
    return Model(
        estimate.dynamics,
        logs[0].period,
        tuple(refit.dynamics for refit in validation.refits),
        *scaling,
        input_range=np.column_stack([raw.inputs.min(axis=0), raw.inputs.max(axis=0)]),
        output_range=np.column_stack([np.nanmin(raw.outputs, axis=0), np.nanmax(raw.outputs, axis=0)]),
        noise=np.hypot(np.nanstd(errors, axis=0), record.floor) * scaling.output_scale,
        drift=estimate.drift,
        fit=1 - validation.errors(record, span),
        horizon=span,
        cells=len(np.unique(sides @ 2 ** np.arange(sides.shape[1]))),
        samples=record.samples,
        **{label: getattr(logs[0], label) for label in labels},
    )


def _fit(record: Record, rng: np.random.Generator) -> Validation:
    excerpt = record.excerpt()
    linear = Search(record, excerpt).estimates()
    open_loop = not feedback(excerpt).any()
    found = [_with_cells(each, excerpt, open_loop, rng) for each in linear[: SETTINGS.cell_orders]]
    span = horizon(linear[0], excerpt)
    objective, best = found[0]
    for other in found[1:]:
        if len(other[1].estimate.dynamics.splits) and (
            other[1].cost < best.cost - SETTINGS.split_gain
            if not open_loop
            else np.log(other[1].errors(excerpt, span) / best.errors(excerpt, span)).mean() < 0
        ):
            objective, best = other
    if excerpt is not record:
        objective = objective.on(record)
        best = validate(objective, objective.fit(best.estimate.started(record)), 2)
    if best.estimate.noise == Noise.SENSOR:
        held = len(best.estimate.parameters())
        estimate = objective.fit(best.estimate.with_noise(Noise.PROCESS), held=held)
        best = best._replace(estimate=estimate)
    return best


def _with_cells(
    estimate: Estimate, record: Record, open_loop: bool, rng: np.random.Generator
) -> tuple[Objective, Validation]:
    objective, span = Objective(record), horizon(estimate, record)
    best = validate(objective, estimate.whitened(record))
    if open_loop and span >= record.samples / SETTINGS.blocks:
        free = objective.fit(best.estimate.with_noise(Noise.SENSOR)).whitened(record)
        best = validate(objective, free)
    objective = shrinking(best.estimate, record)
    return objective, split(objective, best, rng)
