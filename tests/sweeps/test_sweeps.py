import csv
import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import dynamatch as dm
from dynamatch.cli import main
from dynamatch.sweeps.curves import bootstrap_interval

# With `fault="once"`, the first worker to take 300 steps dies on the spot.
ENV_FILE = """
import os, pathlib, gymnasium

class Faulty(gymnasium.Wrapper):
    def __init__(self, fault="none"):
        super().__init__(gymnasium.make("CartPole-v1"))
        self.fault, self.taken = fault, 0

    def step(self, action):
        self.taken += 1
        mark = pathlib.Path(__file__).with_name("killed")
        if self.taken == 300:
            if self.fault == "raise":
                raise RuntimeError("=the motor stalled")
            if self.fault == "die" or (self.fault == "once" and not mark.exists()):
                mark.write_text(str(os.getpid()))
                os.kill(os.getpid(), 9)
        return super().step(action)
"""
SMALL = {"seeds": 2, "steps": 600, "episodes": 3}


@pytest.fixture
def env(tmp_path):
    (tmp_path / "rig.py").write_text(ENV_FILE)
    return f"{tmp_path / 'rig.py'}:Faulty"


def test_the_command_writes_what_a_lone_run_gives(tmp_path):
    arguments = "sweep CartPole-v1 --seeds 2 --steps 600 --episodes 3 --set time_constant=20,50 --json -o"
    result = CliRunner().invoke(main, [*arguments.split(), str(tmp_path)])
    assert json.loads(result.stdout) == {"runs": 4, "failed": 0, "folder": str(tmp_path)}
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert [(row["time_constant"], row["seed"]) for row in rows] == [
        ("20", "0"),
        ("20", "1"),
        ("50", "0"),
        ("50", "1"),
    ]
    agent = dm.learn("CartPole-v1", steps=600, seed=1, time_constant=50)
    assert float(rows[3]["mean_return"]) == dm.evaluate(agent, "CartPole-v1", 3, seed=1).mean
    assert Image.open(tmp_path / "curves.png").width > 500


def test_a_run_that_raises_or_dies_does_not_stop_the_rest(env, tmp_path):
    rows = dm.sweep(
        env, tmp_path / "out", settings={"fault": ["die", "raise", "none"]}, **SMALL | {"seeds": 1}
    )
    assert [row["error"] for row in rows] == ["its process died", "RuntimeError: =the motor stalled", None]
    assert rows[2]["mean_return"] > 0


def test_a_stopped_sweep_resumes_without_redoing_a_run(tmp_path):
    def stop_after_one(done, total):
        if done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dm.sweep("CartPole-v1", tmp_path, workers=1, progress=stop_after_one, **SMALL)
    written, counts = (tmp_path / "runs" / "0.json").stat().st_mtime_ns, []
    dm.sweep("CartPole-v1", tmp_path, progress=lambda done, total: counts.append(done), **SMALL)
    assert (counts, (tmp_path / "runs" / "0.json").stat().st_mtime_ns) == ([1, 2], written)
    with pytest.raises(dm.InputError, match="different steps"):
        dm.sweep("CartPole-v1", tmp_path, **SMALL | {"steps": 700})


