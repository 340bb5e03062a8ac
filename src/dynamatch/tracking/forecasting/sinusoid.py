"""A sinusoid for one axis, found by a Lomb-Scargle periodogram and followed by an extended Kalman filter.

It is a function of time alone, so it locks on from scattered sightings, averages noise over many
cycles, and carries on through a long occlusion.
"""

import math

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.tracking.arithmetic import constants, squared
from dynamatch.tracking.forecasting.history import DEPTH

TUNING = constants(
    review=8,  # Sightings between periodograms.
    stride=4,  # Every other periodogram takes sightings so far apart, to find slow cycles.
    fewest_cycles=1.25,  # Any smooth arc looks like part of one cycle.
    unexplained=0.4,  # The largest share of the variance that a fit may leave.
    margin=2.0,  # A new fit must have this many times less squared error than the present one.
    alias=1.2,  # Scattered sightings fit several frequencies alike, so a faster must be so many times better.
    ridge=0.002,  # Refuses huge sinusoids that happen to be flat wherever the target was seen.
    noise_rate=0.05,
    drift=8e-4,  # The variance that a frame adds to the mean and amplitudes, as a share of the noise,
    frequency_drift=8e-4,  # and to the frequency, as a share of what it adds to the phase.
)
_SAMPLES, _FEWEST_SAMPLES, _MOST_FREQUENCIES = 48, 12, 512
_PHASE, _FREQUENCY, _MEAN, _COSINE, _SINE, _SIZE = range(6)
_ROUNDING = 1e-10  # The least noise, as a share of the power.

SINUSOID = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("locked", np.int64),
        ("time", np.float64),
        ("noise", np.float64),
        ("state", np.float64, (_SIZE,)),
        ("covariance", np.float64, (_SIZE, _SIZE)),
        # Scratch space.
        ("gains", np.float64, (_SIZE,)),
        ("times", np.float64, (_SAMPLES,)),
        ("values", np.float64, (_SAMPLES,)),
        ("waves", np.float64, (4, _SAMPLES)),
    ]
)


@routine
def sinusoid_at(sinusoid: np.void, time: float) -> float:
    """The position at any time."""
    state = sinusoid["state"]
    phase = state[_PHASE] + state[_FREQUENCY] * (time - sinusoid["time"])
    return state[_MEAN] + state[_COSINE] * math.cos(phase) + state[_SINE] * math.sin(phase)


@routine
def clarity(sinusoid: np.void) -> float:
    """Its mean squared move per frame, over its mean squared miss. Zero unless it is locked."""
    state = sinusoid["state"]
    moves = squared(state[_COSINE], state[_SINE]) * (1.0 - math.cos(state[_FREQUENCY]))
    return moves / sinusoid["noise"] if sinusoid["locked"] else 0.0


