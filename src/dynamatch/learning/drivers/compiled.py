"""Drives a Simulator from inside the compiled loop."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from dynamatch.compiling import specialised
from dynamatch.learning.core import Core
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Episode, explain
from dynamatch.learning.drivers.loops import EPISODE, World, new_batch
from dynamatch.learning.drivers.single import SingleDriver
from dynamatch.learning.policy import Policy
from dynamatch.learning.simulator import Simulator

_EFFORT = 0.125
_EPISODES_AT_ONCE = 4096


def runs_compiled(env: gymnasium.Env) -> bool:
    """Whether an env is a Simulator with nothing around it, or overridden in it, that changes its steps."""
    while type(env) in (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker):
        env = env.env  # type: ignore[attr-defined]
    return (
        isinstance(env, Simulator) and type(env).step is Simulator.step and type(env).reset is Simulator.reset
    )


class CompiledDriver(SingleDriver):
    """Returns to Python only between chunks, or for each step while a Python function has a say."""

    chunk = 16_384

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._simulator: Any = env.unwrapped
        self._kernels: dict[Any, Any] = {}
        self._compiled_episode = False

    def effort(self, budget: int | None) -> float:
        return self._affordable_effort(_EFFORT, budget)

    def practise(self, core: Core, steps: int) -> list[float]:
        if core.guided:
            return super().practise(core, min(steps, SingleDriver.chunk))
        if self._seed is not None or not self._compiled_episode:
            self._begin(core, self._seed)
            self._seed, self._compiled_episode = None, True
        world = self._world._replace(max_steps=self.limit or NO_LIMIT_CUTOFF * core.hold)
        totals = np.empty(_EPISODES_AT_ONCE)
        roles = ("reset", "step", "observe")
        taken, finished, sound = self._run(core.kernels.practise, core.state, world, roles, steps, totals)
        self.steps += taken
        if not sound:
            explain(self._batch, core.sensors)
        return totals[:finished].tolist()

    def play(self, policy: Any, seed: int, steps: int, time_constant: float) -> list[Episode]:
        if not isinstance(policy, Policy):
            return super().play(policy, seed, steps, time_constant)
        self._begin(policy, seed)
        episode = self._world.episode[0]
        while episode["steps"] < steps and not episode["ended"]:
            before = int(episode["steps"])
            chunk = min(16 * self.chunk, steps - before)
            sound = self._run(
                policy.kernels.play, policy.data, self._world, ("step", "observe"), chunk, time_constant
            )
            self.steps += int(episode["steps"]) - before
            if not sound:
                explain(self._batch, policy.sensors)
        return [
            Episode(
                float(episode["payment"]),
                float(episode["reward"]),
                int(episode["steps"]),
                bool(episode["ended"]),
            )
        ]

    def _begin(self, owner: Core | Policy, seed: int | None) -> None:
        """Start an episode exactly as `env.reset(seed=seed)` does."""
        self.env.reset(seed=seed)
        self._world = World(
            self._simulator.state, owner.actions.levels, np.zeros(1, EPISODE), self.limit or 2**62
        )
        self._world.episode["discount"] = 1.0
        self._batch = new_batch(1, owner.actions.size, owner.sensors.limits)
        self._batch.points[0] = self._simulator.point()
        owner.sensors.check(self._batch.points)

    def _run(self, kernel: Any, data: Any, world: World, roles: tuple[str, ...], *rest: Any) -> Any:
        simulator = self._simulator
        rest = (simulator.action_buffer, simulator.np_random, self._batch, *rest)
        if kernel not in self._kernels:
            self._kernels[kernel] = specialised(
                kernel, data, world, *(simulator.kinds[role] for role in roles), *rest
            )
        return self._kernels[kernel](data, world, *(simulator.functions[role] for role in roles), *rest)
