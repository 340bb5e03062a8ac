import copy
import json
import pickle
from pathlib import Path

import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynamatch as dm
from dynamatch.identification.dynamics import Dynamics
from dynamatch.identification.estimate import Estimate, Noise
from dynamatch.identification.record import Record
from dynamatch.storage import Saved
from tests.identification.plants import lag, levels

RELEASED = Path(__file__).parents[1] / "released" / "format-2"


def oven():
    """T(k + 1) - 50 = 0.9 (T(k) - 50) + 0.1 * 0.5 (Q(k - 2) - 40) + 0.1 * 5 (room(k) - 20)."""
    empty = np.empty((0, 4)), np.empty((1, 0)), np.zeros((1, 1))
    taps = np.array([0, 1]), np.array([2, 0])
    dynamics = Dynamics(np.array([[0.9, 0.1, 0.1, 0.0]]), np.array([[1.0, 0.0]]), *empty, *taps)
    scaling = [np.array(each, float) for each in ([40, 20], [10, 1], [50], [5])]
    return dm.Model(dynamics, 2.0, (), *scaling, disturbance_names=("room",))


def random_estimate(seed, noise=Noise.DRIFT):
    rng, (n, p, taps, splits) = np.random.default_rng(seed), (2, 2, 3, 2)
    shapes = (
        (n, n + taps + 1),
        (p, n + 1),
        (splits, n + taps + 1),
        (n, splits),
        (n, p),
        (n, p),
        (2, n + p + 2),
    )
    *arrays, drift, starts = (0.3 * rng.normal(size=shape) for shape in shapes)
    dynamics = Dynamics(*arrays, np.array([0, 1, 0]), np.array([0, 2, 3]))
    outputs = np.where(rng.random((16, p)) < 0.2, np.nan, rng.normal(size=(16, p)))
    record = Record(rng.normal(size=(16, 2)), outputs, np.array([[0, 9], [9, 16]]), np.zeros(p))
    return Estimate(dynamics, drift, starts, Noise.DRIFT).with_noise(noise), record


def test_a_free_run_starts_at_rest_and_keeps_the_logs_alignment():
    outputs = oven().simulate([60, 80, 80, 80, 80, 80])
    assert outputs[:, 0] == pytest.approx([60, 60, 60, 60, 61, 61.9])
    assert oven().simulate([40, 40], disturbances=[20, 22])[:, 0] == pytest.approx([50, 50])
    assert oven().simulate([40] * 3, disturbances=[20, 22, 22])[2] == pytest.approx(51)


def test_a_free_run_carries_on_from_a_past_with_missed_samples_and_holds_its_disturbance():
    power, room = 40 + 10 * levels(80, 3), np.full(80, 23.0)
    heat = 50 + 0.5 * lag(power - 40) + 5 * lag(room - 20, delay=0) + 8 * 0.9 ** np.arange(80)
    past = dm.Log(power, np.where(np.arange(80) % 3, np.nan, heat), 2, room)[:50]
    assert oven().simulate(power[50:], past=past)[:, 0] == pytest.approx(heat[50:], abs=0.02)


def test_linear_works_in_python_control():
    model, power = oven(), np.r_[0, levels(40, 4)]
    system = control.ss(*model.linear(), model.period)
    assert control.dcgain(system) == pytest.approx(0.5)
    assert control.forced_response(system, U=power).outputs == pytest.approx(0.5 * lag(power))
    assert control.dcgain(control.ss(*model.linear(disturbances=True), 2))[0] == pytest.approx([0.5, 5])


