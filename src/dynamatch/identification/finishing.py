"""From the chosen estimate to what a Model holds, with the evidence for it."""

from typing import NamedTuple

import numpy as np

from dynamatch.identification.adequacy import information_doubts, step_doubts
from dynamatch.identification.dynamics import Dynamics
from dynamatch.identification.estimate import Estimate, Noise
from dynamatch.identification.fitting import Objective
from dynamatch.identification.record import Record
from dynamatch.identification.selection import Choice
from dynamatch.identification.settings import SETTINGS
from dynamatch.identification.validation import Validation, horizon, validate


class Finished(NamedTuple):
    """Its states have a mean of 0 and a deviation of 1 over the record, and mean the same in the refits."""

    estimate: Estimate
    refits: tuple[Dynamics, ...]
    simulated: np.ndarray  # Each row, in a free run of the refit that left it out.
    horizon: int  # The length of those runs.
    doubts: np.ndarray  # For each input and disturbance, the relative error of its step response.


def finish(choice: Choice, record: Record) -> Finished:
    """Fit a choice to the whole record, and refit it without each fold of long blocks."""
    objective, estimate, steps = choice.objective, choice.estimate, SETTINGS.full_steps
    if objective.record.samples < record.samples:
        objective, steps = Objective(record, objective.prior), SETTINGS.long_refit_steps
        estimate = objective.fit(estimate.started(record))
    validation, span = validate(objective, estimate, SETTINGS.blocks, steps), horizon(estimate, record)
    doubts = _doubts(choice, validation, record, span)
    basis = estimate.whitening(record)
    if estimate.noise == Noise.SENSOR:  # An observer needs a Kalman gain.
        estimate = objective.fit(estimate.with_noise(Noise.PROCESS), free=estimate.noise_model())
    estimate, *refits = (
        _at_mean_load(each, record).rebased(*basis) for each in (estimate, *validation.refits)
    )
    still = np.ptp(record.inputs, axis=0) == 0
    estimate, *refits = (_deaf_to(each, still) for each in (estimate, *refits))
    simulated = validation.free_runs(record, span)
    return Finished(estimate, tuple(refit.dynamics for refit in refits), simulated, span, doubts)


def _doubts(choice: Choice, validation: Validation, record: Record, span: int) -> np.ndarray:
    excerpt, doubts = choice.objective.record, step_doubts(validation, record, span)
    if len(choice.estimate.dynamics.splits) and doubts.max() > SETTINGS.doubt:
        # A refit cannot know a cell that only its left-out blocks visit, which says nothing against the log.
        linear = validate(Objective(excerpt), choice.linear, SETTINGS.blocks, SETTINGS.full_steps)
        doubts = np.minimum(doubts, step_doubts(linear, excerpt, span))
    bound = information_doubts(choice.linear, excerpt, horizon(choice.linear, excerpt))
    return np.maximum(doubts, bound * np.sqrt(excerpt.samples / record.samples))


def _deaf_to(estimate: Estimate, signals: np.ndarray) -> Estimate:
    """With no effect from these disturbances. One that never moved may have been fitted to a run's start."""
    old = estimate.dynamics
    heard = np.r_[np.ones(old.order), ~signals[old.sources], 1.0]
    return estimate.changed(transition=old.transition * heard, splits=old.splits * heard)


def _at_mean_load(estimate: Estimate, record: Record) -> Estimate:
    """The same predictor, with the mean of its drift moved into the plant's own offset."""
    n, p = estimate.drift.shape
    mean = estimate.states(record)[:, n:].mean(axis=0)
    transition, starts = estimate.dynamics.transition.copy(), estimate.starts.copy()
    transition[:, -1] += estimate.drift @ mean
    starts[:, n : n + p] -= mean
    return estimate.changed(transition=transition)._replace(starts=starts)
