"""Time and memory of `read_log` on long files, against pandas told the layout and the date format."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import dynamatch as dm
from benchmarks.track_files import peak_bytes, seconds


def cases(rows):
    """For each kind of file: its times, their format, its delimiter and its decimal mark."""
    random, steps = np.random.default_rng(0), np.arange(rows)
    dates = pd.Timestamp("2024-02-01") + pd.to_timedelta(steps, "s")
    return {
        "seconds": (steps / 10, None, ",", "."),
        "uneven": (np.cumsum(random.uniform(0.5, 1.5, rows)).round(3), None, ",", "."),
        "ISO dates": (dates, "%Y-%m-%d %H:%M:%S", ",", "."),
        "historian": (dates, "%d.%m.%Y %H:%M:%S", ";", ","),
    }


def with_pandas(path, date_format, **dialect):
    frame = pd.read_csv(path, **dialect)
    return pd.to_datetime(frame["time"], format=date_format) if date_format else frame


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--no-memory", action="store_true", help="Tracing memory is slow.")
    arguments, read_log = parser.parse_args(), dm.read_log  # Imports it, outside the timing.
    print(f"{'file':12}{'rows':>10}{'file MB':>9}{'CPU s':>8}{'x pandas':>10}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        for rows in arguments.rows:
            signals = np.sin(np.arange(rows)[:, None] / [50, 70, 90, 110])
            signals += np.random.default_rng(1).normal(0, 0.01, signals.shape)
            frame = pd.DataFrame(signals.round(3), columns=["u1", "u2", "y1", "y2"])
            for name, (times, date_format, delimiter, decimal) in cases(rows).items():
                dialect = {"sep": delimiter, "decimal": decimal}
                frame.assign(time=times).to_csv(path, index=False, date_format=date_format, **dialect)
                read = partial(read_log, path, "u1,u2", "y1,y2")
                ours, theirs = seconds(read), seconds(partial(with_pandas, path, date_format, **dialect))
                peak = "" if arguments.no_memory else f"{peak_bytes(read) / 1e6:9.0f}"
                size = path.stat().st_size / 1e6
                print(f"{name:12}{rows:10,}{size:9.1f}{ours:8.2f}{ours / theirs:10.1f}{peak}")


if __name__ == "__main__":
    main()
