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

import numpy as np
from scipy.signal import lfilter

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
# In each line, {size} is 1 for the usual job and 10 for ten times that, and also starts each count.
SIZED = {
    "learn": "learn CartPole-v1 --steps {size}0000 -o agent-{size}.npz",
    "learn --report": "learn CartPole-v1 --steps {size}0000 -o agent-{size}.npz --report agent.html",
    "evaluate": "evaluate agent-1.npz --episodes {size}00",
    "distill": "distill agent-1.npz --leaves 4 --steps {size}0000 -o small.npz",
    "distill --offline": "distill agent-{size}.npz --leaves 4 --offline -o small.npz",
    "export, an agent": "export agent-{size}.npz --to c",
    "identify": "identify log-{size}.csv --inputs u --outputs y -o model-{size}.npz",
    "identify --report": "identify log-{size}.csv --inputs u --outputs y --report log-{size}.html",
    "design": "design model-{size}.npz --limits -3:3 --lookahead {size}00 -o mpc-{size}.npz",
    "design --report": "design model-{size}.npz --limits -3:3 --lookahead {size}00 --report mpc.html",
    "export, an MPC": "export mpc-{size}.npz --to c",
    "track": "track walk-{size}.csv --view 320 240 --speed 800",
    "track --report": "track walk-{size}.csv --view 320 240 --speed 800 --report walk-{size}.html",
    "sweep": "sweep CartPole-v1 --seeds {size} --steps 5000 --set history=1,2 --episodes 10 --force -o runs",
    "reproduce lookahead": "reproduce lookahead --seeds {size} -o lookahead",
    "reproduce soccer": "reproduce soccer --seeds {size} -o soccer",
}
LONG = "learn CartPole-v1 --steps 1000000 -o long.npz"
ROWS = 2000  # Of the usual log or track.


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
    if status and "Fell short" not in said:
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
            later = run(line.format(fresh=f"{cache}/warm"), folder, NUMBA_CACHE_DIR=cache)
            again = later.compiled or kept(cache) != before
        seconds = f"{cold.wall - later.wall:8.1f}{cold.cpu - later.cpu:8.1f}"
        print(
            f"{label:26}{seconds}  {'yes' if cold.compiled else 'NO':9}{'AGAIN' if again else 'nothing'}",
            flush=True,
        )


def warm(line, folder):
    cost = run(line, folder)
    return run(line, folder) if cost.compiled else cost


def start_up(folder):
    rounds = [[run(each, folder).cpu for each in (BARE, "--help", SHORT)] for _ in range(4)][1:]
    bare, helping, learning = map(statistics.median, zip(*rounds, strict=True))
    print(f"Bare process {bare:.2f} s; --help {helping / bare:.2f}x; short learn {learning / bare:.2f}x")
    cost = warm(LONG, folder)
    print(f"{LONG}: {cost.cpu:.1f} CPU s, {cost.megabytes:.0f} MB", flush=True)


def write_inputs(folder, size):
    """A log of a plant with two lags and a delay, and the track of a target that wanders."""
    rng, rows = np.random.default_rng(size), ROWS * size
    moves = rng.uniform(-1, 1, rows // 20).repeat(20)
    readings = lfilter([0, 0, 0, 0.01], np.poly([0.95, 0.8]), moves) + rng.normal(0, 0.01, rows)
    walk = lfilter([0.05], np.poly([0.99, 0.98]), rng.normal(0, 3, (rows, 2)), axis=0)
    tables = {
        "log": ("time,u,y", np.c_[np.arange(rows), moves, readings]),
        "walk": ("time,x,y", np.c_[np.arange(rows) / 30, walk + rng.normal(0, 1, walk.shape)]),
    }
    for name, (header, table) in tables.items():
        np.savetxt(f"{folder}/{name}-{size}.csv", table, "%.4f", ",", header=header, comments="")


def sizes(folder):
    """Each command on the usual job and on ten times that, in CPU time and in multiples of a bare process."""
    for size in (1, 10):
        write_inputs(folder, size)
    bare = statistics.median(run(BARE, folder).cpu for _ in range(3))
    print(f"{'':22}{'The usual size':>24}{'Ten times that':>24}")
    for label, line in SIZED.items():
        costs = [warm(line.format(size=size), folder) for size in (1, 10)]
        cells = (f"{cost.cpu:7.1f} s{cost.cpu / bare:6.1f}x{cost.megabytes:5.0f} MB" for cost in costs)
        print(f"{label:22}{''.join(cells)}", flush=True)


def sweeps(folder):
    sweep = "sweep Acrobot-v1 --seeds 10 --steps 50000 --workers {0} -o sweep-{0}"
    one, two = (run(sweep.format(workers), folder).wall for workers in (1, 2))
    print(f"A sweep of 10 runs: {one:.1f} s on one core, and {one / two:.2f}x quicker on two")


def main():
    parts = {part.__name__: part for part in (first_runs, start_up, sizes, sweeps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().parts:
            parts[name](folder)


if __name__ == "__main__":
    main()
