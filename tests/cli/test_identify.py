import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dynamatch as dm
from dynamatch.cli import main
from tests.identification.plants import lag, noise, square_wave

NAME = "=<b>$x^$"  # A formula to a spreadsheet, a tag to a page and bad mathematics to a plot.


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    waves = {"a": square_wave(200), "b": square_wave(150, seed=1), "sine": np.sin(np.arange(300) / 5)}
    for name, wave in waves.items():
        columns = {"time": 2 * np.arange(len(wave)), f"{NAME} (%)": wave, "T": lag(wave) + noise(len(wave))}
        pd.DataFrame(columns).to_csv(f"{name}.csv", index=False)


def identify(line, columns="--inputs 2 --outputs T"):
    return CliRunner().invoke(main, ["identify", *line.split(), *columns.split()])


def test_it_saves_a_model_and_a_page_from_two_logs_and_can_be_run_again():
    for _ in range(2):
        result = identify("a.csv b.csv -o model.npz --report page.html --test-signal test.csv --json")
        assert result.exit_code == 0, result.output
    printed, page = json.loads(result.stdout), Path("page.html").read_text(encoding="utf-8")
    assert [printed[key] for key in ("samples", "period", "cells", "delays")] == [350, 2, 1, [4]]
    assert printed["fit"] == dm.load("model.npz").fit.tolist() and printed["fit"][0] > 0.9
    assert page.count("<img") == 3 and "&lt;b&gt;" in page and "<b>" not in page


def test_the_demo_needs_no_file_and_its_model_gets_a_name():
    result = identify("--demo", "")
    assert "dead time 8 s" in result.stdout and "Saved to demo-model.npz" in result.stdout
    assert dm.load("demo-model.npz").output_names == ("T1",)


def test_a_refusal_writes_the_test_signal_and_no_model():
    result = identify("sine.csv --test-signal test.csv --amplitudes 3")
    assert result.exit_code == 2 and "Run this experiment" in result.stderr
    signal = pd.read_csv("test.csv")
    assert list(signal) == ["time (s)", f"'{NAME} test signal (%)"] and not list(Path().glob("*.npz"))
    assert signal.iloc[:, 0].tolist() == list(range(0, 2000, 2)) and set(signal.iloc[:, 1]) == {-3, 3}


def test_a_model_given_anyway_falls_short():
    result = identify("sine.csv --anyway -o model.npz")
    assert result.exit_code == 1 and "Not fit for control" in dm.load("model.npz").notes[-1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "either one or more LOG files"),
        ("--demo", "--demo needs none"),
        ("a.csv -o a.csv --force", "would destroy"),
        ("a.csv -o b.csv", "is not an earlier Model"),
        ("a.csv --amplitudes 2", "give both"),
        ("a.csv --test-signal test.csv --amplitudes 1,x", "amplitudes must be"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = identify(line)
    assert result.exit_code == 2 and message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
