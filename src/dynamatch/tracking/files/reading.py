"""`dm.read_track`: a recorded track as times and positions."""

from dataclasses import dataclass

import numpy as np

from dynamatch.errors import InputError, finite_number
from dynamatch.storage import PathLike
from dynamatch.tracking.files.clock import FRAMES, Clock, choose_clock, to_seconds, unit_length
from dynamatch.tracking.files.gaps import read_positions
from dynamatch.tracking.files.layout import (
    HOW_TO_CHOOSE,
    POSITION_ROLES,
    Columns,
    Layout,
    Roles,
    chosen_roles,
    is_position,
    listing,
)
from dynamatch.tracking.files.named import Header, find_header, named_layout
from dynamatch.tracking.files.selection import select_track
from dynamatch.tracking.files.table import Table, read_table
from dynamatch.tracking.files.unnamed import is_tum, unnamed_layout

_TOLERATED_REPEATS = 0.02  # Motion capture repeats the odd stamp. More than this share is a second track.


@dataclass(frozen=True, eq=False)
class Track:
    """One target's path, and a sentence on how it was read."""

    times: np.ndarray  # (n,) float64 seconds, strictly rising
    positions: np.ndarray  # (n, 2) float64, NaN where the target was not seen
    description: str = ""


def read_track(
    path: PathLike,
    *,
    fps: float | None = None,
    id: str | int | None = None,
    columns: Columns | None = None,
    time_unit: str | None = None,
) -> Track:
    """Read one track from delimited text. Where the file is ambiguous, the error names the option.

    Args:
        path: MOTChallenge, OTB, LaSOT, UAV123, ETH/UCY, TUM, DeepLabCut, TrackNet, Tracker, or any table.
        fps: Turns frame numbers, row numbers, or times in no stated unit into seconds.
        id: The track to read from a file that holds several: an id, or a name such as a body part.
        columns: Names, or numbers from 1: "X,Y", "TIME,X,Y", or roles as in "frame=1,id=2,x=3,y=4".
            A sequence or a dict does as well.
        time_unit: The time column's unit: "s", "ms", "us", "ns", "min", "h" or "frames".
    """
    rate = None if fps is None else finite_number("fps", fps, least=1e-6, most=1e9)
    unit = None if time_unit is None else unit_length(time_unit)
    try:
        return _read(read_table(path), rate, id, columns, unit)
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}.") from error


def _read(
    table: Table, fps: float | None, wanted: object, columns: Columns | None, unit: float | None
) -> Track:
    header = find_header(table)
    layout = _layout(table, header, columns)
    name, roles, rows = select_track(table, layout, wanted)
    clock = choose_clock(table, layout, roles, header.names, fps, unit)
    if clock is None:
        clock = Clock(np.full(len(table.cells), np.nan), FRAMES, None)
        clock.stamps[rows] = np.arange(len(rows))
    kept = _in_time_order(table, clock, rows)
    positions, gaps = read_positions(table, roles, kept)
    if np.count_nonzero(~np.isnan(positions[:, 0])) < 2:
        cause = f" (of its {len(kept):,} samples, {', '.join(gaps)})" if gaps else ""
        raise InputError(f"the track has fewer than two positions{cause}. Check --id and --columns")
    times, conversion = to_seconds(clock.stamps[kept], clock.unit, fps, layout)
    if not np.all(np.diff(times) > 0):
        raise InputError("its times are too close together to tell apart. Check --columns and --time-unit")

    def label(column: int) -> str:
        return repr(header.names[column][:40]) if header.names[column] else f"column {column + 1}"

    sources = ", ".join(f"{role} from {label(roles[role])}" for role in POSITION_ROLES if role in roles)
    clauses = [
        f"Read {f'track {name[:60]!r} of ' if name else ''}{layout.format}: {len(times):,} samples "
        f"over {times[-1] - times[0]:.6g} s",
        sources if "x" in roles else f"the centre of the box with {sources}",
        f"time from {'the row number' if clock.column is None else label(clock.column)} {conversion}",
        f"missing: {', '.join(gaps) or 'none'}",
    ]
    if len(kept) < len(rows):
        clauses.append(f"rows left out for a repeated or absent time: {len(rows) - len(kept):,}")
    return Track(times, positions, "; ".join(clauses) + ".")


def _layout(table: Table, header: Header, columns: Columns | None) -> Layout:
    """What the file shows, overruled by what the user says."""
    if not any(header.names):
        layout = unnamed_layout(table) or Layout("a table", {"": {}})
    else:
        layout = named_layout(table, header)
        if layout.tracks.get("t", {}).get("time") == 0 and is_tum(table):
            layout = layout._replace(format="a TUM trajectory", time_unit="s")
    if columns is not None:
        layout = _overruled(layout, chosen_roles(columns, header.names), guessed=not any(header.names))
    if all(is_position(roles) for roles in layout.tracks.values()):
        return layout
    if any(header.names):
        fault = f"none of its columns ({listing(header.names)}) are named as x and y"
    else:
        fault = f"it has no header, and its {table.width} columns fit no one format"
    raise InputError(f"{fault}. {HOW_TO_CHOOSE}")


def _overruled(layout: Layout, chosen: dict[str, int | None], guessed: bool) -> Layout:
    given: Roles = {role: column for role, column in chosen.items() if column is not None}
    replaced = set(chosen) | ({"time", "frame"} if given.keys() & {"time", "frame"} else set())
    tracks = layout.tracks
    if given.keys() & set(POSITION_ROLES):
        replaced |= set(POSITION_ROLES)
        same = [roles for roles in tracks.values() if roles.get("x", -1) == given.get("x")]
        if not same and len(tracks) > 1:  # These would belong to another part.
            replaced |= {"likelihood", "confidence", "visible"}
        roles = (same or list(tracks.values()))[0]
        if guessed and any(roles[role] in given.values() for role in roles.keys() - replaced):
            roles, layout = {}, Layout("a table", {})  # The user contradicts the guess, so none of it stands.
        tracks = {"": roles}

    def merged(roles: Roles) -> Roles:
        free = roles.keys() - replaced
        return {role: roles[role] for role in free if roles[role] not in given.values()} | given

    return layout._replace(tracks={name: merged(roles) for name, roles in tracks.items()})


def _in_time_order(table: Table, clock: Clock, rows: np.ndarray) -> np.ndarray:
    """The rows that have a stamp of their own, earliest first."""
    rows = rows[~np.isnan(clock.stamps[rows])]
    stamps, first = np.unique(clock.stamps[rows], return_index=True)
    if len(rows) - len(stamps) > _TOLERATED_REPEATS * len(rows):
        distinct = rows[~table.cells.iloc[rows].duplicated().to_numpy()]
        repeats = np.setdiff1d(distinct, rows[first])
        if len(repeats) > _TOLERATED_REPEATS * len(rows):
            raise InputError(
                f"line {table.lines[repeats[0]]} and {len(repeats) - 1:,} more repeat an earlier time. If "
                "it holds several targets, name the column that tells them apart with --columns id=COLUMN. "
                "If its clock is too coarse, go by rows with --columns time=,frame= and --fps"
            )
    backwards = np.diff(np.argsort(first)) < 0
    if clock.unit != FRAMES and backwards.any() and not backwards.all():
        line = table.lines[rows[np.sort(first)[backwards.argmax() + 1]]]
        raise InputError(
            f"time runs backwards at line {line}. Sort the rows by time, split the file where its clock "
            "restarts, or go by rows with --columns time= and --fps"
        )
    return rows[first]
