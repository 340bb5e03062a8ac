"""An env that the calling script registers with Gymnasium, for workers that never run that script."""

import dataclasses
import hashlib
import io
import re
from types import CodeType
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from dynamatch.errors import InputError


class _Fingerprinter(cloudpickle.Pickler):
    """Pickles what code does, and leaves out whatever differs from one run of a script to the next."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.texts: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, str):
            self.texts.add(value)
            return 0 if re.fullmatch(r"[0-9a-f]{32}", value) else None  # cloudpickle's name for a class.
        return None


def pack(name: str) -> tuple[bytes, str]:
    """The registry's entries for an id and for any that its code names, and a digest of what they do."""
    specs: dict[str, EnvSpec] = {}
    versions = [
        each.id for each in gymnasium.registry.values() if name in (each.id, each.id.rpartition("-v")[0])
    ]
    buffer = io.BytesIO()
    pickler = _Fingerprinter(buffer)
    try:
        while versions:
            specs |= {each: _self_contained(gymnasium.registry[each]) for each in versions}
            pickler.dump([specs[each] for each in versions])
            versions = sorted(pickler.texts & gymnasium.registry.keys() - specs.keys())
        return cloudpickle.dumps(specs), hashlib.sha256(buffer.getvalue()).hexdigest()
    except Exception as error:  # Pickling runs the objects' own code, which may raise anything.
        raise InputError(
            f"{name} cannot be sent to the workers ({error}): define it in a file, and name it as "
            "path/to/file.py:name"
        ) from error


def unpack(packed: bytes) -> None:
    """Register what `pack` gave, which comes from the sweep's own process and never from a file."""
    gymnasium.registry.update(cloudpickle.loads(packed))


def _self_contained(spec: EnvSpec) -> EnvSpec:
    """A worker has a `__main__` of its own, so what the script defines there has to travel."""
    if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        creator: Any = load_env_creator(spec.entry_point)
        return dataclasses.replace(spec, entry_point=creator)
    return spec
