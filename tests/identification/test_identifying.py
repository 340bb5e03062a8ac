import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynamatch as dm
from dynamatch.identification.adequacy import contradicted, inverted, runs_away
from dynamatch.identification.causality import Causes, find_causes
from dynamatch.identification.estimate import Estimate, Noise
from dynamatch.identification.fitting import Objective
from dynamatch.identification.glitches import held_readings
from dynamatch.identification.record import join, standardise
from dynamatch.identification.selection import select
from tests.control.plants import model_of
from tests.identification.plants import lag, levels, noise, square_wave, steady_gain, under_pi

U, W = square_wave(600), square_wave(600, 11, seed=1)
Y = lag(U) + noise(600)
SETPOINTS = np.repeat([1.0, -0.5, 0.5, -1.0, 0.0], 120)


def test_it_finds_the_demo_heaters_delay_lags_gain_and_noise():
    model = dm.identify(dm.demo_log())
    poles = np.sort(np.abs(np.linalg.eigvals(model.linear()[0])))[-2:]
    assert (model.order, model.cells, model.delays.tolist()) == (2, 1, [8.0])
    assert -2 / np.log(poles) == pytest.approx([15, 90], rel=0.05)
    assert steady_gain(model) == pytest.approx(0.7, rel=0.01)
    assert model.noise == pytest.approx(0.08, rel=0.1)
    assert model.notes == ("The log was taken in closed loop.",)


@pytest.mark.parametrize(("input_unit", "output_unit", "offset"), [(1e-6, 1e4, 1e9), (50, -1e-5, 0)])
def test_units_and_offsets_do_not_matter(input_unit, output_unit, offset):
    model = dm.identify(dm.Log(input_unit * (U + 1000), output_unit * Y + offset, 1e-3))
    assert steady_gain(model) == pytest.approx(output_unit / input_unit, rel=0.01)
    assert model.fit == pytest.approx(1 - 0.02 / Y.std(), abs=0.003)


def test_a_dead_time_longer_than_the_arx_models_lags():
    inputs = square_wave(1500, 40)
    model = dm.identify(dm.Log(inputs, lag(inputs, delay=70) + noise(1500), 1))
    assert model.delays == pytest.approx(70, abs=1)
    assert steady_gain(model) == pytest.approx(1, rel=0.02)


def test_each_path_of_a_two_by_two_plant_has_its_own_delay():
    def plant(u, w):
        return np.column_stack([lag(u, 0.9, 1) + lag(w, 0.8, 3), lag(u, 0.85, 12) - lag(w, 0.7, 3)])

    model = dm.identify(dm.Log(np.c_[U, W], plant(U, W) + noise(1200).reshape(-1, 2), 1))
    fresh = np.pad(np.c_[levels(200, seed=5), levels(200, 9, seed=6)], ((1, 0), (0, 0)))
    assert np.abs(model.simulate(fresh) - plant(*fresh.T)).max() < 0.06


def test_a_measured_disturbance_gets_its_own_response_and_a_still_one_none():
    disturbances = np.c_[W + noise(600, 0.01, seed=3), np.full(600, 7.0)]
    model = dm.identify(dm.Log(U, Y + 0.5 * lag(W, 0.7, 0), 1, disturbances))
    assert steady_gain(model)[0] == pytest.approx([1, 0.5, 0], abs=0.02)
    assert model.disturbance_noise == pytest.approx([0.01, 0], abs=0.003)
    assert "The log says little about the effect of d2." in model.notes


@pytest.mark.parametrize("pole", [1.0, 1.04])
def test_integrating_and_unstable_plants_from_a_plain_pi_log(pole):
    model = dm.identify(dm.Log(*under_pi(pole, 0.1, 2.0, 0.05, SETPOINTS), 1))
    a, b, c, _ = model.linear()
    assert np.abs(np.linalg.eigvals(a)).max() == pytest.approx(pole, abs=0.003)
    assert [(c @ b).item(), (c @ a @ b).item()] == pytest.approx([0, 0.1], abs=0.005)
    assert model.horizon <= 101 and model.fit > 0.8


