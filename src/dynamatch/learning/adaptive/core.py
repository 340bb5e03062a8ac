"""The default learner's state, as the drivers and saved files see it."""

import numpy as np

from dynamatch.learning.actions import Actions
from dynamatch.learning.adaptive import files, kernels
from dynamatch.learning.adaptive.exploration import LAST_DRIVEN
from dynamatch.learning.adaptive.holding import PROBES
from dynamatch.learning.adaptive.recipe import TABLE, Recipe
from dynamatch.learning.adaptive.state import MEMORY, State, new_state, new_streams
from dynamatch.learning.adaptive.values import Values, new_values
from dynamatch.learning.baseline import Baseline
from dynamatch.learning.core import Core
from dynamatch.learning.policy import Policy
from dynamatch.learning.sensors import Sensors
from dynamatch.storage import Saved


class AdaptiveCore(Core):
    """Values on a partition that splits itself."""

    state: State

    def __init__(self, sensors: Sensors, actions: Actions, random: np.ndarray, tabular: bool) -> None:
        self.tabular = tabular
        self._recipe = TABLE if self.tabular else Recipe()
        super().__init__(sensors, actions, kernels, new_state(sensors, actions, self._recipe, random))
        self.status = self.state.status[0]
        values = self.state.values
        self._latest = Policy(
            sensors, actions, kernels, self._values(values.nodes, values.table, values.offset)
        )

    def configure(self, time_constant: float | None, exploration: float, max_hold: int, guided: bool) -> None:
        """Set the user's options, before any learning."""
        status = self.status
        status["derived"], status["time_constant"] = (
            time_constant is None,
            time_constant or self._recipe.horizon,
        )
        status["exploration"], status["guidance"] = exploration, guided
        status["longest_burst"] = self._recipe.longest_guided_burst if guided else self._recipe.longest_burst
        status["hold"], status["max_hold"], status["probes"] = 1, max_hold, PROBES

    def arrange(self, streams: int, effort: float) -> None:
        if streams != len(self.state.streams.records):
            self.state = self.state._replace(
                streams=new_streams(streams, self.sensors.size, self.actions.size)
            )
        self.state.recipe[0] = self._recipe.with_effort(effort)

    @property
    def guide(self) -> Baseline | None:
        return self.baseline if self.baseline and self.status["guidance"] > 0.0 else None

    @property
    def driven(self) -> bool:
        return self.baseline is not None and self.status["guidance"] >= LAST_DRIVEN

    @property
    def hold(self) -> int:
        return int(self.status["hold"])

    @property
    def steps(self) -> int:
        return int(self.status["steps"])

    @property
    def cells(self) -> int:
        return (int(self.state.size[0]) + self._recipe.trees) // 2

    @property
    def time_constant(self) -> float:
        return float(self.status["time_constant"])

    def experience(self) -> np.ndarray:
        """(n, sensors): the points in memory."""
        return self.state.memory.points[: min(self.status["entries"], MEMORY), : self.sensors.size].copy()

    def policy(self, frozen: bool) -> Policy:
        if not frozen:
            return self._latest
        values, used = self.state.values, self.state.size[0]
        copies = values.nodes[:used].copy(), values.table[:used].copy(), values.offset.copy()
        return self._latest.with_data(self._values(*copies))

    def arrays(self, best: Policy | None) -> dict[str, np.ndarray]:
        arrays = files.state_arrays(self.state) | (self.guide.arrays() if self.guide else {})
        return arrays | (files.value_arrays("best", best.data) if best else {})

    def restore(self, saved: Saved) -> Policy | None:
        files.restore_state(saved, self.state)
        self.baseline = Baseline.restore(saved, self.sensors, self.actions)
        if "best_nodes" not in saved.arrays:
            return None
        return self._latest.with_data(self._values(*files.read_values(saved, "best", self.state)))

    def _values(self, nodes: np.ndarray, table: np.ndarray, offset: np.ndarray) -> Values:
        # They have scratch space of their own, so that another thread may act while this one learns.
        return new_values(nodes, table, offset, self.actions.heads, self._recipe.trees, self.sensors.size)
