"""From what a user names to a running env and its driver."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from dynamatch.errors import InputError
from dynamatch.learning.drivers.compiled import CompiledDriver, runs_compiled
from dynamatch.learning.drivers.driver import Driver
from dynamatch.learning.drivers.single import SingleDriver
from dynamatch.learning.drivers.vector import VectorDriver
from dynamatch.learning.env_names import EnvName as EnvName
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
    else:
        raise InputError(f"expected an env id, a gymnasium.Env, a VectorEnv or a dm.Simulator, got {made!r}")
    try:
        yield driver
    finally:
        if name:
            made.close()