def test_a_response_that_overflows_is_not_taken_for_one_that_fades():
    record = standardise(join([dm.Log(U, Y, 1)]))[0]
    plant = model_of([[1, 0], [0, 0.5]], [[1], [1]], [[1, -1]], [0]).dynamics  # Both states end at the cap.
    estimate = Estimate(plant, np.zeros((2, 1)), np.zeros((1, 4)), Noise.SENSOR)
    assert inverted(estimate, record, np.array([True]), ["u"]) is None


@pytest.mark.parametrize(
    ("own_moves", "refused"), [(noise(600), True), (1.0 * (np.arange(600) == 99), False)]
)
def test_an_unstable_model_needs_more_than_faint_noise_beside_the_feedback(own_moves, refused):
    record = standardise(join([dm.Log(U, Y, 1)]))[0]
    causes = Causes(*np.ones((3, 1), bool), own_moves[:, None])
    plant = model_of([[0.1]], [[1]], [[1]], [0]).dynamics
    estimate = Estimate(plant, np.zeros((1, 1)), np.zeros((1, 3)), Noise.SENSOR)
    assert bool(runs_away(estimate, record, causes, ["u"])) == refused


def test_feedback_against_a_wandering_load_does_not_bias_the_gain():
    inputs, readings = under_pi(0.9, 0.1, 1.5, 0.15, SETPOINTS, load=noise(600, 0.05, seed=7).cumsum())
    assert steady_gain(dm.identify(dm.Log(inputs, readings, 1))) == pytest.approx(1, rel=0.15)


def test_a_valve_with_a_knee_gets_cells_with_each_sides_gain():
    inputs = levels(700)
    model = dm.identify(dm.Log(inputs, lag(np.where(inputs > 0, 3 * inputs, inputs)) + noise(700), 1))
    assert model.cells > 1 and model.fit > 0.95
    assert [steady_gain(model, at).item() for at in (-1, 3)] == pytest.approx([1, 3], rel=0.1)


def test_slow_disturbances_are_not_taken_for_cells():
    assert dm.identify(dm.Log(U, Y + lag(noise(600, 1.5, seed=4), 0.98), 1)).cells == 1


def test_missed_samples_glitches_and_gaps_change_little():
    inputs, outputs = U.copy(), Y.copy()
    outputs[np.random.default_rng(0).random(600) < 0.3] = np.nan
    outputs[[100, 250, 480]], inputs[300:340] = [25, -9999, -18], np.nan
    log = dm.Log(inputs, outputs, 1)
    model = dm.identify(log)
    assert steady_gain(model) == pytest.approx(1, rel=0.01) and model.noise < 0.025
    assert model.samples == 560 and "Glitches and held readings taken as missed samples: 3." in model.notes
    assert log.outputs[250] == -9999


def test_a_fault_code_in_an_input_is_bridged_whether_or_not_the_log_came_from_a_file():
    inputs = U.copy()
    inputs[[50, 200]] = -9999
    model = dm.identify(dm.Log(inputs, Y, 1))
    assert model.samples == 600 and model.input_range.tolist() == [[-1, 1]]


