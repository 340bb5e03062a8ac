"""Every condition of the experiment, run over many seeds and boiled down to what the claims need."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dynamatch.errors import whole_number
from dynamatch.papers.evidence import Band, mean_band, spread_band
from dynamatch.papers.lookahead.setups import AS_PRINTED, PRINTED, changed
from dynamatch.papers.lookahead.simulation import LOOKAHEADS, Run, Setup, run
from dynamatch.papers.seeds import run_seeds

SLOW, FAST = 255.0, 355.0  # The two limits that the paper shows in detail.
LIMITS = tuple(float(limit) for limit in range(155, 356, 25))
# Section 5.3 names no values. These start from cameras that are fast enough for a look-ahead of 1.
CONJECTURE_LIMITS = (280.0, 305.0, FAST)
FACTORS = {
    "view_size": (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4),
    "pace": (1.0, 1.05, 1.1, 1.15, 1.2, 1.25, 1.3, 1.35, 1.4),
}
UNSETTLED = -1
MAX_RECORDS = 5_000_000  # Seeds times trials, and seeds times frames, which set the memory.


class Outcome(NamedTuple):
    """One condition. Plain arrays have a row per seed, and bands a row per trial."""

    setup: Setup
    settled: np.ndarray  # The look-ahead with 90% of the last sixth of the trials, or UNSETTLED.
    values: np.ndarray  # (seeds, LOOKAHEADS) the final Q-values, as shares of their sum.
    early_error: np.ndarray  # The mean squared error in the first thirtieth of the trials,
    late_error: np.ndarray  # and in the last sixth.
    in_view: np.ndarray  # (seeds, LOOKAHEADS) the share of frames seen in one more trial of each look-ahead.
    travel: np.ndarray  # (seeds, LOOKAHEADS) the camera's distance in that trial, over the target's.
    errors: Band
    probabilities: Band
    paths: np.ndarray  # The first seed's; see `Run.paths`.

    @property
    def shares(self) -> np.ndarray:
        """The share of seeds that settled on each look-ahead."""
        return np.mean(self.settled[:, None] == np.arange(LOOKAHEADS), axis=0)


class Experiment(NamedTuple):
    """The outcome of each distinct setup, and the seeds that all of them ran with."""

    base: Setup
    limits: Sequence[float]
    seeds: range
    outcomes: dict[Setup, Outcome]

    def at(self, **changes: object) -> Outcome:
        """The outcome of the base setup with these changes."""
        return self.outcomes[changed(self.base, **changes)]

    def sweep(self) -> dict[str, Outcome]:
        """The paper's own conditions, by name: each limit, then "brownian"."""
        ellipses = {f"{limit:g}": self.at(limit=limit) for limit in self.limits}
        return ellipses | {"brownian": self.at(limit=SLOW, brownian=True)}

    def headlines(self, **changes: object) -> list[Outcome]:
        """The conditions that the paper says settle on a look-ahead of 0, 1 and 2."""
        return [self.outcomes[setup] for setup in _headlines(changed(self.base, **changes))]

    def conjecture(self, parameter: str, limit: float) -> list[Outcome]:
        """The outcomes as the view narrows or the pace rises."""
        return [self.outcomes[setup] for setup in _conjecture(self.base, parameter, limit)]


class Plan(NamedTuple):
    """An experiment that has yet to run."""

    base: Setup
    limits: Sequence[float]
    seeds: range
    setups: list[Setup]

    def run(self, finished: Callable[[], object] = lambda: None) -> Experiment:
        """Run every setup with every seed, calling `finished` after each run."""
        outcomes = {setup: measure(setup, self.seeds, finished) for setup in self.setups}
        return Experiment(self.base, self.limits, self.seeds, outcomes)


def plan_experiment(base: Setup, limits: Sequence[float] = LIMITS, seeds: int = 100, seed: int = 0) -> Plan:
    """Check the arguments and list the setups, so that a caller knows the size of the job."""
    most = MAX_RECORDS // max(base.trials, LOOKAHEADS * base.scene.frames)
    first = whole_number("seed", seed, least=0)
    chosen = range(first, first + whole_number("seeds", seeds, most=most))
    whole_number("the number of limits", len(limits), least=0, most=50)
    limits = sorted({changed(base, limit=limit).scene.limit for limit in (*limits, SLOW, FAST)})
    setups = [changed(base, limit=limit) for limit in limits]
    for changes in [{}, AS_PRINTED, *({name: value} for name, value in PRINTED.values())]:
        setups += _headlines(changed(base, **changes))
    setups.append(changed(base, limit=FAST, lookahead_cost=0))
    for parameter in FACTORS:
        setups += [setup for limit in CONJECTURE_LIMITS for setup in _conjecture(base, parameter, limit)]
    return Plan(base, limits, chosen, list(dict.fromkeys(setups)))


def measure(setup: Setup, seeds: Sequence[int], finished: Callable[[], object] = lambda: None) -> Outcome:
    """Run one setup with each seed."""
    runs = Run(*map(np.stack, zip(*run_seeds(partial(run, setup), seeds, finished), strict=True)))
    late, early = max(setup.trials // 6, 1), max(setup.trials // 30, 1)
    counts = np.sum(runs.choices[:, -late:, None] == np.arange(LOOKAHEADS), axis=1)
    totals = runs.values.sum(axis=1, keepdims=True)
    targets, cameras = runs.paths[..., :2], runs.paths[..., 2:]
    return Outcome(
        setup,
        settled=np.where(10 * counts.max(axis=1) >= 9 * late, counts.argmax(axis=1), UNSETTLED),
        values=np.divide(
            runs.values, totals, out=np.full_like(runs.values, 1 / LOOKAHEADS), where=totals > 0
        ),
        early_error=runs.errors[:, :early].mean(axis=1),
        late_error=runs.errors[:, -late:].mean(axis=1),
        in_view=np.mean(
            np.abs(targets - cameras)[:, :, 1:].max(axis=-1) <= setup.scene.view_size / 2, axis=-1
        ),
        travel=_length(cameras) / _length(targets),
        errors=spread_band(runs.errors),
        probabilities=mean_band(runs.probabilities),
        paths=runs.paths[0].copy(),
    )


def _length(paths: np.ndarray) -> np.ndarray:
    return np.maximum(np.linalg.norm(np.diff(paths, axis=-2), axis=-1).sum(axis=-1), 1e-9)


def _headlines(setup: Setup) -> list[Setup]:
    return [changed(setup, limit=SLOW, brownian=True), changed(setup, limit=FAST), changed(setup, limit=SLOW)]


def _conjecture(base: Setup, parameter: str, limit: float) -> list[Setup]:
    start = getattr(base.scene, parameter)
    return [changed(base, limit=limit, **{parameter: start * factor}) for factor in FACTORS[parameter]]
