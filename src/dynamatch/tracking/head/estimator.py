"""Learn a head's delay, lag and gain by multiple-model adaptive estimation (Magill, 1965).

Each candidate head implies a path for the target: the offset, plus where that head would be. A wrong
candidate leaks the camera's own moves into that path, so candidates are weighed by how predictable their
paths are to a few alpha-beta filters. Those are linear, so one pass serves every gain. An encoder is the same
problem with a target that stands still.
"""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.tracking.arithmetic import TINY, clamp, constants, squared
from dynamatch.tracking.head.commands import commanded, in_force, lagged

DELAYS, LAGS, GAINS = 36, 5, 15
MODELS = DELAYS * LAGS
# After the candidates' paths come the one that the encoder implies, and the measurements.
ENCODED, MEASURED, _PATHS = range(MODELS, MODELS + 3)

TUNING = constants(
    reach=2.5,  # Seconds. The longest delay considered, unless twice the first guess is longer.
    crowding=2.2,  # Delays are spaced as this power of their number.
    longest_lag=0.1,  # As a share of the reach. The others halve, and the last is zero.
    largest_gain=2.0,
    gain_prior=0.3,  # The prior deviation of the gain's logarithm.
    other_prior=0.02,  # The prior weight of each candidate, beside 1 for the first guess.
    alphas=(0.2, 0.6, 1.0),
    betas=(0.0, 0.25, 1.0),
    rate=0.25,  # The share of the mean squared innovations that each measurement replaces.
    excitation=0.04,  # Of the view. Smaller moves vanish in backlash, and teach nothing.
    resolution=0.005,  # Of the view. An innovation this small is as good as none.
    gap=0.15,  # Of the reach. What the target did in a longer gap says nothing of the head.
    explained=2.0,  # It learns if a candidate has so many times less squared error than the plain offsets,
    harmful=2.0,  # or if the model in use has so many times more.
    erratic=0.07,  # Of the view. If the best candidate misses by more, the target is too wild to learn from.
    encoded_erratic=0.05,  # The same for an encoder's path, where a wrong gain would never be put right.
    encoder_slack=2.0,  # An encoder's path may fit so many times worse than the best before that counts.
    leak=0.1,  # The power of the gain's prior that returns with each update.
    floor=1e-4,  # No candidate falls further behind, so that a change is noticed (fixed share).
    window=0.05,  # Candidates with less than this share of the best weight are left out (Occam's window).
)
_PREDICTORS = len(TUNING["alphas"])
_FEWEST_FRAMES, _MOST_FRAMES, _MOST_STEPS = 8.0, 500.0, 16.0

ESTIMATOR = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("delays", np.float64, (DELAYS,)),
        ("lags", np.float64, (LAGS,)),
        ("gains", np.float64, (GAINS,)),
        ("longest_gap", np.float64),
        ("priors", np.float64, (GAINS, MODELS + 1)),
        # What has been learned. A candidate's number is DELAYS times that of its lag, plus that of its delay.
        ("weights", np.float64, (GAINS, MODELS + 1)),
        ("shares", np.float64, (MODELS,)),  # The weights, summed over the gains and scaled to a sum of 1.
        ("delay", np.float64),
        ("lag", np.float64),
        ("gain", np.float64),
        ("encoded_gain", np.float64),  # The gain of the encoder's path,
        ("encoded_evidence", np.float64),  # and the log odds of that path against the best candidate's.
        # The filters.
        ("time", np.float64),
        ("inputs", np.float64, (2, DELAYS)),  # The commanded path, so long before `time`.
        ("paths", np.float64, (2, _PATHS)),
        ("harm", np.float64),  # The log of the squared error of the model in use, over that of no model.
        ("measurements", np.int64),
        ("measured_time", np.float64),
        ("positions", np.float64, (_PREDICTORS, 2, _PATHS)),
        ("velocities", np.float64, (_PREDICTORS, 2, _PATHS)),
        ("squares", np.float64, (_PREDICTORS, _PATHS)),  # The mean square of each path's innovations,
        ("products", np.float64, (_PREDICTORS, _PATHS)),  # and their mean product with the measurements'.
        # Scratch space.
        ("misfits", np.float64, (GAINS, MODELS + 1)),
        ("column", np.float64, (MODELS + 1,)),
    ]
)


