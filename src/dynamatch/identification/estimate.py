"""`Estimate`: a candidate model, with all that is needed to predict a record with it."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_discrete_are

from dynamatch.identification.dynamics import Dynamics, radius
from dynamatch.identification.predictor import BLOCK, Derivatives, differentiate, predict
from dynamatch.identification.record import Record
from dynamatch.identification.settings import SETTINGS

_BLOCK_VALUES = 1 << 17  # Of the Jacobian at a time, so that it stays in the cache.
_NO_ROWS = np.empty((0, 0))


class Noise(IntEnum):
    """What is fitted besides the plant. Each takes in the one before."""

    SENSOR = 0  # Nothing: the output-error method, which fits the free run.
    PROCESS = 1  # A Kalman gain.
    DRIFT = 2  # Loads that wander or step.


class Estimate(NamedTuple):
    """See `predictor` for the equations. `cost` is from the last fit."""

    dynamics: Dynamics
    drift: np.ndarray  # (n, p)
    starts: np.ndarray  # (runs, n + p + inputs): the predictor's memory as each run begins
    noise: Noise
    cost: float = np.inf

    def changed(self, **arrays: Any) -> "Estimate":
        """A copy with these arrays of its dynamics replaced."""
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return self._replace(dynamics=self.dynamics._replace(**arrays), cost=np.inf)

    def with_noise(self, noise: Noise) -> "Estimate":
        """A copy with this noise model."""
        plain = self.changed(gain=self.dynamics.gain * (noise >= Noise.PROCESS))
        return plain._replace(drift=self.drift * (noise >= Noise.DRIFT), noise=noise)

    def parts(self) -> list[np.ndarray]:
        """The arrays that are fitted, in the order of the Jacobian's columns."""
        return [*self.dynamics[:5], self.drift][: 4 + self.noise]

    def parameters(self) -> np.ndarray:
        return np.concatenate([part.ravel() for part in self.parts()])

    def plant(self) -> slice:
        """Where the plant's own lie among the parameters."""
        return slice(sum(part.size for part in self.dynamics[:4]))

    def noise_model(self) -> slice:
        """Where the rest lie."""
        return slice(self.plant().stop, None)

    def moved(self, step: np.ndarray, start_steps: np.ndarray | float = 0.0) -> "Estimate":
        """A copy with these added to its parameters and starts."""
        arrays, first = [*self.dynamics[:5], self.drift], 0
        for index, part in enumerate(self.parts()):
            arrays[index] = part + step[first : first + part.size].reshape(part.shape)
            first += part.size
        dynamics = Dynamics._make([*arrays[:5], *self.dynamics[5:]])
        return Estimate(dynamics, arrays[5], self.starts + start_steps, self.noise)

    def freedom(self) -> int:
        """How many parameters the data must settle. A change of the state's basis is not one."""
        n = self.dynamics.order
        return sum(part.size for part in self.parts()) - n * (n + 1) + n * len(self.starts)

    def predictions(self, record: Record, states: np.ndarray = _NO_ROWS) -> np.ndarray:
        """Each row's outputs, predicted from the rows before. Fills `states` (samples, n + p) if given."""
        predicted = np.empty_like(record.outputs)
        for (first, end), start in zip(record.runs.tolist(), self.starts, strict=True):
            signals = record.inputs[first:end], record.outputs[first:end]
            self.run(*signals, 0, start.copy(), predicted[first:end], states[first:end])
        return predicted

    def states(self, record: Record) -> np.ndarray:
        """Each row's x and s."""
        states = np.empty((record.samples, sum(self.drift.shape)))
        self.predictions(record, states)
        return states

    def points(self, record: Record) -> np.ndarray:
        """Each row's z = [x, v, 1]."""
        firsts = np.repeat(record.runs[:, 0], np.diff(record.runs)[:, 0])
        rows = np.maximum(np.arange(record.samples)[:, None] - self.dynamics.delays, firsts[:, None])
        states = self.states(record)[:, : self.dynamics.order]
        return np.column_stack([states, record.inputs[rows, self.dynamics.sources], np.ones(record.samples)])

    def run(
        self,
        inputs: np.ndarray,
        outputs: np.ndarray,
        first: int,
        memory: np.ndarray,
        predicted: np.ndarray,
        states: np.ndarray = _NO_ROWS,
    ) -> None:
        """`predict`, with this estimate."""
        predict(self.dynamics, self.drift, inputs, outputs, first, memory, predicted, states)

    def jacobians(self, record: Record, weights: np.ndarray) -> Iterator[tuple[int, slice, np.ndarray]]:
        """A run's number, some of its rows, and their weighted derivatives (rows, p, columns)."""
        n, p = self.drift.shape
        columns = self.starts.shape[1] + sum(part.size for part in self.parts())
        length, width = (
            min(record.samples, max(columns, _BLOCK_VALUES // (p * columns))),
            -(-columns // BLOCK),
        )
        jacobian = np.empty((length, p, width * BLOCK))
        for run, (first, end) in enumerate(record.runs.tolist()):
            memory, sensitivity = self.starts[run].copy(), np.zeros((2, n + 2 * p, width * BLOCK))
            sensitivity[0, [*range(n), *range(n + p, n + 2 * p)], range(n + p)] = 1
            signals = self.dynamics, self.drift, record.inputs[first:end], record.outputs[first:end]
            for row in range(first, end, length):
                rows = slice(row, min(row + length, end))
                derivatives = Derivatives(int(self.noise), weights[rows], sensitivity, jacobian)
                differentiate(*signals, row - first, memory, derivatives)
                yield run, rows, jacobian[: rows.stop - row, :, :columns]

    def rebased(self, basis: np.ndarray, centre: np.ndarray) -> "Estimate":
        """The same model, with its state x replaced by x' where x = basis x' + centre."""
        old, n = self.dynamics, self.dynamics.order
        inverse, widen = np.linalg.inv(basis), np.eye(old.transition.shape[1])
        widen[:n, :n], widen[:n, -1] = basis, centre
        transition = old.transition @ widen
        transition[:, -1] -= centre
        new = self.changed(
            transition=inverse @ transition,
            output=np.column_stack([old.output[:, :n] @ basis, old.measure(centre)]),
            splits=old.splits @ widen,
            bends=inverse @ old.bends,
            gain=inverse @ old.gain,
        )
        starts = np.hstack([(self.starts[:, :n] - centre) @ inverse.T, self.starts[:, n:]])
        return new._replace(drift=inverse @ self.drift, starts=starts, cost=self.cost)

    def whitening(self, record: Record) -> tuple[np.ndarray, np.ndarray]:
        """The basis and centre that leave states uncorrelated over the record, with a deviation of 1."""
        states = self.states(record)[:, : self.dynamics.order]
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(states.T)))
        return axes * np.sqrt(np.maximum(variances, 1e-10 * variances.max() + 1e-20)), states.mean(axis=0)

    def whitened(self, record: Record) -> "Estimate":
        """The same model, in that basis."""
        return self.rebased(*self.whitening(record))

    def error_dynamics(self) -> tuple[np.ndarray, np.ndarray]:
        """How an error in x and s passes to the next sample, and into the outputs, near the mean."""
        (n, p), dynamics = self.drift.shape, self.dynamics
        reads = np.pad(dynamics.output[:, :n], ((0, 0), (0, p)))
        by_state = dynamics.slopes(np.zeros(n), np.zeros(len(dynamics.sources)))[0]
        free = np.block([[by_state, self.drift], [np.zeros((p, n)), np.eye(p)]])
        return free - np.vstack([dynamics.gain, np.eye(p)]) @ reads, reads

    def stabilised(self, samples: int) -> "Estimate":
        """The same noise spectrum from a stable predictor, if this one would diverge within `samples`."""
        (n, p), dynamics = self.drift.shape, self.dynamics
        if self.noise == Noise.SENSOR or len(dynamics.splits):
            return self
        loop, reads = self.error_dynamics()
        if radius(loop) < np.exp(SETTINGS.growth / samples):
            return self
        try:
            spread = solve_discrete_are(loop.T * (1 - 1e-7), reads.T, 1e-12 * np.eye(n + p), np.eye(p))
        except (np.linalg.LinAlgError, ValueError):  # The outputs do not show the unstable mode.
            return self
        gain = np.vstack([dynamics.gain, np.eye(p)])
        gain += loop @ spread @ reads.T @ np.linalg.inv(reads @ spread @ reads.T + np.eye(p))
        return self.changed(gain=gain[:n])._replace(drift=self.drift @ gain[n:])

    def started(self, record: Record) -> "Estimate":
        """A copy for another record, with each run starting near rest at its first inputs and outputs."""
        n, p = self.drift.shape
        dynamics, firsts = self.dynamics, record.runs[:, 0]
        by_state, by_tap = dynamics.slopes(np.zeros(n), np.zeros(len(dynamics.sources)))
        pushes = record.inputs[firsts][:, dynamics.sources] @ by_tap.T
        pushes += dynamics.advance(np.zeros(n), np.zeros(len(dynamics.sources)))
        equations = np.vstack([np.eye(n) - by_state, dynamics.output[:, :n]])
        sides = np.hstack([pushes, record.filled()[firsts] - dynamics.output[:, n]])
        states = np.linalg.lstsq(equations, sides.T, rcond=1e-6)[0].T
        starts = np.hstack([states, np.zeros((len(firsts), p)), record.inputs[firsts]])
        return self._replace(starts=starts, cost=np.inf)
