"""For a process of its own: try some expressions under a cap on memory, and print what came of each."""

import json
import resource
from pathlib import Path


def print_outcomes(attempts, names, spare_bytes):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + spare_bytes, used + spare_bytes))
    print(json.dumps({attempt: _outcome(attempt, names) for attempt in attempts}))


def _outcome(attempt, names):
    try:
        return f"accepted: {eval(attempt, names)}"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
