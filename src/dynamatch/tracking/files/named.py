"""The layout of a file with a header: DeepLabCut, TrackNet, Tracker, and any table that names x and y."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynamatch.errors import InputError
from dynamatch.tracking.files.clock import UNITS
from dynamatch.tracking.files.layout import Layout, Roles
from dynamatch.tracking.files.table import Row, Table

_UNIT = "|".join(UNITS)
# Each role's names, best first, as `_words` spells them.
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
    r"(.* )?([vadqw]|vel|velocity|speed|acc|accel|acceleration|orientation|rot|rotation|angular|gyro"
    r"|twist|std|err|error|size)( .*)?"
)
_CENTRES = [r"", r"c|cent(er|re|roid)", r"(.* )?(pos|position|translation)|t|p|coord(inate)?|pixel|px"]
_CORNERS = [("min", "max"), ("left", "right"), ("tl", "br"), ("1", "2")]


class Header(NamedTuple):
    """Each column's name, with any unit from the row below in brackets, and the rows above the names."""

    names: list[str]
    above: list[Row]


class _Pair(NamedTuple):
    key: str
    x: int
    y: int


def find_header(table: Table) -> Header:
    """The last heading that names x and y, else the first that names most columns, else blank names."""
    columns, width = table.cells.shape[1], table.width
    rows = [_rejoined(row, columns) for row in table.headings]
    if table.delimiter != " ":  # With spaces, surplus words could belong to any column.
        rows = [row[:columns] for row in rows]
    fitting = [index for index, row in enumerate(rows) if width <= len(row) <= columns]
    paired = [index for index in fitting if _pairs(rows[index])]
    if not paired and rows and len(rows[-1]) < width and _pairs(rows[-1]):
        raise InputError(
            f"its header names {len(rows[-1])} columns, but its rows have {width} cells. Name every "
            "column, or export it with another delimiter if its numbers have decimal commas"
        )
    full = [index for index in fitting if 2 * sum(map(bool, rows[index])) > width]
    if not paired and not full:
        return Header([""] * columns, [])
    index = paired[-1] if paired else full[0]
    *above, names = (_padded(row, columns) for row in rows[: index + 1])
    if len(rows) - 1 > index and len(rows[-1]) <= columns:
        units = [unit.strip("()[]") for unit in _padded(rows[-1], columns)]
        names = [f"{name} ({unit})" if unit else name for name, unit in zip(names, units, strict=True)]
    return Header(names, above)


def named_layout(table: Table, header: Header) -> Layout:
    """The roles that the names give. Without a position among them, the one track has the other roles."""
    words = [_words(name) for name in header.names]
    shared = _shared_roles(table, words)
    pairs = [
        pair for pair in _pairs(header.names) if not _NOT_POSITION.fullmatch(pair.key) or _is_label(pair)
    ]
    centres = next(filter(None, ([p for p in pairs if re.fullmatch(key, p.key)] for key in _CENTRES)), [])
    box = _box(table, pairs, centres, shared)
    shared = {role: column for role, column in shared.items() if role not in ("width", "height")}
    if box or not pairs:
        return Layout("a table of boxes" if box else "a table", {"": shared | box})
    pairs = centres or pairs
    is_deeplabcut = words[0] == "coords" and pairs[0].x > 0
    if is_deeplabcut:  # Labelled data has three index columns, of which the last is the image.
        shared["frame"] = pairs[0].x - 1
    tracks: dict[str, Roles] = {}
    for pair, label in zip(pairs, _labels(header, pairs), strict=True):
        roles = shared | _own_roles(words, pair, shared, alone=len(pairs) == 1)
        tracks[f"{label} {len(tracks) + 1}".strip() if label in tracks else label] = roles
    return Layout("DeepLabCut output" if is_deeplabcut else "a table", tracks)


def _words(name: str) -> str:
    """A name as lower-case words, without any unit in brackets: "trackID [-]" is "track id"."""
    name = re.split(r"[(\[]", unicodedata.normalize("NFKC", name[:100]))[0]
    name = re.sub(rf"\s*/\s*({_UNIT}|[cm]?m|px)$", "", name)
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _rejoined(row: Row, columns: int) -> Row:
    """Undo the two ways in which a header is split differently from its rows."""
    if len(row) == 1:
        row = row[0].replace(",", " ").split()  # A comment that lists the names in its own way.
        return row if len(row) == columns and _pairs(row) else [" ".join(row)]
    if len(row) > columns:  # "t (s) x (m)", split at spaces.
        return re.sub(r"\n(?=[(\[])", " ", "\n".join(cell.rstrip(",") for cell in row)).split("\n")
    return row


def _padded(row: Row, columns: int) -> Row:
    return (row + [""] * columns)[:columns]


def _pairs(names: Sequence[str]) -> list[_Pair]:
    """The columns whose names differ only in an x and a y, keyed by the rest of the name."""
    following: dict[str, int] = {}
    words = [_words(name) for name in names]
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


def _is_label(pair: _Pair) -> bool:
    """Whether a key that could mean acceleration ends a longer name, as in "mass A"."""
    return pair.key.endswith((" a", " d"))


def _shared_roles(table: Table, words: Sequence[str]) -> Roles:
    roles: Roles = {}
    for role, patterns in _VOCABULARY.items():
        found = (column for each in patterns for column, word in enumerate(words) if re.fullmatch(each, word))
        column = next((each for each in found if _can_be(role, table, each)), None)
        if column is not None:
            roles[role] = column
    return roles


def _can_be(role: str, table: Table, column: int) -> bool:
    values = table.cells[column].dropna()
    if role == "id":  # A column that differs in every row only counts the rows.
        return values.nunique() < len(values)
    return len(values) > 0


def _box(table: Table, pairs: Sequence[_Pair], centres: Sequence[_Pair], shared: Roles) -> Roles:
    """The roles of a box, if the names describe one. Beside a size, a bare x and y are its corner."""
    by_key = {re.sub(r"^(bb|bbox|box)\b ?", "", pair.key): pair for pair in reversed(pairs)}
    if len(centres) > 1 or (centres and centres[0].key):
        return {}
    if {"width", "height"} <= shared.keys():
        for key in [*(first for first, _ in _CORNERS), ""]:
            if key in by_key:
                size = {"width": shared["width"], "height": shared["height"]}
                return {"left": by_key[key].x, "top": by_key[key].y, **size}
    for first, second in _CORNERS:
        if first in by_key and second in by_key and not centres and "3" not in by_key:
            near, far = by_key[first], by_key[second]
            crossed = [table.numbers(a) > table.numbers(b) for a, b in ((near.x, far.x), (near.y, far.y))]
            if not np.any(crossed):
                return {"left": near.x, "top": near.y, "right": far.x, "bottom": far.y}
    return {}


def _labels(header: Header, pairs: Sequence[_Pair]) -> list[str]:
    """What to call each pair: its key, or else the group names above it, which may span several columns."""
    if any(pair.key for pair in pairs) and len({pair.key for pair in pairs}) == len(pairs):
        return [pair.key for pair in pairs]
    levels = []
    for row in header.above[-3:]:
        latest = np.maximum.accumulate([column if cell else 0 for column, cell in enumerate(row)])
        levels.append([row[latest[pair.x]] for pair in pairs])
    levels = [level for level in levels[:-1] if len(set(level)) > 1] + levels[-1:]
    if not levels or (len(pairs) > 1 and len(set(zip(*levels, strict=True))) == 1):
        return [str(number + 1) if len(pairs) > 1 else "" for number in range(len(pairs))]
    return ["/".join(parts) for parts in zip(*levels, strict=True)]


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
