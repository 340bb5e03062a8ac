import json
import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

import dynamatch as dm
from dynamatch.cli import main

ENV_FILE = """
import os, pathlib, signal, gymnasium
pathlib.Path("imported").touch()

class Rig(gymnasium.Wrapper):
    def __init__(self, limit=500, signal_at=None):
        super().__init__(gymnasium.make("CartPole-v1", max_episode_steps=limit))
        self.signal_at, self.taken = signal_at, 0
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.

    def step(self, action):
        self.taken += 1
        if self.signal_at and self.taken == self.signal_at[1]:
            os.kill(os.getpid(), self.signal_at[0])
        return super().step(action)

class Chatty(Rig):
    def reset(self, **options):
        print("homing")
        return super().reset(**options)

class Outdated(Rig):
    def step(self, action):
        return super().step(action)[:4]

class Unplugged(Rig):
    def step(self, action):
        raise OSError(5, "the port has gone")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rig.py").write_text(ENV_FILE)


def run(line):
    return CliRunner().invoke(main, line.split())


def process(line, *flags):
    return subprocess.run(
        [sys.executable, *flags, "-m", "dynamatch", *line.split()], capture_output=True, text=True
    )


def test_learn_saves_under_a_new_name_each_time_and_evaluate_remembers_the_env():
    first, second = (json.loads(run("learn CartPole-v1 --steps 2000 --json").stdout) for _ in range(2))
    assert (first["file"], second["file"]) == ("CartPole-v1.npz", "CartPole-v1-2.npz")
    assert first["steps"] <= 2000
    assert first["mean_return"] == second["mean_return"]
    evaluation = dm.evaluate(dm.load(first["file"]), "CartPole-v1", episodes=5, seed=2)
    result = json.loads(run("evaluate CartPole-v1.npz --episodes 5 --seed 2 --json").stdout)
    assert (result["episodes"], result["mean_return"], result["stderr"]) == (
        5,
        evaluation.mean,
        evaluation.stderr,
    )


def test_resuming_carries_on_and_leaves_the_first_file():
    run("learn CartPole-v1 --steps 1000 -o first.npz")
    expected = dm.load("first.npz").learn("CartPole-v1", steps=1000)
    assert run("learn CartPole-v1 --steps 1000 --resume first.npz").exit_code == 0
    assert dm.load("first.npz").steps < dm.load("CartPole-v1.npz").steps == expected.steps
    assert dm.load("CartPole-v1.npz").value([0, 0, 0, 0]) == expected.value([0, 0, 0, 0])


def test_a_file_remembers_env_options_but_cannot_run_the_envs_code():
    run("learn rig.py:Rig --env-arg limit=3 --steps 200 -o agent.npz")
    os.remove("imported")
    refusal = run("evaluate agent.npz")
    assert (refusal.exit_code, os.path.exists("imported")) == (2, False)
    assert "--env" in refusal.stderr
    assert json.loads(run("evaluate agent.npz --env rig.py:Rig --json").stdout)["mean_return"] == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_saves(number):
    result = process(f"learn rig.py:Rig --env-arg signal_at={number:d},700 --steps 9000")
    assert result.returncode == 130
    assert "--resume Rig.npz" in result.stderr
    assert "Traceback" not in result.stderr
    assert dm.load("Rig.npz").steps == 699


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("learn MountainCart-v0", "Did you mean"),
        ("learn CartPole-v1 --env-arg colour=red", "colour"),
        ("learn CartPole-v1 --env-arg colour", "NAME=VALUE"),
        ("learn CartPole-v1 --time-constant -1", "positive"),
        ("learn CartPole-v1 -o nowhere/agent.npz", "create the folder"),
        ("learn rig.py:Missing", "defines no 'Missing'"),
        ("learn rig.py:Rig --env-arg signal_at=1", "the env raised TypeError"),
        ("learn rig.py:Unplugged", "the env raised OSError"),
        ("learn rig.py:Outdated", "terminated, truncated, info"),
        ("learn CartPole-v1 --steps 2.5", "not a whole number"),
        ("learn CartPole-v1 -o a.npz --report a.npz", "would destroy"),
        ("evaluate rig.py", "not a dynamatch file"),
        ("evaluate absent.npz", "does not exist"),
    ],
)
def test_a_mistake_exits_with_2_and_leaves_no_file(line, cause):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert not [name for name in os.listdir() if name.endswith(".npz")]


def test_json_is_all_that_reaches_standard_output():
    result = run("learn rig.py:Chatty --steps 1e2 --json")
    assert json.loads(result.stdout)["steps"] == 100
    assert "homing" in result.stderr


def test_an_interruption_inside_llvm_is_not_swallowed():
    program = (
        "import ctypes, signal, time\n"
        "from dynamatch.cli.interrupts import interruptible\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "callback = eval('lambda: raise_signal(2)', vars(signal) | {'__name__': 'llvmlite.binding.engine'})\n"
        "with interruptible(): ctypes.CFUNCTYPE(None)(callback)(); [time.sleep(0.01) for _ in range(300)]"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == -signal.SIGINT


def test_with_nowhere_to_keep_compiled_code_it_says_so_and_works(tmp_path):
    """Nothing can be made below a file, even by root."""
    agent = dm.learn("CartPole-v1", steps=100)
    dm.distill(agent, "CartPole-v1", leaves=1, steps=100).save("small.npz")
    program = "from dynamatch.cli import main; main('evaluate small.npz --episodes 2 --json'.split())"
    unwritable = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "rig.py" / "cache")}
    result = subprocess.run([sys.executable, "-c", program], env=unwritable, capture_output=True, text=True)
    assert json.loads(result.stdout)["episodes"] == 2
    assert "Compiling for this machine. To do so only once" in result.stderr


def test_help_imports_no_numba():
    result = process("--help", "-X", "importtime")
    assert "learn" in result.stdout
    assert "click" in result.stderr
    assert "numba" not in result.stderr


def test_a_later_process_compiles_nothing():
    lines = [
        "learn MountainCar-v0 --steps 500 -o car.npz",
        "learn dynamatch/Soccer-v0 --steps 5000 -o soccer.npz",
        "distill soccer.npz --leaves 2 --steps 5000 -o small.npz",
        "evaluate small.npz --episodes 2",
        "export car.npz --to c",
    ]
    for line in lines:
        result = run(line)
        assert result.exit_code == 0 or "Fell short" in result.stderr  # As so small a tree may.
    program = (
        "from click.testing import CliRunner; from dynamatch.cli import main\n"
        "import numba.core.event as event\n"
        "with event.install_recorder('numba:compile') as recorder:\n"
        f"    for line in {lines}: assert CliRunner().invoke(main, line).exit_code < 2\n"
        "print(len(recorder.buffer))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split()[-1] == "0"
