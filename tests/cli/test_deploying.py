import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

import dynamatch as dm
from dynamatch.cli import main


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)))


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    path = tmp_path_factory.mktemp("learned") / "agent.npz"
    result = run("learn", "CartPole-v1", "--steps", 4000, "--env-arg", "max_episode_steps=30", "-o", path,
                 "--report", path.with_suffix(".html"), "--json")  # fmt: skip
    assert json.loads(result.stdout)["steps"] == 4000
    return path


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_learn_writes_a_report(learned):
    page = learned.with_suffix(".html").read_text()
    assert "Learning CartPole-v1" in page
    assert (page.count('src="data:image/png'), page.count('src="data:image/gif'), page.count("src=")) == (
        3,
        1,
        4,
    )


def test_from_an_agent_to_source(learned):
    names = ["--feature-names", "cart, speed, angle, spin"]
    result = json.loads(
        run("distill", learned, "--leaves", 2, "--steps", 6000, "-o", "s.npz", *names, "--json").stdout
    )
    assert (result["leaves"], result["mean_return"]) == (2, 30)
    assert result["steps"] <= 6000
    assert (
        json.loads(run("evaluate", "s.npz", "--episodes", 3, "--gif", "s.gif", "--json").stdout)[
            "mean_return"
        ]
        == 30
    )
    with Image.open("s.gif") as film:
        assert film.n_frames > 10
    assert "angle" in run("export", "s.npz", "--to", "rules").stdout
    assert run("export", "s.npz", "--to", "python").stdout == dm.export(dm.load("s.npz"), "python")
    run("export", "s.npz", "--to", "c", "--name", "pole", "-o", "pole.h")
    assert "int pole_act(const float observation[4])" in Path("pole.h").read_text()
    again = run("distill", "s.npz", "-o", "t.npz")
    assert again.exit_code == 2
    assert "small tree already" in again.stderr


def test_offline_says_that_no_return_was_measured(learned):
    assert "no way to measure" in run("distill", learned, "--leaves", 2, "--offline", "-o", "s.npz").stdout
    assert dm.load("s.npz").env_name.name == "CartPole-v1"


@pytest.mark.parametrize(
    "words",
    [
        ["distill", "FILE", "-o"],
        ["export", "FILE", "--to", "c", "-o"],
        ["evaluate", "FILE", "--gif"],
        ["learn", "CartPole-v1", "--resume", "FILE", "--report"],
    ],
)
def test_the_agent_is_never_written_over(learned, words):
    before = learned.read_bytes()
    result = run(*(learned if word == "FILE" else word for word in words), learned)
    assert result.exit_code == 2
    assert "choose another name" in result.stderr
    assert learned.read_bytes() == before


def test_a_tree_far_below_its_agent_is_saved_and_exits_with_1(learned):
    for _ in range(2):  # It may replace its own earlier output.
        result = run("distill", learned, "--leaves", 1, "--steps", 6000, "-o", "s.npz", "--json")
        assert result.exit_code == 1
    assert "far below the agent's" in result.stderr
    assert json.loads(result.stdout)["falls_short"] is dm.load("s.npz").falls_short is True


def test_an_export_replaces_only_an_earlier_one_like_it(learned):
    Path("mine.h").write_text("int mine;")
    assert run("export", learned, "--to", "c", "-o", "mine.h").exit_code == 2
    assert Path("mine.h").read_text() == "int mine;"
    assert run("export", learned, "--to", "c", "-o", "mine.h", "--force").exit_code == 0
    result = json.loads(
        run("export", learned, "--to", "c", "-o", "mine.h", "--safe-action", 1, "--json").stdout
    )
    assert f"about {result['flash_bytes']:,} bytes of flash" in Path("mine.h").read_text()
    assert "the action is 1." in Path("mine.h").read_text()


def test_python_is_printed_as_utf8_whatever_the_terminal(learned):
    words = ["export", str(learned), "--to", "python", "--feature-names", "x,v,θ °,ω"]
    source = CliRunner(charset="cp1252").invoke(main, words).stdout_bytes
    assert '"θ °"' in source.decode()
    assert compile(source, "policy.py", "exec")
