import pickle

import control as ct
import numpy as np
import pytest

import dynamatch as dm
from tests.control.plants import PLANTS, run


def pid(model, gains, limits, setpoint):
    """The documented form, written out."""
    rest = model.input_centre + model.input_scale * model.operating_point()[1]
    integrals, slopes, last = rest[gains.input], 0.0, None
    low, high = np.array(limits, float)[gains.input].T

    def control(time, measured):
        nonlocal integrals, slopes, last
        change = 0 if last is None else (measured - last)[gains.output] / model.period
        slopes += (change - slopes) * model.period / (gains.filter + model.period)
        errors, last, inputs = (setpoint - measured)[gains.output], measured, rest.copy()
        wanted = integrals + gains.kp * errors - gains.kd * slopes
        integrals = integrals + gains.ki * errors * model.period * ((low < wanted) & (wanted < high))
        inputs[gains.input] = np.clip(wanted, low, high)
        return inputs

    return control


@pytest.mark.parametrize("name", ["oven", "level", "unstable", "inverse", "coupled", "cells", "two inputs"])
def test_the_loops_settle_on_plants_that_differ_from_the_model(name):
    model, limits = PLANTS[name]
    gains, setpoint = dm.tune_pid(model, limits), model.output_centre + 0.5 * model.output_scale
    for gain in (0.7, 1.3):
        _, outputs = run(model, pid(model, gains, limits, setpoint), 1200, gain=gain, lag=1, load=0.3)
        assert np.abs((outputs[-50:] - setpoint) / model.output_scale).max() < 0.01


def test_it_beats_a_textbook_tuning_and_has_a_gain_margin():
    model, limits = PLANTS["oven"]
    gains = dm.tune_pid(model, limits)
    # Skogestad's rule, for a gain of 2, a lag of 22.5 s and an effective delay of 7.5 s.
    textbook = type(gains)([gains[0]._replace(kp=0.75, ki=0.75 / 22.5, kd=0.0)])
    ours, theirs = (
        np.abs(run(model, pid(model, each, limits, 470), load=0.4)[1] - 470).mean()
        for each in (gains, textbook)
    )
    assert ours < theirs
    (kp, ki, kd, lag, _, _), period, z = gains[0], model.period, ct.tf([1, 0], [1], model.period)
    law = kp + ki * period / (z - 1) + kd * (z - 1) / ((lag + period) * z - lag)
    assert np.abs(ct.feedback(1.5 * ct.ss(law) * ct.ss(*model.linear(), period)).poles()).max() < 1


def test_loops_are_paired_by_their_gains_and_have_their_signs():
    gains = pickle.loads(pickle.dumps(dm.tune_pid(*PLANTS["coupled"])))
    assert [(loop.output, loop.input, loop.kp > 0) for loop in gains] == [(0, 1, True), (1, 0, False)]
    assert gains.ki.tolist() == [gains[0].ki, gains[1].ki]
