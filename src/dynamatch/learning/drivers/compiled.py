"""Drives a Simulator from inside the compiled loop."""

from functools import cached_property, lru_cache
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import wrappers

from dynamatch.controller import Controller
from dynamatch.jit import kernel, pin, specialised
from dynamatch.learning.core import Core
from dynamatch.learning.drivers.checks import explain
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Episode, Watch
from dynamatch.learning.drivers.loops import EPISODE, World, begin_episode, new_batch
from dynamatch.learning.drivers.single import SingleDriver
from dynamatch.learning.policy import Policy
from dynamatch.learning.precision import precision_of
from dynamatch.learning.simulator import Simulator
from dynamatch.learning.supervisor import Supervisor

_LEAST_EFFORT, _MOST_EFFORT = 1 / 12, 1 / 2
_EPISODES_AT_ONCE = 4096
_NO_LIMIT = 2**62


def runs_compiled(env: gymnasium.Env) -> bool:
    """Whether an env is a Simulator with nothing around it, or overridden in it, that changes its steps."""
    while type(env) in (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker):
        env = env.env  # type: ignore[attr-defined]
    plain = type(env).step is Simulator.step and type(env).reset is Simulator.reset
    return isinstance(env, Simulator) and plain and not hasattr(env, "action_masks")


@kernel(allocates=False)
def _begin_episode(world: World) -> bool:
    return begin_episode(world)


@lru_cache(maxsize=1024)
def _seeded(seed: int) -> Any:
    """The generator's state after `env.reset(seed=seed)`. It is slow to derive, and races reuse seeds."""
    return np.random.PCG64(seed).state


class CompiledDriver(SingleDriver):
    """Returns to Python only between chunks, or for each step while a Python function has a say."""

    chunk = 16_384

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._simulator = cast(Simulator, env.unwrapped)
        self._bits = np.random.PCG64(0)
        self._kernels: dict[Any, Any] = {}
        self._compiled_episode = False

    def effort(self, budget: int | None) -> float:
        return min(_MOST_EFFORT, self._affordable_effort(_LEAST_EFFORT, budget))

    def train(
        self,
        core: Core,
        steps: int,
        supervisor: Supervisor | None = None,
        episodes: int = _EPISODES_AT_ONCE,
    ) -> list[float]:
        """The compiled loop also stops after so many episodes. It does without a baseline that was beaten."""
        if supervisor and not supervisor.follows_baseline:
            supervisor = None
        if supervisor or not self._reads_alike(core):
            return super().train(core, min(steps, SingleDriver.chunk), supervisor)
        if self._seed is not None or not self._compiled_episode:
            self._begin(core, core.draw_seed() if self._seed is None else self._seed)
            self._seed, self._compiled_episode = None, True
        world, totals = self._world, np.empty(episodes)
        world.max_steps[0] = self.limit or NO_LIMIT_CUTOFF * core.hold
        taken, finished, sound = self._run(core, *core.trainer(), world, steps, totals)
        self.steps += taken
        if not sound:
            explain(world.batch, core.sensors)
        return totals[:finished].tolist()

    def play(
        self, controller: Controller, seed: int, steps: int, time_constant: float, watch: Watch | None = None
    ) -> list[Episode]:
        if watch or not isinstance(controller, Policy) or not self._reads_alike(controller):
            return super().play(controller, seed, steps, time_constant, watch)
        self._begin(controller, seed)
        world, length, ended = self._world, 0, False
        episode, world.max_steps[0] = world.episode[0], self.limit or _NO_LIMIT
        while length < steps and not ended:
            chunk, before = min(16 * self.chunk, steps - length), length
            sound = self._run(
                controller, controller.kernels.play, controller.data, world, chunk, time_constant
            )
            discounted, total, _, _, length, _, _, ended, terminated = episode.item()
            self.steps += length - before
            if not sound:
                explain(world.batch, controller.sensors)
        travel = float(self._share_of_range(world.travel[1])) if self.continuous else np.nan
        return [Episode(total, discounted, length, ended, terminated, travel)]

    def _begin(self, owner: Core | Policy, seed: int) -> None:
        """Start an episode exactly as `env.reset(seed=seed)` does."""
        self._bits.state = _seeded(seed)
        if not self._run(owner, _begin_episode, self._world):
            owner.sensors.check(self._world.batch.points)

    def _reads_alike(self, owner: Core | Policy) -> bool:
        """Whether its points are the simulator's readings: with no history, and a Dict in the same order."""
        return not owner.sensors.remembers and owner.sensors.names == self._simulator.sensors.names

    @cached_property
    def _world(self) -> World:
        simulator, size = self._simulator, np.size(self._simulator.example_action)
        world = World(
            **simulator.functions,
            rng=np.random.Generator(self._bits),
            state=simulator.state,
            action=np.array([simulator.example_action]),
            sensor_precision=simulator.precision,
            action_precision=precision_of(simulator.action_space),
            batch=new_batch(1, size, simulator.sensors.limits),
            episode=np.zeros(1, EPISODE),
            travel=np.zeros((2, size)),
            max_steps=np.zeros(1, np.int64),
        )
        return pin(world)

    def _run(self, owner: Core | Policy, function: Any, *arguments: Any) -> Any:
        key = function, owner.actions  # Another agent's records may have other types.
        if key not in self._kernels:
            self._kernels[key] = specialised(function, *arguments, short_loops=True)
        return self._kernels[key](*arguments)
