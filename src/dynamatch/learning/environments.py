"""From what a user names to a running env and its driver."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv, VectorWrapper

from dynamatch.errors import InputError
from dynamatch.learning.drivers.checks import OLD_INTERFACE
from dynamatch.learning.drivers.compiled import CompiledDriver, runs_compiled
from dynamatch.learning.drivers.driver import Driver
from dynamatch.learning.drivers.single import SingleDriver
from dynamatch.learning.drivers.vector import VectorDriver
from dynamatch.learning.drivers.vector_env import members_have
from dynamatch.learning.env_names import as_name, make_env


@contextmanager
def driving(env: Any) -> Iterator[Driver]:
    """A driver for an id, an EnvName, an Env, a VectorEnv or a Simulator. It closes what it makes."""
    name = as_name(env)
    made = make_env(*name) if name else env
    if isinstance(made, VectorEnv):
        driver: Driver = VectorDriver(made)
    elif isinstance(made, gymnasium.Env):
        driver = CompiledDriver(made) if runs_compiled(made) else SingleDriver(made)
    elif any(kind.__module__.startswith("gym.") for kind in type(made).__mro__):
        raise InputError(OLD_INTERFACE)
    else:
        raise InputError(f"expected an env id, a gymnasium.Env, a VectorEnv or a dm.Simulator, got {made!r}")
    try:
        if not _takes_a_seed(made.unwrapped.reset):
            raise InputError(OLD_INTERFACE)
        yield driver
    except ValueError as error:
        if "(expected 5, got 4)" in str(error):  # Whichever wrapper first unpacks the result of `step`.
            raise InputError(OLD_INTERFACE) from error
        raise
    finally:
        if name:
            made.close()


def check_stationary(env: Any) -> None:
    """Refuse to learn through a wrapper whose running statistics change what the numbers mean."""
    layers = [env]
    while isinstance(layers[-1], gymnasium.Wrapper | VectorWrapper):
        layers.append(layers[-1].env)
    flag = "update_running_mean"
    running = any(getattr(layer, flag, False) for layer in layers)
    if isinstance(env, VectorEnv) and members_have(env, flag):
        running |= any(layers[-1].call("get_wrapper_attr", flag))
    if running:
        raise InputError(
            "this env is wrapped in NormalizeObservation or NormalizeReward, whose running statistics would "
            "not be in a saved or exported agent: take the wrapper off, since units do not matter here"
        )


def _takes_a_seed(reset: Any) -> bool:
    parameters = inspect.signature(reset).parameters
    return "seed" in parameters or any(each.kind == each.VAR_KEYWORD for each in parameters.values())
