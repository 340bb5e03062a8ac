"""From a CSV to a controller, through Python and the command line, at the usual size and ten times that.

python -m benchmarks.plant_commands [--rows 1000 10000]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import dynamatch as dm
from benchmarks.commands import BARE, run
from benchmarks.identification import two_by_two

LIMITS = [(-4, 4)] * 2
COMMANDS = {
    "identify": "identify log.csv --inputs u1,u2 --outputs y1,y2 -o model.npz",
    "identify --report": "identify log.csv --inputs u1,u2 --outputs y1,y2 -o model.npz --report model.html",
    "design": "design model.npz --limits=-4:4,-4:4 -o mpc.npz",
    "design --report": "design model.npz --limits=-4:4,-4:4 -o mpc.npz --report mpc.html",
    "design --deadline": "design model.npz --limits=-4:4,-4:4 -o mpc.npz --deadline 0.01",
    "export": "export mpc.npz --to c",
}


def write_log(path, rows):
    log = two_by_two(rows)
    table = np.column_stack([np.arange(rows), log.inputs, log.outputs])
    np.savetxt(path, table, "%.6g", ",", header="time,u1,u2,y1,y2", comments="")


def in_python(path):
    """The CPU seconds of each step."""
    seconds = {}

    def timed(function, *arguments):
        began = time.process_time()
        result = function(*arguments)
        seconds[f"dm.{function.__name__}"] = time.process_time() - began
        return result

    model = timed(dm.identify, timed(dm.read_log, path, "u1,u2", "y1,y2"))
    timed(dm.tune_pid, model, LIMITS)
    timed(dm.export, timed(dm.MPC, model, LIMITS), "c")
    return seconds


def by_command(folder):
    """The same, each in a new process, and not counting a run that compiled."""
    costs = {label: run(line, folder) for label, line in COMMANDS.items()}
    return {
        label: (run(COMMANDS[label], folder) if cost.compiled else cost).cpu for label, cost in costs.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 10_000], help="of a 2x2 plant's log")
    sizes, columns = parser.parse_args().rows, []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        write_log(path, 300)
        in_python(path)  # Compiling is not timed.
        for rows in sizes:
            write_log(path, rows)
            columns.append(
                in_python(path) | by_command(folder) | {"a bare Numba process": run(BARE, folder).cpu}
            )
    print(f"{'CPU s, for rows':22}", *(f"{rows:9,}" for rows in sizes))
    for label in columns[0]:
        print(f"{label:22}", *(f"{column[label]:9.2f}" for column in columns))


if __name__ == "__main__":
    main()
