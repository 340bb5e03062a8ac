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
    """A controller that learns by trial and error, on an env with `learn` or in your own loop.

    Continuous actions get small neural networks. Other actions get trees that split the states into cells, or
    a table if the observation has at most 20,000 possible values (and, in a Box of whole numbers, at most 128
    for each reading). A *decision* is one action, held for `hold` steps while it learns.

    Args:
        observation_space: A Gymnasium space of up to 256 numbers, in the sensors' own units.
        action_space: A Gymnasium space, in the actuators' own units.
        time_constant: T, in the unit of the durations: a reward that arrives after a time t counts exp(-t/T).
            By default 200 decisions or, if episodes are cut off early, as few as 25 with continuous actions
            and 50 with others.
        seed: The same seed gives the same result on one kind of processor. None draws one.
        baseline: Your own controller, which stays in charge until it is beaten: a function from an
            observation to an action, or an object with `act`. It is called at every step of practice, whoever
            acts, and its `reset()`, if it has one, between episodes. Each member of a vector env gets a copy,
            and a mask moves its action to the nearest that is allowed.
        exploration: The chance, from 0 to 1, that a decision starts a burst of one random action. By default
            0.5, or 0.05 with a baseline. It halves in 2,000 decisions, and fades to 0.03. 0 never explores.
        max_hold: The most steps for which one action is held while it learns, bursts included. Without it, a
            burst lasts up to 50 decisions, or 2 with a baseline.
        levels: The only values that a Box action may take: a count, a list in the action's unit, or a list
            for each dimension. A Box of whole numbers has three by default: its bounds and their middle.
        history: How many of the latest observations and actions the policy sees, within the 256 numbers.
            `act` then remembers each call, and takes it that its action was applied, so call `reset` as an
            episode starts. After `observe` it carries on from that step, without a jump.
        rate_limits: The most that a Box action may change, in its own unit per unit of duration: one number,
            or one for each dimension. It implies `history=1`. A step may change by this times the shortest
            duration seen, so give nominal durations and not a jittering clock's. An episode starts from an
            action of 0, or from the middle of a range that leaves 0 out.

    Attributes:
        observation_space: The Gymnasium space that it reads.
        action_space: The Gymnasium space that it acts in.
        env_name: The env that it last learned on, if that was given by name, or else None.
        run: What its latest call of `learn` did, as a `Run`. None until then, and after `dm.load`.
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
        """The baseline's latest episodes under `learn`, or else its rounds in your own loop."""
        return self.supervisor.both_returns()[1]

    @property
    def hold(self) -> int:
        """The steps for which it holds each action while it learns. `act` does not hold actions."""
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
    """Learn a controller for an env.

    Args:
        env: A Gymnasium id, an Env, a VectorEnv or a Simulator. A step lasts its `info["duration"]`, or else
            1.
        steps: The most env steps to take, its own evaluations included. Without it, learning stops when
            progress does.
        target: Stop once the mean return is verified to be at least this, in the reward's unit. If the policy
            already meets it, nothing more is learned.
        checkpoint: A file to save the agent to every five seconds, and however the call ends. If that fails,
            it warns and learning goes on.
        progress: A function that is given a `Progress` now and then.
        **options: Those of `Agent`, such as `seed`, `history` and `baseline`.

    Returns:
        The agent, with its best policy. `agent.run.stop` says why it stopped.

    Raises:
        InputError: If an option is out of range, or the env's spaces or wrappers are not supported.
    """
    with driving(env) as driver:
        agent = Agent(driver.observation_space, driver.action_space, **options)
        return agent._learn(driver, as_name(env), steps, target, checkpoint, progress)
