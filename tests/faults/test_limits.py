"""Input past a stated limit is refused before anything of its size is made."""

import json
import subprocess
import sys

import pytest

PROGRAM = """
import os, sys, zipfile
import dynamatch as dm
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from gymnasium.vector import VectorEnv
from tests.faults.capped import print_outcomes

dm.Agent, dm.GridAgent, dm.Matcher, dm.Simulator, dm.evaluate, dm.read_track, dm.sweep  # Before the cap.
os.chdir(sys.argv[1])
line, two, countless = Box(-1, 1, (1,)), Discrete(2), 10**12
crowd = VectorEnv()
vars(crowd).update(single_observation_space=line, single_action_space=two, num_envs=countless)
with open("huge", "wb") as file:
    file.truncate(2**33)
with zipfile.ZipFile("bomb", "w") as archive:
    archive.writestr("header.npy", b"")
    archive.filelist[0].file_size = 2**31 - 1
with zipfile.ZipFile("bzip2", "w", zipfile.ZIP_BZIP2) as archive:
    archive.writestr("header.npy", b"")
with zipfile.ZipFile("many", "w") as archive:
    archive.writestr("header.npy", b"")
    archive.filelist *= 60_000
print_outcomes(sys.argv[2:], globals(), spare_bytes=2**24)
"""
CAUSES = {
    "dm.Agent(MultiBinary(countless), two)": "1 to 256 numbers",
    "dm.Agent(MultiBinary((10**6, 10**6)), two)": "looks like an image",
    "dm.Agent(two, MultiBinary(countless))": "1,024 values",
    "dm.Agent(two, Discrete(countless))": "1,024 values",
    "dm.Agent(two, MultiDiscrete([1000, 1000]))": "1,024 values",
    "dm.Agent(line, line, levels=countless)": "1,024",
    "dm.Agent(line, line, history=countless)": "the limit is 256",
    "dm.GridAgent(line, two, divisions=countless)": "4,194,304",
    "dm.Simulator(print, print, line, two, state_size=countless)": "10,000,000",
    "dm.learn(crowd, steps=countless)": "8,192",
    "dm.evaluate(lambda seen: 0, 'CartPole-v1', countless)": "10,000,000",
    "dm.Matcher({name: list(range(100)) for name in 'abcde'})": "settings",
    "dm.load('huge')": "larger than",
    "dm.load('bomb')": "unpacks to",
    "dm.load('bzip2')": "not packed as NumPy",
    "dm.load('many')": "256 arrays",
    "dm.read_track('huge', fps=30)": "limit",
    "dm.sweep('CartPole-v1', 'out', seeds=countless)": "100,000 runs",
    "dm.sweep('CartPole-v1', 'out', seeds=1, settings=dict.fromkeys('abcde', range(99)))": "100,000 runs",
    "dm.sweep('CartPole-v1', 'out', seeds=1, settings={'steps': range(1, countless)})": "100,000 runs",
    "dm.sweep('CartPole-v1', 'out', seeds=1, episodes=countless)": "10,000,000",
    "dm.sweep('CartPole-v1', 'out', seeds=1, workers=countless)": "1,024",
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's size from /proc")
def test_input_past_each_limit_is_refused_within_a_memory_cap(tmp_path, request):
    command = [sys.executable, "-c", PROGRAM, tmp_path, *CAUSES]
    outcomes = json.loads(subprocess.check_output(command, cwd=request.config.rootpath))
    assert not {
        attempt: outcomes[attempt]
        for attempt, cause in CAUSES.items()
        if not (outcomes[attempt].startswith("InputError") and cause in outcomes[attempt])
    }
