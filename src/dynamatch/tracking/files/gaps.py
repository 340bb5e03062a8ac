"""Positions from their columns, with NaN wherever the file means "not seen"."""

from pathlib import Path

import numpy as np

from dynamatch.errors import InputError
from dynamatch.tables.cells import TRUTH
from dynamatch.tables.table import Table
from dynamatch.tracking.files.layout import Roles

# A detector's confidence runs lower than DeepLabCut's likelihood, whose own cut-off is 0.6.
_LEAST = {"likelihood": 0.6, "confidence": 0.3}
_MARKERS = (0.0, -1.0)
_JUMP_TO_RUN, _JUMP_TO_POINT = 3.0, 5.0  # In steps of the track nearby. One point needs more evidence.
# LaSOT and GOT-10k keep a flag for each row of groundtruth.txt in files beside it.
_ABSENCE_FILES = ("full_occlusion.txt", "out_of_view.txt", "absence.label")
_MOST_BYTES_A_FLAG = 8


def absences(path: Path, rows: int) -> dict[str, np.ndarray]:
    """For each file beside `path` that flags absent frames, the rows that it flags."""
    causes = {}
    for file in map(path.with_name, _ABSENCE_FILES if path.stem == "groundtruth" else ()):
        if file.is_file():
            with file.open(encoding="utf-8-sig", errors="replace") as stream:
                flags = stream.read(_MOST_BYTES_A_FLAG * (rows + 1)).replace(",", " ").split()
            if len(flags) != rows or not set(flags) <= {"0", "1"}:
                raise InputError(
                    f"{file.name} beside it must hold a 0 or a 1 for each of its {rows:,} rows. "
                    "Correct that file, or move it away"
                )
            causes[f"flagged in {file.name}"] = np.array(flags) == "1"
    return causes


def read_positions(
    table: Table, roles: Roles, rows: np.ndarray, absent: dict[str, np.ndarray]
) -> tuple[np.ndarray, list[str]]:
    """The (n, 2) points or box centres in `rows`, and a count of the gaps for each cause."""

    def pair(first: str, second: str) -> np.ndarray:
        return np.column_stack([table.numbers(roles[role])[rows] for role in (first, second)])

    if "x" in roles:
        positions = pair("x", "y")
        causes = {f"marked {marker:g},{marker:g}": _marked(positions, marker) for marker in _MARKERS}
    else:
        corners = pair("left", "top")
        sizes = pair("width", "height") if "width" in roles else pair("right", "bottom") - corners
        positions = corners + sizes / 2
        causes = {"with a box of no size": np.any(sizes <= 0, axis=1)}
    causes = {"empty": np.isnan(positions).any(axis=1), **_flagged(table, roles, rows), **causes}
    causes |= {cause: flags[rows] for cause, flags in absent.items()}
    missing, counts = np.zeros(len(rows), bool), []
    for cause, applies in causes.items():
        if count := np.count_nonzero(applies & ~missing):
            counts.append(f"{count:,} {cause}")
        missing |= applies
    positions[missing] = np.nan
    return positions, counts


def _flagged(table: Table, roles: Roles, rows: np.ndarray) -> dict[str, np.ndarray]:
    causes = {}
    if "visible" in roles:
        causes["flagged as not visible"] = _flags(table, roles["visible"])[rows] == 0
    if "lost" in roles:
        causes["flagged as lost"] = _flags(table, roles["lost"])[rows] == 1
    for role, least in _LEAST.items():
        if role in roles and table.is_numeric(roles[role]):
            scores = table.numbers(roles[role])
            if np.any(scores > 0) and not np.any(scores > 1.5):  # Otherwise it is not a probability.
                causes[f"with a {role} under {least:g}"] = scores[rows] < least
    return causes


def _flags(table: Table, column: int) -> np.ndarray:
    if table.is_numeric(column):
        return table.numbers(column)
    return table.text(column).str.lower().map(TRUTH).to_numpy(np.float64)


def _marked(positions: np.ndarray, marker: float) -> np.ndarray:
    """The samples at (marker, marker) that the track jumps to or from, where a real visit would glide."""
    at_marker = np.all(positions == marker, axis=1)
    if not at_marker.any():
        return at_marker
    suspect = np.isin(positions[:, 0], _MARKERS) & (positions[:, 0] == positions[:, 1])
    real = np.flatnonzero(~suspect & ~np.isnan(positions).any(axis=1))
    if len(real) < 2:
        return at_marker
    starts, ends = np.flatnonzero(np.diff(at_marker, prepend=False, append=False)).reshape(-1, 2).T
    speeds = np.hypot(*np.diff(positions[real], axis=0).T) / np.diff(real)
    usual = np.median(speeds[speeds > 0]) if speeds.any() else 0.0
    padded = np.pad(speeds, 3)
    allowance = np.where(ends - starts > 1, _JUMP_TO_RUN, _JUMP_TO_POINT)
    after = np.searchsorted(real, starts)
    jumps = np.zeros(len(starts), bool)
    # On each side: the nearest real sample, the run's edge, and the first of two steps beyond that sample.
    for neighbour, edge, beyond in ((after - 1, starts, after), (after, ends - 1, after + 3)):
        exists = (neighbour >= 0) & (neighbour < len(real))
        sample = real.take(neighbour, mode="clip")
        nearby = np.maximum(padded.take(beyond, mode="clip"), padded.take(beyond + 1, mode="clip"))
        approach = np.hypot(*(positions[sample] - marker).T) / np.abs(sample - edge)
        jumps |= exists & (approach > allowance * np.maximum(nearby, usual))
    if jumps.any() and np.all(positions[real] >= 0):  # In an image it is a corner, not a place to visit.
        return at_marker
    at_marker[at_marker] = np.repeat(jumps, ends - starts)
    return at_marker
