"""Where the head is, from its commands, its encoder and the learned model: the Smith predictor's half.

The tracker works in the coordinates of its own commands. An encoder that is read with each frame corrects
the head's position there. One that is late, or that the picture contradicts, would put jumps into the
target's path, so it only ties those coordinates to the world's, where the travel and home are.
"""

import math

import numpy as np

from dynamatch.jit import kernel, routine
from dynamatch.tracking.arithmetic import TINY, constants, squared
from dynamatch.tracking.camera import Camera
from dynamatch.tracking.forecasting.clutter import may_be_clutter
from dynamatch.tracking.forecasting.forecaster import predict
from dynamatch.tracking.head.estimator import (
    ENCODED,
    ESTIMATOR,
    MEASURED,
    is_recent,
    position,
    prepare_estimators,
    reach_in_frames,
    surprise,
)

ENCODER, PICTURE = 0, 1  # What each estimator learns from.

TUNING = constants(
    switch=3.0,  # Frames by which the delay and lag must change for the forecaster to start again.
    distrust=20.0,  # The log odds against an encoder at which the picture overrules it.
    prompt=3.5,  # A prompt encoder is read within so many frames, and is late by under half of that.
    scale_error=0.07,  # An encoder whose scale differs more from the commands' is used as a late one.
    young=30,  # In clutter, and for so many first sightings with no prompt encoder,
    outlier=4.0,  # the head is not learned from an offset that is so many RMS errors out,
    least_outlier=0.05,  # and this share of the view,
    outliers=3,  # unless so many before it were too.
)

MODEL = np.dtype(
    [
        ("tuning", TUNING.dtype),
        ("wrap", np.float64),  # Zero unless the pan is endless.
        ("reach", np.float64),
        ("estimators", ESTIMATOR, (2,)),
        ("source", np.int64),  # The estimator whose delay and lag are in use,
        ("delay", np.float64),
        ("lag", np.float64),
        ("gain", np.float64),  # and the offset that a unit of `position` takes away.
        ("basis", np.float64),  # The delay plus the lag, when the forecaster last started.
        ("position", np.float64, (2,)),  # At the latest frame.
        ("correction", np.float64, (2,)),  # What a prompt encoder adds to the model's position,
        ("datum", np.float64, (2,)),  # and what turns the sum into the world's coordinates.
        ("error", np.float64),  # The recent mean squared error of the offsets that were forecast.
        ("outliers", np.int64),  # Offsets in a row that were far beyond that.
        ("stalled", np.float64),  # Frames for which the encoder has ignored commands; -1 once it has moved.
        ("trusted", np.int64),  # Whether the picture has not overruled the encoder,
        ("prompt", np.int64),  # and whether that corrects the position.
    ]
)


def prepare_model(model: np.void, camera: Camera, period: float) -> None:
    """Set up a zeroed MODEL record."""
    guess = camera.latency / period
    model["tuning"], model["wrap"], model["reach"] = (
        TUNING,
        camera.wrap or 0.0,
        reach_in_frames(guess, period),
    )
    model["source"], model["delay"], model["gain"], model["trusted"] = PICTURE, guess, 1.0, True
    model["basis"] = guess
    prepare_estimators(model["estimators"], guess, model["reach"])
    if camera.moves == "blocking":  # It is only ever seen at rest, so there is just the gain to learn.
        model["estimators"]["lags"] = model["estimators"]["delays"] = 0.0
        model["tuning"]["outliers"] = 0  # Its frames are too far apart to judge one by the last.


@routine
def nearest_turn(model: np.void, pan: float, near: float) -> float:
    """The same direction as `pan`, within half a turn of `near`."""
    wrap = model["wrap"]
    return pan - wrap * np.floor((pan - near) / wrap + 0.5) if wrap else pan


@kernel(allocates=False)
def read_encoder(models: np.ndarray, time: float, x: float, y: float) -> tuple[float, float, float]:
    """Take in a reading at the encoder's estimator's time, for a frame at `time`.

    Returns what that estimator is to measure, and the error that it is to beat.
    """
    model = models[0]
    tuning, estimator = model["tuning"], model["estimators"][ENCODER]
    elapsed, measured = time - model["estimators"][PICTURE]["time"], estimator["paths"][:, MEASURED]
    regular = estimator["time"] - estimator["measured_time"] < tuning["prompt"] * elapsed
    recent = abs(estimator["time"] - time) < 0.5 * tuning["prompt"]
    scaled = abs(estimator["gain"] - 1.0) < tuning["scale_error"] or model["stalled"] >= 0.0
    model["prompt"] = regular and recent and scaled and model["trusted"]
    x = nearest_turn(model, x, _believed(model, 0))
    if estimator["measurements"] and (-x != measured[0] or -y != measured[1]):
        model["stalled"] = -1.0
    elif model["stalled"] >= 0.0:
        sent = estimator["inputs"]
        model["stalled"] += elapsed * (sent[0, 0] != sent[0, -1] or sent[1, 0] != sent[1, -1])
    # Stillness shows a delay at first. For longer than any candidate's, it shows only a head that is off.
    return -x, -y, math.inf if model["stalled"] <= model["reach"] else 0.0


