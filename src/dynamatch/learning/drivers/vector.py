"""Drives a VectorEnv, in any of its autoreset modes."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from dynamatch.controller import Controller
from dynamatch.errors import whole_number
from dynamatch.learning.actions import Actions, Levels
from dynamatch.learning.core import Core
from dynamatch.learning.drivers.checks import check_outcomes, checked_start
from dynamatch.learning.drivers.driver import FULL_EFFORT_ENVS, Driver, Episode, Watch
from dynamatch.learning.drivers.loops import DECIDE, UPDATE, Batch, new_batch, with_masks
from dynamatch.learning.drivers.vector_env import (
    final_info,
    info_column,
    members_have,
    real_durations,
    step_limit,
)
from dynamatch.learning.history import History
from dynamatch.learning.policy import Fitted, Policy
from dynamatch.learning.sensors import Sensors
from dynamatch.learning.supervisor import Supervisor

_MAX_ENVS = 8192
_MOST_SCORED = 50  # Envs whose episodes count in one evaluation. More would add time, and little certainty.


class VectorDriver(Driver):
    """Two kernel calls for each step of all the envs."""

    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env, env.single_observation_space, env.single_action_space, step_limit(env))
        self.width = whole_number("the number of envs", env.num_envs, most=_MAX_ENVS)
        self.chunk = max(self.chunk, 16 * self.width)
        # Vector envs of one class can share their metadata, so an env's own attribute is the safer guide.
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        self._action_masks = getattr(env.unwrapped, "action_masks", None)
        if members_have(env, "action_masks"):
            self._action_masks = lambda: self.env.unwrapped.call("action_masks")
        self._totals = np.zeros(self.width)
        self._resetting = np.zeros(self.width, bool)  # The envs whose next step is only a reset.

    def effort(self, budget: int | None) -> float:
        return self._affordable_effort(FULL_EFFORT_ENVS / self.width, budget)

    def train(self, core: Core, steps: int, supervisor: Supervisor | None = None) -> list[float]:
        if self._seed is not None:
            self._reset(core.sensors, core.actions, self._seed)
            self._seed = None
            if supervisor:
                supervisor.restart(self.width)
        totals = []
        for _ in range(steps // self.width):
            core.turn(self._batch, DECIDE)
            if supervisor:
                self._steer(supervisor)
            points, masks, ended = self._step()
            core.turn(self._batch, UPDATE)
            self._move_to(points, masks)
            outcomes = self._batch.outcomes
            rewards, real = outcomes["reward"], outcomes["real"]
            if supervisor:
                for stream in np.flatnonzero(real).tolist():
                    supervisor.score(stream, float(rewards[stream]), bool(ended[stream]))
            if isinstance(core.sensors, History):
                core.sensors.note_duration(float(outcomes["duration"].min(where=real, initial=np.inf)))
            self._totals += rewards
            totals += self._totals[ended].tolist()
            self._totals[ended] = 0.0
        return totals

    def play(
        self, controller: Controller, seed: int, steps: int, time_constant: float, watch: Watch | None = None
    ) -> list[Episode]:
        # Only first episodes count: later ones would favour the short.
        playing = np.arange(self.width) < _MOST_SCORED
        if isinstance(controller, Fitted):
            self._reset(controller.sensors, controller.actions, seed)
        else:
            actions = (Actions if self.continuous else Levels)(self.action_space)
            self._reset(Sensors(self.observation_space), actions, seed)
        self._batch.actions[:] = self._actions.nearest(np.zeros(self._actions.size))
        # Any other controller may have a memory of its own.
        copies = [controller.replica() for _ in range(0 if isinstance(controller, Policy) else playing.sum())]
        for each in copies:
            each.reset()
        totals, discounted, elapsed, lengths, travel, terminated = np.zeros((6, self.width))
        outcomes = self._batch.outcomes
        for step in range(steps):
            last = self._applied
            self._choose(controller, copies, playing)
            if watch:
                watch(self._batch.points[playing], self._batch.masks[playing], self._batch.actions[playing])
            points, masks, ended = self._step()
            check_outcomes(outcomes)
            self._move_to(points, masks)
            elapsed += outcomes["duration"]
            paid = outcomes["reward"] * playing
            totals += paid
            discounted += paid * np.exp(-elapsed / time_constant)
            lengths += playing
            terminated += outcomes["terminated"] & playing
            travel += self._share_of_range(np.abs(self._applied - last)) * (playing & (step > 0))
            playing &= ~ended
            if not playing.any():
                break
        columns = totals, discounted, lengths.astype(int), ~playing, terminated > 0, travel
        return list(map(Episode, *(column[:_MOST_SCORED].tolist() for column in columns)))

    def _steer(self, supervisor: Supervisor) -> None:
        batch = self._batch
        for stream in np.flatnonzero(~self._resetting).tolist():
            point, mask, action = batch.points[stream], batch.masks[stream], batch.actions[stream]
            shown = supervisor.steer(stream, self._sensors.observation(point), point, mask, action)
            batch.outcomes[stream]["demonstrated"] = shown

    def _choose(self, controller: Controller, copies: list[Controller], playing: np.ndarray) -> None:
        """Fill in the actions of the envs that are playing. The others need only keep to their masks."""
        points, masks, actions = self._batch.points, self._batch.masks, self._batch.actions
        if isinstance(controller, Policy):
            asked = playing | (masks.size > 0)
            actions[asked] = controller.actions_at(points[asked], masks[asked])
            return
        if masks.size and isinstance(self._actions, Levels):
            actions[:] = self._actions.nearest_allowed(actions, masks)
        for stream in np.flatnonzero(playing):
            observation, mask = (
                self._sensors.observation(points[stream]),
                masks[stream] if masks.size else None,
            )
            actions[stream] = self._actions.vector(copies[stream].act(observation, mask))

    def _reset(self, sensors: Sensors, actions: Actions, seed: int) -> None:
        self._sensors, self._actions = sensors, actions
        self._batch: Batch = new_batch(self.width, actions.size, sensors.limits)
        self._applied = self._batch.actions
        self._totals[:] = self._resetting[:] = 0
        observations, info = checked_start(self.env, seed)
        self._move_to(sensors.start(sensors.points(observations, (self.width,))), self._masks(info))

    def _move_to(self, points: np.ndarray, masks: np.ndarray | None) -> None:
        self._batch.points[:] = points
        if masks is not None:
            masks[self._resetting] = True
            for mask in masks[~masks.any(axis=1)]:
                self._actions.mask(mask)  # It names the fault.
            self._batch.masks[:] = masks

    def _step(self) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """Fill the batch with a step. Return the points and masks to go on from, and which envs ended."""
        sensors, started = self._sensors, self._resetting
        self._applied = self._batch.actions.copy()
        if isinstance(sensors, History):
            sensors.limit(self._batch.points, self._applied)
        self.steps += self.width
        with real_durations(self.env):
            observations, rewards, terminated, truncated, info = self.env.step(
                self._actions.batch(self._applied)
            )
        ended, outcomes = np.logical_or(terminated, truncated), self._batch.outcomes
        outcomes["reward"], outcomes["terminated"], outcomes["truncated"] = rewards, terminated, truncated
        outcomes["real"], outcomes["duration"] = ~self._resetting, 1.0
        _copy_durations(info, outcomes)
        arrivals = readings = sensors.points(observations, (self.width,))
        next_masks = masks = self._masks(info)
        if self._mode == AutoresetMode.NEXT_STEP:
            outcomes["duration"][started] = 1.0
            self._resetting = ended
        elif self._mode == AutoresetMode.SAME_STEP and ended.any():
            arrivals, started, finals = readings.copy(), ended, info_column(info, "final_obs")[0]
            arrivals[ended] = [sensors.point(finals[index]) for index in np.flatnonzero(ended)]
            next_masks = None if masks is None else masks & ~ended[:, None]
            outcomes["duration"][ended] = 1.0
            _copy_durations(final_info(info), outcomes)
        elif ended.any():
            observations, info = self.env.reset(options={"reset_mask": ended})
            readings, started, fresh = sensors.points(observations, (self.width,)), ended, self._masks(info)
            masks = fresh if fresh is None or masks is None else np.where(ended[:, None], fresh, masks)
        self._batch.arrivals[:] = sensors.advance(self._batch.points, self._applied, arrivals)
        self._batch.next_masks[:] = True if next_masks is None else next_masks
        if sensors.remembers:
            readings = np.where(started[:, None], sensors.start(readings), self._batch.arrivals)
        return readings, masks, ended

    def _masks(self, info: Any) -> np.ndarray | None:
        """(envs, levels), if the env gives masks. The batch then has room for them."""
        given, present = info_column(info, "action_mask")
        if self.continuous or not (present.any() or self._action_masks or self._batch.masks.size):
            return None
        if not present.any() and self._action_masks:
            given, present = self._action_masks(), np.True_
        masks = np.ones((self.width, int((self._actions.high - self._actions.low + 1).sum())), bool)
        for stream in np.flatnonzero(np.broadcast_to(present, self.width)):
            masks[stream] = self._actions.mask(given[stream], needed=False)
        if not self._batch.masks.size:
            self._batch = with_masks(self._batch, masks.shape[1])
        return masks


def _copy_durations(info: Any, outcomes: np.ndarray) -> None:
    durations, present = info_column(info, "duration")
    if present.any():
        np.copyto(outcomes["duration"], np.array(durations, np.float64), where=present)