@given(st.integers(0, 1000))
def test_linear_matches_a_small_step_from_rest_at_that_output(seed):
    dynamics = random_estimate(seed)[0].dynamics
    state, inputs = dynamics.rest(np.array([0.1, np.nan]), np.zeros(2), np.zeros(2), 2)
    a, b, c = dynamics.linear(state, inputs)
    still, moved, small = state, state, np.zeros(len(a))
    for now in range(6):
        taps = inputs[dynamics.sources]
        nudge = 1e-6 * ((dynamics.sources == 0) & (now >= dynamics.delays))
        still, moved = dynamics.advance(still, taps), dynamics.advance(moved, taps + nudge)
        small = a @ small + b[:, 0]
    if np.allclose(still, state):  # Not every random model can rest there.
        assert (dynamics.measure(moved) - dynamics.measure(still)) / 1e-6 == pytest.approx(
            c @ small, abs=1e-3
        )


def test_the_operating_point_is_the_input_that_holds_that_output():
    assert oven().operating_point(65)[1] == pytest.approx([3, 0])


@given(st.integers(0, 1000), st.sampled_from(Noise))
def test_the_predictors_derivatives_match_finite_differences(seed, noise):
    estimate, record = random_estimate(seed, noise)
    rng = np.random.default_rng(seed)
    step, start_steps = rng.normal(size=len(estimate.parameters())), rng.normal(size=estimate.starts.shape)
    up, down = (estimate.moved(size * step, size * start_steps).predictions(record) for size in (1e-6, -1e-6))
    for run, rows, jacobian in estimate.jacobians(record, np.ones_like(record.outputs)):
        assert jacobian @ np.r_[start_steps[run], step] == pytest.approx((up - down)[rows] / 2e-6, abs=1e-5)


@given(st.integers(0, 1000))
def test_a_change_of_basis_changes_no_prediction(seed):
    estimate, record = random_estimate(seed)
    whitened = estimate.whitened(record)
    assert whitened.predictions(record) == pytest.approx(estimate.predictions(record))
    assert np.cov(whitened.states(record)[:, :2].T) == pytest.approx(np.eye(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.simulate(np.ones((5, 2))), "a column for each of"),
        (lambda model: model.simulate([1, np.nan]), "must be finite"),
        (lambda model: model.simulate([1, 2], disturbances=[1]), "2 rows and disturbances has 1"),
        (lambda model: model.simulate([1], past=np.ones(5)), "past must be a Log"),
        (lambda model: model.simulate([1], past=dm.Log([1], [1], 5, [1])), "period of 5 s"),
        (lambda model: model.simulate([1], past=dm.Log([1] + [np.nan] * 9, [1] * 10, 2, [1] * 10)), "gap"),
        (lambda model: model.linear(at=[1, 2]), "at must have"),
        (lambda model: model.linear(at="hot"), "at must be"),
        (lambda model: model.linear(at=[[1], [1, 2]]), "at must be an array of numbers"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(dm.InputError, match=message):
        call(oven())


def test_a_released_file_and_its_copies_give_the_answers_that_it_gave(tmp_path):
    answers = json.loads((RELEASED / "model.json").read_text())
    model = dm.load(RELEASED / "model.npz")
    model.save(tmp_path / "again.npz")
    for each in (
        model,
        dm.load(tmp_path / "again.npz"),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
    ):
        assert each.simulate(answers["inputs"])[:, 0] == pytest.approx(answers["outputs"])
        assert (each.cells, len(each.refits), each.input_names) == (answers["cells"], 4, ("valve",))


@pytest.mark.parametrize(
    "change",
    [
        {"delays": np.array([-1, 0])},
        {"sources": np.array([0, 5])},
        {"transition": np.zeros((1, 1, 3))},
        {"gain": np.full((1, 1, 1), np.inf)},
        {"output_scale": np.zeros(1)},
        {"input_range": np.array([[1.0, 0.0], [0.0, 1.0]])},
        {"period": -1},
        {"output_names": [3]},
        {"input_units": []},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_impossible_file_is_refused(change):
    saved = oven().snapshot()
    with pytest.raises(dm.InputError):
        dm.Model.restore(Saved("Model", {**saved.fields, **change}, {**saved.arrays, **change}))
