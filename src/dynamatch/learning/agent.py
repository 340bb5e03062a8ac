"""The default agent, and `dm.learn`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from dynamatch import storage
from dynamatch.controller import Function, as_controller
from dynamatch.errors import finite_number, positive_number, whole_number
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.adaptive.core import ForestCore, TableCore
from dynamatch.learning.adaptive.table import suits_a_table
from dynamatch.learning.baseline import Baseline
from dynamatch.learning.continuous.core import ContinuousCore, is_continuous
from dynamatch.learning.core import Core
from dynamatch.learning.env_names import as_name
from dynamatch.learning.environments import driving
from dynamatch.learning.experience.buffer import Options
from dynamatch.learning.experience.core import ReplayCore
from dynamatch.learning.experience.markov import useful_history
from dynamatch.learning.history import History
from dynamatch.learning.learner import Learner
from dynamatch.learning.returns import Evaluation
from dynamatch.learning.schema import MAX_COUNT
from dynamatch.learning.sensors import Sensors
from dynamatch.learning.training import Progress
from dynamatch.randomness import random_state

_EXPLORATION, _GUIDED_EXPLORATION = 0.5, 0.05
_CORES: dict[str, Any] = {core.name: core for core in (ForestCore, TableCore, ContinuousCore)}


class Agent(Learner):
    """A learner that discounts by elapsed time, and sets its own resolution.

    time_constant: T, in the unit of the durations. By default, 200 decisions.
    baseline: your own controller, as a function of the observation. It stays in charge until it is beaten.
    exploration: the chance that a decision starts a burst of one random action. It fades from there.
    max_hold: the most steps for which `explore` commits to one action.
    levels: the only values that a Box action may take: a count, a list, or a list for each dimension.
    history: how many of the latest observations and actions the policy sees.
    rate_limits: the most that a Box action may change in a unit of duration, for all dimensions or for each.
    """

    kind = "Agent"
    core: ReplayCore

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
        history: int | None = None,
        rate_limits: Any = None,
    ) -> None:
        source = None if baseline is None else as_controller(baseline, "baseline")
        if exploration is None:
            exploration = _GUIDED_EXPLORATION if source else _EXPLORATION
        options = Options(
            None if time_constant is None else positive_number("time_constant", time_constant),
            finite_number("exploration", exploration, 0, 1),
            MAX_COUNT if max_hold is None else whole_number("max_hold", max_hold, most=MAX_COUNT),
            guided=source is not None,
        )
        sensors, smooth = Sensors(observation_space), levels is None and is_continuous(action_space)
        actions = Actions(action_space) if smooth else Levels(action_space, levels)
        if history is not None or rate_limits is not None:
            sensors = History(sensors, actions, 1 if history is None else history, rate_limits)
        core: Any = ContinuousCore if smooth else TableCore if suits_a_table(sensors) else ForestCore
        super().__init__(core(sensors, actions, options, random_state(seed)))
        self.supervisor.exploration = options.exploration
        if source:
            self.supervisor.baseline = Baseline(sensors, actions, source, rounds=levels is not None)
            self.supervisor.hand_back()
            self.supervisor.arrange(1)

    @property
    def baseline(self) -> Any:
        """The function that it started from. A file cannot hold one, so set this again after `dm.load`."""
        source = self.supervisor.baseline.source if self.supervisor.baseline else None
        return source.source if isinstance(source, Function) else source

    @baseline.setter
    def baseline(self, function: Callable[[Any], Any]) -> None:
        core, supervisor, source = self.core, self.supervisor, as_controller(function, "baseline")
        supervisor.baseline = supervisor.baseline or Baseline(core.sensors, core.actions, None, rounds=True)
        supervisor.baseline.source = source

    @property
    def follows_baseline(self) -> bool:
        """Whether `act` gives the baseline's action, because no policy of its own has proved better."""
        return self.supervisor.follows_baseline

    @property
    def baseline_evidence(self) -> Evaluation | None:
        """The baseline's episodes in the latest race, or else its rounds in your own loop."""
        return self.supervisor.both_returns()[1]

    @property
    def hold(self) -> int:
        """The steps for which it holds each action while it learns."""
        return self.core.hold

    @property
    def suggested_history(self) -> int | None:
        """A value for `history=`, if it has none and the steps in memory clearly predict better with one."""
        return None if self.core.sensors.remembers else useful_history(self.core.buffer)

    def demonstrations(self) -> tuple[np.ndarray, np.ndarray]:
        """The (n, sensors) points in memory at which the baseline acted, and its (n, actions) actions."""
        return self.core.demonstrations()

    def unsaved(self) -> dict[str, Any]:
        return super().unsaved() | ({} if self.baseline is None else {"baseline": self.baseline})

    def _summary(self) -> str:
        text = super()._summary()
        if self.supervisor.baseline:
            own, theirs = (
                f"return {each}" if each else "not evaluated" for each in self.supervisor.both_returns()
            )
            text = f"{own}; its baseline: {theirs}"
            if self.follows_baseline:
                text = f"follows its baseline, {theirs}; its own policy: {own}"
        depth = self.suggested_history
        return text + (f"; past steps predict clearly better, so try history={depth}" if depth else "")

    @classmethod
    def _blank_core(cls, sensors: Sensors, actions: Actions, saved: storage.Saved) -> Core:
        return _CORES[saved.fields["learner"]](sensors, actions, Options(), random_state(0))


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
