"""Whole commands in new processes: compiling, start-up against a bare Numba process, memory and sweeps."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BARE = ["-c", "import numba, gymnasium; numba.njit(lambda: None)()"]
SHORT = "learn CartPole-v1 --steps 500 -o short.npz"
FIRST_RUNS = {
    "learn": SHORT,
    "learn, a table": "learn FrozenLake-v1 --steps 500",
    "learn, a Box": "learn Pendulum-v1 --steps 500",
    "learn, a Simulator": "learn dynamatch/Soccer-v0 --steps 5000",
    "learn --report": f"{SHORT} --report page.html",
    "evaluate": "evaluate short.npz --episodes 2",
    "distill": "distill short.npz --leaves 2 --steps 2000 -o small.npz",
    "export": "export short.npz --to c",
    "sweep": "sweep CartPole-v1 --seeds 2 --steps 500 --episodes 2 --workers 1 -o {fresh}",
    "reproduce lookahead": "reproduce lookahead --seeds 1 -o {fresh}",
    "reproduce soccer": "reproduce soccer --seeds 1 -o {fresh}",
    "track": "track --demo",
    "identify": "identify --demo -o model.npz",
    "design": "design model.npz --limits 0:100 -o mpc.npz",
}
USUAL = (
    "learn CartPole-v1 --steps 1000000 -o long.npz",
    "learn CartPole-v1 --steps 25000 -o usual.npz",
    "learn CartPole-v1 --steps 25000 -o usual.npz --report page.html",
    "evaluate usual.npz",
    "distill usual.npz --leaves 4 -o small.npz",
    "export small.npz --to c",
)


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    compiled: bool  # Whether it said so.


def run(arguments, folder, **environment):
    """`arguments` is a line for dynamatch, or a list for Python."""
    arguments = ["-m", "dynamatch", *arguments.split()] if isinstance(arguments, str) else arguments
    start, streams = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    process = subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=os.environ | environment, **streams
    )
    said = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed: {said}")
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - start, cpu, usage.ru_maxrss / 1024, "Compiling" in said)


def kept(cache):
    return {file: file.stat().st_mtime_ns for file in Path(cache).rglob("*.nbc")}


def first_runs(folder):
    """Each command with an empty cache, and again. The difference is the time that compiling takes."""
    print(f"{'Compiling for the first':26}{'wall s':>8}{'CPU s':>8}  says so  a second run compiles")
    for label, line in FIRST_RUNS.items():
        with tempfile.TemporaryDirectory() as cache:
            cold = run(line.format(fresh=f"{cache}/cold"), folder, NUMBA_CACHE_DIR=cache)
            before = kept(cache)
            warm = run(line.format(fresh=f"{cache}/warm"), folder, NUMBA_CACHE_DIR=cache)
            again = warm.compiled or kept(cache) != before
        seconds = f"{cold.wall - warm.wall:8.1f}{cold.cpu - warm.cpu:8.1f}"
        print(
            f"{label:26}{seconds}  {'yes' if cold.compiled else 'NO':9}{'AGAIN' if again else 'nothing'}",
            flush=True,
        )


def later_runs(folder):
    rounds = [[run(each, folder).cpu for each in (BARE, "--help", SHORT)] for _ in range(6)][1:]
    bare, helping, learning = map(statistics.median, zip(*rounds, strict=True))
    print(f"Bare process {bare:.2f} s; --help {helping / bare:.2f}x; short learn {learning / bare:.2f}x")
    for line in USUAL:
        cost = run(line, folder)
        cost = run(line, folder) if cost.compiled else cost
        print(f"{line:66}{cost.cpu:6.1f} CPU s{cost.megabytes:6.0f} MB", flush=True)


def sweeps(folder):
    sweep = "sweep Acrobot-v1 --seeds 10 --steps 50000 --workers {0} -o sweep-{0}"
    one, two = (run(sweep.format(workers), folder).wall for workers in (1, 2))
    print(f"A sweep of 10 runs: {one:.1f} s on one core, and {one / two:.2f}x quicker on two")


def main():
    parts = {part.__name__: part for part in (first_runs, later_runs, sweeps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().parts:
            parts[name](folder)


if __name__ == "__main__":
    main()
