"""Input just past a stated limit is refused before anything of its size is made."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import json, sys
from benchmarks.deploy_limits import LIMITS, attempt
print(json.dumps([attempt(name, LIMITS[name][1], cap=2**25)[0] for name in sys.argv[1:]]))
"""
CAUSES = {
    "4,096-cell rows, as rules": "too many to list",
    "4,096-cell rows, to distil": "too many to list",
    "letters of a C name": "up to 200",
    "a reading to distil": "single precision",
    "ranges": "the limit is 16",
    "settings": "more than 65,536",
    "choices of 15 knobs": "more than 128",
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's size from /proc")
def test_input_just_past_each_limit_is_refused_within_a_memory_cap():
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, *CAUSES], cwd=Path(__file__).parents[2])
    for outcome, cause in zip(json.loads(output), CAUSES.values(), strict=True):
        assert outcome.startswith("InputError")
        assert cause in outcome
