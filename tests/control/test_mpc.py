import copy
import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import dynamatch as dm
from dynamatch import storage
from dynamatch.control import mpc as module
from tests.control.plants import NAN, PLANTS, hold, model_of, run, started, tuned

OVEN, LIMITS = PLANTS["oven"]


@pytest.mark.parametrize(("gain", "lag"), [(1, 0), (0.7, 1), (1.3, 1)])
@pytest.mark.parametrize("name", ["oven", "level", "unstable", "inverse", "coupled", "cells", "two inputs"])
def test_it_settles_without_offset_under_a_load_and_a_wrong_model(name, gain, lag):
    mpc = tuned(name)
    setpoint = mpc.model.output_centre + 0.8 * mpc.model.output_scale
    inputs, outputs = hold(mpc, setpoint, samples=900, gain=gain, lag=lag, load=0.3)
    assert mpc.robust
    assert np.abs((outputs[-50:] - setpoint) / mpc.model.output_scale).max() < 2e-3
    assert np.ptp(inputs[-50:] / mpc.model.input_scale, axis=0).max() < 0.02


def test_the_plan_predicts_what_the_model_then_does():
    mpc = started(tuned("coupled"))
    mpc.step([0, 0], [0.5, -0.5])
    planner, program = mpc._controller.planner, mpc._controller.program
    plans = program.plan.reshape(2, -1)
    _, outputs = run(mpc.model, lambda time, _: [np.interp(time, planner.knots, plan) for plan in plans])
    assert (program.responses @ program.plan).reshape(-1, 2) == pytest.approx(
        outputs[planner.points], abs=0.01
    )


def test_noise_hardly_moves_the_input():
    inputs, _ = hold(tuned("oven"), 460, samples=600, noise=0.2)
    assert np.abs(np.diff(inputs[200:, 0])).mean() < 2


def test_a_start_is_bumpless_even_where_the_model_expects_another_input():
    for name, measured, inputs in [
        ("oven", [470], [20]),
        ("cells", [2], [-1]),
        ("coupled", [1, -1], [2, 0.5]),
    ]:
        mpc = tuned(name)
        hold(mpc, np.add(measured, 1), samples=20)
        mpc.reset(measured, inputs)
        for _ in range(5):
            assert mpc.step(measured, measured) == pytest.approx(inputs, abs=1e-6)


def test_without_a_reset_it_starts_from_the_input_that_the_model_needs():
    assert tuned("oven").step(480, 480) == pytest.approx([55])


def test_input_and_rate_limits_hold_exactly_and_nothing_winds_up():
    mpc = started(dm.MPC(OVEN, [(10, 60.1)], rate_limits=[0.7]))
    inputs, outputs = run(OVEN, lambda time, y: mpc.step(y, 900 if time < 300 else 450), 400, noise=0.2)
    assert inputs.min() >= 10 and 60.09 < inputs.max() <= 60.1
    assert 1.39 < np.abs(np.diff(inputs[:, 0], prepend=40)).max() <= 1.4
    assert inputs[300, 0] < 59 and outputs[360:] == pytest.approx(450, abs=1)


def test_from_outside_its_limits_an_input_comes_straight_in():
    mpc = dm.MPC(OVEN, [(10, 60)], rate_limits=0.1)
    mpc.reset(450, 90)
    assert mpc.step(450, 450) == [60]


def test_a_free_output_stays_within_its_limit_while_the_other_goes_as_far_as_it_can():
    mpc = dm.MPC(*PLANTS["two outputs"], output_limits=[None, (None, 1.1)])
    assert hold(tuned("two outputs"), [1, NAN])[1][:, 1].max() > 1.3
    for setpoint, reached in [(1, 1), (2, 1.1)]:
        _, outputs = hold(mpc, [setpoint, NAN])
        assert outputs[:, 1].max() < 1.12 and outputs[-1, 0] == pytest.approx(reached, abs=0.01)


def test_a_far_set_point_pulls_no_further_past_another_outputs_limit_than_a_near_one():
    servo = model_of([[0, 1], [0, -0.5]], [[0], [4]], np.eye(2), [1], period=0.02)
    mpc = dm.MPC(servo, [(-4, 4)], output_limits=[None, (-1, 1)])
    speeds = [hold(mpc, [position, NAN])[1][:, 1].max() for position in (2, 5, 50)]
    assert speeds == pytest.approx([1, 1, 1], abs=0.05)


def test_an_output_limit_that_cannot_be_kept_gives_way():
    inputs, _ = hold(dm.MPC(OVEN, [(30, 100)], output_limits=[(None, 300)]), 450)
    assert inputs[-1] == pytest.approx(30)


def test_weights_decide_between_set_points_that_conflict():
    _, outputs = hold(dm.MPC(*PLANTS["two outputs"], weights=[3, 1]), [1, 0], samples=400)
    assert outputs[-1] == pytest.approx([0.75, 0.75], abs=0.02)