@inlined
def update_sinusoid(sinusoid: np.void, history: np.void, axis: int, sightings: int) -> None:
    """Follow the history's newest sighting. Now and then, the axes in turn look for a better fit."""
    tuning, newest, review = sinusoid["tuning"], history["entries"] % DEPTH, int(sinusoid["tuning"]["review"])
    sinusoid["times"][0], sinusoid["values"][0] = history["times"][newest], history["positions"][newest, axis]
    count, turn = 1, sightings // review
    if sightings % review == 0 and turn % 2 == axis:
        count = _refit(sinusoid, history, axis, int(tuning["stride"]) if turn // 2 % 2 else 1)
    for sample in range(count - 1, -1, -1):
        if sinusoid["locked"]:
            _follow(sinusoid, sinusoid["times"][sample], sinusoid["values"][sample])


@routine
def _follow(sinusoid: np.void, time: float, position: float) -> None:
    """One step of the filter. Everything may drift, in proportion to the recent misses."""
    tuning, state, covariance, gains = (
        sinusoid["tuning"],
        sinusoid["state"],
        sinusoid["covariance"],
        sinusoid["gains"],
    )
    elapsed, miss = time - sinusoid["time"], position - sinusoid_at(sinusoid, time)
    sinusoid["time"], state[_PHASE] = time, (state[_PHASE] + state[_FREQUENCY] * elapsed) % math.tau
    power, drift = squared(state[_COSINE], state[_SINE]), tuning["drift"] * sinusoid["noise"] * abs(elapsed)
    for other in range(_SIZE):
        covariance[_PHASE, other] += elapsed * covariance[_FREQUENCY, other]
    for other in range(_SIZE):
        covariance[other, _PHASE] += elapsed * covariance[other, _FREQUENCY]
        covariance[other, other] += drift if other >= _MEAN else 0.0
    covariance[_FREQUENCY, _FREQUENCY] += tuning["frequency_drift"] * drift / power
    cosine, sine, variance = math.cos(state[_PHASE]), math.sin(state[_PHASE]), sinusoid["noise"]
    slopes = state[_SINE] * cosine - state[_COSINE] * sine, 0.0, 1.0, cosine, sine
    for row in range(_SIZE):
        gains[row] = 0.0
        for column in range(_SIZE):
            gains[row] += covariance[row, column] * slopes[column]
        variance += gains[row] * slopes[row]
    for row in range(_SIZE):
        state[row] += gains[row] * miss / variance
        for column in range(_SIZE):
            covariance[row, column] -= gains[row] * gains[column] / variance
    sinusoid["noise"] += tuning["noise_rate"] * (miss * miss + _ROUNDING * power - sinusoid["noise"])
    sinusoid["locked"] = variance > 0.0 and sinusoid["noise"] < power  # Else it explains nothing any more.


@inlined
def _refit(sinusoid: np.void, history: np.void, axis: int, stride: int) -> int:
    """Lock on to a clearly better fit, if there is one. Returns how many samples the filter is to follow."""
    tuning, times, values, state = (
        sinusoid["tuning"],
        sinusoid["times"],
        sinusoid["values"],
        sinusoid["state"],
    )
    count, age, mean, spread, to_beat = 0, 0, 0.0, 0.0, 0.0
    while count < _SAMPLES and age < DEPTH:
        slot = (history["entries"] - age) % DEPTH
        age += stride if history["seen"][slot] else 1
        if history["seen"][slot]:
            times[count], values[count] = history["times"][slot], history["positions"][slot, axis]
            step, miss = values[count] - mean, values[count] - sinusoid_at(sinusoid, times[count])
            count += 1
            mean += step / count
            spread += step * step * (count - 1) / count
            to_beat += miss * miss
    if count < _FEWEST_SAMPLES:
        return 1
    spacing = 0.5 * math.pi / (times[0] - times[count - 1])  # A quarter of a cycle over the samples.
    explained, frequency, level, cosine, sine = _strongest(sinusoid, count, mean, spacing, math.pi / stride)
    residual = max(spread - explained, 0.0) + math.sqrt(_ROUNDING) * spread
    fits = residual < tuning["unexplained"] * spread and frequency >= 4.0 * tuning["fewest_cycles"] * spacing
    slower = (
        stride == 1
        and tuning["alias"] * frequency < state[_FREQUENCY]
        and residual < 0.5 * tuning["unexplained"] * spread
    )
    if not fits or (sinusoid["locked"] and to_beat < tuning["margin"] * residual and not slower):
        return 1
    middle = 0.5 * (times[0] + times[count - 1])
    start = frequency * (middle - times[0]), frequency, level, cosine, sine
    for row in range(_SIZE):
        state[row] = start[row]
        for column in range(_SIZE):
            sinusoid["covariance"][row, column] = spread / count if row == column >= _MEAN else 0.0
    sinusoid["covariance"][_FREQUENCY, _FREQUENCY] = 0.25 * spacing * spacing
    sinusoid["locked"], sinusoid["time"], sinusoid["noise"] = 1, middle, residual / count
    return count


@routine
def _strongest(
    sinusoid: np.void, count: int, mean: float, spacing: float, highest: float
) -> tuple[float, float, float, float, float]:
    """The least-squares periodogram with a floating mean, at multiples of `spacing` radians per frame.

    Returns the most of the sum of squares that a frequency explains, and its frequency, mean and amplitudes.
    """
    waves, half = sinusoid["waves"], (0.5 + sinusoid["tuning"]["ridge"]) * count
    for sample in range(count):
        turn = spacing * (sinusoid["times"][sample] - sinusoid["times"][0])
        waves[0, sample] = waves[2, sample] = math.cos(turn)
        waves[1, sample] = waves[3, sample] = math.sin(turn)
    best, frequency = (0.0, 0.0, 0.0, 0.0, 0.0), spacing
    while frequency <= min(highest, _MOST_FREQUENCIES * spacing):
        cosines = sines = excess = cross = on_cosine = on_sine = 0.0
        for sample in range(count):
            cosine, sine, value = waves[0, sample], waves[1, sample], sinusoid["values"][sample] - mean
            cosines, sines, cross = cosines + cosine, sines + sine, cross + cosine * sine
            excess += cosine * cosine - 0.5
            on_cosine, on_sine = on_cosine + value * cosine, on_sine + value * sine
            waves[0, sample] = cosine * waves[2, sample] - sine * waves[3, sample]
            waves[1, sample] = sine * waves[2, sample] + cosine * waves[3, sample]
        first, second = half + excess - cosines * cosines / count, half - excess - sines * sines / count
        cross -= cosines * sines / count
        determinant = first * second - cross * cross
        cosine = (second * on_cosine - cross * on_sine) / determinant
        sine = (first * on_sine - cross * on_cosine) / determinant
        explained = cosine * on_cosine + sine * on_sine
        if explained > best[0] * (
            1.0 if frequency < best[1] + 1.5 * spacing else sinusoid["tuning"]["alias"]
        ):
            best = explained, frequency, mean - (cosine * cosines + sine * sines) / count, cosine, sine
        frequency += spacing
    return best
