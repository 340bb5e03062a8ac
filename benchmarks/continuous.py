"""Continuous actions: returns in a fixed budget, the time that `observe` takes, and the matrix kernel."""

import argparse
import time

import numpy as np
from gymnasium import spaces

import dynamatch as dm
from dynamatch.jit import kernel, rows

# Steps, the return to reach, and the seeds and episodes that judge it.
TARGETS = {
    "Pendulum-v1": (3000, -180, 10, 100),
    "InvertedDoublePendulum-v5": (8000, 9000, 10, 100),
    "Reacher-v5": (30_000, -4.3, 10, 200),
    "MountainCarContinuous-v0": (25_000, 90, 10, 30),
    "LunarLanderContinuous-v3": (100_000, 200, 10, 50),
    "HalfCheetah-v5": (50_000, 4000, 5, 10),
    "Hopper-v5": (150_000, 2000, 5, 10),
}
SIZES = [(3, 1), (17, 6), (100, 20)]  # Sensors and actuators.


def report_returns(name, first_seed, seeds):
    steps, goal, usual_seeds, episodes = TARGETS[name]
    returns, seconds = [], []
    for seed in range(first_seed, first_seed + (seeds or usual_seeds)):
        start = time.process_time()
        agent = dm.learn(name, steps, seed=seed)
        seconds.append(time.process_time() - start)
        returns.append(dm.evaluate(agent, name, episodes, seed).mean)
    print(
        f"{name:26}{steps:>8,} steps  {sum(each >= goal for each in returns):2} of {len(returns)} reach "
        f"{goal:<6}median {np.median(returns):<8.4g}{np.median(seconds):5.1f} CPU s  "
        + " ".join(f"{each:.4g}" for each in sorted(returns)),
        flush=True,
    )


def report_latency(sensors, actuators, steps=4000):
    """On a stable linear plant. Updates are at their most frequent in these first steps."""
    rng = np.random.default_rng(0)
    agent = dm.Agent(spaces.Box(-np.inf, np.inf, (sensors,), np.float64), spaces.Box(-1, 1, (actuators,)))
    gains, point, times = rng.normal(size=(sensors, actuators)), np.zeros(sensors), []
    for _ in range(steps):
        action = agent.explore(point)
        arrival = 0.9 * point + gains @ action + rng.normal(size=sensors) / 10
        reward, start = -np.abs(arrival).mean(), time.thread_time()
        agent.observe(point, action, reward, arrival)
        times.append(time.thread_time() - start)
        point = arrival
    start = time.thread_time()
    for _ in range(steps):
        agent.act(point)
    act = 1e6 * (time.thread_time() - start) / steps
    median, rare = 1e6 * np.quantile(times, [0.5, 0.999])
    update = 1e6 * sum(times) / agent.core.state.progress["updates"].item()
    print(
        f"{sensors:3} sensors, {actuators:2} actuators: observe {median:.0f} µs, p99.9 {rare:.0f} µs; "
        f"{update:.0f} µs for each update; act {act:.1f} µs",
        flush=True,
    )


@kernel(allocates=False)
def _multiply(out, left, right, count):
    for _ in range(count):
        rows.multiply(out, left, right)


def report_arithmetic(count=50_000):
    """A hidden layer's product, against the BLAS that NumPy has."""
    out, left, right = (rows.zeros(rows.WIDTH) for _ in range(3))
    left[:], right[:] = np.random.default_rng(0).normal(size=(2, *left.shape))
    _multiply(out, left, right, 1)
    start = time.process_time()
    _multiply(out, left, right, count)
    middle = time.process_time()
    stack, results = np.stack([left] * 10), np.empty((10, *left.shape), np.float32)
    for _ in range(count // len(stack)):
        np.matmul(stack, right, out=results)
    ours, theirs = 2e-9 * count * rows.WIDTH**3 / np.diff([start, middle, time.process_time()])
    print(f"64 x 64 x 64 in float32: {ours:.0f} GFLOP/s, and NumPy's BLAS {theirs:.0f}", flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", *TARGETS], help="speed, or a task's name")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args(arguments)
    dm.learn("Pendulum-v1", 500)  # Compiling is not timed.
    for part in options.parts:
        if part == "speed":
            report_arithmetic()
            for size in SIZES:
                report_latency(*size)
        else:
            report_returns(part, options.first_seed, options.seeds)


if __name__ == "__main__":
    main()
