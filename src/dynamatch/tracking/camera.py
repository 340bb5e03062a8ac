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
    """A camera's view and limits, all in one unit of length or angle, and in seconds.

    Args:
        view: The full width and height.
        speed: The limit per axis and second, one number or a pair.
        latency: A first guess at the time from a frame's capture until its command starts to act.
        acceleration: The limit per axis and second squared, one number or a pair. None is no limit.
        travel: ((x_min, x_max), (y_min, y_max)) for the centre of the view. A bound may be infinite.
        home: Where to wait for a first sighting, and with `lost="home"`. By default, where it started.
        wrap: A full turn, such as 360, if the pan is endless.
        moves: How the head takes commands: "position", "velocity" or "blocking". None serves the first two.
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
        if moves not in (None, "position", "velocity", "blocking"):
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
        if self.wrap and self.travel and self.travel[0][1] - self.travel[0][0] < self.wrap:
            raise InputError(
                f"wrap is for an endless pan, but travel stops it at {self.travel[0]}; leave one out"
            )
        bounded = zip(self.home, self.travel, strict=True) if self.home and self.travel else ()
        if any(not low <= place <= high for place, (low, high) in bounded):
            raise InputError(f"home {self.home} must lie within the travel {self.travel}")


def pixel_to_angle(pixel: ArrayLike, size: ArrayLike, field_of_view: ArrayLike, tilt: float = 0.0) -> Pair:
    """The pan and tilt that would centre a pixel of a pinhole camera's image, in degrees, right and up.

    Args:
        pixel: (column, row), from the top left corner of the image.
        size: The image's (width, height) in pixels.
        field_of_view: The full horizontal angle in degrees, for square pixels, or (horizontal, vertical).
        tilt: How far the head looks up now, in degrees. The steeper it is, the more pan a pixel takes.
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
