import subprocess
import sys

import pytest

PROGRAM = """
import resource, zipfile
import dynamatch as dm
from gymnasium.spaces import Discrete, MultiBinary

dm.Agent, dm.Matcher, dm.read_track  # Load the libraries before the cap.
with open("huge", "wb") as file:
    file.truncate(2**33)
with zipfile.ZipFile("bomb", "w") as archive:
    archive.writestr("header.npy", b"")
    archive.filelist[0].file_size = 2**31 - 1
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27, used + 2**27))

for attempt in (
    lambda: dm.Agent(MultiBinary(10**9), Discrete(2)),
    lambda: dm.Agent(Discrete(2), MultiBinary(10**9)),
    lambda: dm.Agent(Discrete(2), Discrete(10**12)),
    lambda: dm.Matcher({name: list(range(100)) for name in "abcde"}),
    lambda: dm.load("huge"),
    lambda: dm.load("bomb"),
    lambda: dm.read_track("huge", fps=30),
):
    try:
        attempt()
    except dm.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's size from /proc")
def test_input_past_each_limit_is_refused_within_a_memory_cap(tmp_path):
    refusals = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True).splitlines()
    causes = [
        "1 to 256 numbers",
        "1,024 values",
        "1,024 values",
        "settings",
        "larger than",
        "unpacks to",
        "limit",
    ]
    assert len(refusals) == len(causes)
    assert [
        (cause, refusal) for cause, refusal in zip(causes, refusals, strict=True) if cause not in refusal
    ] == []
