"""Split a linear model into cells, for as long as held-out error falls.

A new split has no bend, so its two cells inherit their parent and nothing changes until they are fitted.
"""

import numpy as np

from dynamatch.identification.estimate import Estimate, Noise
from dynamatch.identification.extrapolation import Probe
from dynamatch.identification.fitting import Objective, Prior
from dynamatch.identification.record import Record
from dynamatch.identification.settings import MAX_SPLITS, SETTINGS
from dynamatch.identification.structure import Search
from dynamatch.identification.validation import Validation, validate


def shrinking(estimate: Estimate, record: Record) -> Objective:
    """The objective for an estimate with whitened states, with a prior that draws cells to their parent."""
    changes = np.diff(estimate.states(record)[:, : estimate.dynamics.order], axis=0).std(axis=0)
    # Errors that move together are fewer than they seem, so the prior weighs more against them.
    errors = np.nan_to_num(record.outputs - estimate.predictions(record)) + record.floor
    memory = np.clip(np.mean((errors[1:] * errors[:-1]).sum(axis=0) / (errors**2).sum(axis=0)), 0, 1)
    weight = min((1 + memory) / (1 - memory), record.samples / SETTINGS.blocks)
    return Objective(record, Prior(np.maximum(changes, SETTINGS.noise_floor), weight))


def split(objective: Objective, linear: Estimate, probe: Probe, rng: np.random.Generator) -> Validation:
    """The estimate with as many splits as pay for themselves, which may be none."""
    best = validate(objective, linear)
    parent, least, failures = linear, best.cost, 0
    margin = SETTINGS.free_run_margin if parent.noise == Noise.SENSOR else SETTINGS.least_gain
    while len(parent.dynamics.splits) < MAX_SPLITS and failures < SETTINGS.patience:
        child = _child(objective, parent, probe, rng)
        if parent.cost - child.cost < SETTINGS.least_gain * objective.count:
            failures += 1 if len(parent.dynamics.splits) else SETTINGS.patience
            continue
        parent = child = Search(objective).shift_taps(child)
        validation = validate(objective, child)
        least, failures = (validation.cost, 0) if validation.cost < least - margin else (least, failures + 1)
        # One that fails the probe is still grown, since a later split often tames it.
        if validation.cost < best.cost - margin and probe.passes(child):
            best = validation
    return best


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
        places = wide.moved(np.arange(len(slope)) - wide.parameters()).dynamics
        bends = places.bends[:, before:].round().astype(int)
        old = np.setdiff1d(
            np.arange(len(slope)), np.r_[bends.ravel(), places.splits[before:].round().ravel()]
        )
        for columns in bends.T:
            chosen = np.r_[old, columns]
            scores.append(slope[chosen] @ np.linalg.solve(curvature[np.ix_(chosen, chosen)], slope[chosen]))
    return np.array(scores)


def _with(estimate: Estimate, splits: np.ndarray) -> Estimate:
    old = estimate.dynamics
    return estimate.changed(
        splits=np.vstack([old.splits, splits]), bends=np.pad(old.bends, ((0, 0), (0, len(splits))))
    )
