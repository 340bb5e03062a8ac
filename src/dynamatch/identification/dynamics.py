"""A plant's equations in scaled units: a state-space model whose cells are joined by smooth hinges.

With v(k) the delayed inputs and z = [x, v, 1]:

    x(k + 1) = transition z + bends hinge(splits z)
    y(k) = output [x, 1]

A hinge is 0 far to one side of its split and linear far to the other, so each cell between splits is an
affine model, and neighbours agree where they meet (hinging hyperplanes: Breiman, 1993).
"""

from typing import Any, NamedTuple

import numpy as np

from dynamatch.jit import routine

_NEWTON_STEPS = 30
_LONGEST_STEP = 0.5  # In standard deviations, so that a search for rest does not leap over a cell.


@routine
def hinge(level: Any) -> Any:
    """A smooth max(level, 0)."""
    return 0.5 * (level + np.sqrt(level * level + 1.0))


@routine
def gate(level: Any) -> Any:
    """The slope of `hinge`, from 0 to 1: how far the cell beyond a split is in force."""
    return 0.5 + 0.5 * level / np.sqrt(level * level + 1.0)


def radius(matrix: np.ndarray) -> float:
    """The size of the largest eigenvalue: below 1 if x(k + 1) = matrix x(k) is stable."""
    return float(np.abs(np.linalg.eigvals(matrix)).max())


class Dynamics(NamedTuple):
    """n states, t taps, s splits and p outputs. `inputs` are the inputs and then the disturbances.

    Tap i reads input `sources[i]` as it was `delays[i]` samples ago. Every input has at least one tap.
    """

    transition: np.ndarray  # (n, n + t + 1)
    output: np.ndarray  # (p, n + 1)
    splits: np.ndarray  # (s, n + t + 1)
    bends: np.ndarray  # (n, s)
    gain: np.ndarray  # (n, p): the predictor adds gain (measured - y) to the next state.
    sources: np.ndarray  # (t,) of int64
    delays: np.ndarray  # (t,) of int64

    @property
    def order(self) -> int:
        """The number of states, not counting delays."""
        return len(self.transition)

    def advance(self, state: np.ndarray, taps: np.ndarray) -> np.ndarray:
        """The next state."""
        point = np.concatenate([state, taps, [1.0]])
        return self.transition @ point + self.bends @ hinge(self.splits @ point)

    def measure(self, state: np.ndarray) -> np.ndarray:
        """The outputs, of one state or of a row of them each."""
        return state @ self.output[:, :-1].T + self.output[:, -1]

    def slopes(self, state: np.ndarray, taps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The derivatives of `advance`: by the state (n, n), and by the taps (n, t)."""
        gates = gate(self.splits @ np.concatenate([state, taps, [1.0]]))
        local = self.transition + (self.bends * gates) @ self.splits
        return local[:, : self.order], local[:, self.order : -1]

    def linear(self, state: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A, B and C near a state and steady inputs. Each input's past values, newest first, follow x."""
        by_state, by_tap = self.slopes(state, inputs[self.sources])
        lengths = np.zeros(len(inputs), int)
        np.maximum.at(lengths, self.sources, self.delays)
        n, size = self.order, self.order + lengths.sum()
        firsts = n + np.cumsum(lengths) - lengths
        a, b = np.zeros((size, size)), np.zeros((size, len(inputs)))
        a[:n, :n] = by_state
        for source in np.flatnonzero(lengths):
            line = firsts[source] + np.arange(lengths[source])
            b[line[0], source] = 1
            a[line[1:], line[:-1]] = 1
        for column, source, delay in zip(by_tap.T, self.sources, self.delays, strict=True):
            target = a[:n, firsts[source] + delay - 1] if delay else b[:n, source]
            target += column
        return a, b, np.pad(self.output[:, :-1], ((0, 0), (0, size - n)))

    def rest(
        self, outputs: np.ndarray, state: np.ndarray, inputs: np.ndarray, movable: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The steady state and inputs that come nearest to these outputs, by Newton's method from a guess.

        Only the first `movable` inputs change. An output of NaN is left free.
        """
        n, wanted = self.order, np.isfinite(outputs)
        state, inputs = state.astype(float), inputs.astype(float)
        spread = (self.sources[:, None] == np.arange(movable)).astype(float)
        reads = np.pad(self.output[wanted, :-1], ((0, 0), (0, movable)))
        for _ in range(_NEWTON_STEPS):
            taps = inputs[self.sources]
            by_state, by_tap = self.slopes(state, taps)
            balance = np.hstack([by_state - np.eye(n), by_tap @ spread])
            # Coming to rest is the first claim, and the outputs get whatever freedom that leaves.
            inverse = np.linalg.pinv(balance)
            step = inverse @ (state - self.advance(state, taps))
            free = np.linalg.svd(balance)[2][n:].T
            miss = (outputs - self.measure(state))[wanted] - reads @ step
            step += free @ np.linalg.lstsq(reads @ free, miss, rcond=1e-6)[0]
            size = np.abs(step).max()
            if len(self.splits):
                step /= max(1.0, size / _LONGEST_STEP)
            state += step[:n]
            inputs[:movable] += step[n:]
            if size < 1e-10:
                break
        return state, inputs