def reach_in_frames(guess: float, period: float) -> float:
    """The longest delay considered, for a first `guess` in frames."""
    return max(float(np.clip(TUNING["reach"] / period, _FEWEST_FRAMES, _MOST_FRAMES)), 2.0 * guess)


def prepare_estimators(estimators: np.ndarray, guess: float, reach: float) -> None:
    """Lay out the candidates, of which one has exactly the delay that was guessed, and start from that."""
    delays = reach * np.linspace(0, 1, DELAYS) ** TUNING["crowding"]
    nearest = np.abs(delays - guess).argmin()
    delays[nearest] = guess
    gains = TUNING["largest_gain"] ** np.linspace(-1, 1, GAINS)
    models = np.full(MODELS + 1, TUNING["other_prior"])
    models[[nearest, ENCODED]] = 1.0
    estimators["tuning"], estimators["delays"], estimators["gains"] = TUNING, delays, gains
    estimators["lags"][:, 1:] = reach * TUNING["longest_lag"] / 2 ** np.arange(LAGS - 1)[::-1]
    estimators["longest_gap"] = max(TUNING["gap"] * reach, _FEWEST_FRAMES)
    by_gain = np.exp(-0.5 * (np.log(gains) / TUNING["gain_prior"]) ** 2)
    estimators["priors"] = estimators["weights"] = np.outer(by_gain, models)
    estimators["shares"][:, nearest], estimators["delay"] = 1.0, guess
    estimators["gain"] = estimators["encoded_gain"] = 1.0


def restart_estimators(estimators: np.ndarray, position: np.ndarray) -> None:
    """Put every candidate at rest at `position` before frame 0. What has been learned stays."""
    estimators["inputs"] = estimators["paths"] = position[:, None]
    estimators["time"] = estimators["measured_time"] = -1.0
    for name in ("measurements", "velocities", "squares", "products"):
        estimators[name] = 0


@kernel(allocates=False)
def advance(estimators: np.ndarray, queues: np.ndarray, time: float) -> bool:
    """Move every candidate on to `time`, in steps of about a frame. Returns whether that is a later time."""
    estimator, commands = estimators[0], queues[0]
    elapsed, inputs, paths = time - estimator["time"], estimator["inputs"], estimator["paths"]
    steps = int(clamp(elapsed + 0.5, 1.0, _MOST_STEPS)) if elapsed > 0.0 else 0
    for step in range(steps):
        now, number = time - elapsed * (steps - 1 - step) / steps, commands["issued"]
        for delay in range(DELAYS):
            then = now - estimator["delays"][delay]
            number = in_force(commands, then, number)
            for axis in range(2):
                before, after = inputs[axis, delay], commanded(commands, number, then, axis)
                inputs[axis, delay] = after
                estimator["column"][2 * delay + axis] = before
        for lag in range(LAGS):
            # The lag is linear, so three responses give them all.
            kept = lagged(1.0, 0.0, 0.0, elapsed / steps, estimator["lags"][lag])
            late = lagged(0.0, 0.0, 1.0, elapsed / steps, estimator["lags"][lag]) - 1.0
            for delay in range(DELAYS):
                for axis in range(2):
                    before, after, model = (
                        estimator["column"][2 * delay + axis],
                        inputs[axis, delay],
                        lag * DELAYS + delay,
                    )
                    paths[axis, model] = (
                        after + kept * (paths[axis, model] - before) + late * (after - before)
                    )
        estimator["time"] = now
    return steps > 0


@routine
def position(estimator: np.void, shares: np.ndarray, axis: int) -> float:
    """Where the candidates put the head, on average over their `shares`."""
    paths, apart = estimator["paths"], 0.0
    for model in range(MODELS):
        apart += shares[model] * (paths[axis, model] - paths[axis, 0])
    return paths[axis, 0] + apart


