"""Time and memory of `read_track` on long files, against `pandas.read_csv` told the layout in advance."""

import argparse
import tempfile
import time
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import dynamatch as dm


def cases(rows):
    """For each format: its columns, its header, its delimiter and the options that it needs."""
    frame, one = np.arange(rows), np.ones(rows)
    x, y = 600 + 500 * np.sin(frame / 50), 400 + 300 * np.cos(frame / 31)
    dropped = np.where(frame % 97 < 5, 0, 1)
    parts = "".join(f",part{part}" * 3 for part in range(4))
    return {
        "TrackNet": ([frame, dropped, x * dropped, y * dropped], "Frame,Visibility,X,Y", ",", {"fps": 30}),
        "boxes": ([x, y, 20 + frame % 5, 40 + frame % 7], "", "\t", {"fps": 30}),
        "MOTChallenge": (
            [frame // 10, frame % 10, x, y, 20 * one, 40 * one, one],
            "",
            ",",
            {"fps": 30, "id": 3},
        ),
        "TUM": ([frame / 100, x, y, one, 0 * one, 0 * one, 0 * one, one], "", " ", {}),
        "DeepLabCut": (
            [frame, *[x, y, 0.99 * dropped] * 4],
            f"bodyparts{parts}\ncoords" + ",x,y,likelihood" * 4,
            ",",
            {"fps": 30, "id": "part2"},
        ),
    }


def seconds(function):
    """The best of three, since the first pays for fresh memory."""
    return min(timeit.repeat(function, number=1, repeat=3, timer=time.process_time))


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    read_track = dm.read_track  # Imports it, outside the timing.
    print(f"{'format':14}{'rows':>10}{'file MB':>9}{'CPU s':>8}{'x pandas':>10}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "track.txt"
        for rows in parser.parse_args().rows:
            for name, (columns, header, delimiter, options) in cases(rows).items():
                np.savetxt(path, np.column_stack(columns), "%.7g", delimiter, header=header, comments="")
                read = partial(read_track, path, **options)
                ours = seconds(read)
                bare = partial(
                    pd.read_csv, path, sep=delimiter, header=None, skiprows=len(header.splitlines())
                )
                print(
                    f"{name:14}{rows:10,}{path.stat().st_size / 1e6:9.1f}{ours:8.2f}"
                    f"{ours / seconds(bare):10.1f}{peak_bytes(read) / 1e6:9.0f}"
                )


if __name__ == "__main__":
    main()
