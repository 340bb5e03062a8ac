"""The methods that every agent has, whichever core holds its values."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from typing_extensions import Self

from dynamatch import storage
from dynamatch.controller import Controller
from dynamatch.description import Description
from dynamatch.errors import InputError, finite_number, whole_number
from dynamatch.learning import files, format1
from dynamatch.learning.actions import Actions
from dynamatch.learning.checkpoints import Checkpoints
from dynamatch.learning.core import Core
from dynamatch.learning.drivers.driver import Driver
from dynamatch.learning.env_names import EnvName, as_name
from dynamatch.learning.environments import check_stationary, driving
from dynamatch.learning.history import restore_sensors, sensor_fields
from dynamatch.learning.own_loop import OwnLoop
from dynamatch.learning.policy import Fitted, Policy
from dynamatch.learning.returns import Evaluation
from dynamatch.learning.sensors import Sensors
from dynamatch.learning.supervisor import Supervisor
from dynamatch.learning.training import Progress, Run, Trainer


class Learner(Controller, storage.Storable, ABC):
    """Acts, learns, and keeps its best policy.

    `env_name` is the env that it last learned on, if that was given by name, and `run` is what its latest
    call of `learn` did.
    """

    kind: str  # Its name in saved files.

    def __init__(self, core: Core) -> None:
        self.core, self.supervisor = core, Supervisor(core)
        self.observation_space, self.action_space = core.sensors.space, core.actions.space
        self.env_name: EnvName | None = None
        self.run: Run | None = None
        self._loop = OwnLoop(self.supervisor)

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The best action that it knows. It learns nothing from this.

        Args:
            observation: As the env gives it, in the sensors' own units.
            mask: A flag for each value of a discrete action, true where it is allowed. Those of several
                dimensions lie end to end. Without one, it avoids what was forbidden in such states.

        Returns:
            An action, as the env takes it.

        Raises:
            InputError: If a reading is NaN, infinite, or discrete and out of range.
        """
        best = self.supervisor.best  # Two properties would add a tenth to the time.
        return (best.policy if best else self.delegate).act(observation, mask)

    def reset(self) -> None:
        """Start an episode: forget the `history`, and reset the baseline."""
        (self.supervisor.baseline or self.policy).reset()
        self._loop.stream.in_episode = False

    def value(self, observation: Any) -> float:
        """The discounted return that it expects from here.

        Args:
            observation: As the env gives it, in the sensors' own units.

        Returns:
            The sum of future rewards, each times exp(-t/T), in the reward's unit.
        """
        return self.policy.value(observation)

    def explore(self, observation: Any, mask: Any = None) -> Any:
        """The action to try next, in your own loop. Tell `observe` what came of it.

        Args:
            observation: As the env gives it, in the sensors' own units.
            mask: A flag for each value of a discrete action, true where it is allowed. Those of several
                dimensions lie end to end.

        Returns:
            An action, as the env takes it.
        """
        return self._loop.explore(observation, mask)

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool = False,
        truncated: bool = False,
        duration: float = 1.0,
        *,
        next_mask: Any = None,
    ) -> None:
        """Learn from one step. The arrays are copied, so your driver may reuse them.

        Args:
            observation: The readings before the step, in the sensors' own units.
            action: The one that was really applied, whoever chose it, in the actuators' own units.
            reward: What the whole step earned, in any unit. Multiply a rate by the duration.
            next_observation: The readings after the step.
            terminated: Whether the episode reached its end, as by a goal, a trip or a fall.
            truncated: Whether it was merely cut off, as by a time limit.
            duration: How long the step took, in any unit of time, which `time_constant` shares.
            next_mask: The mask at `next_observation`. Without it, the next `explore` supplies that.

        Raises:
            InputError: If a number is not finite, or the duration is not positive. Nothing is learned.
        """
        outcome = reward, duration, terminated, truncated
        self._loop.observe(observation, action, next_observation, next_mask, outcome)

    def learn(
        self,
        env: Any,
        steps: int | None = None,
        *,
        target: float | None = None,
        checkpoint: storage.PathLike | None = None,
        progress: Callable[[Progress], None] | None = None,
    ) -> Self:
        """Carry on learning. Its best policy is replaced only by one that does better.

        Args:
            env: A Gymnasium id, an Env, a VectorEnv or a Simulator. A step lasts its `info["duration"]`, or
                else 1.
            steps: The most env steps to take, its own evaluations included. Without it, learning stops when
                progress does.
            target: Stop once the mean return is verified to be at least this, in the reward's unit. If the
                policy already meets it, nothing more is learned.
            checkpoint: A file to save the agent to every five seconds, and however the call ends. If that
                fails, it warns and learning goes on.
            progress: A function that is given a `Progress` now and then.

        Returns:
            The agent itself.
        """
        with driving(env) as driver:
            return self._learn(driver, as_name(env), steps, target, checkpoint, progress)

    def describe(self) -> Description:
        """Its policy as plain data, for `dm.export`."""
        if self.supervisor.follows_baseline:
            raise InputError(
                "this agent still acts by its baseline, a function that cannot be exported: distill it and "
                "export the tree, or let it learn until agent.follows_baseline is False"
            )
        summary = [f"{self.kind} after {self.steps:,} steps of learning."]
        summary += [f"Return: {self.evidence}."] if self.evidence else []
        return self.core.describe(self.policy, str(self.env_name) if self.env_name else None, summary)

    def snapshot(self) -> storage.Saved:
        core = self.core
        contents = {
            "learner": core.name,
            "actions": core.actions.description,
            "env": self.env_name and self.env_name.to_fields(),
            **sensor_fields(core.sensors),
            **files.supervisor_contents(self.supervisor),
            **files.loop_contents(self._loop),
        }
        return storage.split_contents(self.kind, contents)

    @classmethod
    def restore(cls, saved: storage.Saved) -> Self:
        saved = format1.migrate(saved) if saved.version == 1 else saved
        actions = Actions.restore(saved.fields["actions"])
        agent = cls.__new__(cls)
        Learner.__init__(agent, cls._blank_core(restore_sensors(saved.fields, actions), actions, saved))
        files.restore_supervisor(saved, agent.supervisor)
        files.restore_loop(saved, agent._loop, agent.core)
        agent.env_name = EnvName.from_fields(saved.fields["env"]) if saved.fields["env"] else None
        return agent

    def unsaved(self) -> dict[str, Any]:
        return {"run": self.run}

    def check_fits(self, observation_space: Any, action_space: Any) -> None:
        self.policy.check_fits(observation_space, action_space)

    @property
    def delegate(self) -> Fitted:
        supervisor = self.supervisor
        return (
            supervisor.baseline if supervisor.baseline and supervisor.follows_baseline else supervisor.policy
        )

    @property
    def policy(self) -> Policy:
        """Its own best policy or, if none has been judged, the latest."""
        return self.supervisor.policy

    @property
    def evidence(self) -> Evaluation | None:
        """The episodes that `learn` played with what is in charge, or None if there were none."""
        supervisor = self.supervisor
        if supervisor.follows_baseline:
            return supervisor.baseline_evidence
        return supervisor.best.evidence if supervisor.best else None

    @property
    def steps(self) -> int:
        """The steps that it has ever learned from."""
        return self.core.steps

    @property
    def cells(self) -> int:
        """How many cells, or regions of the states, hold values. A network has none."""
        return self.core.cells

    @property
    def time_constant(self) -> float:
        """T, in the unit of the durations: a reward that arrives after a time t counts exp(-t/T)."""
        return self.core.time_constant

    @property
    def feature_names(self) -> list[str]:
        """A name for each number in an observation, from a Dict's keys if it has them."""
        return self.core.sensors.names

    def __repr__(self) -> str:
        size = f"{self.steps:,} steps" + (f", {self.cells:,} cells" if self.cells else "")
        return f"<{self.kind}: {size}, T = {self.time_constant:.4g}, {self._summary()}>"

    def _summary(self) -> str:
        return f"return {self.evidence}" if self.evidence else "not evaluated"

    @classmethod
    @abstractmethod
    def _blank_core(cls, sensors: Sensors, actions: Actions, saved: storage.Saved) -> Core:
        """A core of the shape that a file's arrays fit."""

    def _learn(
        self,
        driver: Driver,
        name: EnvName | None,
        steps: int | None,
        target: float | None,
        checkpoint: storage.PathLike | None,
        progress: Callable[[Progress], None] | None,
    ) -> Self:
        steps = None if steps is None else whole_number("steps", steps, least=driver.width, most=2**53)
        target = None if target is None else finite_number("target", target)
        driver.check_fits(self)
        check_stationary(driver.env)
        self.supervisor.check_ready()
        steps_before, checkpoints = self.steps, Checkpoints(self, checkpoint) if checkpoint else None
        self.env_name = name and EnvName.from_fields(name.to_fields())

        def report(now: Progress) -> None:
            if checkpoints:
                checkpoints.save_if_due(now.seconds)
            if progress:
                progress(now)

        trainer = Trainer(self.supervisor, driver, report)
        self.run = trainer.run
        try:
            trainer.train(steps, target)
        finally:
            self.reset()
            if checkpoints and (self.steps > steps_before or self.run.stop != "interrupted"):
                checkpoints.save_last()
        return self
