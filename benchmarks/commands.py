"""Whole commands in new processes: start-up against a bare Numba process, memory, reports and sweeps."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

BARE = ["-c", "import numba, gymnasium; numba.njit(lambda: None)()"]


def run(arguments, folder, **environment):
    """Wall seconds and peak megabytes. `arguments` is a line for dynamatch, or a list for Python."""
    arguments = ["-m", "dynamatch", *arguments.split()] if isinstance(arguments, str) else arguments
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=os.environ | environment, stdout=quiet, stderr=quiet
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main():
    with tempfile.TemporaryDirectory() as folder:
        short = "learn CartPole-v1 --steps 500 -o short.npz"
        print(f"The very first run: {run(short, folder, NUMBA_CACHE_DIR=folder)[0]:.1f} s")
        rounds = [[run(each, folder)[0] for each in (BARE, "--help", short)] for _ in range(6)][1:]
        bare, helping, learning = map(statistics.median, zip(*rounds, strict=True))
        print(f"Bare process {bare:.2f} s; --help {helping / bare:.2f}x; short learn {learning / bare:.2f}x")
        for line in (
            "learn CartPole-v1 --steps 1000000 -o long.npz",
            "learn CartPole-v1 --steps 25000 -o usual.npz",
            "learn CartPole-v1 --steps 25000 -o usual.npz --report page.html",
            "evaluate usual.npz",
            "distill usual.npz --leaves 4 -o small.npz",
            "export small.npz --to c",
        ):
            print("{:66}{:6.1f} s{:6.0f} MB".format(line, *run(line, folder)), flush=True)
        sweep = "sweep Acrobot-v1 --seeds 10 --steps 50000 --workers {0} -o sweep-{0}"
        one, two = (run(sweep.format(workers), folder)[0] for workers in (1, 2))
        print(f"A sweep of 10 runs: {one:.1f} s on one core, and {one / two:.2f}x quicker on two")


if __name__ == "__main__":
    main()
