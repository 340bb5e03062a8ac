"""Versioned, atomic, data-only files: a NumPy .npz archive with one JSON header and a checksum."""

import hashlib
import json
import math
import os
import secrets
import shutil
import struct
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike
from typing_extensions import Self

from dynamatch.errors import InputError

FORMAT_VERSION = 3  # The newest that this release reads.
MAX_BYTES = 1 << 30  # For the file, and for its contents once unpacked.
MAX_ARRAYS = 256
_BYTES_A_MEMBER = 512  # More than the headers of zip and of NumPy take.
_END_RECORD = struct.Struct("<4s6xH10x")  # What ends a zip archive: a signature, and its count of members.

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Saved:
    """What a file holds. Kernels have no bounds checks, so whoever restores from it checks every value."""

    kind: str
    fields: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray]
    version: int = 2  # A kind whose layout changes takes the next number, and the others keep theirs.

    def array(self, name: str, dtype: DTypeLike, shape: tuple[int | None, ...]) -> np.ndarray:
        """The named array, checked for its type, its shape (None is any length) and NaN."""
        array = self.arrays[name]
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        require(array.dtype == dtype and fits, f"{name} has the wrong type or shape")
        for column in [array[field] for field in array.dtype.names or ()] or [array]:
            require(not np.isnan(column).any(), f"{name} holds NaN")
        array = array.view(np.uint8) != 0 if array.dtype == bool else array  # Machine code needs 0 or 1.
        return np.require(array, requirements=["C", "W", "A"])


class Storable(ABC):
    """What `dm.load` opens. `pickle` and `copy.deepcopy` go through the same plain data as a file does."""

    @abstractmethod
    def snapshot(self) -> Saved:
        """All that is needed to act and to carry on: JSON fields, and named arrays of plain numbers."""

    @classmethod
    @abstractmethod
    def restore(cls, saved: Saved) -> Self:
        """Rebuild one from a snapshot of any released format, checking every value."""

    def save(self, path: PathLike) -> None:
        """Write it to a file that `dm.load` opens, on this machine or any other.

        Args:
            path: The file, usually named `*.npz`. An earlier one is replaced whole or not at all.

        Raises:
            InputError: If the file would be larger than 1 GiB.
        """
        write(path, self.snapshot())

    def unsaved(self) -> dict[str, Any]:
        """The attributes that a copy keeps and a file cannot, such as a user's function."""
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (type(self), self.snapshot()), (None, self.unsaved())


def _restored(kind: type[Storable], saved: Saved) -> Storable:
    arrays = {name: array.copy() for name, array in saved.arrays.items()}  # `copy.copy` would share them.
    return kind.restore(Saved(saved.kind, saved.fields, arrays, saved.version))


def split_contents(kind: str, contents: Mapping[str, Any]) -> Saved:
    """Sort named arrays from named JSON values."""
    arrays = {name: value for name, value in contents.items() if isinstance(value, np.ndarray)}
    return Saved(kind, {name: value for name, value in contents.items() if name not in arrays}, arrays)


def require(condition: object, fault: str) -> None:
    """Refuse a file whose contents are impossible. `dm.load` adds the file's name."""
    if not condition:
        raise InputError(fault)


def is_device(path: PathLike) -> bool:
    """Whether `path` is something like /dev/null or a pipe, which is to be written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is whole and on the disk."""
    if is_device(path):
        with open(path, "wb") as device:
            yield device
        return
    destination = Path(os.path.realpath(path))
    partial = destination.with_name(f".{destination.name[:64]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if destination.exists():
                shutil.copymode(destination, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(destination)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as file:
        file.write(text.encode())


def write(path: PathLike, saved: Saved) -> None:
    """Write atomically, to exactly this name."""
    header = json.dumps({"format": saved.version, "kind": saved.kind, "fields": saved.fields})
    arrays: dict[str, Any] = {"header": np.frombuffer(header.encode(), np.uint8), **saved.arrays}
    assert all(array.dtype.kind in "biuf" for array in arrays.values()), "a file holds only plain numbers"
    if sum(array.nbytes for array in arrays.values()) + MAX_ARRAYS * _BYTES_A_MEMBER > MAX_BYTES:
        raise InputError(f"this {saved.kind} is past the limit of {MAX_BYTES:,} bytes for a saved file")
    with replacing(path) as file:
        # Before NumPy 2.2, `allow_pickle=` would be saved as one more array, and spoil the checksum.
        np.savez(file, checksum=_checksum(arrays), **arrays)


def read(path: PathLike) -> Saved:
    """Read a file without running or importing anything that it names."""
    with open(path, "rb") as file:
        require(os.fstat(file.fileno()).st_size <= MAX_BYTES, f"it is larger than {MAX_BYTES:,} bytes")
        require(zipfile.is_zipfile(file), "it is cut short, or not a dynamatch file")
        file.seek(-_END_RECORD.size, os.SEEK_END)
        signature, listed = _END_RECORD.unpack(file.read())
        too_many = f"it holds more than {MAX_ARRAYS} arrays"
        require(signature != b"PK\5\6" or listed <= MAX_ARRAYS, too_many)  # Before all are listed.
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            require(len(members) <= MAX_ARRAYS, too_many)
            unpacked = sum(member.file_size for member in members)
            require(unpacked <= MAX_BYTES, f"it unpacks to more than {MAX_BYTES:,} bytes")
            arrays = {each.filename.removesuffix(".npy"): _read_array(archive, each) for each in members}
    checksum = arrays.pop("checksum", None)
    header = json.loads(arrays["header"].tobytes())
    version = header["format"]
    require(
        version in range(1, FORMAT_VERSION + 1),
        f"it has format version {version!r} and this release reads versions up to {FORMAT_VERSION}; "
        "upgrade dynamatch",
    )
    if checksum is None:  # Format 1 had none.
        require(version == 1 and listed == len(members), "it is damaged: part of it is missing")
    else:
        require(np.array_equal(checksum, _checksum(arrays)), "it is damaged: it does not match its checksum")
    del arrays["header"]
    return Saved(header["kind"], header["fields"], arrays, version)


def _checksum(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """SHA-256 of every array, with its name. A zip's own checks miss a member that its directory drops."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    # With other methods, zipfile unpacks all that it reads, whatever size the member claims.
    plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    require(plain, f"{member.filename} is not packed as NumPy packs it")
    with archive.open(member) as stream:
        # NumPy allocates whatever an array's header claims, so check the claim first.
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        claimed = stream.tell() + math.prod(shape) * dtype.itemsize
        require(claimed == member.file_size, f"{member.filename} is not the size that it claims")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)
