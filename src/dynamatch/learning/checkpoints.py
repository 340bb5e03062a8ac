"""Saving an agent while it learns."""

import os
import tempfile
import time
import warnings
from contextlib import suppress
from pathlib import Path

from dynamatch.errors import InputError
from dynamatch.storage import PathLike, Storable, is_device

_SECONDS = 5.0
_COST = 0.05  # The most of a run's time that goes on saving.
# On Windows, a file cannot be replaced while a scanner or a viewer has it open.
_LAST_WAITS = (0.1, 0.4, 1.5)


class Checkpoints:
    """One that fails does not end the run, so a folder that can never take one is refused at the start."""

    def __init__(self, agent: Storable, path: PathLike) -> None:
        self._agent, self._path, self._due = agent, path, _SECONDS
        if isinstance(path, str | Path) and not is_device(path):  # Other names may be claimed on first use.
            try:
                tempfile.TemporaryFile(dir=Path(path).resolve().parent).close()
            except OSError as error:
                raise InputError(f"cannot save a checkpoint to {path}: {error.strerror}") from error

    def save_if_due(self, seconds: float) -> None:
        """Save, if the run has gone on for long enough since the last time."""
        if seconds >= self._due:
            start = time.perf_counter()
            try:
                self._agent.save(self._path)
            except OSError as error:
                warnings.warn(f"a checkpoint failed, and learning goes on: {error}", stacklevel=1)
            self._due = seconds + max(_SECONDS, (time.perf_counter() - start) / _COST)

    def save_last(self) -> None:
        """Save, or else put the agent beside its file and raise an error that says so."""
        for wait in _LAST_WAITS:
            with suppress(OSError):
                return self._agent.save(self._path)
            time.sleep(wait)
        try:
            self._agent.save(self._path)
        except OSError as error:
            spare = f"{os.fspath(self._path)}.{os.getpid()}.npz"
            with suppress(OSError):
                self._agent.save(spare)
                error.strerror = f"{error.strerror}; the agent is saved to {spare} instead"
            raise
