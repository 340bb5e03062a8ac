"""Feed sightings to every predictor, score the forecasts that fall due, and blend the new ones."""

import math

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.tracking.forecasting.blending import (
    BLEND,
    PREDICTORS,
    RECALLED,
    RHYTHMIC,
    TINY,
    mix,
    score,
)
from dynamatch.tracking.forecasting.filters import (
    BANK,
    FILTERS,
    advance_bank,
    correct_bank,
    forecast_bank,
    prepare_bank,
    restart_bank,
)
from dynamatch.tracking.forecasting.history import HISTORY, append, begin_history, position_ago
from dynamatch.tracking.forecasting.leads import LEADS
from dynamatch.tracking.forecasting.recall import RECALL, compare_with_past, recalled_move
from dynamatch.tracking.forecasting.regression import (
    REGRESSION,
    REGRESSIONS,
    SAMPLE,
    displacement,
    prepare_regression,
    take_features,
    take_gains,
    train,
)
from dynamatch.tracking.forecasting.rhythm import (
    PERIODOGRAM,
    RHYTHM,
    clarity,
    follow_rhythm,
    rhythm_at,
    seek_rhythm,
)

_LONGEST_BRIDGE = 128  # Entries that fill one gap. After a longer gap the filters start again.
_SEEK_EVERY = 8  # Sightings between periodograms, which take turns by axis and stride.
_STRIDES = (1, 4, 1, 16)
_ON_TIME = 0.02  # Frames by which a sighting may come early and still settle a forecast.
_JUMP = 100.0  # In RMS errors. A larger miss teaches the regressions no more than this.
_FEWEST_SCORES = 4  # Until a lead has these, a forecast fades out, the sooner the younger the track.
_CLEAR = 20.0  # The clarity from which a rhythm is relied on between leads and in gaps.
_PATCHY = 0.12

FORECASTER = np.dtype(
    [
        ("sightings", np.int64),
        ("time", np.float64),  # Of the last sighting.
        ("patchiness", np.float64),  # The recent share of frames with no sighting.
        ("leads", np.float64, (LEADS + 1,)),  # With a lead of zero in front, as in the next two.
        ("path", np.float64, (LEADS + 1, 2)),  # The blend, less the rhythm's part.
        ("rhythm_shares", np.float64, (LEADS + 1, 2)),
        ("unscored", np.int64, (LEADS,)),  # The number of the oldest forecast that each lead still awaits.
        ("history", HISTORY),
        ("bank", BANK),
        ("regression", REGRESSION),
        ("recall", RECALL),
        ("rhythms", RHYTHM, (2,)),
        ("periodogram", PERIODOGRAM),
        ("blend", BLEND),
    ]
)
# One is made at each sighting, and kept in a ring until its longest lead has been scored.
FORECAST = np.dtype(
    [
        ("time", np.float64),
        ("origin", np.float64, (2,)),
        ("sample", SAMPLE),
        ("blended", np.float64, (LEADS, 2)),
        ("each", np.float64, (LEADS, 2, PREDICTORS)),
    ]
)


def prepare_forecaster(forecaster: np.void, leads: np.ndarray) -> np.ndarray:
    """Set up a zeroed FORECASTER record, and return the ring of forecasts that goes with it."""
    forecaster["leads"][1:] = leads
    prepare_bank(forecaster["bank"], leads)
    prepare_regression(forecaster["regression"])
    return np.zeros(1 << math.ceil(math.log2(1.5 * leads[-1])), FORECAST)


@routine
def predict(forecaster: np.void, time: float, axis: int) -> float:
    """Where the target will be at `time`. Past the longest lead, only a rhythm keeps it moving."""
    leads, path, shares = forecaster["leads"], forecaster["path"], forecaster["rhythm_shares"]
    ahead, below = time - forecaster["time"], 0
    while below < LEADS - 1 and leads[below + 1] < ahead:
        below += 1
    part = min((ahead - leads[below]) / (leads[below + 1] - leads[below]), 1.0)
    position = path[below, axis] + part * (path[below + 1, axis] - path[below, axis])
    share = shares[below, axis] + part * (shares[below + 1, axis] - shares[below, axis])
    return position + share * rhythm_at(forecaster["rhythms"][axis], time) if share else position


