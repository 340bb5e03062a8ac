"""Split a linear model into cells, for as long as held-out error falls.

A new split has no bend, so its two cells inherit their parent and nothing changes until they are fitted.
"""

from typing import NamedTuple

import numpy as np

from dynamatch.identification.estimate import Estimate, Noise
from dynamatch.identification.extrapolation import Probe
from dynamatch.identification.fitting import Objective, Prior
from dynamatch.identification.record import Record
from dynamatch.identification.settings import MAX_SPLITS, SETTINGS
from dynamatch.identification.structure import Search
from dynamatch.identification.validation import validate


class Candidate(NamedTuple):
    """An estimate, what it was fitted to, and the log of its held-out error."""

    objective: Objective
    estimate: Estimate
    cost: float

    @classmethod
    def of(cls, objective: Objective, estimate: Estimate) -> "Candidate":
        """A free run's error takes in how far the refits disagree on inputs that none of them has seen."""
        validation, record = validate(objective, estimate), objective.record
        if estimate.noise > Noise.SENSOR:
            return cls(objective, estimate, validation.cost)
        backwards = record._replace(inputs=record.inputs[::-1].copy())
        runs = [each._replace(starts=estimate.starts).predictions(backwards) for each in validation.refits]
        variance = (len(runs) - 1) * np.var(runs, axis=0).mean()
        return cls(objective, estimate, 0.5 * np.log(np.exp(2 * validation.cost) + variance))


def shrinking(linear: Estimate, record: Record) -> Objective:
    """The objective on which to add cells to a linear estimate with whitened states."""
    changes = np.diff(linear.states(record)[:, : linear.dynamics.order], axis=0).std(axis=0)
    return Objective(record, Prior(np.maximum(changes, SETTINGS.noise_floor), 1.0))


def split(objective: Objective, estimate: Estimate, probe: Probe, rng: np.random.Generator) -> Candidate:
    """The estimate with as many more splits as pay for themselves, which may be none."""
    record, changes = objective.record, objective.prior.changes
    best = Candidate.of(objective, estimate)
    parent, least, failures = estimate, best.cost, 0
    margin = SETTINGS.free_run_margin if parent.noise == Noise.SENSOR else SETTINGS.least_gain
    most = MAX_SPLITS if estimate.dynamics.order <= SETTINGS.largest_cell_order else 0
    while len(parent.dynamics.splits) < most and failures < SETTINGS.patience:
        objective = Objective(record, Prior(changes, _correlation_length(parent, record)))
        child = _child(objective, parent, probe, rng)
        if objective.fit(parent, 0).cost - child.cost < SETTINGS.least_gain * objective.count:
            failures += 1 if len(parent.dynamics.splits) else SETTINGS.patience
            continue
        shifted = Search(objective).shift_taps(child)
        parent = shifted if child.cost - shifted.cost > margin * objective.count else child
        latest = Candidate.of(objective, parent)
        least, failures = (latest.cost, 0) if latest.cost < least - margin else (least, failures + 1)
        # One that fails the probe is still grown, since a later split often tames it.
        if latest.cost < best.cost - margin and probe.passes(parent):
            best = latest
    return best


def _correlation_length(estimate: Estimate, record: Record) -> float:
    """How many errors count as one, because they move together. The prior weighs that much more."""
    errors = np.nan_to_num(record.outputs - estimate.predictions(record)) + record.floor
    spectra = np.abs(np.fft.rfft(errors, 2 * len(errors), axis=0)) ** 2
    correlations = np.fft.irfft(spectra, axis=0)[: record.samples // SETTINGS.blocks]
    likeness = (correlations / correlations[0]).mean(axis=1)
    return float(2 * likeness[np.logical_and.accumulate(likeness > 0)].sum() - 1)


def _child(objective: Objective, parent: Estimate, probe: Probe, rng: np.random.Generator) -> Estimate:
    """The parent with the best split that can be found, and if possible a tame one."""
    splits = _candidates(parent.points(objective.record), parent, rng)
    finalists = splits[np.argsort(-_promise(objective, parent, splits))[: SETTINGS.finalists], None]
    trials = [objective.fit(_with(parent, each), SETTINGS.trial_steps) for each in finalists]
    trials.sort(key=lambda trial: trial.cost)
    return objective.fit(next(filter(probe.passes, trials), trials[0]))


def _candidates(points: np.ndarray, estimate: Estimate, rng: np.random.Generator) -> np.ndarray:
    """Splits across each output, each tap and random mixes of states, at random places within the data."""
    n, size = estimate.dynamics.transition.shape
    reads = np.pad(estimate.dynamics.output[:, :n], ((0, 0), (0, size - 1 - n)))
    named = np.vstack([reads, np.eye(size - 1)[n:]])
    directions = np.pad(rng.normal(size=(SETTINGS.candidates, n)), ((0, 0), (0, size - 1 - n)))
    directions[::3] = np.resize(named, directions[::3].shape)
    levels = points[:, :-1] @ directions.T
    # Half are spread as the data is, and half evenly over its range, where a saturation would be.
    places = levels[rng.integers(len(levels), size=len(directions)), np.arange(len(directions))]
    places[::2] = rng.uniform(levels.min(axis=0), levels.max(axis=0))[::2]
    slopes = SETTINGS.sharpness / np.maximum(levels.std(axis=0), SETTINGS.noise_floor)
    return np.column_stack([directions, -places]) * slopes[:, None]


def _promise(objective: Objective, estimate: Estimate, splits: np.ndarray) -> np.ndarray:
    """How far one Gauss-Newton step would cut the cost, with each split added: Rao's score test."""
    scores, before = [], len(estimate.dynamics.splits)
    for batch in np.split(splits, range(SETTINGS.batch, len(splits), SETTINGS.batch)):
        wide = _with(estimate, batch)
        precision = objective.precision(wide)
        normal = objective.normal(wide, objective.assess(wide, precision), precision)
        curvature, slope, _ = normal.reduced(SETTINGS.first_damping)
        columns = np.split(np.arange(len(slope)), np.cumsum([part.size for part in wide.parts()]))
        bends = columns[3].reshape(wide.dynamics.bends.shape)[:, before:]
        new_splits = columns[2].reshape(wide.dynamics.splits.shape)[before:]
        old = np.setdiff1d(np.arange(len(slope)), np.r_[bends.ravel(), new_splits.ravel()])
        for own in bends.T:
            chosen = np.r_[old, own]
            scores.append(slope[chosen] @ np.linalg.solve(curvature[np.ix_(chosen, chosen)], slope[chosen]))
    return np.array(scores)


def _with(estimate: Estimate, splits: np.ndarray) -> Estimate:
    old = estimate.dynamics
    return estimate.changed(
        splits=np.vstack([old.splits, splits]), bends=np.pad(old.bends, ((0, 0), (0, len(splits))))
    )
