import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import dynamatch as dm
from dynamatch.cli import main

ENV_FILE = """
import os, gymnasium

def make(gains=None, steps=3):
    env = gymnasium.make("CartPole-v1", max_episode_steps=steps)
    return gymnasium.wrappers.TransformReward(env, lambda reward: (gains or {}).get((1, 2), 1))

def killed():
    return gymnasium.wrappers.TransformReward(make(), lambda reward: os._exit(9))
"""
LEARN = "learn rig.py:make --steps 60"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rig.py").write_text(ENV_FILE)


def run(line):
    return CliRunner().invoke(main, line.split())


@pytest.mark.parametrize(
    "line",
    [
        f"{LEARN} -o rig.py",
        f"{LEARN} --report rig.py",
        f"{LEARN} -o matcher.npz",
        f"{LEARN} --env-arg steps=4 -o agent.npz",
        "learn CartPole-v1 --steps 60 -o agent.npz",
        "evaluate agent.npz --env rig.py:make --gif rig.py",
        "reproduce soccer -o .",
    ],
)
def test_nothing_else_is_replaced(line):
    run(f"{LEARN} -o agent.npz")
    dm.Matcher({"gain": [1, 2]}).save("matcher.npz")
    Path("index.html").write_text("<title>Our plant</title>")
    before = {file: file.read_bytes() for file in Path().glob("*.*")}
    result = run(line)
    assert (result.exit_code, "--force" in result.stderr) == (2, True)
    assert {file: file.read_bytes() for file in Path().glob("*.*")} == before


def test_a_command_replaces_its_own_output_and_force_replaces_any(tmp_path):
    Path("agent.npz").touch()
    for line in (LEARN, LEARN.replace("rig.py", str(tmp_path / "rig.py")), f"{LEARN} --resume agent.npz"):
        assert run(f"{line} -o agent.npz").exit_code == 0
    assert run("learn CartPole-v1 --steps 60 -o agent.npz --force").exit_code == 0
    assert dm.load("agent.npz").env_name.name == "CartPole-v1"


def test_a_report_and_a_film_replace_those_of_the_same_env_only():
    for env, status in (("rig.py:make", 0), ("rig.py:make", 0), ("CartPole-v1", 2)):
        assert run(f"learn {env} --steps 60 -o a.npz --force").exit_code == 0
        assert run(f"learn {env} --steps 60 --report page.html").exit_code == status
        assert run(f"evaluate a.npz --env {env} --episodes 1 --gif film.gif").exit_code == status


def test_a_missed_target_is_saved_and_exits_with_1():
    result = run(f"{LEARN} --target 50 --json")
    assert (result.exit_code, "not verified" in result.stderr) == (1, True)
    assert dm.load(json.loads(result.stdout)["file"]).steps > 0


def test_remembered_options_keep_their_keys():
    run(f"{LEARN} --env-arg gains={{(1,2):100}} -o agent.npz")
    assert json.loads(run("evaluate agent.npz --env rig.py:make --json").stdout)["mean_return"] == 300


def test_evaluate_shows_terminations_and_chatter():
    run("learn CartPole-v1 --steps 20 -o pole.npz")
    assert "Terminated: 4 of 4 episodes" in run("evaluate pole.npz --episodes 4").stdout
    run("learn Pendulum-v1 --steps 500 --levels 3 --history 2 --rate-limits 0.2 -o swing.npz")
    result = json.loads(run("evaluate swing.npz --episodes 2 --json").stdout)
    assert result["terminated"] == 0
    assert 0 <= result["chatter"] <= 0.2 / 4 + 1e-6
    assert "Chatter: " in run("evaluate swing.npz --episodes 2").stdout


def test_learn_passes_on_a_suggested_history(monkeypatch):
    monkeypatch.setattr(dm.Agent, "suggested_history", 3)
    assert "try --history 3" in run(LEARN).stdout


def test_a_kill_before_the_first_checkpoint_leaves_no_file():
    killed = subprocess.run(
        [sys.executable, "-B", "-m", "dynamatch", "learn", "rig.py:killed"], capture_output=True
    )
    assert (killed.returncode, os.listdir()) == (9, ["rig.py"])
