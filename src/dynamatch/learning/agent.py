"""The default agent, and `dm.learn`."""

from collections.abc import Callable
from typing import Any

from gymnasium import spaces

from dynamatch import storage
from dynamatch.errors import InputError, finite_number, positive_number, whole_number
from dynamatch.learning.actions import Actions
from dynamatch.learning.adaptive.core import AdaptiveCore
from dynamatch.learning.adaptive.table import suits_a_table
from dynamatch.learning.baseline import Baseline
from dynamatch.learning.environments import as_name, driving
from dynamatch.learning.learner import Learner
from dynamatch.learning.sensors import Sensors
from dynamatch.learning.training import Progress
from dynamatch.randomness import random_state

_EXPLORATION, _GUIDED_EXPLORATION = 0.5, 0.05
_UNLIMITED = 2**53
_LEVELS_TO_IMITATE = 7


class Agent(Learner):
    """Q-learning that discounts by elapsed time, on a partition that decides for itself where to split.

    time_constant: T, in the unit of the durations. By default, 200 decisions.
    baseline: a function from observation to action. It drives at first, while the agent learns to copy it.
    exploration: the chance that a decision starts a burst of one random action. It fades from there.
    max_hold: the most steps for which `explore` commits to one action.
    levels: the values that a Box action may take: a count, a list, or a list for each dimension.
    """

    kind = "Agent"
    core: AdaptiveCore

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        *,
        time_constant: float | None = None,
        seed: int | None = 0,
        baseline: Callable[[Any], Any] | None = None,
        exploration: float | None = None,
        max_hold: int | None = None,
        levels: Any = None,
    ) -> None:
        if exploration is None:
            exploration = _GUIDED_EXPLORATION if baseline else _EXPLORATION
        options = (
            None if time_constant is None else positive_number("time_constant", time_constant),
            finite_number("exploration", exploration, 0, 1),
            _UNLIMITED if max_hold is None else whole_number("max_hold", max_hold, most=_UNLIMITED),
        )
        any_level = baseline is not None and levels is None and isinstance(action_space, spaces.Box)
        levels = _LEVELS_TO_IMITATE if any_level else levels
        sensors = Sensors(observation_space)
        core = AdaptiveCore(
            sensors, Actions(action_space, levels), random_state(seed), suits_a_table(sensors)
        )
        core.configure(*options, guided=baseline is not None)
        if baseline is not None:
            core.baseline = Baseline(sensors, core.actions, _checked_baseline(baseline), any_level)
        super().__init__(core)

    def act(self, observation: Any) -> Any:
        """The best action that it knows. This changes nothing."""
        action, baseline = self.policy.act(observation), self.core.baseline
        return baseline.action(observation) if baseline and self.follows_baseline else action

    @property
    def baseline(self) -> Callable[[Any], Any] | None:
        """The function that it started from. A file cannot hold one, so set this again after `dm.load`."""
        return self.core.baseline.function if self.core.baseline else None

    @baseline.setter
    def baseline(self, function: Callable[[Any], Any]) -> None:
        core, function = self.core, _checked_baseline(function)
        core.baseline = core.baseline or Baseline(core.sensors, core.actions, None, any_level=False)
        core.baseline.function = function

    @property
    def follows_baseline(self) -> bool:
        """Whether `act` still gives the baseline's action, because no policy of its own is ready."""
        return self.core.driven and not self.evidence

    @property
    def hold(self) -> int:
        """The steps for which it holds each action while it learns."""
        return self.core.hold

    def _fields(self) -> dict[str, Any]:
        return {"tabular": self.core.tabular}

    @classmethod
    def _blank_core(cls, sensors: Sensors, actions: Actions, saved: storage.Saved) -> AdaptiveCore:
        tabular = bool(saved.fields["tabular"])
        storage.require(not tabular or (sensors.high - sensors.low < 2**52).all(), "its table has no bounds")
        return AdaptiveCore(sensors, actions, random_state(0), tabular)


def _checked_baseline(function: Any) -> Callable[[Any], Any]:
    if not callable(function):
        raise InputError(f"baseline must be a function from an observation to an action, got {function!r}")
    return function


def learn(
    env: Any,
    steps: int | None = None,
    *,
    target: float | None = None,
    checkpoint: storage.PathLike | None = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> Agent:
    """Learn a controller for an env id, an Env, a VectorEnv or a Simulator.

    The arguments are those of `Agent.learn`, and the options, such as `seed`, are those of `Agent`.
    """
    with driving(env) as driver:
        agent = Agent(driver.observation_space, driver.action_space, **options)
        return agent._learn(driver, as_name(env), steps, target, checkpoint, progress)
