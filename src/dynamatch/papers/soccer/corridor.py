"""The paper's central claim where the answer is known: a walk down a corridor, with a reward at its end."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from dynamatch.learning.grid.agent import GridAgent
from dynamatch.papers.soccer.experiment import Setup

SECONDS = 8.0  # From end to end.
DIVISIONS = (4, 16)
_STEPS = 64


class Corridor(NamedTuple):
    """The values learned, with a row for each of DIVISIONS and a column for each step's position."""

    positions: np.ndarray  # As shares of the length.
    exact: np.ndarray  # exp(-t/T), for the time left from each position.
    by_time: np.ndarray
    per_transition: np.ndarray

    @property
    def shared(self) -> slice:
        """The positions at which both grids enter a new cell."""
        return slice(None, None, _STEPS // min(DIVISIONS))


def walk_corridor(setup: Setup) -> Corridor:
    """Learn the corridor on a coarse and a fine grid, under each discount."""
    positions = np.arange(_STEPS) / _STEPS
    return Corridor(
        positions,
        np.exp(-SECONDS * (1 - positions) / setup.time_constant),
        np.array([_values(count, time_constant=setup.time_constant) for count in DIVISIONS]),
        np.array([_values(count, discount=setup.discount) for count in DIVISIONS]),
    )


def _values(divisions: int, time_constant: float | None = None, discount: float | None = None) -> list[float]:
    corridor, forward = spaces.Box(0.0, 1.0, (1,)), spaces.Discrete(1)
    agent = GridAgent(
        corridor, forward, divisions, time_constant=time_constant, discount=discount, learning_rate=1
    )
    places = np.linspace(0, 1, _STEPS + 1)[:, None]
    for _ in range(divisions):  # Each walk carries the reward back by one cell.
        for step in range(_STEPS):
            last = step == _STEPS - 1
            agent.observe(places[step], 0, float(last), places[step + 1], last, duration=SECONDS / _STEPS)
    return [agent.value(place) for place in places[:-1]]
