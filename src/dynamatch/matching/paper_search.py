"""The paper's learner behind the Matcher's three operations. Its reward is 1 / cost."""

import math

import numpy as np

from dynamatch.errors import InputError
from dynamatch.jit import kernel
from dynamatch.matching.boltzmann import Rates, draw, fill_probabilities, update
from dynamatch.matching.space import Space
from dynamatch.matching.state import State, new_state
from dynamatch.matching.updating import remember

MAX_SETTINGS = 1024  # Its table has the square of this many entries.
_RATES = Rates()


class PaperSearch:
    """Holds the Q table. The `State` only keeps the record of trials."""

    def __init__(self, settings: int) -> None:
        if settings > MAX_SETTINGS:
            raise InputError(
                f'strategy="paper" takes at most {MAX_SETTINGS:,} settings, and these knobs make {settings:,}'
            )
        self.values = np.zeros((settings, settings))
        # A rehearsal, so that the first real trial waits for no compiling.
        state, table = new_state(Space({"any": [0]}), 0.5, 0), np.zeros((1, 1))
        _record(state, table, _choose(state, table), np.zeros(0), 1.0, np.ones(1))

    def choose(self, state: State, context: np.ndarray) -> int:
        return _choose(state, self.values)

    def record(self, state: State, setting: int, context: np.ndarray, cost: float, ticks: np.ndarray) -> int:
        if -math.inf < cost < 1e-100:
            raise InputError(f'strategy="paper" rewards 1 / cost, so the cost must be positive; got {cost!r}')
        _record(state, self.values, setting, context, cost, ticks)
        return 0

    def recommend(self, state: State, context: np.ndarray) -> tuple[int, bool]:
        return int(self.values[_previous(state)].argmax()), True


@kernel
def _previous(state: State) -> int:
    """The paper's state: the last choice, and 0 at first."""
    return state.trials[(state.status[0]["trials"] - 1) % len(state.trials)]["setting"]


@kernel
def _choose(state: State, values: np.ndarray) -> int:
    status = state.status[0]
    if status["trials"] == 0 and status["start"] >= 0:
        return status["start"]
    probabilities = np.empty(len(values))
    fill_probabilities(values[_previous(state)], status["trials"] + 1, _RATES, probabilities)
    return draw(probabilities, state.random)


@kernel
def _record(
    state: State, values: np.ndarray, setting: int, context: np.ndarray, cost: float, ticks: np.ndarray
) -> None:
    update(values[_previous(state)], setting, 1.0 / cost if math.isfinite(cost) else 0.0, _RATES)
    remember(state, setting, context, cost, ticks)
