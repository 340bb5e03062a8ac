"""Picking one track from a file that holds several, side by side or row by row."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dynamatch.errors import InputError
from dynamatch.tracking.files.layout import Layout, Roles, listing
from dynamatch.tracking.files.table import Table


def select_track(table: Table, layout: Layout, wanted: object) -> tuple[str, Roles, np.ndarray]:
    """The chosen track's name, roles and row numbers. A file with both kinds of track takes "ID/PART"."""
    parts = list(layout.tracks)
    codes, ids = _ids(table, layout.tracks[parts[0]].get("id"))
    text = None if wanted is None else str(wanted)
    if len(ids) > 1 and len(parts) > 1:
        wanted_id, _, wanted_part = (text or "").partition("/")
        chosen_id, chosen_part = _match(wanted_id, ids), _match(wanted_part, parts)
        choices = f"each of the parts {listing(parts)} for each of {_census(codes, ids)}"
        example = f"{ids[0]}/{parts[0]}"
    elif len(ids) > 1:
        chosen_id, chosen_part = _match(text, ids), 0
        choices, example = _census(codes, ids), ids[np.bincount(codes[codes >= 0]).argmax()]
    else:
        only = len(parts) == 1 and (text is None or _match(text, ids) == 0)
        chosen_id, chosen_part = 0, 0 if only else _match(text, parts)
        if len(parts) == 1 and chosen_part is None:
            raise InputError(f"it holds one track, which is not called {text!r}. Leave out --id")
        choices, example = f"{len(parts)} tracks: {listing(parts, most=60)}", parts[0]
    if chosen_id is None or chosen_part is None:
        fault = "" if text is None else f"has no track {text!r}. It "
        raise InputError(f"it {fault}holds {choices}. Choose one with --id, as in --id {example[:60]!r}")
    names = [ids[chosen_id]] if len(ids) > 1 else []
    names += [parts[chosen_part]] if len(parts) > 1 else []
    rows = np.flatnonzero(codes == chosen_id) if len(ids) > 1 else np.arange(len(codes))
    return "/".join(names), layout.tracks[parts[chosen_part]], rows


def _ids(table: Table, column: int | None) -> tuple[np.ndarray, list[str]]:
    """Each row's index into the list of ids, or -1 if it has none."""
    if column is None:
        return np.full(len(table.cells), -1), []
    codes, values = pd.factorize(table.cells[column])
    merged, ids = pd.factorize(np.array([_spelling(value) or None for value in values.tolist()], object))
    return np.append(merged, -1)[codes], ids.tolist()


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
    longest = [
        f"{listing([ids[index][:40]])} ({counts[index]:,} rows)"
        for index in np.argsort(-counts, kind="stable")
    ]
    return f"{len(ids):,} tracks, longest first: {listing(longest)}"
