"""`dm.identify`: from logs to a Model."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dynamatch.errors import InputError, whole_number
from dynamatch.identification import adequacy
from dynamatch.identification.causality import Causes, find_causes
from dynamatch.identification.cleaning import without_glitches
from dynamatch.identification.experiment import InsufficientLog
from dynamatch.identification.finishing import Finished, finish
from dynamatch.identification.log import MAX_SAMPLES, Log
from dynamatch.identification.model import Model, check_alike
from dynamatch.identification.record import Record, Scaling, join, standardise
from dynamatch.identification.selection import select
from dynamatch.identification.settings import MAX_INPUTS, MAX_OUTPUTS, MIN_SAMPLES, SETTINGS
from dynamatch.identification.simultaneity import without_foresight
from dynamatch.identification.validation import settles

_LABELS = [f"{role}_{label}" for role in ("input", "output", "disturbance") for label in ("names", "units")]
_NOISE_PER_CURVATURE = 1.4826 / np.sqrt(6)  # White noise's deviation, over its median second difference.
_POOR_FIT = 0.3  # About half of the variance is unexplained.


class Study(NamedTuple):
    """A model with its evidence, in the plant's units."""

    model: Model
    record: Record
    simulated: np.ndarray  # Each row, in a free run of the refit that left it out.
    doubts: np.ndarray  # For each input and disturbance, the relative error of its step response.
    objection: str | None  # Why it is not fit for control.


def identify(
    logs: Log | Sequence[Log], seed: int = 0, *, refuse: bool = True, keep_glitches: bool = False
) -> Model:
    """Learn a plant's delays, order, hidden state, noise and cells from one or more logs of it.

    Args:
        logs: A `Log`, or a list of them with the same signals and period. They may be taken in closed loop.
        seed: A whole number, for the random search for cells.
        refuse: Raise `InsufficientLog`, which says what experiment to run, in place of returning a model that
            is not fit for control. If False, the reason goes into the model's `notes`.
        keep_glitches: Take spikes, stuck or repeated readings and codes such as -9999 as real.

    Returns:
        The model, from which `MPC` and `tune_pid` make controllers.

    Raises:
        InsufficientLog: If the logs do not show enough of the plant.
        InputError: If the logs differ in their signals or period, or past 12 inputs and disturbances,
            6 outputs or 5,000,000 samples in all.
    """
    return study(logs, seed, refuse=refuse, keep_glitches=keep_glitches).model


def study(
    logs: Log | Sequence[Log], seed: int = 0, *, refuse: bool = True, keep_glitches: bool = False
) -> Study:
    """`identify`, keeping what a report shows."""
    given, rng = _checked(logs), np.random.default_rng(whole_number("seed", seed, 0))
    logs = given if keep_glitches else [without_glitches(log) for log in given]
    raw, first = join(logs), logs[0]
    if reason := _unusable(raw, first):
        raise InsufficientLog.because(reason, logs)
    record, scaling = standardise(raw)
    names, m = first.input_names + first.disturbance_names, len(first.input_names)
    causes = find_causes(record, m)
    reason = adequacy.unexcited(record, causes, names, m)
    if reason and refuse:
        raise InsufficientLog.because(reason, logs)
    record = without_foresight(record, causes.fed_back[:m])
    choice = select(record, bool(causes.fed_back.any()), rng)
    finished = finish(choice, record)
    suspect = (causes.fed_back | causes.compressed)[:m]
    reason = reason or adequacy.inverted(choice.linear, record, suspect, names)
    excerpt = choice.objective.record
    reason = reason or adequacy.runs_away(choice.linear, excerpt, causes, names[:m])
    reason = reason or adequacy.contradicted(choice.estimate, excerpt, causes.own_moves[:, :m], names)
    reason = reason or adequacy.unsettled(finished.doubts[:m], record, names)
    if reason and refuse:
        raise InsufficientLog.because(reason, logs)

    model = _model(finished, raw, record, scaling, first)
    notes = [*_cleaning_notes(given, logs, raw), *_plant_notes(model, finished, causes, record)]
    model.notes = (*notes, *([f"Not fit for control: {reason}."] if reason else []))
    simulated = scaling.output_centre + scaling.output_scale * finished.simulated
    return Study(model, raw, simulated, finished.doubts, reason)


