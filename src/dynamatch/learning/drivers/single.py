"""Drives one Gymnasium env from Python."""

from typing import Any

import gymnasium
import numpy as np

from dynamatch.controller import Controller
from dynamatch.learning.actions import NO_MASK
from dynamatch.learning.core import Core
from dynamatch.learning.discounting import discount
from dynamatch.learning.drivers.checks import checked_outcome, checked_start
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Driver, Episode, Watch
from dynamatch.learning.drivers.loops import DECIDE, UPDATE
from dynamatch.learning.drivers.stream import Stream
from dynamatch.learning.policy import Fitted
from dynamatch.learning.simulator import Simulator
from dynamatch.learning.supervisor import Supervisor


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


def _watched(controller: Controller, observation: Any, mask: Any, watch: Watch) -> Any:
    assert isinstance(controller, Fitted)
    point, action = controller.point_of(observation), controller.act(observation, mask)
    flags = NO_MASK if mask is None else controller.actions.mask(mask)
    watch(point[None], flags[None], np.array([controller.actions.vector(action)]))
    return action


class SingleDriver(Driver):
    """One kernel call for each step."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env, env.observation_space, env.action_space, declared_limit(env))
        self._action_masks = (
            env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
        )
        self._stream: Stream | None = None
        self._action: Any = None  # None between episodes.
        self._total, self._length = 0.0, 0

    def train(self, core: Core, steps: int, supervisor: Supervisor | None = None) -> list[float]:
        stream = self._stream = self._stream or Stream(core)
        cutoff, point, totals = self.limit or NO_LIMIT_CUTOFF * core.hold, core.sensors.point, []
        for _ in range(steps):
            if self._action is None or self._seed is not None:
                self._begin_training(stream, core, supervisor)
            self.steps += 1
            observation, reward, terminated, truncated, info = self.env.step(self._action)
            self._length += 1
            truncated = truncated or self._length >= cutoff
            ended = bool(terminated or truncated)
            outcome = reward, info.get("duration", 1.0), terminated, truncated
            reward = stream.update(
                point(observation), self._mask(info), outcome, UPDATE if ended else UPDATE | DECIDE
            )
            self._total += reward
            if supervisor:
                supervisor.score(0, reward, ended)
            self._action = None if ended else stream.decide(observation, supervisor, proposed=True)
            if ended:
                totals.append(self._total)
        return totals

    def play(
        self, controller: Controller, seed: int, steps: int, time_constant: float, watch: Watch | None = None
    ) -> list[Episode]:
        observation, info = checked_start(self.env, seed)
        controller.reset()
        total = discounted = elapsed = 0.0
        length, terminated, truncated, actions = 0, False, False, []
        while length < steps and not (terminated or truncated):
            mask = self._mask(info)
            action = (
                _watched(controller, observation, mask, watch) if watch else controller.act(observation, mask)
            )
            if self.continuous:
                actions.append(np.array(action, np.float64).ravel())
            self.steps += 1
            length += 1
            observation, reward, terminated, truncated, info = self.env.step(action)
            reward, duration = checked_outcome(reward, info.get("duration", 1.0))
            elapsed += duration
            total += reward
            discounted += reward * discount(elapsed, time_constant)
        travel = self._share_of_range(np.abs(np.diff(actions, axis=0)).sum(axis=0)) if actions else np.nan
        return [
            Episode(total, discounted, length, bool(terminated or truncated), bool(terminated), float(travel))
        ]

    def _begin_training(self, stream: Stream, core: Core, supervisor: Supervisor | None) -> None:
        observation, info = checked_start(self.env, self._seed)
        if supervisor and self._seed is not None:
            supervisor.restart(1)
        self._seed, self._total, self._length, stream.in_episode = None, 0.0, 0, False
        stream.locate(core.sensors.point(observation), self._mask(info))
        self._action = stream.decide(observation, supervisor)

    def _mask(self, info: dict[str, Any]) -> Any:
        if self.continuous:
            return None
        mask = info.get("action_mask")
        return self._action_masks() if mask is None and self._action_masks else mask
