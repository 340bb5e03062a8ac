"""The time of one `step` beside what people use now, and the time and memory of a long replay."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import osqp
from scipy import sparse

import dynamatch as dm
from dynamatch.tracking.replay import replay, stage

CAMERAS = {
    "loose": dm.Camera(400, 2000, latency=0.1),
    "tight": dm.Camera(400, 400, latency=0.1),
    "tight, with acceleration and travel": dm.Camera(
        400, 400, 0.1, acceleration=1500, travel=((-280, 280),) * 2
    ),
}
PERIOD, HORIZON = 1 / 30, 12


def recording(frames):
    """A noisy swing with dropouts."""
    random, times = np.random.default_rng(0), np.arange(frames) * PERIOD
    targets = np.column_stack([300 * np.sin(2 * times), 100 * np.cos(3.1 * times)]) + random.normal(
        0, 2, (frames, 2)
    )
    targets[1:][random.random(frames - 1) < 0.03] = np.nan
    return times, targets


def kalman_lead():
    """OpenCV's Kalman filter, which aims ahead and plans nothing."""
    kalman = cv2.KalmanFilter(4, 2, 0, cv2.CV_64F)
    kalman.transitionMatrix, kalman.measurementMatrix = np.eye(4) + np.eye(4, k=2), np.eye(2, 4)

    def step(time, offset, position):
        state = kalman.predict()
        if offset is not None:
            state = kalman.correct((position + offset)[:, None])
        return position + np.clip(state[:2, 0] + 4 * state[2:, 0] - position, -400 * PERIOD, 400 * PERIOD)

    return step, kalman


def kalman_mpc():
    """The same filter, with a warm-started OSQP planning both axes under the speed limit."""
    filter_step, kalman = kalman_lead()
    moves = sparse.kron(sparse.eye(2), sparse.eye(HORIZON) - sparse.eye(HORIZON, k=-1), "csc")
    limit, leads, solver = np.full(2 * HORIZON, 400 * PERIOD), np.arange(4, 4 + HORIZON), osqp.OSQP()
    solver.setup(sparse.eye(2 * HORIZON, format="csc"), 0 * limit, moves, -limit, limit, verbose=False)

    def step(time, offset, position):
        filter_step(time, offset, position)
        state = kalman.statePost
        solver.update(q=(position[:, None] - state[:2] - state[2:] * leads).ravel())
        return position + solver.solve(raise_error=False).x[::HORIZON]

    return step


def step_times(step, frames, delay=3):
    """The median and 99th percentile of a closed loop's steps, in µs of CPU time."""
    positions, spent = [np.zeros(2)] * (delay + 1), []
    for now, target in zip(*recording(frames), strict=True):
        position = positions.pop(0)
        offset = target - position if np.abs(target - position).max() <= 200 else None
        began = time.thread_time()
        command = step(now, offset, position)
        spent.append(time.thread_time() - began)
        positions.append(getattr(command, "position", command))
    return np.quantile(spent, [0.5, 0.99]) * 1e6


def replay_cost(camera, frames):
    """CPU seconds, and the peak of bytes allocated per frame."""
    times, targets = recording(frames)
    tracemalloc.start()
    began = time.process_time()
    replay(stage(times, targets), dm.Tracker(camera, PERIOD, seed=0))
    seconds, peak = time.process_time() - began, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / frames


def command_seconds(frames):
    """CPU seconds for the whole command, from start-up through reading the file to the peers."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.csv")
        np.savetxt(path, np.column_stack(recording(frames)), "%.4f", ",", header="time_s,x,y", comments="")
        options = ["--view", "400", "400", "--speed", "400", "--latency", "0.1", "--json"]
        began = os.times().children_user + os.times().children_system
        subprocess.run(
            [sys.executable, "-m", "dynamatch", "track", path, *options], check=True, capture_output=True
        )
        return os.times().children_user + os.times().children_system - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    frames = parser.parse_args().frames
    steps = {f"Tracker, {name}": dm.Tracker(camera, PERIOD, seed=0).step for name, camera in CAMERAS.items()}
    steps |= {"OpenCV Kalman lead": kalman_lead()[0], "OpenCV Kalman and OSQP": kalman_mpc()}
    times = {name: step_times(step, 20_000) for name, step in steps.items()}
    print(f"{'One step':46} median      p99  times as fast as OpenCV and OSQP")
    for name, (median, slow) in times.items():
        print(f"{name:46}{median:4.1f} µs {slow:5.1f} µs  {times['OpenCV Kalman and OSQP'][0] / median:.1f}")
    print("\nReplay")
    replay_cost(CAMERAS["loose"], 10)
    for name, count in [("tight", frames // 10), ("loose", frames), ("tight", frames)]:
        print(
            "{:36}{:>10,} frames {:6.1f} CPU s, {:4.0f} bytes a frame".format(
                name, count, *replay_cost(CAMERAS[name], count)
            )
        )
    command_seconds(1000)  # This compiles the peers, if need be.
    for count in (1000, frames // 10, frames):
        print(f"{'dynamatch track, tight':36}{count:>10,} frames {command_seconds(count):6.1f} CPU s")


if __name__ == "__main__":
    main()
