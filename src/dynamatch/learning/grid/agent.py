"""`dm.GridAgent`."""

from typing import Any

from gymnasium import spaces

from dynamatch import storage
from dynamatch.errors import InputError, finite_number, positive_number, whole_number
from dynamatch.learning.actions import Levels
from dynamatch.learning.grid.core import GridCore
from dynamatch.learning.grid.files import read_grid
from dynamatch.learning.grid.layout import corners, lay_out
from dynamatch.learning.grid.method import HORIZON
from dynamatch.learning.learner import Learner
from dynamatch.learning.schema import MAX_COUNT
from dynamatch.learning.sensors import MAX_MAGNITUDE, Sensors
from dynamatch.randomness import random_state

_MAX_HOLD = 1000  # Long enough to cross any cell, yet a system that is stuck does try something else.


class GridAgent(Learner):
    """Q-learning on equal divisions, with each action held until the cell changes (Kawamura et al.).

    divisions: the parts of each axis, as one number or one for each. With one number, a discrete reading
        gets a cell for each of its values.
    bounds: (low, high), in place of the space's own. A reading past them is in the outermost cell.
    time_constant: T, in the unit of the durations. By default, 100 times the first step's.
    discount: a fixed discount for each transition, in place of exp(-t/T). Values then depend on the grid.
    learning_rate: the share of the error by which a value moves.
    exploration: the chance that a decision is random.
    max_hold: the most steps for which an action is held. By default 1,000, or 1 if all readings are discrete.
    levels: the values that a Box action may take: a count, a list, or a list for each dimension.
    """

    kind = "GridAgent"
    core: GridCore

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        divisions: Any = 4,
        *,
        bounds: Any = None,
        time_constant: float | None = None,
        discount: float | None = None,
        learning_rate: float = 0.5,
        exploration: float = 0.05,
        max_hold: int | None = None,
        levels: Any = None,
        seed: int | None = 0,
    ) -> None:
        if discount is not None and time_constant is not None:
            raise InputError("give time_constant= or discount=, not both: they are two ways to discount")
        sensors = Sensors(observation_space)
        if max_hold is None:
            max_hold = 1 if sensors.discrete.all() else _MAX_HOLD
        settings = {
            "time_constant": positive_number(
                "time_constant", HORIZON if time_constant is None else time_constant
            ),
            "derived": time_constant is None,
            "discount": 0.0 if discount is None else finite_number("discount", discount, 0, 1),
            "fixed": discount is not None,
            "learning_rate": finite_number("learning_rate", learning_rate, 0, 1),
            "exploration": finite_number("exploration", exploration, 0, 1),
            "max_hold": whole_number("max_hold", max_hold, most=MAX_COUNT),
        }
        grid = lay_out(sensors, divisions, bounds)
        core = GridCore(sensors, Levels(action_space, levels), grid, random_state(seed))
        for name, value in settings.items():
            core.status[name] = value
        super().__init__(core)

    def refine(self, region: Any = None, *, inherit: bool = True) -> None:
        """Halve every axis of the cells that overlap `region`, a (low, high) pair, or of all cells.

        The new cells inherit their parents' Q-values, so nothing changes until more is learned. Without
        `inherit` they start from zero, and the best policy so far is given up.
        """
        box = corners(
            self.core.sensors, "region", (-MAX_MAGNITUDE, MAX_MAGNITUDE) if region is None else region
        )
        self.core.refine(box.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE), bool(inherit))
        if not inherit:
            self.supervisor.keep(None)

    @classmethod
    def _blank_core(cls, sensors: Sensors, actions: Any, saved: storage.Saved) -> GridCore:
        return GridCore(sensors, actions, read_grid(saved, "latest", sensors.size), random_state(0))
