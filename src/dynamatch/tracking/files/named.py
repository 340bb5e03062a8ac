"""The layout of a file with a header: DeepLabCut, TrackNet, Tracker, and any table that names x and y."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynamatch.tables.header import Header, find_header, plain_words
from dynamatch.tables.table import Table
from dynamatch.tables.times import UNITS
from dynamatch.tracking.files.layout import Layout, Roles

_UNIT = "|".join(UNITS)
# Each role's names, best first, as `plain_words` spells them.
_VOCABULARY = {
    "time": [
        rf"(t|time|time ?stamps?)( in)? ?({_UNIT})?",
        rf"(.* )?(times?|time ?stamps?|stamp|ts|elapsed|date ?time)( in)?( ({_UNIT}))?",
        r"zeit|temps|tiempo|tempo",
        r"position t|seconds?|secs?|millis|milliseconds|micros|microseconds|ms",
    ],
    "frame": [
        r"(frames?|image|img) ?(id|idx|index|no|nr|num|number|count)?",
        r"(video )?frame #|video frame|slice|file ?name|image name",
    ],
    "id": [
        r"(track|tracker|tracking|trajectory) ?(id|no|n|number)?",
        r"(object|obj|target|ped|pedestrian|person|player|agent|animal|marker|vehicle) ?id",
        r"id|identity|particle|individuals?|player|object|target|agent|animal|marker|body ?parts?",
        r"name|label",
    ],
    "width": [r"((bb|bbox|box) )?(w|width)"],
    "height": [r"((bb|bbox|box) )?(h|height)"],
    "likelihood": [r"likelihood"],
    "confidence": [r"conf|confidence|score|prob|probability"],
    "visible": [r"visibility|visible|vis|ball|detected|found|valid"],
    "lost": [r"lost|absent|outside|missing"],
}
_SYNONYMS = [("left", "top"), ("right", "bottom"), ("u", "v"), ("pan", "tilt"), ("azimuth", "elevation")]
# What is left of a name once its x is taken out tells a position from a velocity or a box's corner.
_NOT_POSITION = re.compile(
    r"(.* )?(vel|velocity|speed|acc|accel|acceleration|orientation|rot|rotation|angular|gyro"
    r"|twist|std|err|error|size)( .*)?"
)
_DERIVED = re.compile(r"\b[vadqw]\b")  # As in vx or a_x, but a marker may be called A too.
_CENTRES = [r"", r"c|cent(er|re|roid)", r"(.* )?(pos|position|translation)|t|p( .*)?|coord(inate)?|pixel|px"]
_FAULTY_BOXES = 0.1  # The share that may be inside out. With x1 and x2, any such row means two points.
_CORNERS = [("min", "max"), ("left", "right"), ("tl", "br"), ("1", "2")]


class _Pair(NamedTuple):
    key: str
    x: int
    y: int


def track_header(table: Table) -> Header:
    """The names of the columns, preferring a heading that names x and y."""
    return find_header(table, _pairs)


def named_layout(table: Table, header: Header) -> Layout:
    """The roles that the names give. Without a position among them, the one track has the other roles."""
    words = [plain_words(name) for name in header.names]
    found = _columns_by_role(table, words)
    shared = {role: columns[0] for role, columns in found.items() if role not in ("width", "height")}
    pairs = _positions(_pairs(header.names) or _spanned_pairs(table, header.names), words)
    centres = _centres(pairs)
    if boxes := _boxes(table, pairs, centres, found):
        if len(boxes) > 1:  # The first box's score says nothing about the others.
            shared = {role: column for role, column in shared.items() if role in ("time", "frame", "id")}
            boxes = [box | _own_scores(found, index, len(boxes)) for index, box in enumerate(boxes)]
        corners = [_Pair("", box["left"], box["top"]) for box in boxes]
        return Layout("a table of boxes", _tracks(_labels(header, corners), [shared | box for box in boxes]))
    if not pairs:
        return Layout("a table", {"": shared})
    is_deeplabcut = words[0] == "coords" and pairs[0].x > 0
    if is_deeplabcut:  # Labelled data has three index columns, of which the last is the image.
        shared["frame"] = pairs[0].x - 1
    pairs = centres if len(centres) > 1 and len({pair.key for pair in centres}) == 1 else pairs
    roles = [shared | _own_roles(words, pair, shared, alone=len(pairs) == 1) for pair in pairs]
    tracks = _tracks(_labels(header, pairs), roles)
    usual = list(tracks)[pairs.index(centres[0])] if len(centres) == 1 else None
    return Layout("DeepLabCut output" if is_deeplabcut else "a table", tracks, usual=usual)


def _tracks(labels: Sequence[str], roles: Sequence[Roles]) -> dict[str, Roles]:
    tracks: dict[str, Roles] = {}
    for label, each in zip(labels, roles, strict=True):
        tracks[f"{label} {len(tracks) + 1}".strip() if label in tracks else label] = each
    return tracks


def _pairs(names: Sequence[str]) -> list[_Pair]:
    """The columns whose names differ only in an x and a y, keyed by the rest of the name."""
    following: dict[str, int] = {}
    words = [plain_words(name) for name in names]
    anywhere = {word: column for column, word in enumerate(words)}
    pairs = []
    for column, word in reversed(list(enumerate(words))):
        following[word] = column
        partners = [
            (f"{word[: x.start()]} {word[x.end() :]}", f"{word[: x.start()]}y{word[x.end() :]}")
            for x in re.finditer(r"\bx|x\b", word)
        ]
        last = word.rpartition(" ")[2]
        partners += [(last, word.removesuffix(last) + second) for first, second in _SYNONYMS if last == first]
        for key, partner in partners:
            if partner in anywhere:
                pairs.append(_Pair(" ".join(key.split()), column, following.get(partner, anywhere[partner])))
                break
    return pairs[::-1]


def _spanned_pairs(table: Table, names: Sequence[str]) -> list[_Pair]:
    """Names that each stand over two columns of numbers, as a player's does over x and y."""
    filled = [bool(name) for name in names[: table.width]] + [True]
    return [
        _Pair(names[column], column, column + 1)
        for column in range(table.width - 1)
        if filled[column : column + 3] == [True, False, True]
        and table.is_numeric(column)
        and table.is_numeric(column + 1)
    ]


