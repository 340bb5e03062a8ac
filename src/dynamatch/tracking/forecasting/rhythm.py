"""A few harmonics of one frequency, for one axis, followed by an extended Kalman filter.

It is a function of time alone, so it locks on from scattered sightings, averages noise over many
cycles, and carries on through a long occlusion. A periodogram finds the frequency to start from.
"""

import math

import numpy as np

from dynamatch.jit import inlined, routine

_HARMONICS = 3
_PHASE, _FREQUENCY, _MEAN, _WAVES = 0, 1, 2, 3  # Then the cosine's and sine's weights, per harmonic.
_SIZE = _WAVES + 2 * _HARMONICS
_PICKS = 48  # Sightings in a periodogram.
_FEWEST_PICKS = 12
_FEWEST_CYCLES = 1.25  # Any smooth arc looks like part of one cycle.
_MOST_FREQUENCIES = 512
_MAY_BE_ALIAS = 1.2  # Radians per frame. So fast a rhythm gives way to a slower one that fits.

RHYTHM = np.dtype(
    [
        ("locked", np.int64),
        ("time", np.float64),
        ("noise", np.float64),
        ("state", np.float64, (_SIZE,)),
        ("covariance", np.float64, (_SIZE, _SIZE)),
        ("slopes", np.float64, (_SIZE,)),
        ("gains", np.float64, (_SIZE,)),
    ]
)
PERIODOGRAM = np.dtype(
    [
        ("count", np.int64),
        ("times", np.float64, (_PICKS,)),
        ("values", np.float64, (_PICKS,)),
        ("phasors", np.complex128, (_PICKS,)),
        ("turns", np.complex128, (_PICKS,)),
    ]
)


@routine
def rhythm_at(rhythm: np.void, time: float) -> float:
    """The position at any time."""
    state = rhythm["state"]
    turn = _phasor(state[_PHASE] + state[_FREQUENCY] * (time - rhythm["time"]))
    position, wave = state[_MEAN], turn
    for place in range(_WAVES, _SIZE, 2):
        position += state[place] * wave.real + state[place + 1] * wave.imag
        wave *= turn
    return position


@routine
def clarity(rhythm: np.void) -> float:
    """The rhythm's mean squared move per frame, over its mean squared miss. Zero unless it is locked."""
    state = rhythm["state"]
    power = state[_WAVES] ** 2 + state[_WAVES + 1] ** 2
    return 0.5 * power * min(state[_FREQUENCY] ** 2, 2.0) / rhythm["noise"] if rhythm["locked"] else 0.0


@routine
def follow_rhythm(rhythm: np.void, time: float, position: float) -> None:
    """Take in one sighting."""
    state, covariance, slopes, gains = (
        rhythm["state"],
        rhythm["covariance"],
        rhythm["slopes"],
        rhythm["gains"],
    )
    _advance(rhythm, time)
    wave = turn = _phasor(state[_PHASE])
    miss = position - state[_MEAN]
    slopes[_PHASE], slopes[_FREQUENCY], slopes[_MEAN] = 0.0, 0.0, 1.0
    for harmonic in range(_HARMONICS):
        place = _WAVES + 2 * harmonic
        slopes[place], slopes[place + 1] = wave.real, wave.imag
        slopes[_PHASE] += (harmonic + 1) * (state[place + 1] * wave.real - state[place] * wave.imag)
        miss -= state[place] * wave.real + state[place + 1] * wave.imag
        wave *= turn
    variance = rhythm["noise"]
    for row in range(_SIZE):
        gains[row] = 0.0
        for column in range(_SIZE):
            gains[row] += covariance[row, column] * slopes[column]
        variance += gains[row] * slopes[row]
    precision = 1.0 / variance
    for row in range(_SIZE):
        state[row] += gains[row] * precision * miss
        for column in range(_SIZE):
            covariance[row, column] -= gains[row] * gains[column] * precision
    power = state[_WAVES] ** 2 + state[_WAVES + 1] ** 2
    rhythm["noise"] += 0.05 * (miss * miss + 1e-10 * power - rhythm["noise"])
    rhythm["locked"] = variance > 0.0 and rhythm["noise"] < power  # Else it explains nothing any more.


@inlined
def _advance(rhythm: np.void, time: float) -> None:
    """The prediction step. Everything may drift, per cycle, in proportion to the recent misses."""
    state, covariance, elapsed = rhythm["state"], rhythm["covariance"], time - rhythm["time"]
    rhythm["time"] = time
    state[_PHASE] = (state[_PHASE] + state[_FREQUENCY] * elapsed) % (2.0 * math.pi)
    for other in range(_SIZE):
        covariance[_PHASE, other] += elapsed * covariance[_FREQUENCY, other]
    for other in range(_SIZE):
        covariance[other, _PHASE] += elapsed * covariance[other, _FREQUENCY]
    pace = min(abs(state[_FREQUENCY]), 0.2)
    drift = 0.02 * rhythm["noise"] * abs(elapsed) * pace * pace
    power = state[_WAVES] ** 2 + state[_WAVES + 1] ** 2
    covariance[_PHASE, _PHASE] += 4.0 * drift / power
    covariance[_FREQUENCY, _FREQUENCY] += 0.02 * pace * pace * drift / power
    for place in range(_MEAN, _SIZE):
        covariance[place, place] += drift if place < _WAVES + 2 else 0.1 * drift  # Prefer a plain sinusoid.


