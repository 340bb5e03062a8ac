"""`dm.read_track`: a recorded track as times and positions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dynamatch.errors import InputError, finite_number
from dynamatch.storage import PathLike
from dynamatch.tables.header import Header, label, listing, shortened
from dynamatch.tables.table import HOW_TO_SPLIT, Table, read_table
from dynamatch.tables.times import FRAMES, unit_length
from dynamatch.tracking.files.clock import Clock, choose_clock, to_seconds
from dynamatch.tracking.files.gaps import absences, read_positions
from dynamatch.tracking.files.layout import (
    HOW_TO_CHOOSE,
    POSITION_ROLES,
    Columns,
    Layout,
    Roles,
    chosen_roles,
    is_position,
)
from dynamatch.tracking.files.named import named_layout, track_header
from dynamatch.tracking.files.selection import Selection, select_track
from dynamatch.tracking.files.unnamed import BOXES, is_tum, unnamed_layout

_TOLERATED_REPEATS = 0.02  # Motion capture repeats the odd stamp. More than this share is a second track.


@dataclass(frozen=True, eq=False)
class Track:
    """One target's path, and a sentence on how it was read.

    Attributes:
        times: Shape (samples,), in seconds, strictly rising.
        positions: Shape (samples, 2): x and y in the file's own unit, NaN where the target was not seen.
        description: Which format and columns were read, and how many rows were left out.
    """

    times: np.ndarray
    positions: np.ndarray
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
        fps: Frames per second, to turn frame or row numbers into times. It never overrides a time.
        id: The track to read from a file that holds several: an id, or a name such as a body part.
        columns: Names, or numbers from 1: "X,Y", "TIME,X,Y", or roles as in "frame=1,id=2,x=3,y=4".
            A sequence or a dict does as well.
        time_unit: The time column's unit: "s", "ms", "us", "ns", "min", "h", "d" or "frames".

    Returns:
        The target's times and positions.

    Raises:
        InputError: If the file is ambiguous, damaged or past a limit.
        OSError: If the file cannot be opened.
    """
    rate = None if fps is None else finite_number("fps", fps, least=1e-6, most=1e9)
    unit = None if time_unit is None else unit_length(time_unit)
    try:
        return _read(Path(path), rate, id, columns, unit)
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}.") from error


def _read(
    path: Path, fps: float | None, wanted: object, columns: Columns | None, unit: float | None
) -> Track:
    table = read_table(path)
    header = track_header(table)
    layout = _layout(table, header, columns)
    first = next(iter(layout.tracks.values()))
    clock = choose_clock(table, layout, first, header.names, fps, unit)
    chosen = select_track(table, layout, wanted, clock.stamps if clock else _unused_times(table, header, fps))
    if chosen.roles.get("time") != first.get("time"):
        clock = choose_clock(table, layout, chosen.roles, header.names, fps, unit)
    if clock is None:
        clock = Clock(np.full(len(table.cells), np.nan), FRAMES, None)
        clock.stamps[chosen.rows] = np.arange(len(chosen.rows))
    kept = _in_time_order(table, clock, chosen.rows)
    absent = absences(path, len(table.cells)) if layout.format == BOXES else {}
    positions, gaps = read_positions(table, chosen.roles, kept, absent)
    if np.count_nonzero(~np.isnan(positions[:, 0])) < 2:
        cause = f" (of its {len(kept):,} samples, {', '.join(gaps)})" if gaps else ""
        raise InputError(f"the track has fewer than two positions{cause}. Check --id and --columns")
    times, conversion = to_seconds(clock.stamps[kept], clock.unit, fps, layout)
    if not np.all(np.diff(times) > 0):
        raise InputError("its times are too close together to tell apart. Check --columns and --time-unit")
    source = "the row number" if clock.column is None else label(header.names, clock.column)
    clauses = [
        f"Read {f'track {shortened(chosen.name)!r} of ' if chosen.name else ''}{layout.format}: "
        f"{len(times):,} samples over {times[-1] - times[0]:.6g} s",
        _sources(chosen.roles, header.names),
        f"time from {source} {conversion}",
        f"missing: {', '.join(gaps) or 'none'}",
        *_left_out(chosen, len(kept)),
        *table.passed_over(),
    ]
    return Track(times, positions, "; ".join(clauses) + ".")


def _unused_times(table: Table, header: Header, fps: float | None) -> np.ndarray | None:
    """The times that the user turned off, since they still show where one target ends and the next starts."""
    if not np.any(np.diff(table.lines) > 1):
        return None
    try:
        layout = _layout(table, header, None)
        clock = choose_clock(table, layout, next(iter(layout.tracks.values())), header.names, fps, None)
    except InputError:  # That may be why they are turned off.
        return None
    return clock.stamps if clock else None


def _sources(roles: Roles, names: list[str]) -> str:
    sources = ", ".join(
        f"{role} from {label(names, roles[role])}" for role in POSITION_ROLES if role in roles
    )
    return sources if "x" in roles else f"the centre of the box with {sources}"


def _left_out(chosen: Selection, kept: int) -> list[str]:
    counts = {"a repeated or absent time": len(chosen.rows) - kept, "having no id": chosen.unclaimed}
    clauses = [f"rows left out for {cause}: {count:,}" for cause, count in counts.items() if count]
    return clauses + ([f"other tracks, for --id: {listing(chosen.others)}"] if chosen.others else [])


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
    if lists := [column for column in range(table.width) if table.holds_lists(column)]:
        raise InputError(
            f"{label(header.names, lists[0])} holds several numbers in each cell. {HOW_TO_SPLIT}, and name "
            "them x,y or left,top,right,bottom or left,top,width,height, whichever they are"
        )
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
                "If it is one target and the clock is too coarse, go by rows with --columns time=,frame= "
                "and --fps"
            )
    backwards = np.diff(np.argsort(first)) < 0
    if clock.unit != FRAMES and backwards.any() and not backwards.all():
        line = table.lines[rows[np.sort(first)[backwards.argmax() + 1]]]
        raise InputError(
            f"time runs backwards at line {line}. Sort the rows by time or, if the clock restarts there, "
            "put a blank line above it and choose a part with --id"
        )
    return rows[first]