def _positions(pairs: Sequence[_Pair], words: Sequence[str]) -> list[_Pair]:
    """The pairs that may be positions. A letter marks a rate only if the position is there too."""
    pairs = [pair for pair in pairs if not _NOT_POSITION.fullmatch(pair.key)]
    plain = [pair for pair in pairs if not _DERIVED.search(pair.key)]
    keys = {pair.key for pair in plain} | ({""} if _centres(plain) and not _lettered(pairs) else set())

    def is_rate(pair: _Pair) -> bool:
        stem = " ".join(_DERIVED.sub("", pair.key).split())
        if stem == pair.key:
            return False
        if not plain:
            return len(words[pair.x]) == 2 or pair.key == "v"
        return stem in keys

    return [pair for pair in pairs if not is_rate(pair)]


def _lettered(pairs: Sequence[_Pair]) -> bool:
    """Whether the pairs are markers that go by letters, among which C is no centre."""
    return {"a", "b"} <= {pair.key for pair in pairs}


def _centres(pairs: Sequence[_Pair]) -> list[_Pair]:
    """The pairs whose names say most plainly that they are the position."""
    plain = [pair for pair in pairs if len(pair.key) != 1 or not _lettered(pairs)]
    return next(filter(None, ([p for p in plain if re.fullmatch(key, p.key)] for key in _CENTRES)), [])


def _columns_by_role(table: Table, words: Sequence[str]) -> dict[str, list[int]]:
    """For each role, the columns that have its best name."""
    roles = {}
    for role, patterns in _VOCABULARY.items():
        for pattern in patterns:
            named = (column for column, word in enumerate(words) if re.fullmatch(pattern, word))
            if columns := [column for column in named if _can_be(role, table, column)]:
                roles[role] = columns
                break
    return roles


