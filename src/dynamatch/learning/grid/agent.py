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
    """Q-learning on a grid of cells, with each action held until the cell changes (Kawamura et al.).

    A cell takes memory only once it is visited, up to 256 MB in all: 8 million cells with three actions.
    `cells` counts those, including the ones since halved.

    Args:
        observation_space: A Gymnasium space, in the sensors' own units.
        action_space: A Gymnasium space, in the actuators' own units.
        divisions: How many equal parts each axis has: one number, or one for each. With one number, a
            discrete reading gets a cell for each of its values.
        bounds: `(low, high)` in the sensors' units, in place of the space's own. A reading past them is in
            the outermost cell.
        time_constant: T, in the unit of the durations. By default, 100 times the first step's.
        discount: A fixed discount from 0 to 1 for each change of cell, in place of exp(-t/T). Values then
            depend on the grid.
        learning_rate: The share of its error, from 0 to 1, by which a value moves.
        exploration: The chance, from 0 to 1, that a decision is random. Ties break at random too.
        max_hold: The most steps for which an action is held. With 1, it is ordinary Q-learning. By default
            1,000, or 1 if all readings are discrete.
        levels: The values that a Box action may take: a count, a list in the action's unit, or a list for
            each dimension.
        seed: The same seed gives the same result. None draws one.

    Attributes:
        observation_space: The Gymnasium space that it reads.
        action_space: The Gymnasium space that it acts in.
        env_name: The env that it last learned on, if that was given by name, or else None.
        run: What its latest call of `learn` did, as a `Run`. None until then, and after `dm.load`.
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
        """Halve every axis of some cells. A grid takes 4,096 such calls, and a cell 30 halvings.

        Args:
            region: `(low, high)`, in the sensors' units. The cells that overlap it are halved, and by default
                all are. For one cell, give an observation as both corners.
            inherit: The new cells take their parents' values, so nothing changes until more is learned. If
                False they start from zero, and the best policy so far is given up.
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