@routine
def expected_error(forecaster: np.void, time: float) -> float:
    """The recent RMS distance by which forecasts as far ahead as `time` have missed."""
    blend, ahead, squared = forecaster["blend"], time - forecaster["time"], 0.0
    for lead in range(LEADS):
        squared = max(squared, blend["errors"][lead, 0] + blend["errors"][lead, 1])
        if forecaster["leads"][lead + 1] >= ahead - 0.5:
            break
    return math.sqrt(squared)


@routine
def skill(forecaster: np.void, ahead: float) -> float:
    """How many times the squared error of staying put has been that of forecasts so far `ahead`."""
    blend, lead = forecaster["blend"], 0
    while lead < LEADS - 1 and forecaster["leads"][lead + 1] < ahead - 0.5 and blend["scored"][lead + 1]:
        lead += 1
    staying = blend["stay"][lead, 0] + blend["stay"][lead, 1]
    rhythmic = max(clarity(forecaster["rhythms"][0]), clarity(forecaster["rhythms"][1]))
    scored = (staying + TINY) / (blend["errors"][lead, 0] + blend["errors"][lead, 1] + TINY)
    return max(scored, rhythmic) if rhythmic > _CLEAR else scored  # After whole cycles, staying looks good.


@inlined
def observe(forecaster: np.void, ring: np.ndarray, time: float, x: float, y: float) -> None:
    """Learn from a sighting, later than the last, and forecast from it."""
    history, gap = forecaster["history"], time - forecaster["time"]
    if forecaster["sightings"] == 0:
        begin_history(history, time, x, y)
    else:
        _bridge(forecaster, time, x, y)
    if forecaster["sightings"] == 0 or gap > _LONGEST_BRIDGE:
        restart_bank(forecaster["bank"], x, y)
    else:
        correct_bank(forecaster["bank"], x, y)
    append(history, time, x, y, True)
    compare_with_past(forecaster["recall"], history)
    _settle(forecaster, ring, time, gap)
    _keep_rhythms(forecaster, time, x, y)
    forecast = ring[forecaster["sightings"] & (len(ring) - 1)]
    forecast["time"] = forecaster["time"] = time
    forecast["origin"][0], forecast["origin"][1] = x, y
    forecaster["sightings"] += 1
    _ask_predictors(forecaster, forecast)
    _blend(forecaster, forecast)


@routine
def _bridge(forecaster: np.void, time: float, x: float, y: float) -> None:
    """Fill the frames since the last sighting with the forecast, bent so that it ends at the new one."""
    gap = time - forecaster["time"]
    frames = int(min(max(gap + 0.5, 1.0), _LONGEST_BRIDGE))
    for frame in range(frames):
        forecaster["patchiness"] += 0.03 * ((frame > 0) - forecaster["patchiness"])
        advance_bank(forecaster["bank"], gap / frames)
    if frames > 1:
        miss_x, miss_y = x - predict(forecaster, time, 0), y - predict(forecaster, time, 1)
        for frame in range(1, frames):
            part = frame / frames
            then = forecaster["time"] + part * gap
            then_x, then_y = predict(forecaster, then, 0), predict(forecaster, then, 1)
            append(forecaster["history"], then, then_x + part * miss_x, then_y + part * miss_y, False)


@routine
def _settle(forecaster: np.void, ring: np.ndarray, time: float, gap: float) -> None:
    """Score and train on each forecast that has fallen due, unless it did so deep inside a gap."""
    blend, made = forecaster["blend"], forecaster["sightings"]
    for lead in range(LEADS):
        number = max(forecaster["unscored"][lead], made - len(ring))
        while number < made:
            forecast = ring[number & (len(ring) - 1)]
            overdue = time - forecast["time"] - forecaster["leads"][lead + 1]
            if overdue < -_ON_TIME:
                break
            number += 1
            if overdue < 0.5 or gap < 1.75:
                outcome = position_ago(forecaster["history"], max(overdue, 0.0))
                blend["scored"][lead] += 1
                for axis in range(2):
                    usual = math.sqrt(blend["errors"][lead, axis]) if blend["scored"][lead] > 1 else np.inf
                    each, blended = forecast["each"][lead, axis], forecast["blended"][lead, axis]
                    score(blend, lead, axis, each, blended, outcome[axis])
                    moved = outcome[axis] - forecast["origin"][axis]
                    train(forecaster["regression"], forecast["sample"], lead, axis, moved, _JUMP * usual)
        forecaster["unscored"][lead] = number


