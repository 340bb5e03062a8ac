"""Feed sightings to every predictor, score the forecasts that fall due, and blend the new ones."""

import math

import numpy as np

from dynamatch.jit import inlined, kernel, routine
from dynamatch.tracking.arithmetic import TINY, clamp, constants
from dynamatch.tracking.forecasting import blending, cycle, filters, sinusoid
from dynamatch.tracking.forecasting.blending import PREDICTORS, REGRESSED, REPEATED, SINUSOIDAL, mix, score
from dynamatch.tracking.forecasting.cycle import compare_with_past, repeated_move
from dynamatch.tracking.forecasting.filters import FILTERS, advance_bank, correct_bank, restart_bank
from dynamatch.tracking.forecasting.history import HISTORY, append, position_ago
from dynamatch.tracking.forecasting.leads import LEADS
from dynamatch.tracking.forecasting.regression import (
    FEATURES,
    REGRESSION,
    dot,
    prepare_regressions,
    take_sample,
    train,
)
from dynamatch.tracking.forecasting.sinusoid import clarity, sinusoid_at, update_sinusoid

TUNING = constants(
    bound=1.5,  # No forecast outruns the present speed by more than so many RMS moves at its lead.
    gap_rate=0.03,  # For the running share of frames with no sighting.
    clear=20.0,  # A sinusoid with this clarity shapes the path between leads,
    patchy=0.12,  # and with more than this share of gaps, it is relied on alone.
)
_BETWEEN_LEADS, _ALONE = 1, 2
_LONGEST_BRIDGE = 128  # Entries that fill one gap. After a longer gap the filters start again.
_ON_TIME = 0.02  # Frames by which a sighting may come early and still settle a forecast.

FORECASTER = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("leads", np.float64, (LEADS + 1,)),  # With a lead of zero in front, as in `path`.
        ("sightings", np.int64),
        ("time", np.float64),  # Of the last sighting.
        ("shift", np.float64, (2,)),  # The sum of the jumps, which the predictors are not shown.
        ("gaps", np.float64),  # The recent share of frames with no sighting.
        ("periodic", np.int64, (2,)),  # How far each axis relies on its sinusoid.
        ("path", np.float64, (LEADS + 1, 2)),
        ("unscored", np.int64, (LEADS,)),  # The number of the oldest forecast that each lead still awaits.
        ("history", HISTORY),
        ("bank", filters.BANK),
        ("regressions", REGRESSION, (2,)),
        ("cycle", cycle.CYCLE),
        ("sinusoids", sinusoid.SINUSOID, (2,)),
        ("blend", blending.BLEND),
    ]
)
# One is made at each sighting, and kept in a ring until its longest lead has been scored.
FORECAST = np.dtype(
    [
        ("time", np.float64),
        ("origin", np.float64, (2,)),
        ("features", np.float64, (2, FEATURES)),
        ("gains", np.float64, (2, FEATURES)),
        ("moves", np.float64, (2, LEADS, PREDICTORS + 1)),  # By each predictor, and then by the blend.
    ]
)


def prepare_forecaster(forecaster: np.void, leads: np.ndarray) -> np.ndarray:
    """Set up a zeroed FORECASTER record, and return the ring of forecasts that goes with it."""
    forecaster["tuning"], forecaster["leads"][1:] = TUNING, leads
    forecaster["bank"]["tuning"] = filters.TUNING
    forecaster["cycle"]["tuning"], forecaster["blend"]["tuning"] = cycle.TUNING, blending.TUNING
    forecaster["sinusoids"]["tuning"] = sinusoid.TUNING
    prepare_regressions(forecaster["regressions"])
    return np.zeros(1 << math.ceil(math.log2(leads[-1] + 2)), FORECAST)


@routine(inline=False)
def predict(forecaster: np.void, time: float, axis: int) -> float:
    """Where the target will be at `time`. Past the longest lead, only a sinusoid keeps it moving."""
    wave, periodic = forecaster["sinusoids"][axis], forecaster["periodic"][axis]
    if periodic == _ALONE:
        return forecaster["shift"][axis] + sinusoid_at(wave, time)
    leads, path, then = forecaster["leads"], forecaster["path"], forecaster["time"]
    ahead = min(time - then, leads[LEADS])
    lead = _lead(forecaster, ahead)
    before, after, bend = path[lead, axis], path[lead + 1, axis], 0.0
    if periodic == _BETWEEN_LEADS:
        before -= sinusoid_at(wave, then + leads[lead])
        after -= sinusoid_at(wave, then + leads[lead + 1])
        bend = sinusoid_at(wave, then + ahead)
    part = (ahead - leads[lead]) / (leads[lead + 1] - leads[lead])
    return forecaster["shift"][axis] + before + part * (after - before) + bend


@routine
def last_sighting(forecaster: np.void, axis: int) -> float:
    """Where the target was when last admitted."""
    return forecaster["shift"][axis] + forecaster["path"][0, axis]


@routine
def expected_error(forecaster: np.void, ahead: float) -> float:
    """The recent RMS distance by which forecasts up to so many frames `ahead` have missed."""
    errors, worst = forecaster["blend"]["errors"], 0.0
    for lead in range(_lead(forecaster, ahead - 0.5) + 1):
        worst = max(worst, errors[lead, 0] + errors[lead, 1])
    return math.sqrt(worst)


@routine
def _lead(forecaster: np.void, ahead: float) -> int:
    """The number of the first lead that reaches so many frames `ahead`, or of the last."""
    lead = 0
    while lead < LEADS - 1 and forecaster["leads"][lead + 1] < ahead:
        lead += 1
    return lead