def _checked(given: Log | Sequence[Log]) -> list[Log]:
    logs: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not logs or not all(isinstance(log, Log) for log in logs):
        raise InputError("identify takes a Log, or a list of them: see dm.read_log and dm.Log")
    first = logs[0]
    for number, log in enumerate(logs[1:], 2):
        check_alike(f"log {number}", log, "log 1", first)
    for what, count, limit in (
        ("inputs and disturbances", first.inputs.shape[1] + first.disturbances.shape[1], MAX_INPUTS),
        ("outputs", first.outputs.shape[1], MAX_OUTPUTS),
        ("samples", sum(map(len, logs)), MAX_SAMPLES),
    ):
        if count > limit:
            raise InputError(f"identify takes at most {limit:,} {what}, and got {count:,}")
    return logs


def _unusable(raw: Record, log: Log) -> str | None:
    """Why no model at all can be fitted, if that is so."""
    least = MIN_SAMPLES * max(raw.inputs.shape[1], raw.outputs.shape[1])
    for name, count in zip(log.output_names, (~np.isnan(raw.outputs)).sum(axis=0), strict=True):
        if count < least:
            runs = f"unbroken runs of {SETTINGS.shortest_run} samples or more"
            return f"it has {count} readings of {name} in {runs}, and at least {least} are needed"
    signals = [*raw.inputs.T[: len(log.input_names)], *raw.outputs.T]
    for name, signal in zip(log.input_names + log.output_names, signals, strict=True):
        if np.nanmin(signal) == np.nanmax(signal):
            return f"{name} never moves from {np.nanmin(signal):g}"
    return None


def _model(finished: Finished, raw: Record, record: Record, scaling: Scaling, log: Log) -> Model:
    estimate = finished.estimate
    errors = np.where(np.isnan(finished.simulated), np.nan, record.outputs - estimate.predictions(record))
    sides = estimate.points(record) @ estimate.dynamics.splits.T > 0
    curvature = np.diff(raw.inputs[:, len(log.input_names) :], 2, axis=0)
    return Model(
        estimate.dynamics,
        log.period,
        finished.refits,
        *scaling,
        input_range=np.column_stack([raw.inputs.min(axis=0), raw.inputs.max(axis=0)]),
        output_range=np.column_stack([np.nanmin(raw.outputs, axis=0), np.nanmax(raw.outputs, axis=0)]),
        noise=np.hypot(np.nanstd(errors, axis=0), record.floor) * scaling.output_scale,
        disturbance_noise=_NOISE_PER_CURVATURE * np.median(np.abs(curvature), axis=0),
        drift=estimate.drift,
        fit=1 - np.sqrt(np.nanmean((finished.simulated - record.outputs) ** 2, axis=0)),
        horizon=finished.horizon,
        cells=len(np.unique(sides @ 2 ** np.arange(sides.shape[1]))),
        samples=record.samples,
        **{label: getattr(log, label) for label in _LABELS},
    )


def _cleaning_notes(given: Sequence[Log], clean: Sequence[Log], raw: Record) -> Iterator[str]:
    before, after = (
        sum(np.isnan(each).sum() for log in logs for each in (log.inputs, log.disturbances, log.outputs))
        for logs in (given, clean)
    )
    if after > before:
        yield f"Glitches and held readings taken as missed samples: {after - before:,}."
    if unused := sum(map(len, given)) - raw.samples:
        yield f"Samples left out, in gaps or in short runs between them: {unused:,}."


def _plant_notes(model: Model, finished: Finished, causes: Causes, record: Record) -> Iterator[str]:
    m = len(model.input_names)
    if causes.fed_back[:m].any():
        yield "The log was taken in closed loop."
    if not settles(finished.estimate, record):
        yield f"The plant does not settle within the log, so free runs last {model.horizon} samples."
    if poor := [name for name, fit in zip(model.output_names, model.fit, strict=True) if fit < _POOR_FIT]:
        yield (
            f"The inputs explain little of {', '.join(poor)}. Heavy noise and unmeasured loads do that, and "
            "so do the wrong columns: check that inputs and outputs are not swapped."
        )
    for name, doubt, shown in zip(
        model.disturbance_names, finished.doubts[m:], causes.shown[m:], strict=True
    ):
        if doubt > SETTINGS.doubt or not shown:
            yield f"The log says little about the effect of {name}."
