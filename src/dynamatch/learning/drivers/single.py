"""Drives one Gymnasium env from Python."""

from typing import Any

import gymnasium

from dynamatch.learning.core import Core
from dynamatch.learning.discounting import discount
from dynamatch.learning.drivers.checks import checked_outcome
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Driver, Episode
from dynamatch.learning.drivers.loops import ABSORB, DECIDE
from dynamatch.learning.drivers.stream import Stream
from dynamatch.learning.simulator import Simulator


def declared_limit(env: gymnasium.Env) -> int | None:
    """The tightest step limit of an env and its wrappers."""
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            limits.append(env._max_episode_steps)
        env = env.env
    if isinstance(env, Simulator) and env.max_steps:
        limits.append(env.max_steps)
    return min(limits, default=None)


class SingleDriver(Driver):
    """One kernel call for each step."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env, env.observation_space, env.action_space, declared_limit(env))
        self._stream: Stream | None = None
        self._action: Any = None  # None between episodes.
        self._total, self._length = 0.0, 0

    def practise(self, core: Core, steps: int) -> list[float]:
        stream = self._stream = self._stream or Stream(core)
        cutoff, guided, totals = self.limit or NO_LIMIT_CUTOFF * core.hold, core.guide, []
        for _ in range(steps):
            if self._action is None or self._seed is not None:
                self._action = stream.explore(self.env.reset(seed=self._seed)[0])
                self._seed, self._total, self._length = None, 0.0, 0
            self.steps += 1
            observation, reward, terminated, truncated, info = self.env.step(self._action)
            self._length += 1
            truncated = truncated or self._length >= cutoff
            stream.arrival[:] = core.sensors.point(observation)
            self._total += stream.set_outcome(reward, info.get("duration", 1.0), terminated, truncated)
            if terminated or truncated:
                stream.turn(ABSORB)
                totals.append(self._total)
                self._action = None
            elif guided:
                stream.turn(ABSORB)
                self._action = stream.explore(observation)
            else:
                stream.turn(ABSORB | DECIDE)
                self._action = core.actions.action(stream.choice)
        return totals

    def play(self, policy: Any, seed: int, steps: int, time_constant: float) -> list[Episode]:
        observation, _ = self.env.reset(seed=seed)
        total = discounted = elapsed = 0.0
        length, ended = 0, False
        while length < steps and not ended:
            action = policy.act(observation)
            self.steps += 1
            length += 1
            observation, reward, terminated, truncated, info = self.env.step(action)
            reward, duration = checked_outcome(reward, info.get("duration", 1.0))
            elapsed += duration
            total += reward
            discounted += reward * discount(elapsed, time_constant)
            ended = bool(terminated or truncated)
        return [Episode(total, discounted, length, ended)]