@kernel(allocates=False)
def observe(forecasters: np.ndarray, ring: np.ndarray, time: float, x: float, y: float) -> None:
    """Learn from a sighting, later than the last, and forecast from it."""
    forecaster = forecasters[0]
    gap = time - forecaster["time"] if forecaster["sightings"] else math.inf
    if forecaster["sightings"]:
        _bridge(forecaster, time, x, y)
    x, y = x - forecaster["shift"][0], y - forecaster["shift"][1]
    if gap > _LONGEST_BRIDGE:
        restart_bank(forecaster["bank"], x, y)
    else:
        correct_bank(forecaster["bank"], x, y)
    append(forecaster["history"], time, x, y, 1.0)
    compare_with_past(forecaster["cycle"], forecaster["history"])
    _score_due(forecaster, ring, time)
    forecast = ring[forecaster["sightings"] & (len(ring) - 1)]
    forecast["time"] = forecaster["time"] = time
    forecaster["sightings"] += 1
    for axis in range(2):
        forecast["origin"][axis] = forecaster["path"][0, axis] = y if axis else x
        _forecast_axis(forecaster, forecast, axis)


@inlined
def _bridge(forecaster: np.void, time: float, x: float, y: float) -> None:
    """Fill the frames since the last sighting with the forecast, bent so that it ends at the new one."""
    gap, tuning = time - forecaster["time"], forecaster["tuning"]
    frames = int(clamp(gap + 0.5, 1.0, float(_LONGEST_BRIDGE)))
    # Where gaps are the rule, such filling would be most of the path, and forecasts would confirm themselves.
    bent = forecaster["gaps"] < tuning["patchy"] or forecaster["periodic"][0] + forecaster["periodic"][1] > 0
    for frame in range(frames):
        forecaster["gaps"] += tuning["gap_rate"] * ((frame > 0) - forecaster["gaps"])
        advance_bank(forecaster["bank"], gap / frames)
        if frame:
            part = frame / frames
            then_x, then_y = (
                _filling(forecaster, 0, gap, part, x, bent),
                _filling(forecaster, 1, gap, part, y, bent),
            )
            append(forecaster["history"], forecaster["time"] + part * gap, then_x, then_y, 0.0)


@routine
def _filling(forecaster: np.void, axis: int, gap: float, part: float, end: float, bent: bool) -> float:
    """The estimate for a `part` of the way through a gap: along the forecast if `bent`, or else straight."""
    middle = last = last_sighting(forecaster, axis)
    if bent:
        middle, last = (
            predict(forecaster, forecaster["time"] + part * gap, axis),
            predict(forecaster, forecaster["time"] + gap, axis),
        )
    return middle + part * (end - last) - forecaster["shift"][axis]


@inlined
def _score_due(forecaster: np.void, ring: np.ndarray, time: float) -> None:
    """Score and train on each forecast that has fallen due."""
    blend, made, unscored = forecaster["blend"], forecaster["sightings"], forecaster["unscored"]
    for lead in range(LEADS):
        while unscored[lead] < made:
            forecast = ring[unscored[lead] & (len(ring) - 1)]
            overdue, kept = (
                time - forecast["time"] - forecaster["leads"][lead + 1],
                made - unscored[lead] <= len(ring),
            )
            if kept and overdue < -_ON_TIME:
                break
            unscored[lead] += 1
            if kept:
                blend["scored"][lead] += 1
                for axis in range(2):
                    moved = (
                        position_ago(forecaster["history"], max(overdue, 0.0), axis)
                        - forecast["origin"][axis]
                    )
                    score(blend, lead, axis, forecast["moves"][axis, lead], moved)
                    weights = forecaster["regressions"][axis]["weights"][lead]
                    train(weights, forecast["features"][axis], forecast["gains"][axis], moved)


@inlined
def _forecast_axis(forecaster: np.void, forecast: np.void, axis: int) -> None:
    tuning, history, blend = forecaster["tuning"], forecaster["history"], forecaster["blend"]
    regression, wave, states = (
        forecaster["regressions"][axis],
        forecaster["sinusoids"][axis],
        forecaster["bank"]["states"],
    )
    origin, features, speed = forecast["origin"][axis], forecast["features"][axis], math.inf
    noise = blend["errors"][0, 0] + blend["errors"][0, 1] + TINY
    take_sample(regression, history, axis, noise, features, forecast["gains"][axis])
    update_sinusoid(wave, history, axis, forecaster["sightings"])
    # Scores say nothing of the phases that are never seen, and only the sinusoid spans those.
    reliance = _ALONE if forecaster["gaps"] > tuning["patchy"] else _BETWEEN_LEADS
    forecaster["periodic"][axis] = reliance if clarity(wave) > tuning["clear"] else 0
    for lead in range(LEADS):
        ahead, moves = forecaster["leads"][lead + 1], forecast["moves"][axis, lead]
        for each in range(FILTERS):
            moves[each] = states[each, axis, 0] - origin + ahead * states[each, axis, 1]
        moves[REGRESSED] = dot(regression["weights"][lead], features)
        moves[REPEATED] = repeated_move(forecaster["cycle"], history, ahead, axis)
        moves[SINUSOIDAL] = sinusoid_at(wave, forecast["time"] + ahead) - origin if wave["locked"] else 0.0
        most = max(
            speed * ahead + tuning["bound"] * math.sqrt(blend["moves"][lead, axis]), abs(moves[REPEATED])
        )
        moves[PREDICTORS] = clamp(mix(blend, lead, axis, moves), -most, most)
        forecaster["path"][lead + 1, axis] = origin + moves[PREDICTORS]
        speed = speed if lead else abs(moves[PREDICTORS])