@inlined
def seek_rhythm(rhythm: np.void, periodogram: np.void, history: np.void, axis: int, stride: int) -> None:
    """Fit a sinusoid to every `stride`-th recent sighting, and lock on to it if it is clearly better."""
    mean, spread = _pick(periodogram, history, axis, stride)
    times, values, count = periodogram["times"], periodogram["values"], periodogram["count"]
    if count < _FEWEST_PICKS or spread <= 1e-24 * mean * mean:
        return
    spacing = 0.5 * math.pi / (times[0] - times[count - 1])
    frequency, weights, shift, explained = _strongest(periodogram, spacing, math.pi / stride)
    residual = max(spread - explained, 0.0)
    to_beat = 0.0
    for pick in range(count):
        to_beat += (mean + values[pick] - rhythm_at(rhythm, times[pick])) ** 2
    present = rhythm["state"][_FREQUENCY]
    slower = (
        stride == 1 and present > _MAY_BE_ALIAS and frequency < 0.75 * present and residual < 0.15 * spread
    )
    better = not rhythm["locked"] or slower or to_beat > 2.0 * residual + 1e-3 * spread
    if residual > 0.4 * spread or not better:
        return
    state, covariance, middle = rhythm["state"], rhythm["covariance"], 0.5 * (times[0] + times[count - 1])
    for row in range(_SIZE):
        state[row] = 0.0
        for column in range(_SIZE):
            covariance[row, column] = 0.0
        covariance[row, row] = (spread if row < _WAVES + 2 else 1e-4 * residual) / count
    covariance[_PHASE, _PHASE], covariance[_FREQUENCY, _FREQUENCY] = 0.0, 0.25 * spacing * spacing
    state[_PHASE], state[_FREQUENCY], state[_MEAN] = frequency * (middle - times[0]), frequency, mean + shift
    state[_WAVES], state[_WAVES + 1] = weights.real, weights.imag
    rhythm["time"], rhythm["noise"] = middle, (residual + 1e-4 * spread) / count
    for pick in range(count - 1, -1, -1):
        follow_rhythm(rhythm, times[pick], mean + values[pick])


@inlined
def _pick(periodogram: np.void, history: np.void, axis: int, stride: int) -> tuple[float, float]:
    """Gather sightings, newest first, less their mean. Returns that mean and their sum of squares."""
    times, values = periodogram["times"], periodogram["values"]
    count, place, total = 0, history["newest"], 0.0
    while count < _PICKS and place < history["newest"] + history["length"]:
        if history["seen"][place]:
            times[count], values[count] = history["times"][place], history["positions"][axis, place]
            total += values[count]
            count += 1
            place += stride - 1
        place += 1
    periodogram["count"] = count
    mean, spread = total / max(count, 1), 0.0
    for pick in range(count):
        values[pick] -= mean
        spread += values[pick] ** 2
    return mean, spread


@inlined
def _strongest(periodogram: np.void, spacing: float, highest: float) -> tuple[float, complex, float, float]:
    """The least-squares periodogram with a floating mean, at multiples of `spacing` radians per frame.

    Returns the best frequency, its cosine's and sine's weights as one complex number, the shift of the
    mean, and the sum of squares that it explains.
    """
    times, count = periodogram["times"], periodogram["count"]
    phasors, turns = periodogram["phasors"], periodogram["turns"]
    for pick in range(count):
        phasors[pick] = turns[pick] = _phasor(spacing * (times[pick] - times[0]))
    best = (0.0, 0j, 0.0, 0.0)
    for multiple in range(1, min(int(highest / spacing), _MOST_FREQUENCIES) + 1):
        total = doubled = matched = 0j
        for pick in range(count):
            wave = phasors[pick]
            total += wave
            doubled += wave * wave
            matched += periodogram["values"][pick] * wave
            phasors[pick] = wave * turns[pick]
        # The small ridge refuses huge sinusoids that happen to be flat wherever the target was seen.
        cosines = 0.502 * count + 0.5 * doubled.real - total.real**2 / count
        sines = 0.502 * count - 0.5 * doubled.real - total.imag**2 / count
        cross = 0.5 * doubled.imag - total.real * total.imag / count
        scale = 1.0 / (cosines * sines - cross * cross)
        cosine = (sines * matched.real - cross * matched.imag) * scale
        sine = (cosines * matched.imag - cross * matched.real) * scale
        explained = cosine * matched.real + sine * matched.imag
        # Scattered sightings fit several frequencies alike, and the slowest is the likeliest.
        if explained > best[3] * (1.0 if multiple * spacing - best[0] < 1.5 * spacing else 1.2):
            shift = -(cosine * total.real + sine * total.imag) / count
            best = (multiple * spacing, complex(cosine, sine), shift, explained)
    return best if best[0] >= 4.0 * _FEWEST_CYCLES * spacing else (0.0, 0j, 0.0, 0.0)


@routine
def _phasor(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))
