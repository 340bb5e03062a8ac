"""Choose between two routes to a model, by held-out error.

Fitting one step ahead is sound on any log, but its noise model can absorb a nonlinearity. Fitting the free
run shows a nonlinearity plainly, but needs a plant that settles, can take slow disturbances for cells, and is
biased by feedback (Forssell and Ljung, 1999). So the free run proposes cells, and one-step error judges them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dynamatch.identification.estimate import Estimate, Noise
from dynamatch.identification.extrapolation import Probe
from dynamatch.identification.fitting import Objective
from dynamatch.identification.record import Record
from dynamatch.identification.settings import SETTINGS
from dynamatch.identification.splitting import Candidate, shrinking, split
from dynamatch.identification.structure import Search
from dynamatch.identification.validation import horizon, log_error, settles, validate


class Choice(NamedTuple):
    """The best estimate and the best linear one. The objective's record may be an excerpt."""

    objective: Objective
    estimate: Estimate
    linear: Estimate


def select(record: Record, closed_loop: bool, rng: np.random.Generator) -> Choice:
    """The best structure for a record."""
    selection = _Selection(record, rng)
    linear = selection.linear[0]
    by_free_run = not closed_loop and settles(linear, selection.record)
    best = selection.in_open_loop() if by_free_run else selection.one_step_ahead()
    return Choice(best.objective, best.estimate, linear)


class _Selection:
    """`linear` holds estimates of several orders, fitted one step ahead, the best first."""

    def __init__(self, whole: Record, rng: np.random.Generator) -> None:
        self.record, self.rng = whole.excerpt(), rng
        self.plain = Objective(self.record)
        self.linear = [each.whitened(self.record) for each in Search(self.plain).estimates(whole)]
        self.probe = Probe(self.linear[0], self.record)

    def in_open_loop(self) -> Candidate:
        """Cells fitted to the free run if they are real, or else the linear model that runs free best."""
        first = Candidate.of(self.plain, self.linear[0])
        cells = self._cells_by_free_run()
        # Sharp bends can defeat a one-step refit, so cells grown one step ahead may vouch for them instead.
        if cells and (
            any(_penalised(each) < _penalised(first) for each in self._with_noise(cells))
            or _penalised(self._split(first.estimate)) < _penalised(first)
        ):
            return cells
        free = Candidate.of(self.plain, self.plain.fit(first.estimate.with_noise(Noise.SENSOR)))
        drifting = Candidate.of(self.plain, self.plain.fit(first.estimate.with_noise(Noise.DRIFT)))
        return min(first, free, drifting, key=self._free_run_error)

    def one_step_ahead(self) -> Candidate:
        """The best by one-step error, with cells from either route."""
        cells = self._cells_by_free_run()
        proposed = [cells, *self._with_noise(cells)] if cells else []
        rivals = [each for each in proposed if self.probe.passes(each.estimate)]
        return min([self._split(self.linear[0]), *rivals], key=_penalised)

    def _cells_by_free_run(self) -> Candidate | None:
        """From the best order and the one below, since a nonlinearity can pass for a state, or hide one."""
        order, best = self.linear[0].dynamics.order, None
        for linear in sorted(self.linear, key=lambda each: each.dynamics.order):
            if order - 1 <= linear.dynamics.order <= order:
                free = self.plain.fit(linear.with_noise(Noise.SENSOR))
                if free.cost < self.plain.count / 2:  # Or else it does no better than the outputs' mean.
                    best = _better(best, self._split(free.whitened(self.record)))
                if best and best.estimate.dynamics.order < SETTINGS.cell_order:
                    best = self._lengthened(best)
        return best if best and len(best.estimate.dynamics.splits) else None

    def _lengthened(self, cells: Candidate) -> Candidate:
        """With a lag more, if that helps. A linear model would spend that state on mimicking the bends."""
        if not len(cells.estimate.dynamics.splits) or self.record.outputs.shape[1] > 1:
            return cells
        grown = Search(cells.objective).lengthen(cells.estimate)
        if grown.cost > cells.estimate.cost - SETTINGS.free_run_margin * self.plain.count:
            return cells
        longer = split(cells.objective, grown, self.probe, self.rng)
        return _better(cells, longer) if self.probe.passes(longer.estimate) else cells

    def _split(self, linear: Estimate) -> Candidate:
        return split(shrinking(linear, self.record), linear, self.probe, self.rng)

    def _with_noise(self, candidate: Candidate) -> Iterator[Candidate]:
        """Refitted one step ahead, with each noise model."""
        objective = Objective(self.record, candidate.objective.prior._replace(weight=1.0))
        estimate = candidate.estimate
        for noise in (Noise.PROCESS, Noise.DRIFT):
            estimate = objective.fit(
                objective.fit(estimate.with_noise(noise), SETTINGS.trial_steps, estimate.noise_model())
            )
            yield Candidate.of(objective, estimate)

    def _free_run_error(self, candidate: Candidate) -> float:
        validation = validate(candidate.objective, candidate.estimate, SETTINGS.blocks)
        return log_error(self.record, validation.free_runs(self.record, horizon(self.linear[0], self.record)))


def _better(earlier: Candidate | None, later: Candidate) -> Candidate:
    return earlier if earlier and earlier.cost < later.cost + SETTINGS.free_run_margin else later


def _penalised(candidate: Candidate) -> float:
    """Splits were placed with all the data in view, which flatters their held-out error a little."""
    return (
        candidate.cost + SETTINGS.parameter_price * candidate.estimate.freedom() / candidate.objective.count
    )
