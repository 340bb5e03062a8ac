"""From what a user names to a running env and its driver."""

import importlib.util
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
from gymnasium.vector import VectorEnv

from dynamatch.errors import InputError
from dynamatch.learning.drivers.compiled import CompiledDriver, runs_compiled
from dynamatch.learning.drivers.driver import Driver
from dynamatch.learning.drivers.single import SingleDriver
from dynamatch.learning.drivers.vector import VectorDriver


class EnvName(NamedTuple):
    """A Gymnasium id, `module:Id` or `path/to/file.py:name`, with the options that it is made with."""

    name: str
    options: Mapping[str, Any]


def env_file(name: str) -> Path | None:
    """The file, if a name has the form `path/to/file.py:name`."""
    path = name.rpartition(":")[0]
    return Path(path) if path.endswith(".py") else None


def make_env(name: str, options: Mapping[str, Any]) -> Any:
    """Make the env that a name stands for. A name with a colon imports a module or runs a file."""
    try:
        if file := env_file(name):
            return _from_file(file, name.rpartition(":")[2], options)
        if name.endswith(".py"):
            raise InputError(f"say what to take from the file, as in {name}:MyEnv")
        return gymnasium.make(name, **options)
    except gymnasium.error.DependencyNotInstalled as error:
        raise InputError(f"{name} needs a package that is not installed: {error}") from error
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"cannot make the env {name!r}: {error}") from error
    except (TypeError, ValueError, KeyError, AssertionError) as error:
        if isinstance(error, InputError) or not (options or name.count(":") > 1):
            raise
        raise InputError(f"cannot make the env {name!r} with the options {dict(options)}: {error}") from error


def _from_file(path: Path, attribute: str, options: Mapping[str, Any]) -> Any:
    if not path.is_file():
        raise InputError(f"cannot make the env: there is no file {path}")
    spec: Any = importlib.util.spec_from_file_location(f"dynamatch_user_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # As a script can, the file may import its neighbours.
    spec.loader.exec_module(module)
    if not hasattr(module, attribute):
        raise InputError(
            f"{path} defines no {attribute!r}: name an env, an env class, or a function that makes one"
        )
    found = getattr(module, attribute)
    if callable(found):
        return found(**options)
    if options:
        raise InputError(
            f"{attribute} in {path} takes no options: name a class, or a function that makes the env"
        )
    return found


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


def as_name(env: Any) -> EnvName | None:
    """The name, if `env` is one and not an env itself."""
    return EnvName(env, {}) if isinstance(env, str) else env if isinstance(env, EnvName) else None
