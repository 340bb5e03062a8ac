"""A file's lines, within limits that are checked on the way, because a pipe has no size."""

import os
from collections.abc import Iterator
from typing import IO, BinaryIO

import numpy as np

from dynamatch.errors import InputError

MAX_BYTES = 1 << 30
MAX_LINES = 10_000_000
MAX_LINE_LENGTH = 1 << 20
SAMPLE_LINES = 500

_SAMPLE_CHARACTERS, _FEWEST_SAMPLE_LINES = 1 << 18, 8
_BLOCK_CHARACTERS = 1 << 16


def within_limit(count: int, limit: int, what: str) -> None:
    """Refuse a file that has more than `limit` of something."""
    if count > limit:
        raise InputError(f"it is past the limit of {limit:,} {what}. Cut it down to the part that you need")


def occurrences(character: str, data: bytes) -> int:
    """`bytes.count`, several times as fast."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def check_size(file: BinaryIO) -> None:
    """Refuse a file that is too long at the speed of the disk, before any of it is parsed."""
    size = os.fstat(file.fileno()).st_size
    within_limit(size, MAX_BYTES, "bytes")
    if size > MAX_LINES:
        lines = sum(occurrences("\n", file.read(1 << 20)) for _ in range(0, size, 1 << 20))
        within_limit(lines, MAX_LINES, "lines")
        file.seek(0)


class Lines:
    """Reads a text file once: first a sample, line by line, and then the rest in blocks."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._count, self._size = file, 0, 0

    def sample(self) -> list[tuple[int, str]]:
        """The first lines that are not blank, with their numbers."""
        sample: list[tuple[int, str]] = []
        size = 0
        while len(sample) < SAMPLE_LINES and (
            size < _SAMPLE_CHARACTERS or len(sample) < _FEWEST_SAMPLE_LINES
        ):
            if not (text := self._read(0)):
                break
            if sample and sample[-1][1].count('"') % 2 and text.count('"') % 2:  # A break in a quoted cell.
                sample[-1] = sample[-1][0], sample[-1][1] + text
            elif not text.isspace():
                sample.append((self._count, text))
                size += len(text)
        return sample

    def blocks(self) -> Iterator[tuple[range, str]]:
        """Runs of whole lines, with their numbers."""
        first = self._count + 1
        while block := self._read(_BLOCK_CHARACTERS):
            yield range(first, self._count + 1), block
            first = self._count + 1

    def _read(self, characters: int) -> str:
        """So many characters, and on to the end of a line."""
        text = self._file.read(characters) + self._file.readline(MAX_LINE_LENGTH + 1)
        if not text:
            return text
        if "\0" in text:
            line = self._count + text.count("\n", 0, text.index("\0")) + 1
            raise InputError(f"line {line} is not UTF-8 text. Save or export the file as CSV in UTF-8")
        within_limit(len(text) - text.rfind("\n", 0, -1) - 1, MAX_LINE_LENGTH, "characters in a line")
        text = text if text.endswith("\n") else text + "\n"
        self._count += occurrences("\n", text.encode()) if characters else 1
        self._size += len(text)
        within_limit(self._count, MAX_LINES, "lines")
        within_limit(self._size, MAX_BYTES, "bytes")
        return text
