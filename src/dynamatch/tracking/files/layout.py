"""Which columns hold what, and the user's way of saying so."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from dynamatch.errors import InputError
from dynamatch.tables.header import find_column

Columns = str | Sequence[str | int] | Mapping[str, str | int | None]
Roles = dict[str, int]

POSITION_ROLES = ("x", "y", "left", "top", "width", "height", "right", "bottom")
ROLES = (*POSITION_ROLES, "time", "frame", "id", "likelihood", "confidence", "visible", "lost")
HOW_TO_CHOOSE = (
    "Choose them with --columns, by name or by number from 1: X,Y or TIME,X,Y, or by role, as in "
    "frame=1,id=2,x=3,y=4 or left=1,top=2,width=3,height=4"
)


class Layout(NamedTuple):
    """A file's format, and the column of each role for each of the tracks that stand side by side in it."""

    format: str
    tracks: dict[str, Roles]
    time_unit: str | None = None  # Where the format fixes it.
    annotation_rate: bool = False  # Whether the format's frame rate is often quoted per labelled frame.
    usual: str | None = None  # The track that is plainly the position, if the others are not.


def chosen_roles(columns: Columns, names: Sequence[str]) -> dict[str, int | None]:
    """The column that the user gives each role, or None for a role that they turn off."""
    if not isinstance(columns, Mapping):
        columns = _by_role(columns.split(",") if isinstance(columns, str) else columns)
    for role in columns:
        if role not in ROLES:
            raise InputError(f"--columns has no role {role!r}. The roles are {', '.join(ROLES)}")
    roles = {
        role: None if column is None or not str(column).strip() else find_column(column, names, "--columns")
        for role, column in columns.items()
    }
    used = [column for column in roles.values() if column is not None]
    if len(set(used)) < len(used):
        raise InputError("--columns names one column twice. Give each role a column of its own")
    if roles.keys() & set(POSITION_ROLES) and not is_position(
        each for each in roles if roles[each] is not None
    ):
        raise InputError("--columns needs x and y, or left and top with width and height or right and bottom")
    return roles


def is_position(roles: Iterable[str]) -> bool:
    """Whether the roles give exactly one point or one box."""
    shapes = [{"x", "y"}, {"left", "top", "width", "height"}, {"left", "top", "right", "bottom"}]
    return set(roles) & set(POSITION_ROLES) in shapes


def _by_role(entries: object) -> dict[str, str | int | None]:
    if isinstance(entries, Sequence):
        pairs = [str(entry).partition("=") for entry in entries]
        if pairs and all(equals for _, equals, _ in pairs):
            return {role.strip().lower(): column for role, _, column in pairs}
        if len(entries) in (2, 3):
            return dict(zip(("time", "x", "y")[-len(entries) :], entries, strict=True))
    raise InputError(f"{entries!r} is not a choice of columns. {HOW_TO_CHOOSE}")
