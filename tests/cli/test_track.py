import json

import pytest
from click.testing import CliRunner

from dynamatch.cli import main

CAMERA = ["--view", "100", "80", "--speed", "200", "--fps", "30"]


def track(*arguments):
    return CliRunner().invoke(main, ["track", *map(str, arguments)])


@pytest.fixture
def walk(tmp_path):
    path = tmp_path / "<b>walk.csv"
    rows = [f"{frame},{100 + 2 * frame},50" if frame % 50 != 25 else f"{frame},," for frame in range(150)]
    path.write_text("\n".join(["frame,x,y", *rows]))
    return path


def test_the_demo_needs_no_options():
    result = json.loads(track("--demo", "--json").stdout)
    assert result["in_view"] > 0.99
    assert result["rms_error"] < 0.7 * min(peer["rms_error"] for peer in result["peers"].values())
    assert list(result["peers"]) == ["PID", "Kalman lead", "Paper's tracker"]


def test_plain_servoing_lags_by_the_latency_and_a_frame(walk):
    outcome = track(walk, *CAMERA, "--latency", 0.1, "--lookahead", 0, "--json")
    result = json.loads(outcome.stdout)
    assert (result["samples"], result["missing"], result["in_view"], result["lookahead"]) == (150, 3, 1, 0)
    assert result["rms_error"] == pytest.approx(8, abs=0.1)
    assert result["read_as"] in outcome.stderr


def test_a_lagging_head_is_learned_without_being_told():
    arguments = ["--demo", "--latency", 0.2, "--lag", 0.06, "--speed", 2000, "--view", 640, 480]
    result = json.loads(track(*arguments, "--json").stdout)
    assert result["head"]["latency"] + result["head"]["lag"] == pytest.approx(0.26, abs=0.04)
    assert result["rms_error"] < 0.7 * min(peer["rms_error"] for peer in result["peers"].values())
    assert "learned a latency of 0." in track(*arguments).stdout


def test_a_report_replaces_only_its_own_earlier_page(walk, tmp_path):
    page = tmp_path / "page.html"
    page.write_text("notes")
    assert track(walk, *CAMERA, "--report", page).exit_code == 2
    assert page.read_text() == "notes"
    page.write_text("<title>Tracking &lt;b&gt;walk.csv</title>")
    assert track(walk, *CAMERA, "--report", page).exit_code == 0


def test_says_how_it_read_the_file(walk):
    text = track(walk, *CAMERA, "--travel", 0, 200, 0, 100, "--acceleration", 500).stdout
    assert "150 samples" in text
    assert "travel of 0 to 200 by 0 to 100" in text
    assert text.count("%") == 4


def test_the_report_is_one_page_with_the_motor_needed(walk, tmp_path):
    assert track(walk, *CAMERA, "--report", tmp_path / "page.html").exit_code == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/') == page.count("src=") == 4
    assert "image/gif" in page
    assert "<b>" not in page
    assert "dynamatch, 60;" in page  # The target moves at 60, and the next speed down, 42, falls 90 behind.


@pytest.mark.parametrize("rows", ["0,5,5\n1,5,5", "0,5,5\n1,,\n2,6,5"])
def test_the_shortest_tracks_get_a_report(tmp_path, rows):
    (tmp_path / "short.csv").write_text("frame,x,y\n" + rows)
    assert track(tmp_path / "short.csv", *CAMERA, "--report", tmp_path / "page.html").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--demo"),
        (["FILE", "--demo"], "either"),
        (["FILE"], "--view W H"),
        (["--demo", "--fps", 5], "FILE"),
        (["FILE", *CAMERA, "--speed", 0], "speed"),
        (["FILE", *CAMERA, "--latency", 100], "seconds"),
        (["FILE", *CAMERA, "--report", "FILE"], "destroy"),
        (["FILE", *CAMERA, "--lag", -1], "lag"),
        (["FILE", *CAMERA, "--patience", -1], "patience"),
        (["absent.csv", *CAMERA], "absent.csv"),
    ],
)
def test_mistakes_exit_with_2(walk, arguments, words):
    result = track(*(walk if each == "FILE" else each for each in arguments))
    assert result.exit_code == 2
    assert words in result.stderr
