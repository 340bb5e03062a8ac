"""Envs by name: what a name stands for, and how a file remembers one."""

import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium

from dynamatch import plain_data
from dynamatch.errors import InputError

FILE_MODULE_PREFIX = "dynamatch_user_"
_env_folders: list[str] = []  # Those that were put on `sys.path` for an env's file.


class EnvName(NamedTuple):
    """A Gymnasium id, `module:Id` or `path/to/file.py:name`, with the options that it is made with."""

    name: str
    options: Mapping[str, Any]

    def to_fields(self) -> dict[str, Any]:
        """JSON data from which `from_fields` gives the same options, with their tuples and integer keys."""
        try:
            return {"name": self.name, "options": plain_data.encode(dict(self.options))}
        except InputError as error:
            raise InputError(f"env options must be plain data, or make the env yourself: {error}") from None

    @classmethod
    def from_fields(cls, fields: Any) -> "EnvName":
        """Read what `to_fields` gave, or format 1's `[name, options]`. Nothing is imported or run."""
        name, options = (
            (fields["name"], plain_data.decode(fields["options"])) if isinstance(fields, dict) else fields
        )
        if not (isinstance(name, str) and isinstance(options, dict)):
            raise InputError("its env's name or options are damaged")
        return cls(name, options)

    def same_as(self, other: "EnvName | None") -> bool:
        """Whether both make the same env, however the path to its file is spelt."""
        return (
            other is not None
            and absolute_name(self.name) == absolute_name(other.name)
            and plain_data.same(dict(sorted(self.options.items())), dict(sorted(other.options.items())))
        )

    def __str__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return f"{self.name} with {options}" if options else self.name


def as_name(env: Any) -> EnvName | None:
    """The name, if `env` is one and not an env itself."""
    return EnvName(env, {}) if isinstance(env, str) else env if isinstance(env, EnvName) else None


def env_file(name: str) -> Path | None:
    """The file, if a name has the form `path/to/file.py:name`."""
    path = name.rpartition(":")[0]
    return Path(path) if path.endswith(".py") else None


def absolute_name(name: str) -> str:
    """A name that stands for the same env from any folder."""
    file = env_file(name)
    return f"{file.resolve()}:{name.rpartition(':')[2]}" if file else name


def make_env(name: str, options: Mapping[str, Any]) -> Any:
    """Make the env that a name stands for. A name with a colon imports a module or runs a file."""
    try:
        if env_file(name):
            found = defined_in_file(name)
            if options and not callable(found):
                raise InputError(f"{name} takes no options: name a class, or a function that makes the env")
            return found(**options) if callable(found) else found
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


def defined_in_file(name: str) -> Any:
    """Run the file of `path/to/file.py:name`, and return the env, class or function that it names."""
    file, _, attribute = name.rpartition(":")
    path = Path(file)
    if not path.is_file():
        raise InputError(f"cannot make the env: there is no file {path}")
    spec: Any = importlib.util.spec_from_file_location(f"{FILE_MODULE_PREFIX}{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    _import_from(path.resolve().parent)
    spec.loader.exec_module(module)
    if not hasattr(module, attribute):
        raise InputError(
            f"{path} defines no {attribute!r}: name an env, an env class, or a function that makes one"
        )
    return getattr(module, attribute)


def _import_from(folder: Path) -> None:
    """Let a file import its neighbours, as a script can, and not their namesakes beside an earlier env."""
    if _env_folders[-1:] == [str(folder)] and str(folder) in sys.path:
        return
    others = [each for each in _env_folders if each != str(folder) and Path(each).is_dir()]
    for name, module in list(sys.modules.items()) if others else ():
        top, origin = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__") or ""
        from_another = any(origin.startswith(str(Path(each, top))) for each in others)
        if from_another and ((folder / f"{top}.py").is_file() or (folder / top / "__init__.py").is_file()):
            del sys.modules[name]
    if str(folder) in sys.path and str(folder) not in _env_folders:
        return
    sys.path[:] = [*(each for each in sys.path if each not in _env_folders), str(folder), *reversed(others)]
    _env_folders[:] = [*others, str(folder)]