def _can_be(role: str, table: Table, column: int) -> bool:
    values = table.cells[column].dropna()
    if role == "id":  # A column that differs in every row only counts the rows.
        return values.nunique() < len(values)
    return len(values) > 0


def _boxes(
    table: Table, pairs: Sequence[_Pair], centres: Sequence[_Pair], found: dict[str, list[int]]
) -> list[Roles]:
    """The roles of each box that the names describe. Beside a size, a bare x and y are its corner."""
    by_key: dict[str, list[_Pair]] = {}
    for pair in pairs:
        by_key.setdefault(re.sub(r"^(bb|bbox|box)\b ?", "", pair.key), []).append(pair)
    if len(centres) > 1 or (centres and centres[0].key):
        return []
    for key in [*(first for first, _ in _CORNERS), ""]:
        if key in by_key and {"width", "height"} <= found.keys():
            return [
                {"left": pair.x, "top": pair.y, "width": width, "height": height}
                for pair, width, height in zip(by_key[key], found["width"], found["height"], strict=False)
            ]
    for first, second in _CORNERS:
        if first in by_key and second in by_key and not centres and "3" not in by_key:
            near, far = by_key[first][0], by_key[second][0]
            crossed = [table.numbers(a) > table.numbers(b) for a, b in ((near.x, far.x), (near.y, far.y))]
            if np.mean(np.any(crossed, axis=0)) <= (0 if first == "1" else _FAULTY_BOXES):
                return [
                    {"left": near.x, "top": near.y, "right": far.x, "bottom": far.y}
                    for near, far in zip(by_key[first], by_key[second], strict=False)
                ]
    return []


def _own_scores(found: dict[str, list[int]], index: int, count: int) -> Roles:
    """The scores and flags of one of `count` boxes, where every box has them."""
    own = ("likelihood", "confidence", "visible", "lost")
    return {role: found[role][index] for role in own if len(found.get(role, ())) == count}


def _labels(header: Header, pairs: Sequence[_Pair]) -> list[str]:
    """What to call each pair: its key, or else the group names above it, which may span several columns."""
    if any(pair.key for pair in pairs) and len({pair.key for pair in pairs}) == len(pairs):
        return [_as_written(pair.key, header.names[pair.x]) or "x,y" for pair in pairs]
    levels = []
    for row in header.above[-3:]:
        latest = np.maximum.accumulate([column if cell else 0 for column, cell in enumerate(row)])
        levels.append([row[latest[pair.x]] for pair in pairs])
    levels = [level for level in levels[:-1] if len(set(level)) > 1] + levels[-1:]
    if not levels or (len(pairs) > 1 and len(set(zip(*levels, strict=True))) == 1):
        return [str(number + 1) if len(pairs) > 1 else "" for number in range(len(pairs))]
    return ["/".join(parts) for parts in zip(*levels, strict=True)]


def _as_written(key: str, name: str) -> str:
    """A key in the case and with the punctuation that it has in a column's name."""
    found = re.search(r"[\W_]*".join(map(re.escape, key.split())), name[:100], re.IGNORECASE)
    return found[0] if found else key


def _own_roles(words: Sequence[str], pair: _Pair, shared: Roles, alone: bool) -> Roles:
    """The columns that belong to one pair: those just after it, and a clock of its own just before it."""
    roles = {"x": pair.x, "y": pair.y}
    for column in range(min(pair.y + 2, len(words) - 1), pair.y, -1):
        word = " ".join(each for each in words[column].split() if each not in pair.key.split())
        for role in ("likelihood", "confidence", "visible"):
            if re.fullmatch(_VOCABULARY[role][0], word):
                roles[role] = column
    if not alone and pair.x and "time" in shared and words[pair.x - 1] == words[shared["time"]]:
        roles["time"] = pair.x - 1
    return roles
