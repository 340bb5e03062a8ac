"""Times as numbers: their units, and their usual step."""

import re
import unicodedata

import numpy as np

from dynamatch.errors import InputError

FRAMES = 0.0  # Stands for a unit whose length only a rate gives.
_SPELLINGS = {
    "s sec secs second seconds sek": 1.0,
    "ms msec millis millisecond milliseconds": 1e-3,
    "us \N{GREEK SMALL LETTER MU}s usec micros microsecond microseconds": 1e-6,
    "ns nsec nanos nanosecond nanoseconds": 1e-9,
    "min mins minute minutes": 60.0,
    "h hr hrs hour hours": 3600.0,
    "d day days": 86400.0,
    "frame frames": FRAMES,
}
UNITS = {spelling: seconds for spellings, seconds in _SPELLINGS.items() for spelling in spellings.split()}
_UNIX_SECONDS = (9e8, 4e9)  # The years 1998 to 2096.
_SHORTEST_STEP = 1e-4


def unit_length(time_unit: object) -> float:
    """The length in seconds of the unit that a user names."""
    spelling = unicodedata.normalize("NFKC", str(time_unit)).strip().lower()
    if spelling not in UNITS:
        raise InputError(f"--time-unit must be s, ms, us, ns, min, h, d or frames, got {time_unit!r}")
    return UNITS[spelling]


def unit_name(length: float) -> str:
    """The short name of a unit."""
    return next((spelling for spelling, each in UNITS.items() if each == length), f"units of {length:g} s")


def stated_unit(name: str) -> float | None:
    """The unit that ends a name such as "time (ms)", "t_ms", "timeMs", "t/s" or "time (1/100 s)"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name[-100:])).lower()
    if scaled := re.search(r"[(\[] *(1/)?(\d*\.?\d*[1-9]0*) *([^\W\d]+) *[)\]]$", spaced):
        unit = UNITS.get(scaled[3])
        return unit and unit * float(scaled[2]) ** (-1 if scaled[1] else 1)
    words = re.findall(r"(?:[^\W_]|\\)+", spaced)
    last = re.sub(r"^time(stamp)?(?=[mun]s$|sec)", "", words[-1]) if words else ""
    return UNITS.get(last)


def unix_unit(stamp: float, step: float) -> float | None:
    """The unit of Unix time, told by its size, or None if `stamp` is no such time."""
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if _UNIX_SECONDS[0] < stamp * unit < _UNIX_SECONDS[1] and step * unit > _SHORTEST_STEP:
            return unit
    return None


def usual_step(stamps: np.ndarray) -> float:
    """The step between neighbouring stamps, which must rise, even if most are followed by a gap."""
    steps = np.diff(stamps)
    return float(np.median(steps[steps <= 1.5 * np.quantile(steps, 0.25, method="lower")]))
