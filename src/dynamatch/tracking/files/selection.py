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
    usual = 0 if len(parts) == 1 else parts.index(layout.usual) if layout.usual in parts else None
    text = None if wanted is None else str(wanted)
    chosen_id, chosen_part = _choose(text, ids, parts, usual)
    if chosen_id is None or chosen_part is None:
        raise InputError(_how_to_choose(text, codes, ids, parts, usual))
    several, part = len(ids) > 1, parts[chosen_part]
    names = [ids[chosen_id]] if several else []
    names += [part] if len(parts) > 1 and chosen_part != usual else []
    return Selection(
        name="/".join(names),
        roles=layout.tracks[part],
        rows=np.flatnonzero(codes == chosen_id) if several else np.arange(len(codes)),
        unclaimed=int(np.count_nonzero(codes < 0)) if several else 0,
        others=[each for each in parts if each != part] if chosen_part == usual else [],
    )


def _choose(
    text: str | None, ids: Sequence[str], parts: Sequence[str], usual: int | None
) -> tuple[int | None, int | None]:
    """The id and the part that `text` names. It may leave out one that goes without saying."""
    only = 0 if len(ids) < 2 else None
    if text is None:
        return only, usual
    readings = [(only, _match(text, parts)), (_match(text, ids), usual)]
    slashes = (index for index, letter in enumerate(text) if letter == "/")
    readings += [(_match(text[:slash], ids), _match(text[slash + 1 :], parts)) for slash in slashes]
    return next((each for each in readings if None not in each), (None, None))


def _how_to_choose(
    text: str | None, codes: np.ndarray, ids: Sequence[str], parts: Sequence[str], usual: int | None
) -> str:
    if len(ids) < 2 and len(parts) < 2:
        return f"it holds one track, which is not called {text!r}. Leave out --id"
    if len(ids) < 2:
        choices, example = f"{len(parts)} tracks: {listing(parts, most=60)}", parts[0]
    else:
        choices, example = _census(codes, ids), ids[int(np.bincount(codes[codes >= 0]).argmax())]
        if usual is None:
            choices = f"each of the parts {listing(parts)} for each of {choices}"
            example = f"{example}/{parts[0]}"
    fault = "" if text is None else f"has no track {text!r}. It "
    return f"it {fault}holds {choices}. Choose one with --id, as in --id {shortened(example)!r}"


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
