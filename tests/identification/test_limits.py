"""A log just past each limit is refused, and one just within it is read, under a cap on memory."""

import json
import subprocess
import sys

import pytest

PROGRAM = """
import sys
from pathlib import Path
import numpy as np
import dynamatch as dm
from tests.control.plants import PLANTS
from tests.faults.capped import print_outcomes

dm.read_log, dm.identify, dm.MPC  # Before the cap.
file = Path(sys.argv[1])


def ones(*shape):
    return np.broadcast_to(1.0, shape)


def read(text, size=None, outputs=2):
    with file.open("w") as opened:
        opened.write(text)
        opened.truncate(size)
    return dm.read_log(file, 1, outputs, time="", period=1)


print_outcomes(sys.argv[2:], globals(), spare_bytes=2**28)
"""
REFUSED = {
    r"read('1,2\n', size=2**30 + 1)": "1,073,741,824 bytes",
    r"read('1,2\n' * 10_000_001)": "10,000,000 lines",
    r"read('1,' * 5000 + '1\n')": "5,000 columns",
    r"read('#' * 2**20 + '\n1,2\n')": "1,048,576 characters",
    r"read('1,' * 17 + '1\n', outputs=range(2, 19))": "limit is 16",
    r"read('title\n' * 500 + '1,2\n')": "first 500 lines",
    "dm.Log(ones(5_000_001), ones(5_000_001), 1)": "limit is 5,000,000",
    "dm.Log(ones(10**12), ones(10**12), 1)": "limit is 5,000,000",
    "dm.Log(ones(100, 17), ones(100), 1)": "limit is 16",
    "dm.identify([dm.Log(ones(1_000_001), ones(1_000_001), 1)] * 5)": "5,000,000 samples",
    "dm.identify(dm.Log(ones(999, 7), ones(999), 1, ones(999, 6)))": "12 inputs and disturbances",
    "dm.identify(dm.Log(ones(999), ones(999, 7), 1))": "6 outputs",
    "dm.MPC(*PLANTS['oven'], lookahead=5003)": "from 3 to 5,002",
}
ACCEPTED = {
    r"read('1,' * 4999 + '1\n')": "1 samples",
    r"read('#' * (2**20 - 1) + '\n1,2\n')": "1 samples",
    r"read('1,' * 16 + '1\n', outputs=range(2, 18))": "column 17",
    r"read('title\n' * 499 + '1,2\n')": "1 samples",
    "dm.Log(ones(5_000_000), ones(5_000_000), 1)": "5,000,000 samples",
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's size from /proc")
def test_each_limit_lies_where_it_is_stated(tmp_path, request):
    command = [sys.executable, "-c", PROGRAM, tmp_path / "log.csv", *REFUSED, *ACCEPTED]
    outcomes = json.loads(subprocess.check_output(command, cwd=request.config.rootpath))
    assert not {
        attempt: outcomes[attempt]
        for start, attempts in (("InputError", REFUSED), ("accepted", ACCEPTED))
        for attempt, words in attempts.items()
        if not (outcomes[attempt].startswith(start) and words in outcomes[attempt])
    }
