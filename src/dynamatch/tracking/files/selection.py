"""Picking one track from a file that holds several, side by side or row by row."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynamatch.errors import InputError
from dynamatch.tables.header import listing, shortened
from dynamatch.tables.table import Table
from dynamatch.tracking.files.layout import Layout, Roles


class Selection(NamedTuple):
    """One track. `unclaimed` counts the rows that have no id, and `others` the pairs passed over."""

    name: str
    roles: Roles
    rows: np.ndarray
    unclaimed: int
    others: list[str]


def select_track(table: Table, layout: Layout, wanted: object, stamps: np.ndarray | None) -> Selection:
    """The track that the user means. A file with both kinds of track takes "ID/PART".

    `stamps` are the rows' times, by which blocks of rows are told apart if no column does that.
    """
    parts = list(layout.tracks)
    codes, ids = _ids(table, layout.tracks[parts[0]].get("id"))
    if len(ids) < 2 and stamps is not None:
        codes, ids = _blocks(table, stamps) or (codes, ids)
    text = None if wanted is None else str(wanted)
    usual = 0 if len(parts) == 1 else parts.index(layout.usual) if layout.usual in parts else None
    chosen_id, chosen_part = _match(text, ids), usual
    if len(ids) < 2:
        if usual is None or (text is not None and chosen_id is None):
            chosen_part = _match(text, parts)
        if len(parts) == 1 and chosen_part is None:
            raise InputError(f"it holds one track, which is not called {text!r}. Leave out --id")
        if chosen_part is None and text and "/" in text and _match(text.rpartition("/")[0], ids) == 0:
            chosen_part = _match(text.rpartition("/")[2], parts)
        chosen_id, choices, example = 0, f"{len(parts)} tracks: {listing(parts, most=60)}", parts[0]
    else:
        choices, example = _census(codes, ids), ids[np.bincount(codes[codes >= 0]).argmax()]
        if usual is None:
            choices, example = (
                f"each of the parts {listing(parts)} for each of {choices}",
                f"{example}/{parts[0]}",
            )
        for slash in (index for index, letter in enumerate(text or "") if letter == "/"):
            if text and (chosen_id is None or chosen_part is None):
                chosen_id, chosen_part = _match(text[:slash], ids), _match(text[slash + 1 :], parts)
    if chosen_id is None or chosen_part is None:
        fault = "" if text is None else f"has no track {text!r}. It "
        raise InputError(
            f"it {fault}holds {choices}. Choose one with --id, as in --id {shortened(example)!r}"
        )
    names = [ids[chosen_id]] if len(ids) > 1 else []
    names += [parts[chosen_part]] if len(parts) > 1 and (text or chosen_part != usual) else []
    rows = np.flatnonzero(codes == chosen_id) if len(ids) > 1 else np.arange(len(codes))
    unclaimed = np.count_nonzero(codes < 0) if len(ids) > 1 else 0
    others = [part for part in parts if part != parts[chosen_part]] if chosen_part == usual else []
    return Selection("/".join(names), layout.tracks[parts[chosen_part]], rows, unclaimed, others)


def _ids(table: Table, column: int | None) -> tuple[np.ndarray, list[str]]:
    """Each row's index into the list of ids, or -1 if it has none."""
    if column is None:
        return np.full(len(table.cells), -1), []
    codes, values = pd.factorize(table.cells[column])
    merged, ids = pd.factorize(np.array([_spelling(value) or None for value in values.tolist()], object))
    return np.append(merged, -1)[codes], ids.tolist()


def _blocks(table: Table, stamps: np.ndarray) -> tuple[np.ndarray, list[str]] | None:
    """Tracks 1, 2 and so on, if the time starts again after blank or comment lines."""
    steps = np.diff(stamps)
    starts = (np.diff(table.lines) > 1) & (steps < 0)
    if not starts.any() or np.count_nonzero(steps > 0) <= np.count_nonzero(steps < 0):
        return None
    return np.append(0, np.cumsum(starts)), [str(number + 1) for number in range(starts.sum() + 1)]


def _spelling(value: object) -> str:
    """One spelling for 7, 7.0 and " 7"."""
    text = unicodedata.normalize("NFKC", str(value)).strip()
    whole, _, fraction = text.partition(".")
    return whole.lstrip("0") or "0" if whole.lstrip("-").isdecimal() and not fraction.strip("0") else text


def _match(wanted: str | None, names: Sequence[str]) -> int | None:
    if wanted is None:
        return None
    for spell in (_spelling, lambda name: "".join(filter(str.isalnum, _spelling(name).casefold()))):
        spelled = spell(wanted)
        matches = [index for index, name in enumerate(names) if spell(name) == spelled]
        if len(matches) == 1:
            return matches[0]
    return None


def _census(codes: np.ndarray, ids: Sequence[str]) -> str:
    counts = np.bincount(codes[codes >= 0])
    longest = [f"{ids[index]} ({counts[index]:,} rows)" for index in np.argsort(-counts, kind="stable")]
    return f"{len(ids):,} tracks, longest first: {listing(longest)}"
