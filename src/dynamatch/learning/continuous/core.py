"""The continuous learner's state, as the drivers and saved files see it."""

from typing import Any

import numpy as np
from gymnasium import spaces

from dynamatch.description import Description
from dynamatch.errors import InputError
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.continuous import description, files, kernels
from dynamatch.learning.continuous.acting import Greedy
from dynamatch.learning.continuous.network import copy_layers
from dynamatch.learning.continuous.state import Scales, State, new_state, new_workspace
from dynamatch.learning.experience.buffer import Options, new_buffer
from dynamatch.learning.experience.core import ReplayCore
from dynamatch.learning.policy import Policy
from dynamatch.learning.sensors import Sensors
from dynamatch.storage import Saved, require

_WIDEST_RANGE = 1e30  # Some envs write float32's largest number for no bound.


def is_continuous(space: spaces.Space) -> bool:
    """Whether actions are real numbers."""
    return isinstance(space, spaces.Box) and np.dtype(space.dtype).kind == "f"


class ContinuousCore(ReplayCore):
    """A soft actor-critic that also learns from short rollouts of a model."""

    name = "continuous"
    state: State

    def __init__(self, sensors: Sensors, actions: Actions, options: Options, random: np.ndarray) -> None:
        require(is_continuous(actions.space) and not isinstance(actions, Levels), "its actions are not real")
        if not (actions.high - actions.low <= _WIDEST_RANGE).all():
            raise InputError(
                f"the actions {actions.space} have no bounds: give the Box the actuators' limits, or pass "
                "levels=, the values that they may take"
            )
        state = new_state(new_buffer(sensors, actions.size, 0, options), actions, random)
        super().__init__(sensors, actions, kernels, state)
        # It has a workspace of its own, so that another thread may act while this one learns.
        workspace = new_workspace(sensors.size, actions.size)
        self._greedy = Greedy(
            state.actor.network.average, state.first.network.average, state.scales, workspace
        )
        self.latest = Policy(sensors, actions, kernels, self._greedy)

    def arrange(self, streams: int, effort: float) -> None:
        super().arrange(streams, effort)
        self.state.progress["effort"] = effort

    @property
    def cells(self) -> int:
        return 0

    @property
    def lookahead(self) -> int:
        """How many decisions ahead it now trusts its model."""
        return self.state.progress["lookahead"].item()

    def freeze(self) -> Policy:
        actor, critic, scales, _ = self._greedy
        workspace = new_workspace(self.sensors.size, self.actions.size)
        copied = Greedy(copy_layers(actor), copy_layers(critic), Scales(*map(np.copy, scales)), workspace)
        return self.latest.with_data(copied)

    def describe(self, policy: Policy, subject: str | None, summary: list[str]) -> Description:
        return description.describe(policy, self.visited(), subject, summary)

    def contents(self, best: Policy | None) -> dict[str, Any]:
        return files.state_contents(self.state) | (files.policy_contents(best.data) if best else {})

    def restore(self, saved: Saved, with_best: bool) -> Policy | None:
        files.restore_state(saved, self.state)
        if not with_best:
            return None
        best = self.freeze()
        files.restore_policy(saved, best.data)
        return best