@pytest.mark.parametrize("wait", [5, 3.5])
def test_a_slow_sensor_that_is_held_between_updates_is_not_taken_for_dynamics(wait):
    updates = np.ceil(np.arange(600) // wait * wait).astype(int)
    model = dm.identify(dm.Log(U, Y[updates], 1))
    assert model.order == 1 and np.abs(model.simulate(U)[100:, 0] - lag(U)[100:]).max() < 0.03


@pytest.mark.parametrize("outputs", [lag(levels(600), 0.0), np.round(Y, 1), np.round(lag(U), 1)])
def test_a_plant_without_noise_or_a_coarse_sensor_is_not_taken_for_a_slow_one(outputs):
    assert not held_readings(outputs, levels(600)[:, None]).any()


def test_swapped_columns_are_pointed_out():
    inputs, readings = under_pi(0.9, 0.1, 0.5, 0.15, SETPOINTS)
    for log, warned in ((dm.Log(inputs, readings, 1), False), (dm.Log(readings, inputs, 1), True)):
        assert any("swapped" in note for note in dm.identify(log, refuse=False).notes) == warned


def test_short_logs_pool_their_evidence():
    waves = [square_wave(40, 8, seed) for seed in range(12)]
    logs = [dm.Log(wave, lag(wave) + noise(40, seed=seed), 1) for seed, wave in enumerate(waves)]
    assert steady_gain(dm.identify(logs)) == pytest.approx(1, rel=0.03)


def test_a_long_log_is_searched_where_it_moves_and_fitted_whole():
    inputs = np.r_[np.zeros(9000), U, np.zeros(3000)]
    model = dm.identify(dm.Log(inputs, lag(inputs) + noise(len(inputs)), 1))
    assert model.samples == len(inputs) and steady_gain(model) == pytest.approx(1, rel=0.01)


def test_a_step_test_that_begins_with_its_step():
    step = np.r_[0, np.full(399, 50.0)]
    model = dm.identify(dm.Log(step, 20 + 0.6 * lag(step, 0.97, 5) + noise(400, 0.1), 1))
    assert steady_gain(model) == pytest.approx(0.6, rel=0.05)


WAVE = np.sin(np.arange(600) / 10)
POOR_LOGS = {
    "u1 never moves from 40": (np.full(600, 40.0), Y),
    "y1 never moves": (U, np.zeros(600)),
    "at least 50 are needed": (U[:40], Y[:40]),
    "u1 hardly moves": (50 + noise(600, 0.01, seed=1), noise(600)),
    "u2 hardly moves, or has no effect": (np.c_[U, W], Y),
    "u1 and u2 move together": (np.c_[U, 2 * U + 1], Y),
    "single frequency": (WAVE, lag(WAVE) + noise(600)),
    "shows the controller and not the plant": under_pi(0.9, 0.1, 1.5, 0.15, np.zeros(600), load=SETPOINTS),
}


@pytest.mark.parametrize("cause", POOR_LOGS)
def test_a_poor_log_is_refused_with_its_cause_and_an_experiment(cause):
    with pytest.raises(
        dm.InsufficientLog, match=rf"(?s){cause}.*experiment for 1,000 samples \(33.3 minutes"
    ):
        dm.identify(dm.Log(*POOR_LOGS[cause], 2))


EVERY_FOURTH, LOST = np.arange(2400) % 4 == 0, np.random.default_rng(1).random(2400) < 0.3
LOGGERS = {
    "a slower logger": lambda u, y: (u[::4], y[::4]),
    "mean inputs": lambda u, y: (u.reshape(-1, 4).mean(axis=1), y[::4]),
    "fewer readings": lambda u, y: (u, np.where(EVERY_FOURTH, y, np.nan)),
    "lost readings": lambda u, y: (u, np.where(LOST, np.nan, y)),
}


@pytest.mark.parametrize("logger", LOGGERS)
def test_a_constant_set_point_is_refused_though_the_log_lacks_readings_that_the_controller_had(logger):
    def log(setpoints):
        signals = under_pi(0.97, 0.03, 1.5, 0.05, setpoints, load=0.3 * levels(2400, 170))
        return dm.Log(*LOGGERS[logger](*np.array(signals)), 1)

    with pytest.raises(dm.InsufficientLog, match="shows the controller and not the plant"):
        dm.identify(log(np.zeros(2400)))
    assert find_causes(standardise(join([log(np.repeat(SETPOINTS, 4))]))[0]).shown.all()


def compressed(signal, every=12):
    """As a historian that stores some points, and draws straight lines between them."""
    rows = np.arange(len(signal))
    stored = rows[np.random.default_rng(0).random(len(signal)) < 1 / every]
    return np.interp(rows, stored, signal[stored])


HISTORIANS = {
    "mean inputs": LOGGERS["mean inputs"],
    "rounded means": lambda u, y: (u.reshape(-1, 2).mean(axis=1).round(2), y[::2].round(2)),
    "compressed inputs": lambda u, y: (compressed(u)[::2], y[::2]),
}


@pytest.mark.parametrize("historian", HISTORIANS)
@pytest.mark.parametrize(("pole", "gain", "kp"), [(0.97, 0.03, 2), (1.0, -0.02, -2.5), (1.01, 0.01, 5)])
def test_proportional_control_is_refused_unless_its_set_point_moves(historian, pole, gain, kp):
    def log(setpoints, load):
        return dm.Log(*HISTORIANS[historian](*np.array(under_pi(pole, gain, kp, 0, setpoints, load))), 1)

    for load in (levels(2400, 170), lag(noise(2400, 15, seed=3), 0.995)):
        with pytest.raises(dm.InsufficientLog, match="shows the controller and not the plant"):
            dm.identify(log(np.zeros(2400), load))
        moved = log(np.repeat(SETPOINTS, 4), 0.1 * load)
        assert "compressed" in historian or find_causes(standardise(join([moved]))[0]).shown.all()


TEST_SIGNAL = dm.excitation(dm.Log(U, Y, 1), amplitudes=0.5, samples=600)[:, 0]


@pytest.mark.parametrize(("setpoints", "every"), [(TEST_SIGNAL, 4), (SETPOINTS, 10)])
def test_averaged_inputs_that_answer_heavy_loads_do_not_turn_the_gain_round(setpoints, every):
    load = 0.3 * levels(600 * every, 170, seed=2)
    inputs, readings = np.array(under_pi(0.97, 0.03, 2, 0, np.repeat(setpoints, every) / 2, load))
    model = dm.identify(dm.Log(inputs.reshape(-1, every).mean(axis=1), readings[::every], 1))
    rise = np.diff(model.simulate([0, 1, 1, 1])[[1, 3], 0])
    assert rise == pytest.approx(1 - 0.97 ** (2 * every - 1), rel=0.15)


def test_a_model_that_goes_against_the_answers_to_new_set_points_is_refused():
    record = standardise(join([dm.Log(*under_pi(0.9, 0.1, 1.5, 0.15, SETPOINTS), 1)]))[0]
    right = select(record, True, np.random.default_rng(0)).estimate
    taps = np.r_[np.ones(right.dynamics.order), -np.ones(len(right.dynamics.sources)), 1]
    wrong = right.changed(transition=right.dynamics.transition * taps)
    wrong, moves = Objective(record).fit(wrong, free=wrong.noise_model()), find_causes(record).own_moves
    assert contradicted(right, record, moves, ["u"]) is None
    assert "the outputs go the other way" in contradicted(wrong, record, moves, ["u"])


@pytest.mark.parametrize("inputs", [levels(600), np.sin(np.arange(600) ** 2 / 3000)])
def test_a_quick_plant_in_open_loop_is_not_taken_for_a_controller(inputs):
    model = dm.identify(dm.Log(inputs, lag(inputs, 0.3, 0) + noise(600), 1))
    assert steady_gain(model) == pytest.approx(1, rel=0.02)


ROWS = np.arange(600)
SMOOTH = {
    "chirp": np.sin(ROWS**2 / 6000),
    "multisine": sum(np.sin(ROWS * cycles / 95.5 + cycles**2) for cycles in (1, 2, 3, 5, 8, 13)) / 2,
    "triangle": np.abs(ROWS % 150 - 75) / 25,
}


@pytest.mark.parametrize("kind", SMOOTH)
@pytest.mark.parametrize("drift", [0, 1])
def test_a_smooth_test_signal_is_not_taken_for_a_compressed_controller(kind, drift):
    errors = noise(600, 0.02 if drift else 0.2) + drift * lag(noise(600, 2, seed=1), 0.98)
    causes = find_causes(standardise(join([dm.Log(SMOOTH[kind], lag(SMOOTH[kind], 0.3, 0) + errors, 1)]))[0])
    assert causes.shown.all()
    assert not causes.fed_back.any()


def test_a_chirp_identifies_a_plant_without_steady_gain():
    chirp = np.sin(ROWS**2 / 2000)
    model = dm.identify(dm.Log(chirp, np.diff(lag(chirp, 0.9, 0), prepend=0) * 10 + noise(600), 1))
    assert model.simulate([0, 1, 1, 1, 1])[2:, 0] == pytest.approx([1, 0.9, 0.81], abs=0.05)


@pytest.mark.parametrize("decimals", [9, 3, 2])
def test_straight_lines_count_as_compressed_though_they_are_rounded(decimals):
    inputs = compressed(noise(600, 0.3).cumsum()).round(decimals)
    assert find_causes(standardise(join([dm.Log(inputs, noise(600, seed=1), 1)]))[0]).compressed.all()


def test_an_open_loop_that_looks_like_feedback_is_told_how_to_go_on():
    inputs = SMOOTH["triangle"]
    log = dm.Log(inputs + noise(600, 0.01, seed=1), lag(inputs, 0.3, 0) + noise(600, 0.003), 1)
    with pytest.raises(dm.InsufficientLog, match=r"with noise.*no controller was running.*refuse=False"):
        dm.identify(log)
    assert steady_gain(dm.identify(log, refuse=False)) == pytest.approx(1, rel=0.02)


def test_a_model_that_is_the_controllers_inverse_is_refused():
    setpoints, load = np.repeat([0.0, 0.2], 1200), lag(noise(2400, 6, seed=3), 0.995)
    signals = under_pi(0.97, 0.03, 1.5, 0.05, setpoints, load)
    with pytest.raises(dm.InsufficientLog, match="shows the controller and not the plant"):
        dm.identify(dm.Log(*LOGGERS["mean inputs"](*np.array(signals)), 1))


def test_a_constant_set_point_is_refused_under_a_slow_sensor():
    readings = np.repeat(noise(120, 1), 5)
    with pytest.raises(dm.InsufficientLog, match="shows the controller and not the plant"):
        dm.identify(dm.Log(-2 * readings, np.where(np.arange(600) % 5, np.nan, readings), 1))


def test_a_refusal_can_be_overruled_and_stays_on_record():
    model = dm.identify(dm.Log(*POOR_LOGS["single frequency"], 1), refuse=False)
    assert model.notes[-1].startswith("Not fit for control: u1 moves at a single frequency")


def test_the_test_signal_repairs_a_refused_log():
    signal = dm.excitation(dm.Log(*POOR_LOGS["u1 and u2 move together"], 1), amplitudes=[0.5, 2])
    assert np.abs(signal).tolist() == [[0.5, 2]] * 1000
    assert np.abs(signal.mean(axis=0) / [0.5, 2]).max() < 0.1
    model = dm.identify(dm.Log(signal, lag(signal @ [1, -0.5]) + noise(1000), 1))
    assert steady_gain(model)[0] == pytest.approx([1, -0.5], rel=0.02)


@pytest.mark.parametrize(
    ("logs", "message"),
    [
        ([], "takes a Log"),
        ("heater.csv", "takes a Log"),
        ([dm.Log(U, Y, 1), dm.Log(U, Y, 2)], "log 2 has a period of 2 s"),
        ([dm.Log(U, Y, 1), dm.Log(np.c_[U, W], Y, 1)], "log 2 has the inputs"),
        ([dm.Log(np.c_[U, W], Y, 1, input_names=names) for names in (["a", "b"], ["b", "a"])], "the inputs"),
        ([dm.Log(U, Y, 1, output_units=[unit]) for unit in ("degC", "degF")], "y1 in degF"),
        (dm.Log(U, np.ones((600, 7)), 1), "at most 6 outputs"),
        (dm.Log(np.ones((600, 8)), Y, 1, np.ones((600, 5))), "at most 12 inputs and disturbances"),
    ],
)
def test_bad_input_is_named(logs, message):
    with pytest.raises(dm.InputError, match=message):
        dm.identify(logs)


@settings(max_examples=10)
@given(st.integers(50, 200), st.integers(1, 25), st.floats(0, 0.7), st.floats(0, 0.1), st.integers(0, 99))
def test_any_ragged_log_gives_a_sound_model_or_a_refusal(samples, hold, missed, gaps, seed):
    rng, inputs = np.random.default_rng(seed), levels(samples, hold, seed)
    outputs = lag(inputs, rng.uniform(-0.5, 1), seed % 4) + noise(samples, rng.choice([0, 0.02, 1]))
    outputs[1:][rng.random(samples - 1) < missed] = np.nan
    inputs[np.repeat(rng.random(samples) < gaps, 5)[:samples] & (np.arange(samples) > 0)] = np.nan
    try:
        model = dm.identify(dm.Log(inputs, outputs, 1), refuse=False)
    except dm.InsufficientLog:
        return
    assert np.isfinite(dm.Model.restore(model.snapshot()).simulate(np.ones(20))).all()
