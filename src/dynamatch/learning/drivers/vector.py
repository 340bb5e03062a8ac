"""Drives a VectorEnv, in any of its autoreset modes."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from dynamatch.errors import InputError, whole_number
from dynamatch.learning.core import Core
from dynamatch.learning.drivers.checks import check_outcomes
from dynamatch.learning.drivers.driver import FULL_EFFORT_ENVS, Driver, Episode
from dynamatch.learning.drivers.loops import ABSORB, ADVISED, DECIDE, Batch, new_batch
from dynamatch.learning.drivers.single import declared_limit
from dynamatch.learning.policy import Policy
from dynamatch.learning.sensors import Sensors

_MAX_ENVS = 8192
_MOST_SCORED = 50  # Envs whose episodes count in one evaluation. More would add time, and little certainty.


class VectorDriver(Driver):
    """Two kernel calls for each step of all the envs."""

    def __init__(self, env: VectorEnv) -> None:
        members = getattr(env.unwrapped, "envs", None)
        limit = declared_limit(members[0]) if members else getattr(env.spec, "max_episode_steps", None)
        super().__init__(env, env.single_observation_space, env.single_action_space, limit)
        self.width = whole_number("the number of envs", env.num_envs, most=_MAX_ENVS)
        self.chunk = max(self.chunk, 16 * self.width)
        # Vector envs of one class can share their metadata, so an env's own attribute is the safer guide.
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        self._totals = np.zeros(self.width)
        self._resetting = np.zeros(self.width, bool)  # The envs whose next step is only a reset.

    def effort(self, budget: int | None) -> float:
        return self._affordable_effort(FULL_EFFORT_ENVS / self.width, budget)

    def practise(self, core: Core, steps: int) -> list[float]:
        if self._seed is not None:
            self._reset(core.sensors, core.actions.size, self._seed)
            self._seed = None
        batch, totals = self._batch, []
        for _ in range(steps // self.width):
            if guide := core.guide:
                core.sensors.check(batch.points)
                for point, choice in zip(batch.points, batch.choices, strict=True):
                    choice[:] = guide.advise(core.sensors.observation(point), point)[1]
            core.turn(batch, DECIDE | ADVISED if guide else DECIDE)
            points, ended = self._step(core.sensors, core.actions.batch(batch.choices))
            core.turn(batch, ABSORB)
            batch.points[:] = points
            self._totals += batch.outcomes["reward"]
            totals += self._totals[ended].tolist()
            self._totals[ended] = 0.0
        return totals

    def play(self, policy: Any, seed: int, steps: int, time_constant: float) -> list[Episode]:
        if not isinstance(policy, Policy):
            raise InputError("a plain function can be evaluated on one env, not on a vector env")
        self._reset(policy.sensors, policy.actions.size, seed)
        points, outcomes = self._batch.points, self._batch.outcomes
        totals, discounted, elapsed, lengths = np.zeros((4, self.width))
        # Only first episodes count: later ones would favour the short.
        playing = np.arange(self.width) < _MOST_SCORED
        choices = policy.choices(points)
        for _ in range(steps):
            choices[playing] = policy.choices(points[playing])
            points, ended = self._step(policy.sensors, policy.actions.batch(choices))
            check_outcomes(outcomes)
            elapsed += outcomes["duration"]
            paid = outcomes["reward"] * playing
            totals += paid
            discounted += paid * np.exp(-elapsed / time_constant)
            lengths += playing
            playing &= ~ended
            if not playing.any():
                break
        columns = totals.tolist(), discounted.tolist(), lengths.astype(int).tolist(), (~playing).tolist()
        return list(map(Episode, *columns))[:_MOST_SCORED]

    def _reset(self, sensors: Sensors, heads: int, seed: int) -> None:
        self._batch: Batch = new_batch(self.width, heads, sensors.limits)
        self._batch.points[:] = sensors.points(self.env.reset(seed=seed)[0], (self.width,))
        self._totals[:] = self._resetting[:] = 0

    def _step(self, sensors: Sensors, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fill the batch with a step. Return where the envs go on from, and which ended an episode."""
        self.steps += self.width
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        arrivals, outcomes = self._batch.arrivals, self._batch.outcomes
        arrivals[:] = points = sensors.points(observations, (self.width,))
        ended = np.logical_or(terminated, truncated)
        outcomes["reward"], outcomes["terminated"], outcomes["truncated"] = rewards, terminated, truncated
        outcomes["real"], outcomes["duration"] = ~self._resetting, 1.0
        _copy_durations(info, outcomes)
        if self._mode == AutoresetMode.NEXT_STEP:
            outcomes["duration"][self._resetting] = 1.0
            self._resetting = ended
        elif self._mode == AutoresetMode.SAME_STEP and ended.any():
            arrivals[ended] = [sensors.point(info["final_obs"][index]) for index in np.flatnonzero(ended)]
            outcomes["duration"][ended] = 1.0
            _copy_durations(info["final_info"], outcomes)
        elif ended.any():
            points = sensors.points(self.env.reset(options={"reset_mask": ended})[0], (self.width,))
        return points, ended


def _copy_durations(info: dict[str, Any], outcomes: np.ndarray) -> None:
    if "duration" in info:
        np.copyto(outcomes["duration"], info["duration"], casting="unsafe", where=info.get("_duration", True))