@routine
def _keep_rhythms(forecaster: np.void, time: float, x: float, y: float) -> None:
    """Follow the rhythms that are locked, and now and then look for a better one."""
    scattered = forecaster["patchiness"] > 0.4  # Then a rhythm is urgent, and skipping sightings would alias.
    turn, wait = divmod(forecaster["sightings"], _SEEK_EVERY // 2 if scattered else _SEEK_EVERY)
    stride = 1 if scattered else _STRIDES[turn // 2 % 4]
    for axis in range(2):
        rhythm = forecaster["rhythms"][axis]
        if rhythm["locked"]:
            follow_rhythm(rhythm, time, y if axis else x)
        if wait == 0 and turn % 2 == axis:
            seek_rhythm(rhythm, forecaster["periodogram"], forecaster["history"], axis, stride)


@routine
def _ask_predictors(forecaster: np.void, forecast: np.void) -> None:
    regression, sample, each = forecaster["regression"], forecast["sample"], forecast["each"]
    errors, origin = forecaster["blend"]["errors"], forecast["origin"]
    forecast_bank(forecaster["bank"], each)
    take_features(sample, forecaster["history"])
    for lead in range(LEADS):
        recalled = recalled_move(forecaster["recall"], forecaster["history"], forecaster["leads"][lead + 1])
        for axis in range(2):
            each[lead, axis, RECALLED] = origin[axis] + recalled[axis]
            for model in range(REGRESSIONS):
                moved = displacement(regression, sample, model, lead, axis)
                each[lead, axis, FILTERS + model] = origin[axis] + moved
    for axis in range(2):
        take_gains(regression, sample, axis, 1.8 * errors[0, axis] + 0.25 * errors[0, 1 - axis] + TINY)
        rhythm = forecaster["rhythms"][axis]
        for lead in range(LEADS):
            time = forecast["time"] + forecaster["leads"][lead + 1]
            each[lead, axis, RHYTHMIC] = rhythm_at(rhythm, time) if rhythm["locked"] else origin[axis]


@routine
def _blend(forecaster: np.void, forecast: np.void) -> None:
    """Store the blend as a share of the rhythm, which is exact between leads, plus a path for the rest."""
    blend, each, blended = forecaster["blend"], forecast["each"], forecast["blended"]
    path, shares = forecaster["path"], forecaster["rhythm_shares"]
    for axis in range(2):
        origin, rhythm = forecast["origin"][axis], forecaster["rhythms"][axis]
        shares[0, axis], path[0, axis], clear = 0.0, origin, clarity(rhythm) > _CLEAR
        for lead in range(LEADS):
            moved, share = mix(blend, lead, axis, each[lead, axis], origin)
            # No forecast may go much further than the present speed or past moves would take it.
            speed = abs(blended[0, axis] - origin) if lead else np.inf
            most = speed * forecaster["leads"][lead + 1] + 3.0 * math.sqrt(blend["stay"][lead, axis])
            most = max(most, abs(each[lead, axis, RECALLED] - origin))
            position = origin + min(max(moved, -most), most)
            share = 1.0 if clear else share
            share = share if rhythm["locked"] and share > 1e-3 else 0.0
            unproven = lead > 0 and blend["scored"][lead] < _FEWEST_SCORES
            if clear and (unproven or forecaster["patchiness"] > _PATCHY):
                # Scores say nothing of the phases that are never seen, and only the rhythm spans those.
                position = each[lead, axis, RHYTHMIC]
            elif unproven:
                carried = 1.0 / (1.0 + 0.45 * forecaster["leads"][lead + 1] / forecaster["sightings"])
                position, share = carried * position + (1.0 - carried) * blended[lead - 1, axis], 0.0
            blended[lead, axis], shares[lead + 1, axis] = position, share
            path[lead + 1, axis] = position - share * each[lead, axis, RHYTHMIC]
