"""The methods that every agent has, whichever core holds its values."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from dynamatch import storage
from dynamatch.errors import InputError, finite_number, whole_number
from dynamatch.learning.actions import Actions
from dynamatch.learning.core import Core
from dynamatch.learning.drivers.driver import Driver
from dynamatch.learning.drivers.loops import ABSORB
from dynamatch.learning.drivers.stream import Stream
from dynamatch.learning.environments import EnvName, as_name, driving
from dynamatch.learning.evaluation import Evaluation, Prior
from dynamatch.learning.policy import Policy
from dynamatch.learning.sensors import Sensors
from dynamatch.learning.training import Best, Progress, Run, Trainer

_CHECKPOINT_SECONDS = 5.0
_CHECKPOINT_COST = 0.05  # The most of a run's time that goes on saving.


class Learner(ABC):
    """Acts, learns, and keeps its best policy.

    `env_name` is the env that it last learned on, if that was given by name, and `run` is what its latest
    call of `learn` did.
    """

    kind: str  # Its name in saved files.

    def __init__(self, core: Core) -> None:
        self.core = core
        self.observation_space, self.action_space = core.sensors.space, core.actions.space
        self.env_name: EnvName | None = None
        self.run: Run | None = None
        self._stream = Stream(core)
        self._latest = core.policy(frozen=False)
        self.best: Best | None = None

    def act(self, observation: Any) -> Any:
        """The best action that it knows. This changes nothing."""
        return self.policy.act(observation)

    def value(self, observation: Any) -> float:
        """The discounted return that it expects from here, in reward units."""
        return self.policy.value(observation)

    def explore(self, observation: Any) -> Any:
        """The action to try next, in your own loop. Tell `observe` what came of it."""
        return self._stream.explore(observation)

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool = False,
        truncated: bool = False,
        duration: float = 1.0,
    ) -> None:
        """Learn from one step. `action` is the one that was really applied, whoever chose it."""
        core, stream = self.core, self._stream
        stream.point[:] = core.sensors.point(observation)
        stream.choice[:] = core.actions.choice(action)
        stream.arrival[:] = core.sensors.point(next_observation)
        stream.set_outcome(reward, duration, terminated, truncated)
        core.reserve(1)
        stream.turn(ABSORB)
        self.best = None  # It cannot judge policies here, so it follows what it learns.

    def learn(
        self,
        env: Any,
        steps: int | None = None,
        *,
        target: float | None = None,
        checkpoint: storage.PathLike | None = None,
        progress: Callable[[Progress], None] | None = None,
    ) -> Self:
        """Carry on learning, on an env id, an Env, a VectorEnv or a Simulator.

        `steps` caps every env step taken, evaluations included. `target` stops it once that mean return is
        verified. Without `steps`, it also stops when progress does. The agent is saved to `checkpoint` every
        few seconds, and however the call ends.
        """
        with driving(env) as driver:
            return self._learn(driver, as_name(env), steps, target, checkpoint, progress)

    def save(self, path: storage.PathLike) -> None:
        """Write all that is needed to act and to carry on, atomically. `dm.load` reads it."""
        core, best = self.core, self.best
        fields = {
            "sensors": core.sensors.description,
            "actions": core.actions.description,
            "env": self.env_name,
            "best": best and {"judged_at": best.judged_at, "cut_off": best.evidence.cut_off},
            **self._fields(),
        }
        arrays = core.arrays(best.policy if best else None)
        if best:
            arrays["evidence"] = best.evidence.returns
            if best.evidence.prior:
                arrays["evidence_prior"] = np.array(best.evidence.prior)
        storage.write(path, storage.Saved(self.kind, fields, arrays))

    @classmethod
    def restore(cls, saved: storage.Saved) -> Self:
        """Rebuild an agent from a file's contents."""
        fields = saved.fields
        core = cls._blank_core(Sensors.restore(fields["sensors"]), Actions.restore(fields["actions"]), saved)
        policy = core.restore(saved)
        agent = cls.__new__(cls)
        Learner.__init__(agent, core)
        if fields["env"]:
            agent.env_name = EnvName(str(fields["env"][0]), dict(fields["env"][1]))
        if policy:
            returns = saved.array("evidence", np.float64, (None,))
            storage.require(len(returns), "its best policy has no evidence")
            prior = None
            if "evidence_prior" in saved.arrays:
                prior = Prior(*saved.array("evidence_prior", np.float64, (2,)).tolist())
            evidence = Evaluation(returns, int(fields["best"]["cut_off"]), prior)
            agent.best = Best(policy, evidence, int(fields["best"]["judged_at"]))
        return agent

    @property
    def policy(self) -> Policy:
        """The best policy or, if none has been judged, the latest."""
        return self.best.policy if self.best else self._latest

    @property
    def evidence(self) -> Evaluation | None:
        """The episodes that its policy has played, which say how sure it is. None if there were none."""
        return self.best.evidence if self.best else None

    @property
    def steps(self) -> int:
        """The steps that it has ever learned from."""
        return self.core.steps

    @property
    def cells(self) -> int:
        """The cells that hold values."""
        return self.core.cells

    @property
    def time_constant(self) -> float:
        """T: a reward that arrives after a time t counts exp(-t/T)."""
        return self.core.time_constant

    @property
    def feature_names(self) -> list[str]:
        """A name for each number in an observation."""
        return self.core.sensors.names

    def __repr__(self) -> str:
        evidence = f"return {self.evidence}" if self.evidence else "not evaluated"
        size = f"{self.steps:,} steps, {self.cells:,} cells"
        return f"<{self.kind}: {size}, T = {self.time_constant:.4g}, {evidence}>"

    @abstractmethod
    def _fields(self) -> dict[str, Any]:
        """What `_blank_core` needs from a file."""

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
        driver.check_fits(self.core)
        try:
            self.env_name = name and EnvName(name.name, json.loads(json.dumps(name.options)))
        except TypeError as error:
            raise InputError(f"env options must be plain data, or make the env yourself: {error}") from None
        steps_before, next_save = self.steps, _CHECKPOINT_SECONDS

        def report(now: Progress) -> None:
            nonlocal next_save
            if checkpoint and now.seconds >= next_save:
                start = time.perf_counter()
                self.save(checkpoint)
                next_save = now.seconds + max(
                    _CHECKPOINT_SECONDS, (time.perf_counter() - start) / _CHECKPOINT_COST
                )
            if progress:
                progress(now)

        trainer = Trainer(self, driver, report)
        self.run = trainer.run
        try:
            trainer.train(steps, target)
        finally:
            if checkpoint and self.steps > steps_before:
                self.save(checkpoint)
        return self
