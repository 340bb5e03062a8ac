"""What the tracker needs to know about the hardware."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamatch.errors import InputError, finite_number, positive_number

Pair = tuple[float, float]

LARGEST = 1e30  # For any length or time, so that their squares and products stay finite.


@dataclass(frozen=True, init=False)
class Camera:
    """A camera's view and limits.

    Lengths share one unit and direction, whichever you like, such as degrees right and up, or pixels.
    The arguments are also read-only attributes, in which one number has become a pair.

    Args:
        view: The full (width, height) of the picture, or one number for both.
        speed: The limit on each axis, in units per second: one number or a pair.
        latency: A first guess at the seconds from a frame's capture until its command starts to act, at most
            500 frames. The tracker learns the true value. A good guess spares an overshoot at the start.
        acceleration: The limit on each axis, in units per second squared: one number or a pair. None is no
            limit.
        travel: The end stops, `((x_min, x_max), (y_min, y_max))`, for the centre of the view. A bound may be
            infinite. None is no limit.
        home: The (x, y) at which to wait for a first sighting, and after a loss with `lost="home"`. By
            default, where the camera started.
        wrap: A full turn, such as 360, for a pan whose readings wrap round. The pan is then endless, and
            commands run from -180 to 180, or over a `travel` of just one turn, such as 0 to 360. A wider
            `travel` is a limit: commands keep within it and do not wrap.
        moves: How the head takes commands. "position": it goes where it is sent. "velocity": it keeps each
            velocity until the next, or until an end stop. "blocking": it makes one relative move at a time,
            and is blind meanwhile. None serves the first two, so long as no frames are skipped.

    Raises:
        InputError: If a value is impossible, or two of them conflict.
    """

    view: Pair
    speed: Pair
    latency: float
    acceleration: Pair | None
    travel: tuple[Pair, Pair] | None
    home: Pair | None
    wrap: float | None
    moves: str | None

    def __init__(
        self,
        view: ArrayLike,
        speed: ArrayLike,
        latency: float = 0.0,
        acceleration: ArrayLike | None = None,
        travel: ArrayLike | None = None,
        home: ArrayLike | None = None,
        *,
        wrap: float | None = None,
        moves: str | None = None,
    ) -> None:
        if not isinstance(moves, str | None) or moves not in (None, "position", "velocity", "blocking"):
            raise InputError(f'moves must be "position", "velocity" or "blocking", got {moves!r}')
        vars(self).update(
            view=per_axis("view", view),
            speed=per_axis("speed", speed),
            latency=finite_number("latency", latency, least=0.0),
            acceleration=None if acceleration is None else per_axis("acceleration", acceleration),
            travel=None if travel is None else _travel(travel),
            home=None if home is None else point("home", home),
            wrap=None if wrap is None else finite_number("wrap", wrap, 1 / LARGEST, LARGEST),
            moves=moves,
        )
        if self.wrap and self.travel and not endless_pan(self) and np.ptp(self.travel[0]) < self.wrap:
            raise InputError(
                f"wrap is for an endless pan, but travel stops it at {self.travel[0]}; leave one out"
            )
        bounded = zip(self.home, self.travel, strict=True) if self.home and self.travel else ()
        if any(not low <= place <= high for place, (low, high) in bounded):
            raise InputError(f"home {self.home} must lie within the travel {self.travel}")


def endless_pan(camera: Camera) -> Pair | None:
    """The turn within which commands are given, if the pan has no end."""
    if not camera.wrap:
        return None
    low, high = camera.travel[0] if camera.travel else (-math.inf, math.inf)
    if low == -math.inf and high == math.inf:
        return -camera.wrap / 2, camera.wrap / 2
    return (low, high) if math.isclose(high - low, camera.wrap) else None


def pixel_to_angle(pixel: ArrayLike, size: ArrayLike, field_of_view: ArrayLike, tilt: float = 0.0) -> Pair:
    """The pan and tilt that would centre a pixel of a pinhole camera's image, in degrees, right and up.

    Args:
        pixel: (column, row), from the top left corner of the image.
        size: The image's (width, height) in pixels.
        field_of_view: The full horizontal angle in degrees, for square pixels, or (horizontal, vertical).
        tilt: How far the head looks up now, in degrees. The steeper it is, the more pan a pixel takes.

    Returns:
        (pan, tilt) in degrees from the centre of the view, as `Tracker.step` takes its `offset`.

    Raises:
        InputError: If a value is not finite, or the field of view is not under 180 degrees.
    """
    (column, row), (width, height) = point("pixel", pixel), per_axis("size", size)
    angles = per_axis("field_of_view", field_of_view)
    if max(angles) >= 180:
        raise InputError(f"field_of_view must be under 180 degrees, got {field_of_view!r}")
    across, down = (math.tan(math.radians(angle) / 2) for angle in angles)
    if np.ndim(field_of_view) == 0:
        down *= height / width
    right, up = (2 * column / width - 1) * across, (1 - 2 * row / height) * down
    pitch = math.radians(finite_number("tilt", tilt, -90.0, 90.0))
    forward, height = math.cos(pitch) - up * math.sin(pitch), math.sin(pitch) + up * math.cos(pitch)
    elevation = math.atan2(height, math.hypot(forward, right))
    return math.degrees(math.atan2(right, forward)), math.degrees(elevation - pitch)


def point(name: str, value: Any) -> Pair:
    """Return `value` as a finite (x, y)."""
    try:
        x, y = value.tolist() if isinstance(value, np.ndarray) else value
        if -LARGEST < x < LARGEST and -LARGEST < y < LARGEST:
            return float(x), float(y)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be two finite numbers, (x, y), or None if it is unknown; got {value!r}")


def per_axis(name: str, value: Any) -> Pair:
    """Return one positive number, or two, as a pair."""
    pair = tuple(value) if np.iterable(value) and not isinstance(value, str) else (value, value)
    if len(pair) != 2:
        raise InputError(f"{name} must be one number or two, (x, y); got {value!r}")
    x, y = (finite_number(name, positive_number(name, each), 1 / LARGEST, LARGEST) for each in pair)
    return x, y


def _travel(value: Any) -> tuple[Pair, Pair]:
    try:
        (left, right), (bottom, top) = np.asarray(value, float).tolist()
        if all(
            low <= high and low < LARGEST and high > -LARGEST for low, high in ((left, right), (bottom, top))
        ):
            return (float(left), float(right)), (float(bottom), float(top))
    except (TypeError, ValueError):
        pass
    raise InputError(f"travel must be ((x_min, x_max), (y_min, y_max)), with min <= max; got {value!r}")