def test_a_cluster_that_loses_a_worker_gives_the_same_rows_as_local_cores(env, tmp_path):
    def start(*arguments):
        address = ["--scheduler-file", tmp_path / "scheduler.json", "--host", "127.0.0.1", "--no-dashboard"]
        command = [sys.executable, "-m", "dask", *arguments, *address, "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)

    options = SMALL | {"env_options": {"fault": "once"}}
    cluster = [
        start("scheduler", "--port", "0"),
        *(start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)),
    ]
    try:
        deadline = time.monotonic() + 60
        while not (tmp_path / "scheduler.json").exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        time.sleep(0.2)
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
        rows = dm.sweep(env, tmp_path / "cluster", scheduler=address, **options)
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert int((tmp_path / "killed").read_text()) in [process.pid for process in cluster]
    assert [row["error"] for row in rows] == [None, None]
    dm.sweep(env, tmp_path / "local", workers=1, **options)
    assert (tmp_path / "cluster" / "runs.csv").read_bytes() == (tmp_path / "local" / "runs.csv").read_bytes()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"time_constnat": [1]}, "a setting is one of"),
        ({"seed": [1]}, "cannot be a setting"),
        ({"levels": []}, "list of different values"),
        ({"max_hold": range(1, 60_000)}, "100,000 runs"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_is_written(settings, cause, tmp_path):
    with pytest.raises(dm.InputError, match=cause):
        dm.sweep("CartPole-v1", tmp_path, settings=settings, **SMALL)
    assert os.listdir(tmp_path) == []


IMPORTING_ENV = """
import pathlib, gymnasium, rig_params

def make(gains=None, target=1):
    gain = rig_params.GAIN * float(pathlib.Path(__file__).with_name("gain.txt").read_text()) * target
    env = gymnasium.make("CartPole-v1", max_episode_steps=3)
    return gymnasium.wrappers.TransformReward(env, lambda reward: reward * gain * (gains or {}).get(1, 1))
"""
TINY = {"seeds": 1, "steps": 20, "episodes": 2}


@pytest.fixture
def importing_env(tmp_path):
    for name, text in {"rig.py": IMPORTING_ENV, "rig_params.py": "GAIN = 1", "gain.txt": "1"}.items():
        (tmp_path / name).write_text(text)
    return f"{tmp_path / 'rig.py'}:make"


def test_runs_of_an_env_that_has_changed_are_not_returned(importing_env, tmp_path):
    def mean_return(**options):
        rows = dm.sweep(importing_env, tmp_path / "out", env_options={"gains": {1: 2}}, **TINY, **options)
        return rows[0]["mean_return"]

    assert mean_return() == mean_return() == 6
    sources = json.loads((tmp_path / "out" / "sweep.json").read_text())["sources"]
    assert {name for name in sources if "/" not in name} == {"rig_params.py", "gain.txt"}
    assert not [name for name in sources if name.startswith(("/", "dynamatch/", "numba/", "numpy/"))]
    (tmp_path / "gain.txt").write_text("10")
    with pytest.raises(dm.InputError, match=r"before .*gain\.txt was changed"):
        mean_return()
    (tmp_path / "gain.txt").write_text("1")
    (tmp_path / "rig_params.py").write_text("GAIN = 100")
    with pytest.raises(dm.InputError, match=r"before .*rig_params\.py was changed"):
        mean_return()
    assert mean_return(force=True) == 600


def test_a_setting_that_both_have_must_say_whose_it_is(importing_env, tmp_path):
    line = f"sweep {importing_env} --seeds 1 --steps 20 --episodes 2 -o {tmp_path / 'out'} --set"
    assert "env.target or learner.target" in CliRunner().invoke(main, f"{line} target=5".split()).stderr
    result = CliRunner().invoke(main, f"{line} env.target=5 --set learner.target=99".split())
    assert result.stdout.split()[0] == "15"
    assert (result.exit_code, "1 of 1 missed the target" in result.stdout) == (1, True)


SCRIPT = """
import sys, gymnasium, dynamatch as dm
GAIN = float(sys.argv[1])

class Scaled(gymnasium.RewardWrapper):
    def __init__(self):
        super().__init__(gymnasium.make("Short-v0"))

    def reward(self, reward):
        return GAIN * reward if "on" in {"on", "yes", "true"} else 0

gymnasium.register("Short-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=3)
gymnasium.register("Scaled-v0", lambda: Scaled())
print(dm.sweep("Scaled-v0", "out", seeds=1, steps=20, episodes=2)[0]["mean_return"])
GAIN = 5
dm.sweep("Scaled-v0", "out", seeds=1, steps=20, episodes=2)
"""


def test_an_env_that_the_script_registers_reaches_the_workers(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    for _ in range(2):  # The second process must take the folder for its own.
        result = subprocess.run(
            [sys.executable, "script.py", "2"], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.stdout == "6.0\n"
        assert "different env_definition" in result.stderr


def test_other_results_are_not_overwritten(tmp_path):
    (tmp_path / "runs.csv").write_text("precious")
    with pytest.raises(dm.InputError, match="other results"):
        dm.sweep("CartPole-v1", tmp_path, **SMALL)


def test_the_bootstrap_interval_agrees_with_normal_theory():
    samples = np.random.default_rng(1).normal(size=(400, 1))
    assert bootstrap_interval(samples).ravel() == pytest.approx(
        samples.mean() + np.array([-0.098, 0.098]), abs=0.015
    )


def test_only_the_learner_that_the_runs_use_is_compiled_for_them(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr("dynamatch.sweeps.running.Agent", lambda *spaces, levels: made.append(levels))
    monkeypatch.setattr("dynamatch.sweeps.running.run_locally", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        dm.sweep("Pendulum-v1", tmp_path, seeds=2, steps=100, settings={"levels": [3, 5]})
    assert made == [3, 5]