@kernel(allocates=False)
def measure(estimators: np.ndarray, view: np.ndarray, x: float, y: float, error: float) -> None:
    """Take in an offset at the estimator's time, and learn from it if the camera has moved enough.

    `error` is the recent squared error of the model in use. It is infinite to learn regardless, and zero to
    forget all that has been learned.
    """
    estimator = estimators[0]
    tuning, inputs, excited, plain = estimator["tuning"], estimator["inputs"], False, math.inf
    estimator["paths"][0, MEASURED], estimator["paths"][1, MEASURED] = x, y
    for axis in range(2):
        smoothed = estimator["positions"][0, axis, 0] if estimator["measurements"] else inputs[axis, 0]
        for delay in range(DELAYS):
            excited |= abs(inputs[axis, delay] - smoothed) > tuning["excitation"] * view[axis]
    _innovate(estimator)
    least = squared(tuning["resolution"] * min(view[0], view[1]), 0.0)
    for each in range(_PREDICTORS):
        plain = min(plain, estimator["squares"][each, MEASURED] + least)
    estimator["harm"] = math.log((error + least) / plain) if excited else 0.0
    if error == 0.0:
        for row in range(GAINS):
            for model in range(MODELS + 1):
                estimator["weights"][row, model] = estimator["priors"][row, model]
    elif excited:
        # While a cycle is followed well, the smoothest path is that of a head that hardly moves. So a
        # candidate must explain the offsets, and better than the forecaster does, to be believed.
        limit = plain / tuning["explained"] if error + least < tuning["harmful"] * plain else math.inf
        _fit(estimator, least)
        if error < math.inf:
            limit = min(limit, error + least, squared(tuning["erratic"] * min(view[0], view[1]), 0.0))
        tame = squared(tuning["encoded_erratic"] * min(view[0], view[1]), 0.0)
        if not _reweigh(estimator, limit, min(limit, tame), error + least):
            return
    if excited:
        _summarise(estimator)


@routine
def is_recent(estimator: np.void) -> bool:
    """Whether the last measurement is recent enough to judge the next by."""
    return estimator["time"] - estimator["measured_time"] < estimator["longest_gap"]


@routine
def surprise(estimator: np.void, x: float, y: float) -> float:
    """The squared distance of an offset from where the offsets were heading, which takes no model."""
    elapsed, least = estimator["time"] - estimator["measured_time"], math.inf
    positions, velocities = estimator["positions"], estimator["velocities"]
    for each in range(_PREDICTORS):
        miss_x = x - positions[each, 0, MEASURED] - elapsed * velocities[each, 0, MEASURED]
        miss_y = y - positions[each, 1, MEASURED] - elapsed * velocities[each, 1, MEASURED]
        least = min(least, squared(miss_x, miss_y))
    return least


@inlined
def _innovate(estimator: np.void) -> None:
    """Run each alpha-beta filter along every path, and average the innovations' squares and products."""
    tuning, paths, squares, products = (
        estimator["tuning"],
        estimator["paths"],
        estimator["squares"],
        estimator["products"],
    )
    positions, velocities, started = (
        estimator["positions"],
        estimator["velocities"],
        estimator["measurements"] > 0,
    )
    elapsed = estimator["time"] - estimator["measured_time"]
    recent = started and is_recent(estimator)
    rate = tuning["rate"] if recent else 0.0
    estimator["measured_time"] = estimator["time"]
    estimator["measurements"] += 1
    for each in range(_PREDICTORS):
        alpha = tuning["alphas"][each] if recent else 1.0
        beta = tuning["betas"][each] / max(elapsed, 1.0) if started else 0.0
        for axis in range(2):
            own = (
                paths[axis, MEASURED]
                - positions[each, axis, MEASURED]
                - elapsed * velocities[each, axis, MEASURED]
            )
            kept = 1.0 if axis else 1.0 - rate
            for path in range(_PATHS):
                expected = positions[each, axis, path] + elapsed * velocities[each, axis, path]
                innovation = paths[axis, path] - expected
                positions[each, axis, path] = expected + alpha * innovation
                velocities[each, axis, path] += beta * innovation + TINY
                squares[each, path] = kept * squares[each, path] + rate * innovation * innovation + TINY
                products[each, path] = kept * products[each, path] + rate * innovation * own + TINY