@kernel(allocates=False)
def apply_reading(models: np.ndarray) -> None:
    """Make the model agree with the reading, once the encoder's estimator has learned from it."""
    model = models[0]
    for axis in range(2):
        apart = -model["estimators"][ENCODER]["paths"][axis, MEASURED] - _believed(model, axis)
        (model["correction"] if model["prompt"] else model["datum"])[axis] += apart


@routine
def is_datum_steady(model: np.void, view: np.ndarray) -> bool:
    """False while commands may be on their way to a late encoder. Steering by the datum then would hunt."""
    picture, moving = model["estimators"][PICTURE], False
    for axis in range(2):
        inputs = picture["inputs"][axis]
        for earlier in inputs:
            moving |= abs(earlier - inputs[0]) > picture["tuning"]["resolution"] * view[axis]
    return not moving or model["prompt"] != 0 or model["estimators"][ENCODER]["measurements"] == 0


@routine
def _believed(model: np.void, axis: int) -> float:
    """Where the model puts the head at the time of the reading, in the world's coordinates."""
    shares = model["estimators"][ENCODER if model["prompt"] else PICTURE]["shares"]
    return (
        position(model["estimators"][ENCODER], shares, axis)
        + model["correction"][axis]
        + model["datum"][axis]
    )


@kernel(allocates=False)
def before_learning(
    models: np.ndarray, forecasters: np.ndarray, gates: np.ndarray, view: np.ndarray, x: float, y: float
) -> float:
    """Note where the model puts the head. Returns its recent squared error, up to the offset (x, y).

    That is NaN if there is nothing to learn from: no offset, or one that looks like a false detection.
    """
    model, forecaster = models[0], forecasters[0]
    gate = gates[0]
    encoder, picture = model["estimators"][ENCODER], model["estimators"][PICTURE]
    whole = new = 0.0
    for axis in range(2):
        encoded = position(picture, encoder["shares"], axis)
        picture["paths"][axis, ENCODED] = encoded + model["correction"][axis]
        model["position"][axis] = (
            position(picture, model["estimators"][model["source"]]["shares"], axis)
            + model["correction"][axis]
        )
        expected = predict(forecaster, picture["time"], axis) - model["position"][axis]
        apart = (y if axis else x) - model["gain"] * expected
        whole += apart * apart
        # While sightings are held back, the forecast stands still, and only what is new in a miss counts.
        new += squared(apart - model["gain"] * gate["miss"][axis] * gate["tentative"], 0.0)
    if math.isnan(x):
        return math.nan
    judged = forecaster["sightings"] > 0 and is_recent(picture)
    young = picture["measurements"] < model["tuning"]["young"] and not model["prompt"]
    wary = young or may_be_clutter(gate["clutter"], whole)
    if _judge(model, view, min(whole, surprise(picture, x, y)) if judged and wary else 0.0):
        return math.nan
    if judged:
        model["error"] += picture["tuning"]["rate"] * (min(whole, new) - model["error"])
    return model["error"] + TINY


@routine
def _judge(model: np.void, view: np.ndarray, miss: float) -> bool:
    """Whether an offset with this squared miss is an outlier."""
    tuning = model["tuning"]
    usual = tuning["outlier"] ** 2 * model["error"] + (tuning["least_outlier"] * min(view[0], view[1])) ** 2
    model["outliers"] = model["outliers"] + 1 if miss > usual else 0
    return is_outlier(model)


@routine
def is_outlier(model: np.void) -> bool:
    """Whether the latest offset looks false. After several in a row, something has really changed."""
    return 0 < model["outliers"] <= model["tuning"]["outliers"]


@kernel(allocates=False)
def locate(models: np.ndarray, forecasters: np.ndarray, x: float, y: float) -> tuple[float, float, bool]:
    """Adopt what has been learned, and return where that puts a target at the offset (x, y).

    Also returns whether the model has switched, so that the target's path so far was made of its errors.
    """
    model, forecaster = models[0], forecasters[0]
    encoder, picture = model["estimators"][ENCODER], model["estimators"][PICTURE]
    model["trusted"] &= picture["encoded_evidence"] > -model["tuning"]["distrust"]
    model["prompt"] &= model["trusted"] and picture["time"] - encoder["time"] < model["tuning"]["prompt"]
    model["source"] = ENCODER if model["prompt"] else PICTURE
    picture["encoded_evidence"] *= model["prompt"]
    used = model["estimators"][model["source"]]
    model["delay"], model["lag"] = used["delay"], used["lag"]
    model["gain"] = picture["encoded_gain"] if model["source"] == ENCODER else picture["gain"]
    for axis in range(2):
        revision = (
            position(picture, used["shares"], axis) + model["correction"][axis] - model["position"][axis]
        )
        if not model["prompt"]:  # A better idea of where the head is does not mean that the target moved.
            model["position"][axis] += revision
            forecaster["shift"][axis] += revision
    total = model["delay"] + model["lag"]
    switched = (
        not model["prompt"] and not math.isnan(x) and abs(total - model["basis"]) > model["tuning"]["switch"]
    )
    if switched or model["prompt"]:
        model["basis"] = total
    return model["position"][0] + x / model["gain"], model["position"][1] + y / model["gain"], switched


def learned_head(model: np.void) -> tuple[float, float, float]:
    """The delay, the lag, and the offset that a unit of commanded motion takes away."""
    actuator = model["estimators"][ENCODER]["gain"] if model["prompt"] else 1.0
    return float(model["delay"]), float(model["lag"]), float(model["gain"] * actuator)
