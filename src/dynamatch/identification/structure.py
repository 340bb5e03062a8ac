"""The search for a linear model's order, delays and noise model, by the Bayesian information criterion."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import block_diag

from dynamatch.identification.dynamics import Dynamics, radius
from dynamatch.identification.estimate import Estimate, Noise
from dynamatch.identification.fitting import Objective
from dynamatch.identification.record import Record
from dynamatch.identification.settings import MAX_DELAY, SETTINGS
from dynamatch.identification.subspace import Subspace, strides

_PARAMETERS_A_STATE = 3  # With one input and one output.


class Search:
    """Changes of structure, each kept if it lowers the criterion on one objective."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.excerpt = objective, objective.record

    def criterion(self, estimate: Estimate) -> float:
        """BIC, with a floor under each parameter's price, so that a long log does not buy a huge model."""
        count, dynamics = self.objective.count, estimate.dynamics
        price = max(np.log(count) / 2, SETTINGS.least_gain * count / _PARAMETERS_A_STATE)
        linear = not len(dynamics.splits)
        unstable = linear and radius(dynamics.transition[:, : dynamics.order]) > 1 + 1 / self.excerpt.samples
        return estimate.cost + price * estimate.freedom() + SETTINGS.instability_price * unstable

    def estimates(self, record: Record) -> list[Estimate]:
        """The best linear estimate of each order, the best of all first. `record` gives the first guesses."""
        p = record.outputs.shape[1]
        found = self._by_order(record) if p <= SETTINGS.joint_outputs else []
        if p > 1:
            searches = [Search(Objective(self.excerpt.only(i))) for i in range(p)]
            each = [search.estimates(record.only(i))[0] for i, search in enumerate(searches)]
            found.append(self.objective.fit(_side_by_side(each), SETTINGS.trial_steps))
        return sorted(found, key=self.criterion)

    def _by_order(self, record: Record) -> list[Estimate]:
        subspaces = [Subspace(record, stride) for stride in strides(record)]
        found: list[Estimate] = []
        for order in range(1, SETTINGS.orders_per_output * record.outputs.shape[1] + 1):
            cuts = [subspace.estimate(order, self.excerpt) for subspace in subspaces]
            guesses = [cut for cut in cuts if cut is not None] + (_grown(found[-1]) if found else [])
            best = self.objective.fit(self._best(guesses).whitened(self.excerpt))
            found.append(self.settle(best))
            if order - 1 - np.argmin([self.criterion(each) for each in found]) >= SETTINGS.patience:
                break
        return found

    def settle(self, estimate: Estimate) -> Estimate:
        """Change the noise model and the taps, one thing at a time, for as long as that helps."""
        other = Noise.DRIFT if estimate.noise == Noise.PROCESS else Noise.PROCESS
        estimate = self._improved(estimate, [estimate.with_noise(other)])
        estimate = self.shift_taps(estimate)
        for _ in range(SETTINGS.patience):
            before, estimate = estimate, self._improved(estimate, _other_taps(estimate))
            if estimate is before:
                break
            estimate = self.shift_taps(estimate)
        return estimate

    def shift_taps(self, estimate: Estimate) -> Estimate:
        """A pattern search on each input's delay, with a step that doubles while it gains."""
        longest = min(MAX_DELAY, np.diff(self.excerpt.runs).max() // 2)
        for source in range(self.excerpt.inputs.shape[1]):
            own, delays = estimate.dynamics.sources == source, estimate.dynamics.delays
            least, most = -delays[own].min(), max(0, longest - delays[own].max())
            step, shift, tried = 1 + delays[own].min() // 4, 0, {0}
            while step:
                shifts = sorted({max(shift - step, least), min(shift + step, most)} - tried)
                tried.update(shifts)
                trials = [estimate.changed(delays=delays + own * each) for each in shifts]
                before, estimate = estimate, self._improved(estimate, trials)
                shift = (estimate.dynamics.delays - delays)[own][0]
                step = step // 2 if estimate is before else 2 * step
        return estimate

    def lengthen(self, estimate: Estimate) -> Estimate:
        """With a lag before the one output, in place of some dead time, and then the best delays."""
        dead_time = estimate.dynamics.delays.min()
        trials = [_with_lag(estimate, lag) for lag in sorted({1, dead_time // 2 + 1, dead_time + 1})]
        return self.shift_taps(self.objective.fit(self._best(trials)))

    def _best(self, trials: Iterable[Estimate]) -> Estimate:
        return min((self.objective.fit(trial, SETTINGS.trial_steps) for trial in trials), key=self.criterion)

    def _improved(self, estimate: Estimate, trials: list[Estimate]) -> Estimate:
        """The best trial, fitted in full, or the estimate itself if none beats it."""
        if trials and self.criterion(best := self._best(trials)) < self.criterion(estimate):
            return self.objective.fit(best)
        return estimate


def _other_taps(estimate: Estimate) -> list[Estimate]:
    """With one tap less, or with one beside another, as a delay of a fraction of a sample needs."""
    old, n, trials = estimate.dynamics, estimate.dynamics.order, []
    taps = list(zip(old.sources.tolist(), old.delays.tolist(), strict=True))
    for source, delay in sorted({(s, d + side) for s, d in taps for side in (-1, 1)} - set(taps)):
        if 0 <= delay <= MAX_DELAY:
            wider = {name: np.insert(getattr(old, name), -1, 0, axis=1) for name in ("transition", "splits")}
            trials.append(
                estimate.changed(**wider, sources=np.r_[old.sources, source], delays=np.r_[old.delays, delay])
            )
    for tap, (source, delay) in enumerate(taps):
        if others := [(abs(d - delay), i) for i, (s, d) in enumerate(taps) if s == source and i != tap]:
            merge = np.eye(old.transition.shape[1])
            merge[n + tap, n + min(others)[1]] = 1
            merge = np.delete(merge, n + tap, axis=1)
            fewer = {name: np.delete(getattr(old, name), tap) for name in ("sources", "delays")}
            trials.append(
                estimate.changed(transition=old.transition @ merge, splits=old.splits @ merge, **fewer)
            )
    return trials


def _grown(estimate: Estimate) -> list[Estimate]:
    """With one more state, fast or slow, that follows the taps and as yet has no effect."""
    old, n = estimate.dynamics, estimate.dynamics.order
    slowest = min(radius(old.transition[:, :n]), SETTINGS.slowest_pole)
    poles = slowest ** np.array(SETTINGS.speed_ratios)
    return [
        _with_state(estimate, np.r_[np.zeros(n), pole, np.full(len(old.sources), 1 - pole), 0])
        for pole in poles
    ]


def _with_lag(estimate: Estimate, lag: int) -> Estimate:
    """With a state that follows the output by `lag` samples, and is the new output."""
    old, n = estimate.dynamics, estimate.dynamics.order
    row = np.r_[old.output[0, :n], lag - 1, np.zeros(len(old.sources)), old.output[0, n]] / lag
    grown = _with_state(estimate, row)
    grown.starts[:, n] = old.measure(estimate.starts[:, :n])[:, 0]
    return grown.changed(output=np.eye(1, n + 2, n), delays=old.delays - min(lag, old.delays.min()))


def _with_state(estimate: Estimate, row: np.ndarray) -> Estimate:
    """With one more state that nothing reads, and this row of `transition` for it."""
    old, n, one_more = estimate.dynamics, estimate.dynamics.order, ((0, 1), (0, 0))
    grown = estimate.changed(
        transition=np.vstack([np.insert(old.transition, n, 0, axis=1), row]),
        output=np.insert(old.output, n, 0, axis=1),
        splits=np.insert(old.splits, n, 0, axis=1),
        bends=np.pad(old.bends, one_more),
        gain=np.pad(old.gain, one_more),
    )
    return grown._replace(
        drift=np.pad(estimate.drift, one_more), starts=np.insert(estimate.starts, n, 0, axis=1)
    )


def _side_by_side(estimates: list[Estimate]) -> Estimate:
    """One estimate from a linear one for each output. Each keeps its own states and delays."""
    parts = [estimate.dynamics for estimate in estimates]
    owned = [list(zip(part.sources.tolist(), part.delays.tolist(), strict=True)) for part in parts]
    taps = sorted(set().union(*owned))
    pushes = [
        part.transition[:, part.order :] @ np.eye(len(taps) + 1)[[*map(taps.index, own), -1]]
        for part, own in zip(parts, owned, strict=True)
    ]
    transition = np.hstack(
        [block_diag(*[part.transition[:, : part.order] for part in parts]), np.vstack(pushes)]
    )
    reads = block_diag(*[part.output[:, :-1] for part in parts])
    dynamics = Dynamics(
        transition,
        np.column_stack([reads, [part.output[0, -1] for part in parts]]),
        np.empty((0, transition.shape[1])),
        np.empty((len(transition), 0)),
        block_diag(*[part.gain for part in parts]),
        *np.array(taps, np.int64).T.copy(),
    )
    starts = [np.hsplit(each.starts, [each.dynamics.order, each.dynamics.order + 1]) for each in estimates]
    states, sums, before = zip(*starts, strict=True)
    drift, noise = block_diag(*[each.drift for each in estimates]), max(each.noise for each in estimates)
    return Estimate(dynamics, drift, np.hstack([*states, *sums, before[0]]), noise)
