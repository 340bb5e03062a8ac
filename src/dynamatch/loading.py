"""`dm.load`: pick the class that a file names, from a fixed list."""

from importlib import import_module
from typing import Any

from dynamatch import storage
from dynamatch.errors import InputError

# Each class is `Storable`. Modules load on demand, so opening a Matcher does not load the learner.
_CLASSES = {
    "Agent": "dynamatch.learning.agent",
    "GridAgent": "dynamatch.learning.grid.agent",
    "MPC": "dynamatch.control.mpc",
    "Matcher": "dynamatch.matching.matcher",
    "Model": "dynamatch.identification.model",
    "SmallTree": "dynamatch.deploy.small_tree",
    "Tracker": "dynamatch.tracking.tracker",
}


def load(path: storage.PathLike) -> Any:
    """Open what `save` or a command wrote, in this release or any earlier one.

    The file is a NumPy `.npz` archive of plain numbers, with a JSON header, a format version and a checksum.
    Nothing in it is run or imported, and its values are checked before they are used.

    Args:
        path: The file, of up to 1 GiB.

    Returns:
        The Agent, GridAgent, SmallTree, Model, MPC, Matcher or Tracker that it holds, ready to carry on.

    Raises:
        InputError: If it is damaged, too large, from a newer release, or not a dynamatch file.
        OSError: If it cannot be opened.
    """
    try:
        saved = storage.read(path)
        storage.require(saved.kind in _CLASSES, f"it holds an unknown kind of object, {saved.kind!r}")
        return getattr(import_module(_CLASSES[saved.kind]), saved.kind).restore(saved)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"cannot load {path}: it needs more memory than is free") from error
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:  # Damage surfaces from zipfile, zlib, json and NumPy as a dozen types.
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"cannot load {path}: it is damaged or not a dynamatch file ({cause})") from error
