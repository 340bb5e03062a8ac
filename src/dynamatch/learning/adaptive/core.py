"""The tree learner's state, as the drivers and saved files see it."""

from typing import Any

import numpy as np

from dynamatch.description import Description
from dynamatch.learning.actions import Levels
from dynamatch.learning.adaptive import description, files, kernels
from dynamatch.learning.adaptive.policy import ForestPolicy
from dynamatch.learning.adaptive.recipe import TABLE, Recipe
from dynamatch.learning.adaptive.state import State, new_state
from dynamatch.learning.adaptive.values import Values, new_values
from dynamatch.learning.experience.buffer import Options
from dynamatch.learning.experience.core import ReplayCore
from dynamatch.learning.policy import Policy
from dynamatch.learning.sensors import Sensors
from dynamatch.storage import Saved, require


class ForestCore(ReplayCore):
    """Q-learning on a partition that splits itself."""

    name, recipe = "forest", Recipe()
    state: State
    actions: Levels

    def __init__(self, sensors: Sensors, actions: Levels, options: Options, random: np.ndarray) -> None:
        super().__init__(sensors, actions, kernels, new_state(sensors, actions, self.recipe, options, random))
        values = self.state.values
        self.latest = ForestPolicy(sensors, actions, self._values(values.nodes, values.table, values.offset))

    def arrange(self, streams: int, effort: float) -> None:
        super().arrange(streams, effort)
        self.state.recipe[0] = self.recipe.with_effort(effort)

    @property
    def cells(self) -> int:
        return (int(self.state.size[0]) + self.recipe.trees) // 2

    def freeze(self) -> Policy:
        values, used = self.state.values, self.state.size[0]
        copies = values.nodes[:used].copy(), values.table[:used].copy(), values.offset.copy()
        return self.latest.with_data(self._values(*copies))

    def describe(self, policy: Policy, subject: str | None, summary: list[str]) -> Description:
        return description.describe(policy, self.visited(), subject, summary)

    def contents(self, best: Policy | None) -> dict[str, Any]:
        sensors = self.sensors.size
        return files.state_contents(self.state) | (
            files.value_contents("best", best.data, sensors) if best else {}
        )

    def restore(self, saved: Saved, with_best: bool) -> Policy | None:
        files.restore_state(saved, self.state, self.actions)
        if not with_best:
            return None
        return self.latest.with_data(self._values(*files.read_values(saved, "best", self.state)))

    def _values(self, nodes: np.ndarray, table: np.ndarray, offset: np.ndarray) -> Values:
        # They have scratch space of their own, so that another thread may act while this one learns.
        return new_values(nodes, table, offset, self.actions, self.recipe.trees, self.sensors.size)


class TableCore(ForestCore):
    """The same with one tree, which gives each discrete state a cell to itself."""

    name, recipe = "table", TABLE

    def restore(self, saved: Saved, with_best: bool) -> Policy | None:
        require((self.sensors.high - self.sensors.low < 2**52).all(), "its table has no bounds")
        return super().restore(saved, with_best)