def test_a_preview_takes_the_delay_out_of_the_error():
    path = np.r_[np.zeros(40), np.sin(np.arange(260) / 15) * 0.5]

    def error(rows):
        mpc = started(tuned("level"))
        _, outputs = run(mpc.model, lambda time, y: mpc.step(y, path[time : time + rows]), 200)
        return np.abs(outputs[:, 0] - path[:200]).mean()

    assert error(100) < 0.05 * error(1)


def test_missed_samples_and_lone_glitches_are_bridged():
    mpc, statuses = started(tuned("coupled")), set()

    def control(time, measured):
        if time % 3 or 60 < time < 90:
            measured[time % 2] = NAN
        if time % 50 == 49:
            measured[0] = 9999
        inputs = mpc.step(measured, [0.5, 0.5])
        statuses.add(mpc.status)
        return inputs

    _, outputs = run(mpc.model, control, 400, load=0.3)
    assert outputs[-60:] == pytest.approx(0.5, abs=0.01)
    assert {"ok", "missed sample"} <= statuses


@pytest.mark.parametrize("name", ["oven", "cells"])
def test_it_recovers_from_absurd_readings(name):
    mpc, ((low, high),) = started(tuned(name)), PLANTS[name][1]
    readings, setpoint = [1e300, -1e300, 1e30, NAN, -127, -127, -127], mpc.model.output_centre
    inputs, outputs = run(
        mpc.model, lambda time, y: mpc.step(readings[time] if time < 7 else y, setpoint), 400
    )
    assert low <= inputs.min() and inputs.max() <= high
    assert outputs[-1] == pytest.approx(setpoint, abs=0.01)


@pytest.mark.parametrize(("fault", "samples"), [(-127, 40), (-9999, 40), (500, 1)])
def test_a_sensors_passing_fault_leaves_no_alarm_and_a_code_moves_nothing(fault, samples):
    mpc = started(tuned("oven"))
    inputs, _ = run(OVEN, lambda time, y: mpc.step(fault if 20 <= time < 20 + samples else y, 450), 90)
    assert mpc.status == "ok" and (samples == 1 or inputs == pytest.approx(40))


def test_a_real_jump_that_looks_like_a_code_is_believed_in_the_end():
    mpc = started(tuned("oven"))
    inputs = [mpc.step(450 if time < 5 else 900, 450)[0] for time in range(70)]
    assert inputs[50] == pytest.approx(40) and inputs[-1] == pytest.approx(0, abs=1e-9)


def test_it_starts_from_cold_on_a_model_logged_in_a_narrow_band():
    narrow = dataclasses.replace(OVEN, input_scale=np.array([0.15]), output_scale=np.array([0.3]))
    mpc = dm.MPC(narrow, LIMITS)
    mpc.reset(20, 0)
    assert mpc.step(20, 450) == pytest.approx([100]) and "missed" not in mpc.status


def test_it_follows_what_was_really_applied():
    mpc = started(tuned("oven"))

    def by_hand(time, measured):
        wanted = mpc.step(measured, 480, applied=55 if 0 < time <= 200 else None)
        return [55] if time < 200 else wanted

    inputs, outputs = run(OVEN, by_hand)
    assert inputs[200:] == pytest.approx(55, abs=0.01) and outputs[200:] == pytest.approx(480, abs=0.01)


def test_a_measured_disturbance_is_met_before_it_shows():
    def draught(time):
        return 1.0 + (time > 150)

    def peak(told):
        mpc = started(tuned("disturbed"))

        def control(time, measured):
            return mpc.step(measured, 0, disturbances=[draught(time)] if told else None)

        return np.abs(run(mpc.model, control, disturbance=draught)[1][150:]).max()

    assert peak(told=True) < 0.25 * peak(told=False)
    assert started(tuned("disturbed")).step(0, 0, disturbances=[1.5]) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("setpoint", "changes", "status"),
    [
        (470, {"load": 0.3, "gain": 1.2}, "ok"),
        (555, {}, "outside the model's range"),
        (470, {"gain": 0}, "unlike the model"),
        (470, {"gain": 2, "lag": 3}, "unlike the model"),
    ],
)
def test_the_status_names_what_is_wrong(setpoint, changes, status):
    hold(mpc := tuned("oven"), setpoint, noise=0.2, **changes)
    assert mpc.status == status


def test_it_warns_when_no_tuning_is_robust():
    with pytest.warns(UserWarning, match="no tuning was found"):
        assert not dm.MPC(model_of([[0.5]], [[1]], [[1]], [3]), [(-2, 2)]).robust


