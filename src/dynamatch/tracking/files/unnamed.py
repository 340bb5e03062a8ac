"""The layout of a file without a header, told by what its columns must satisfy in each known format."""

import numpy as np

from dynamatch.tables.table import Table
from dynamatch.tracking.files.layout import Layout

BOXES = "boxes (OTB, LaSOT, UAV123)"
_BOX = {"left": 0, "top": 1, "width": 2, "height": 3}
_PEDESTRIANS = "ETH/UCY pedestrians"


def unnamed_layout(table: Table) -> Layout | None:
    """The one format that fits, or None if none or several do."""
    width = table.width
    if not 2 <= width <= 12 or not all(table.is_numeric(column) for column in range(min(width, 8))):
        return None
    columns = [table.numbers(column) for column in range(min(width, 8))]
    if width == 2:
        return Layout("a table", {"": {"x": 0, "y": 1}})
    if width == 3 and _ticks(columns[0]):
        return Layout("a table", {"": {"time": 0, "x": 1, "y": 2}})
    if width == 4:
        return _four_columns(*columns)
    if width == 8 and is_tum(table):
        return Layout("a TUM trajectory", {"": {"time": 0, "x": 1, "y": 2}}, time_unit="s")
    if width >= 6 and _whole(columns[0]) and _whole(columns[1]):
        if width == 8 and not columns[3].any() and not columns[6].any():  # The height and its rate.
            return Layout(_PEDESTRIANS, {"": {"frame": 0, "id": 1, "x": 2, "y": 4}}, annotation_rate=True)
        if _are_sizes(columns[4], columns[5]) and _counts_frames(columns[0], columns[1]):
            box = {role: column + 2 for role, column in _BOX.items()}
            return Layout("MOTChallenge boxes", {"": {"frame": 0, "id": 1, **box}})
    return None


def is_tum(table: Table) -> bool:
    """Whether the rows are a time in seconds, a position and a unit quaternion."""
    if table.width != 8 or not all(table.is_numeric(column) for column in range(8)):
        return False
    times = table.numbers(0)
    norms = np.linalg.norm([table.numbers(column) for column in range(4, 8)], axis=0)
    return _mostly(np.abs(norms - 1) < 0.01) and _mostly(np.diff(times) > 0) and not _whole(times)


def _four_columns(
    first: np.ndarray, second: np.ndarray, third: np.ndarray, fourth: np.ndarray
) -> Layout | None:
    """Boxes, or frame, id, x, y, or time, x, y, z. A box in steady motion can look like the others."""
    boxes = Layout(BOXES, {"": dict(_BOX)})
    sized = _are_sizes(third, fourth)
    if sized and all(len(np.unique(size[size > 0])) == 1 for size in (third, fourth)):
        return boxes
    if sized and first[0] > 1 and _ticks(first) and 1 < np.nanmedian(np.diff(first)) < 5:
        return boxes  # Too fast for frames or seconds, and too slow for milliseconds.
    if _whole(first) and _whole(second) and _counts_frames(first, second):
        in_pixels = sized and _whole(third) and _whole(fourth)
        if in_pixels and len(np.unique(first)) > 0.75 * len(first):
            return None
        return Layout(_PEDESTRIANS, {"": {"frame": 0, "id": 1, "x": 2, "y": 3}}, annotation_rate=True)
    if _ticks(first):
        return None if sized else Layout("a table", {"": {"time": 0, "x": 1, "y": 2}})
    return boxes if sized else None


def _mostly(holds: np.ndarray) -> bool:
    return bool(holds.sum() >= 0.9 * len(holds) > 0)


def _whole(values: np.ndarray) -> bool:
    return not np.any(values % 1 > 0)


def _are_sizes(widths: np.ndarray, heights: np.ndarray) -> bool:
    """Whether both are mostly positive, leaving aside the rows in which an absent box is all 0, -1 or NaN."""
    absent = np.isnan(widths + heights) | ((widths == heights) & np.isin(widths, (0, -1)))
    return _mostly(np.minimum(widths, heights)[~absent] > 0)


def _ticks(values: np.ndarray) -> bool:
    """Whether values rise as a clock does: all the time, and mostly by much the same step."""
    steps = np.diff(values[~np.isnan(values)])
    if not _mostly(steps > 0) or np.any(steps < 0):
        return False
    return bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.25) > 0.5)


def _counts_frames(frames: np.ndarray, ids: np.ndarray) -> bool:
    """Whether each id appears once a frame, mostly at one stride. An id of -1 marks bare detections."""
    if np.all(ids == -1):
        return True
    order = np.lexsort((frames, ids))
    steps = np.diff(frames[order])[np.diff(ids[order]) == 0]
    if 3 * len(steps) < len(frames) or np.mean(steps == 0) > 0.01:
        return False
    in_order = _mostly(np.diff(frames) >= 0) or _mostly((np.diff(frames) > 0) | (np.diff(ids) != 0))
    return bool(np.mean(steps == steps[steps > 0].min(initial=np.inf)) >= (0.5 if in_order else 0.95))
