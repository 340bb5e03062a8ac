"""A user's plain functions as an environment that compiles into the learning loop."""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from dynamatch.errors import InputError, whole_number
from dynamatch.jit.callbacks import Callbacks, CompileError, plain_function
from dynamatch.learning.precision import precision_of, round_to
from dynamatch.learning.sensors import Sensors
from dynamatch.learning.spaces import bounds

_MAX_STATE = 10_000_000
_USAGE = {
    "reset": "reset(state, rng) must fill `state` and return nothing",
    "step": "step(state, action, rng) must return (reward, terminated, duration)",
    "observe": "observe(state, out) must fill `out` and return nothing",
}


class Simulator(gymnasium.Env):
    """A Gymnasium env made of plain functions, which are compiled into the learning loop.

    They may use numbers, `math`, NumPy and other such functions of yours. Globals are read once, when the
    Simulator is made. Draw random numbers from `rng`: `np.random` and `random` also follow the seed, but are
    slower. To step through the functions in a debugger, set `NUMBA_DISABLE_JIT=1`.

    Learning goes through Python, and is slower, if a wrapper or a subclass changes the steps, the agent has a
    `history`, or a baseline is in charge.

    Args:
        reset: `reset(state, rng)` starts an episode by filling `state`, a float64 array that is otherwise
            left as it was. `rng` is a NumPy generator.
        step: `step(state, action, rng)` updates `state`, and returns `(reward, terminated, duration)`, each
            in a unit of your choice. The action is an int for a Discrete space, and otherwise a flat array.
        observation_space: A Gymnasium space. Readings are rounded to its dtype, and saturate at that type's
            ends, so give a sensor with a large offset `np.float64`.
        action_space: A Gymnasium space, in the actuators' own units.
        max_steps: The steps after which an episode is cut off. By default there is no limit.
        observe: `observe(state, out)` fills the observation, if that is not the whole state.
        state_size: With `observe`, how many numbers the state has.

    Raises:
        InputError: If a function cannot be compiled.
    """

    def __init__(
        self,
        reset: Callable[..., Any],
        step: Callable[..., Any],
        observation_space: spaces.Space,
        action_space: spaces.Space,
        max_steps: int | None = None,
        *,
        observe: Callable[..., Any] | None = None,
        state_size: int | None = None,
    ) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.max_steps = None if max_steps is None else whole_number("max_steps", max_steps, most=2**62)
        self.sensors = Sensors(observation_space)
        size = (
            self.sensors.size
            if state_size is None
            else whole_number("state_size", state_size, most=_MAX_STATE)
        )
        if (state_size is None) if observe else size != self.sensors.size:
            raise InputError(
                "give observe= and state_size= together, or neither if the state is the observation"
            )
        self._state = np.zeros(size)
        self._steps = 0
        dimensions = bounds(action_space).shape[1]
        kind = np.float64 if isinstance(action_space, spaces.Box) else np.int64
        self.example_action: Any = (
            0 if isinstance(action_space, spaces.Discrete) else np.zeros(dimensions, kind)
        )
        self.precision = precision_of(*(part.space for part in self.sensors.parts))
        self.functions = self._compile({"reset": reset, "step": step, "observe": observe or _observe_state})

    @property
    def state(self) -> np.ndarray:
        """The state, as a float64 array. Assigning to it fills the same array, which compiled loops hold."""
        return self._state

    @state.setter
    def state(self, values: Any) -> None:
        self._state[:] = values

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode.

        Args:
            seed: A whole number that seeds `rng`. With None, it carries on.
            options: Not used. Gymnasium passes it.

        Returns:
            The observation, and an empty dict.
        """
        super().reset(seed=seed)
        self._steps = 0
        self.functions["reset"](self._state, self.np_random)
        return self.sensors.observation(self.point()), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take one step.

        Args:
            action: One from the action space.

        Returns:
            The observation, the reward, terminated, truncated, and a dict with the step's "duration".
        """
        if isinstance(self.action_space, spaces.Discrete):
            action = int(action)
        elif np.size(action) == self.example_action.size:
            action = np.array(action, self.example_action.dtype).ravel()
        else:
            raise InputError(f"the action {action!r} does not have the shape of {self.action_space}")
        reward, terminated, duration = self.functions["step"](self._state, action, self.np_random)
        self._steps += 1
        truncated = self.max_steps is not None and self._steps >= self.max_steps
        return self.sensors.observation(self.point()), reward, terminated, truncated, {"duration": duration}

    def point(self) -> np.ndarray:
        """The present observation, as a flat float64 array of numbers that its space can hold."""
        point = np.zeros(self.sensors.size)
        self.functions["observe"](self._state, point)
        if not round_to(self.precision, point):
            self.sensors.check(point)
        return point

    def _compile(self, functions: dict[str, Any]) -> dict[str, Any]:
        for role, function in functions.items():
            if not inspect.isfunction(plain_function(function)):
                raise InputError(f"{_USAGE[role]}, and be a plain function, not {function!r}")
        state, action, rng = self.state, self.example_action, np.random.default_rng(0)
        examples = {"reset": (state, rng), "step": (state, action, rng), "observe": (state, state)}
        callbacks, compiled = Callbacks(*functions.values()), {}
        for role, function in functions.items():
            result = (0.0, False, 0.0) if role == "step" else None
            try:
                compiled[role] = callbacks.compiled(function, examples[role], result)
            except CompileError as error:
                raise InputError(
                    f"cannot compile {plain_function(function).__name__}: {_USAGE[role]}, using only "
                    "numbers, `math` and NumPy. For other code, write a gymnasium.Env. "
                    f"Numba says:\n{error}"
                ) from None
        return compiled


def _observe_state(state: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = state[index]