def test_a_deadline_shortens_the_plan_while_steps_are_slow(monkeypatch):
    times, speed, made = [0.0], [1e-9], []

    def perf_counter():
        """Each reading is later by a time that grows with the plan."""
        times[0] += speed[0] * (made[0].settings.knots if made else 9)
        return times[0]

    monkeypatch.setattr(module, "perf_counter", perf_counter)
    made.append(mpc := dm.MPC(OVEN, LIMITS, deadline=0.006))
    longest = mpc.lookahead
    assert longest == tuned("oven").lookahead
    speed[0] = 0.001
    _, outputs = hold(mpc, 470, samples=1500, load=0.3)
    assert mpc.lookahead < longest and mpc.status == "ok" and outputs[-1] == pytest.approx(470, abs=0.01)
    speed[0] = 1
    hold(mpc, 470, samples=1000)
    assert mpc.status == "past the deadline"
    speed[0] = 1e-9
    hold(mpc, 470, samples=3000)
    assert mpc.lookahead == longest and mpc.status == "ok"


@pytest.mark.parametrize("name", ["cells", "coupled"])
@pytest.mark.parametrize("samples", [0, 27])
def test_copies_carry_on_exactly(name, samples, tmp_path):
    mpc = tuned(name)
    setpoint = np.ones(len(mpc.model.output_names))
    hold(mpc, setpoint, samples=samples, load=0.5)
    mpc.save(tmp_path / "mpc.npz")
    copies = [dm.load(tmp_path / "mpc.npz"), copy.deepcopy(mpc), pickle.loads(pickle.dumps(mpc))]
    for reading in np.linspace(0, 1, 9):
        expected = mpc.step(reading * setpoint, setpoint)
        assert all(np.array_equal(each.step(reading * setpoint, setpoint), expected) for each in copies)


def test_a_released_file_acts_as_it_did():
    folder = Path(__file__).parent.parent / "released" / "format-2"
    mpc, answers = dm.load(folder / "mpc.npz"), json.loads((folder / "mpc.json").read_text())
    steps = [mpc.step(measured, answers["setpoint"]) for measured in answers["measured"]]
    assert np.array(steps) == pytest.approx(np.array(answers["inputs"]), abs=1e-6)


@pytest.mark.parametrize(
    "damage",
    [
        lambda fields, arrays: fields.update(rung=1),
        lambda fields, arrays: fields.update(start=[[0.0] * 3, [0.0]]),
        lambda fields, arrays: fields["ladder"][0].update(lookahead=1),
        lambda fields, arrays: fields["ladder"][0].update(move_cost=-1.0),
        lambda fields, arrays: arrays.update(history=np.zeros((1, 1))),
        lambda fields, arrays: arrays.update(input_limits=np.array([[5.0, 1.0]])),
    ],
)
def test_an_impossible_file_is_refused(damage, tmp_path):
    saved = tuned("oven").snapshot()
    damage(saved.fields, saved.arrays)
    storage.write(tmp_path / "bad.npz", saved)
    with pytest.raises(dm.InputError, match="cannot load"):
        dm.load(tmp_path / "bad.npz")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_limits": [(100, 0)]}, "low below high"),
        ({"input_limits": [(0, 1), (0, 1)]}, "for each of gas"),
        ({"input_limits": [(0, None)]}, "finite"),
        ({"input_limits": [("a", 1)]}, "numbers"),
        ({"input_limits": [(2000, 6000)]}, "gas, 2000 to 6000, lie outside the 10 to 70 that its log"),
        ({"rate_limits": [0]}, "positive"),
        ({"output_limits": [(1, NAN)]}, "low below high"),
        ({"weights": [0]}, "not all 0"),
        ({"lookahead": 2}, "lookahead must be a whole number from 3"),
        ({"deadline": -1}, "positive"),
        ({"model": "oven.npz"}, "dm.identify"),
        ({"model": PLANTS["level"][0], "input_limits": [(1, 2)]}, "cannot be held still"),
        ({"model": model_of([[-1]], [[0]], [[1]], [0])}, "no effect"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(dm.InputError, match=message):
        dm.MPC(**{"model": OVEN, "input_limits": LIMITS, **options})


@pytest.mark.parametrize(
    "arguments",
    [
        {"measured": [1]},
        {"measured": [1, np.inf]},
        {"measured": "hot"},
        {"setpoint": 1},
        {"setpoint": None},
        {"setpoint": np.zeros((0, 2))},
        {"setpoint": [[0, 0], [0, -np.inf]]},
        {"applied": [1, 2, 3]},
        {"disturbances": [1]},
    ],
)
def test_a_bad_step_is_refused_and_changes_nothing(arguments):
    hold(mpc := tuned("coupled"), [1, 1], samples=5)
    twin = copy.deepcopy(mpc)
    with pytest.raises(dm.InputError, match=next(iter(arguments))):
        mpc.step(**{"measured": [0, 0], "setpoint": [1, 1], **arguments})
    assert np.array_equal(mpc.step([0.1, 0], [1, 1]), twin.step([0.1, 0], [1, 1]))
