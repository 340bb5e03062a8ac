"""A user's plain functions as an environment that compiles into the learning loop."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import gymnasium
import numba
import numpy as np
from gymnasium import spaces
from numba import types
from numba.extending import overload, register_jitable

from dynamatch.errors import InputError, whole_number
from dynamatch.jit import cached
from dynamatch.learning.drivers.addresses import GENERATOR, STEP_RESULT
from dynamatch.learning.sensors import Sensors
from dynamatch.learning.spaces import bounds

_ARRAY = types.float64[::1]
_MAX_STATE = 10_000_000
_HELPERS: set[Callable[..., Any]] = set()


class Simulator(gymnasium.Env):
    """An env made of functions that Numba can compile, so that learning never returns to Python.

    `reset(state, rng)` fills `state`, a float64 array that is otherwise left as it was.
    `step(state, action, rng)` updates it and returns `(reward, terminated, duration)`. The action is an
    int for a Discrete space, and otherwise a flat array. The state is the observation, unless
    `observe(state, out)` and `state_size` are given. An episode is cut off after `max_steps`.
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
        self.state = np.zeros(size)
        self._steps = 0
        dimensions = bounds(action_space).shape[1]
        kind = np.float64 if isinstance(action_space, spaces.Box) else np.int64
        self.action_buffer = None if isinstance(action_space, spaces.Discrete) else np.zeros(dimensions, kind)
        action = types.int64 if self.action_buffer is None else numba.typeof(self.action_buffer)
        self.functions: dict[str, Any] = {
            "reset": _compile("reset", reset, types.none(_ARRAY, GENERATOR)),
            "step": _compile("step", step, STEP_RESULT(_ARRAY, action, GENERATOR)),
            "observe": observe and _compile("observe", observe, types.none(_ARRAY, _ARRAY)),
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        self.functions["reset"](self.state, self.np_random)
        return self.sensors.observation(self.point()), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.action_buffer is None:
            action = int(action)
        elif np.size(action) == self.action_buffer.size:
            action = np.array(action, self.action_buffer.dtype).ravel()
        else:
            raise InputError(f"the action {action!r} does not have the shape of {self.action_space}")
        reward, terminated, duration = self.functions["step"](self.state, action, self.np_random)
        self._steps += 1
        truncated = self.max_steps is not None and self._steps >= self.max_steps
        return self.sensors.observation(self.point()), reward, terminated, truncated, {"duration": duration}

    def point(self) -> np.ndarray:
        """The present observation, as a flat float64 array."""
        if self.functions["observe"] is None:
            return self.state.copy()
        point = np.zeros(self.sensors.size)
        self.functions["observe"](self.state, point)
        return point


_USAGE = {
    "reset": "reset(state, rng) must fill `state` and return nothing",
    "step": "step(state, action, rng) must return (reward, terminated, duration)",
    "observe": "observe(state, out) must fill `out` and return nothing",
}


def _compile(role: str, function: Any, signature: Any) -> Any:
    plain = getattr(function, "py_func", function)
    if not inspect.isfunction(plain):
        raise InputError(f"{_USAGE[role]}, and be a plain function, not {function!r}")
    try:
        if str(plain.__module__).startswith("dynamatch."):
            return _compile_built_in(plain, signature)
        # A user's function is compiled afresh, because Numba freezes the globals that it reads.
        _allow_helpers(plain)
        return numba.njit(signature, boundscheck=True, error_model="numpy")(plain)
    except (numba.NumbaError, numba.core.errors.UnsupportedBytecodeError, TypeError) as error:
        raise InputError(
            f"cannot compile {plain.__name__}: {_USAGE[role]}, using only numbers, `math` and NumPy. "
            f"For other code, write a gymnasium.Env. Numba says:\n{error}"
        ) from None


@cache
def _compile_built_in(function: Any, signature: Any) -> Any:
    dispatcher = cached(numba.njit(function, error_model="numpy"))
    dispatcher.compile(signature)
    return dispatcher


def _allow_helpers(function: Any) -> None:
    """Let compiled code call the plain functions from its own module that `function` refers to."""
    references = inspect.getclosurevars(function)
    for helper in [*references.globals.values(), *references.nonlocals.values()]:
        if inspect.isfunction(helper) and helper.__module__ == function.__module__ and helper not in _HELPERS:
            _HELPERS.add(register_jitable(boundscheck=True, error_model="numpy")(helper))
            _allow_helpers(helper)


@overload(float)
def _float_of_bool(value):  # type: ignore[no-untyped-def]
    """`float(reached)` is a natural reward, and Numba lacks it."""
    return (lambda value: 1.0 if value else 0.0) if isinstance(value, types.Boolean) else None