@inlined
def _fit(estimator: np.void, least: float) -> None:
    """Set `misfits` to the mean squared innovation of each implied path, under its best predictor."""
    squares, products, misfits = estimator["squares"], estimator["products"], estimator["misfits"]
    for row in range(GAINS):
        gain = estimator["gains"][row]
        for model in range(MODELS + 1):
            misfit = math.inf
            for each in range(_PREDICTORS):
                own = squares[each, MEASURED] + gain * (
                    2.0 * products[each, model] + gain * squares[each, model]
                )
                misfit = own if own < misfit else misfit
            misfits[row, model] = abs(misfit) + least


@inlined
def _reweigh(estimator: np.void, limit: float, encoded_limit: float, achieved: float) -> bool:
    """Bayes' rule, if the best misfit is under `limit`, or the encoder's under its own. Returns whether so.

    With the noise level unknown, the likelihood of two axes is inversely proportional to their misfit.
    An encoder's path counts as no less predictable than the forecaster has `achieved` on it.
    """
    tuning, weights, misfits, column = (
        estimator["tuning"],
        estimator["weights"],
        estimator["misfits"],
        estimator["column"],
    )
    best, encoded = _least(misfits, column, 1.0)
    if best >= limit and encoded >= encoded_limit:
        return False
    if best < limit:
        evidence = estimator["encoded_evidence"] + math.log(
            best * tuning["encoder_slack"] / min(encoded, achieved)
        )
        estimator["encoded_evidence"] = min(evidence, 0.0)
    for row in range(GAINS):
        leak = estimator["priors"][row, ENCODED] ** tuning["leak"]
        if encoded < encoded_limit:  # The gains of the encoder's path compete only with each other.
            weights[row, ENCODED] *= leak * encoded / misfits[row, ENCODED]
        if best < limit:
            for model in range(MODELS):
                weights[row, model] *= leak * best / misfits[row, model]
    top, encoded = _least(weights, column, -1.0)
    scale, floor = 1.0 / top, tuning["floor"]
    for row in range(GAINS):
        weights[row, ENCODED] *= top / encoded
        for model in range(MODELS + 1):
            weights[row, model] = max(weights[row, model] * scale, floor * estimator["priors"][row, model])
    return True


@routine
def _least(table: np.ndarray, column: np.ndarray, sign: float) -> tuple[float, float]:
    """The least entry (or with a `sign` of -1, the greatest) among the candidates, and for the encoder."""
    for model in range(MODELS + 1):
        column[model] = math.inf
    for row in range(GAINS):
        for model in range(MODELS + 1):
            column[model] = min(column[model], sign * table[row, model])
    least = math.inf
    for model in range(MODELS):
        least = min(least, column[model])
    return sign * least, sign * column[ENCODED]


@inlined
def _summarise(estimator: np.void) -> None:
    """The posterior means. Gains are averaged as logarithms, so that a symmetric posterior gives 1."""
    weights, shares, column, window = (
        estimator["weights"],
        estimator["shares"],
        estimator["column"],
        estimator["tuning"]["window"],
    )
    total = delay = lag = gain = encoded_total = encoded_gain = 0.0
    for model in range(MODELS):
        shares[model] = column[model] = 0.0
    for row in range(GAINS):
        logarithm, encoded = (
            math.log(estimator["gains"][row]),
            weights[row, ENCODED] * (weights[row, ENCODED] > window),
        )
        encoded_total, encoded_gain = encoded_total + encoded, encoded_gain + encoded * logarithm
        for model in range(MODELS):
            weight = weights[row, model] if weights[row, model] > window else 0.0
            shares[model] += weight
            column[model] += weight * logarithm
    for model in range(MODELS):
        total, gain = total + shares[model], gain + column[model]
    for model in range(MODELS):
        shares[model] /= total
        delay += shares[model] * estimator["delays"][model % DELAYS]
        lag += shares[model] * estimator["lags"][model // DELAYS]
    estimator["delay"], estimator["lag"], estimator["gain"] = delay, lag, math.exp(gain / total)
    estimator["encoded_gain"] = math.exp(encoded_gain / encoded_total)
