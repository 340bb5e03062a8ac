"""Each file is written from one known run of a heater, in the way that some logger would."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import dynamatch as dm

N = 120
K = np.arange(N)
HEAT = np.repeat([10.5, 60.0, 35.25, 80.0], N // 4)
TEMPERATURE = np.round(
    20 + lfilter([0, 0.05], [1, -0.9], HEAT) + np.random.default_rng(0).normal(0, 0.05, N), 2
)
START = datetime(2024, 2, 1, 23, 55)  # The run passes midnight, and 01/02 is a date either way round.
NAMES = {"inputs": ["Q"], "outputs": ["T"]}
SHARED = Path(__file__).parents[3] / "shared" / "logs"


def lines(template, period=5):
    return [
        template.format(k=k, t=period * k, ms=1000 * period * k, unix=1_700_000_000 + period * k, u=u, y=y,
                        minutes=k // 12, seconds=5 * k % 60,
                        jittered=5 * k + 0.6 * np.sin(7 * k) * (k < N - 1),
                        days=45323.99 + period * k / 86400, at=START + timedelta(seconds=period * k)) + "\n"
        for k, u, y in zip(K.tolist(), HEAT, TEMPERATURE, strict=True)
    ]  # fmt: skip


def rows(template, period=5):
    return "".join(lines(template, period))


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "log.csv").write_bytes("".join(text).encode())
        return dm.read_log(tmp_path / "log.csv", **NAMES | options)

    return read


HEADER, PLAIN = "time,Q,T\n", lines("{t},{u},{y}")
FILES = {
    "plain": ([HEADER, *PLAIN], {}),
    "units in the header": ("Time (min), Q (%), T [degC]\n" + rows("{t},{u},{y}", 1 / 12), {}),
    "a row of units": ("time,Q,T\nms,%,K\n" + rows("{ms},{u},{y}"), {}),
    "index columns": (",Unnamed: 0,t,Q,T\n" + rows("{k},{k},{t},{u},{y}"), {}),
    "no header": (rows("  {u:e}\t{y:e}\t"), {"inputs": 1, "outputs": "2", "period": 5}),
    "no header, with times": (rows("{t} {u} {y}"), {"inputs": [2], "outputs": [3]}),
    "numbers for named columns": ("Run 7\n" + HEADER + rows("{t},{u},{y}"), {"inputs": "2", "outputs": [3]}),
    "a period in the file": ("Q,T,Ts,\n" + rows("{u},{y},,").replace(",,", ",5,", 1), {}),
    "a count of samples": (HEADER + rows("{k},{u},{y}"), {"period": 5}),
    "milliseconds by the period": (HEADER + rows("{ms},{u},{y}"), {"period": 5}),
    "milliseconds given": (HEADER + rows("{ms},{u},{y}"), {"time_unit": "ms"}),
    "millis": ("millis,Q,T\n" + rows("{ms},{u},{y}"), {}),
    "time turned off": (HEADER + rows("7,{u},{y}"), {"time": "", "period": 5}),
    "time named": ("when,Q,T\n" + rows("{t},{u},{y}"), {"time": "when"}),
    "Unix time": ("timestamp,Q,T\n" + rows("{unix},{u},{y}"), {}),
    "Unix nanoseconds": ("%time,Q,T\n" + rows("{unix}000000000,{u},{y}"), {}),
    "spreadsheet days": ("Date,Q,T\n" + rows("{days:.9f},{u},{y}"), {}),
    "ISO dates": ("stamp,Q,T\n" + rows("{at:%Y-%m-%dT%H:%M:%S}+01:00,{u},{y}"), {}),
    "day first": (HEADER + rows("{at:%d/%m/%Y %H:%M:%S},{u},{y}"), {}),
    "month first": (HEADER + rows("{at:%m/%d/%y %I:%M:%S %p},{u},{y}"), {}),
    "named months": (HEADER + rows("{at:%d-%b-%y %H:%M:%S}.000,{u},{y}"), {}),
    "packed digits": (HEADER + rows("{at:%Y%m%d%H%M%S},{u},{y}"), {}),
    "packed time of day": (HEADER + rows("{at:%H%M%S},{u},{y}"), {}),
    "dates among spaces": ("time Q T\n" + rows("{at} {u} {y}"), {}),
    "an hour meter too": ("Run time (min),stamp,Q,T\n" + rows("{minutes},{at},{u},{y}"), {}),
    "a process time too": ("dwell time,time,Q,T\n" + rows("{k}.5,{t},{u},{y}"), {}),
    "pandas durations": (",Q,T\n" + rows("0 days 00:{minutes:02}:{seconds:02},{u},{y}"), {}),
    "durations past a day": (
        [HEADER, *(f'"{timedelta(0, 86100 + 5 * k)}",{HEAT[k]},{TEMPERATURE[k]}\n' for k in range(N))],
        {},
    ),
    "an array through pandas": (",0,1\n" + rows("{k},{u},{y}"), {"inputs": [2], "outputs": [3], "period": 5}),
    "time of day": (HEADER + rows("{at:%H:%M:%S},{u},{y}"), {}),
    "a stopwatch": (HEADER + rows("{minutes}:{seconds:02},{u},{y}"), {"period": 5}),
    "historian": (
        "Export;Plant 3\n\nDatum;Uhrzeit;Q;Status;T\n;;%;;°C\n"
        + "".join(f"{START + timedelta(seconds=5 * k):%d.%m.%Y;%H:%M:%S}{line}"
                  for k, line in enumerate(line.replace(".", ",") for line in lines(";{u};Good;{y}"))),
        {},
    ),
    "units in the cells": (HEADER + rows("{ms}ms,{u},{y} °C"), {}),
    "newest first": ([HEADER, *PLAIN[::-1]], {}),
    "shuffled": ([HEADER, *np.random.default_rng(0).permutation(PLAIN)], {}),
    "every row twice": ([HEADER, *np.repeat(PLAIN, 2)], {}),
    "overlapping exports": ([HEADER, *PLAIN[:80], *PLAIN[50:]], {}),
    "a repeated header": ([HEADER, *PLAIN[:80], HEADER, *PLAIN[80:]], {}),
    "a corrected row": ([HEADER, *PLAIN[:9], "45,0,0\n", *PLAIN[9:]], {}),
    "a row for each signal": (HEADER + rows("{t},{u},\n{t},,{y}"), {}),
    "a clock in minutes": (HEADER + rows("{at:%d/%m/%Y %H:%M},{u},{y}"), {}),
    "jitter": (HEADER + rows("{jittered},{u},{y}"), {}),
    "inputs written on change": (
        HEADER + "".join(f"{5 * k},{'' if k % 30 else HEAT[k]},{TEMPERATURE[k]}\n" for k in K),
        {},
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", FILES)
def test_every_file_gives_the_same_log(read, name):
    log = read(FILES[name][0], **FILES[name][1])
    assert log.period == pytest.approx(5, rel=1e-9)
    np.testing.assert_allclose(np.hstack([log.inputs, log.outputs]), np.column_stack([HEAT, TEMPERATURE]))


REFUSALS = {
    "no columns": (HEADER + rows("{t},{u},{y}"), {"inputs": None}, "--inputs.*time, Q, T"),
    "unknown column": (
        HEADER + rows("{t},{u},{y}"),
        {"outputs": "T2"},
        "--outputs asks for 'T2'.*time, Q, T",
    ),
    "one column twice": (HEADER + rows("{t},{u},{y}"), {"outputs": "Q"}, "'Q' is named twice"),
    "two of one name": ("time,Q,T,T\n" + rows("{t},{u},{y},1"), {}, "several columns.*3, 4"),
    "no time": ("Q,T\n" + rows("{u},{y}"), {}, "--time.*--period"),
    "a bare row count": (rows("{k},{u},{y}"), {"inputs": 2, "outputs": 3}, "--time.*--period"),
    "seconds or milliseconds": (HEADER + rows("{ms},{u},{y}"), {}, "steps by 5000.*--time-unit"),
    "a period against the time": ("t (s),Q,T\n" + rows("{t},{u},{y}"), {"period": 1}, "5 s apart"),
    "hours or minutes": (HEADER + rows("{at:%H:%M},{u},{y}", 60), {}, "hours:minutes or minutes:seconds"),
    "a damaged number": ([HEADER, *PLAIN, "600,1,2.3.4\n"], {}, "line 122, column 3: '2.3.4'"),
    "a damaged date": (HEADER + rows("{at},{u},{y}") + "noon,1,2\n", {}, "line 122, column 1"),
    "text": ("time,Q,T,x\n" + rows("{t},auto,{y},{u}"), {}, "'Q' holds text such as 'auto'"),
    "an empty column": ("time,Q,T,x\n" + rows("{t},,{y},{u}"), {}, "'Q' holds no values"),
    "two plants": ("time,unit,Q,T\n" + rows("{t},a,{u},{y}\n{t},b,1,2"), {}, "each value of 'unit'"),
    "a time for each signal": ("a,Q,b,T\n" + rows("{at},{u},{at}.5,{y}"), {}, "both hold times"),
    "a frozen clock": (HEADER + rows("7,{u},{y}"), {}, "never changes"),
    "too many columns": (rows("{u}" + ",{y}" * 17), {"inputs": 1, "outputs": range(2, 19)}, "limit is 16"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_the_cause_and_the_remedy(read, name):
    text, options, message = REFUSALS[name]
    with pytest.raises(dm.InputError, match=message):
        read(text, **options)


def test_it_says_how_it_read_the_file(read):
    log = read("t (s),Q (%),T (K),air\n" + rows("{t},{u},{y},3"), disturbances="air")
    assert (log.input_names, log.output_units, log.disturbances[0, 0]) == (("Q",), ("K",), 3)
    assert log.notes == (
        "Read 120 rows: inputs 'Q (%)'; outputs 'T (K)'; disturbances 'air'.",
        "Time is from 't (s)', in s.",
    )


@pytest.mark.parametrize("cell", ["1.260,25", "1,260.25", "1\N{NO-BREAK SPACE}260,25", "1'260.25", "1260,25"])
def test_thousands_that_cannot_be_decimals_are_read(read, cell):
    assert read("time;Q;T\n" + rows("{t};1;2") + f"600;{cell};2\n").inputs[-1, 0] == 1260.25


def test_brackets_that_tell_columns_apart_stay_in_their_names(read):
    log = read("t,Q,T (in),T (out)\n" + rows("{t},{u},{y},1"), outputs="T (in),T (out)")
    assert log.output_names == ("T (in)", "T (out)")


def test_on_and_off_are_one_and_zero(read):
    log = read(HEADER + "".join(f"{k},{'ON' if k % 3 else 'off'},{k}\n" for k in K))
    assert log.inputs[:4, 0].tolist() == [0, 1, 1, 0]


def test_inputs_hold_through_a_missed_row_and_are_unknown_through_a_gap(read):
    log = read([HEADER, *np.delete(PLAIN, [10, *range(50, 70)])])
    assert np.flatnonzero(np.isnan(log.outputs)).tolist() == [10, *range(50, 70)]
    np.testing.assert_array_equal(log.inputs[:, 0], np.where((K >= 50) & (K < 70), np.nan, HEAT))
    assert "Gaps in time: 1, the longest of 105 s." in log.notes


@pytest.mark.parametrize("restart", [2, 10**8])
def test_a_restart_or_a_long_pause_is_a_short_gap(read, restart):
    log = read([HEADER, *PLAIN, *(f"{restart + 5 * k},{HEAT[k]},{TEMPERATURE[k]}\n" for k in K)])
    np.testing.assert_array_equal(log.outputs[:, 0], [*TEMPERATURE, *[np.nan] * 9, *TEMPERATURE])


def test_uneven_rows_are_resampled(read):
    times = np.cumsum(np.random.default_rng(1).uniform(0.4, 1.6, 400))
    times -= times[0]
    heat = np.arange(400) // 50 % 2
    log = read(HEADER + "".join(f"{t},{u},{3 * t}\n" for t, u in zip(times, heat, strict=True)))
    assert log.period == pytest.approx(1, rel=0.1)
    np.testing.assert_allclose(log.outputs[:, 0], 3 * log.period * np.arange(len(log)), atol=1e-5)
    on_until = times[100]  # The heat that went in is kept, wherever a switch falls in a period.
    assert log.inputs[: int(on_until / log.period) + 2].sum() * log.period == pytest.approx(
        on_until - times[50]
    )


def test_a_slower_stretch_is_not_a_row_of_gaps(read):
    log = read([HEADER, *PLAIN[:30], *PLAIN[30::10]])
    assert log.period == 5
    np.testing.assert_array_equal(log.inputs[:, 0], HEAT[:111])
    np.testing.assert_array_equal(
        log.outputs[:, 0], np.where((K < 30) | (K % 10 == 0), TEMPERATURE, np.nan)[:111]
    )


def test_a_longer_period_takes_the_mean_input(read):
    log = read("t (s),Q,T\n" + rows("{t},{u},{y}"), period=20)
    np.testing.assert_allclose(log.inputs[:, 0], HEAT.reshape(-1, 4).mean(axis=1))
    np.testing.assert_allclose(log.outputs[:, 0], TEMPERATURE[::4])


@pytest.mark.parametrize(
    ("cell", "where"),
    [
        ("Bad Input", [0, 50]),
        ("-9999", range(40, 75)),
        ("85", [0, 33, 77, 78]),
        ("0", range(45, 55)),
        ("", [7]),
    ],
)
def test_a_glitch_is_a_missed_sample(read, cell, where):
    text = HEADER + "".join(f"{k},{HEAT[k]},{cell if k in where else TEMPERATURE[k]}\n" for k in K)
    log = read(text)
    np.testing.assert_array_equal(log.outputs[:, 0], np.where(np.isin(K, where), np.nan, TEMPERATURE))
    assert any(note.endswith(f": {len(where)}.") for note in log.notes)
    if cell == "85":
        assert read(text, keep_glitches=True).outputs.max() == 85


@pytest.mark.parametrize("levels", [(-127, 127), (-127, 0), (-32767, 0)])
def test_an_actuator_at_full_scale_is_not_a_fault_code(read, levels):
    drive = np.where(K == 7, -3.4e38, np.take(levels, K // 10 % 2))
    log = read(HEADER + "".join(f"{k},{drive[k]},{TEMPERATURE[k]}\n" for k in K))
    np.testing.assert_array_equal(log.inputs[:, 0], np.take(levels, K // 10 % 2))


@pytest.mark.parametrize("seed", range(30))
def test_a_real_response_is_never_a_glitch(read, seed):
    """Plants from instant to slow, under pulses or steps, with a dead time, noise and a coarse sensor."""
    random = np.random.default_rng(seed)
    switches = random.random(600) < random.choice([0.01, 0.1, 0.5])
    heat = switches * 1.0 if seed % 2 else np.cumsum(switches) % 2
    pole, quantum = random.choice([0, 0.3, 0.9]), random.choice([1e-6, 0.05])
    flow = lfilter([0] * random.integers(1, 25) + [1 - pole], [1, -pole], heat)
    flow = np.round((flow + random.choice([0, 0.01]) * random.normal(size=600)) / quantum) * quantum
    log = read(HEADER + "".join(f"{k},{u},{y}\n" for k, (u, y) in enumerate(zip(heat, flow, strict=True))))
    assert not np.isnan(log.outputs).any()


SEEDS = [
    HEADER + "".join(PLAIN[:25]),
    HEADER + "".join(lines("{at:%d.%m.%Y %H:%M:%S},{u},{y}")[:5]),
    "Date;Time;Q;T\n1/2/24;12:00;1,5;2\n1/2/24;12:00;on;3\n1/2/24;12:01;2;Bad\n1/2/24;12:07;2;4\n",
    "time,Q,T\n0:01,1,2\n0:02,1,2\n0:04,2,3\n",
    "time Q T\n0 1 2\n0.4 1 3\n0.4 2 3\n3 2 4\n1 0 0\n",
]
PIECES = [
    *',;\t "#\n-.:/(01Té',
    "",
    "nan",
    "inf",
    "1e99",
    "-1e99",
    "1e-320",
    "9" * 400,
    "True",
    "2024-01-01",
    "PM",
]
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "period": st.sampled_from([1e-9, 1, 5, 60, 1e9]),
        "time": st.sampled_from([1, 2, ""]),
        "time_unit": st.sampled_from(["ms", "min", "frames"]),
    },
)
EDITS = st.lists(st.tuples(st.integers(8, 120), st.integers(0, 6), st.sampled_from(PIECES)), max_size=4)


@pytest.mark.filterwarnings("error")
@settings(max_examples=300)
@given(st.sampled_from(SEEDS), EDITS, OPTIONS)
def test_a_damaged_file_gives_a_sound_log_or_an_input_error(tmp_path_factory, text, edits, options):
    for place, removed, piece in edits:
        text = text[:place] + piece + text[place + removed :]
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes(text.encode())
    try:
        log = dm.read_log(path, **NAMES, **options)
    except dm.InputError as error:
        assert str(error).startswith(f"cannot read {path}: ")
    else:
        assert log.inputs.shape == log.outputs.shape == (len(log), 1)
        assert 1 < len(log) < 20_000


@pytest.mark.skipif(not SHARED.is_dir(), reason="the recorded logs are absent")
@pytest.mark.parametrize(
    ("name", "options", "samples", "period", "first"),
    [
        ("cascaded_tanks.csv", {"inputs": "uEst", "outputs": "yEst,yVal"}, 1024, 4, 5.205),
        ("daisy_dryer.dat", {"inputs": 1, "outputs": 2, "period": 0.08}, 1000, 0.08, 4.7660989),
        ("emps.csv", {"inputs": "u_in", "outputs": "q_meas,v_est"}, 4968, 0.005, -0.99994),
        (
            "pendulum_energy.csv",
            {"inputs": "torque", "outputs": "position,velocity"},
            4000,
            0.005,
            -0.0014572,
        ),
        ("tclab_mimo_long.txt", {"inputs": "Heater 1,Heater 2", "outputs": [4, 5]}, 599, 1, 20.83),
    ],
)
def test_real_logs(name, options, samples, period, first):
    log = dm.read_log(SHARED / name, **options)
    assert (len(log), log.period, np.isnan(log.outputs).sum()) == (samples, period, 0)
    assert log.outputs[0, 0] == pytest.approx(first, rel=1e-4)
