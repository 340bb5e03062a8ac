"""Learn, distil and export on six Gymnasium tasks: returns, seconds, flash and the time of one call in C."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import dynamatch as dm
from benchmarks.deploy_toolchains import build, c_actions, caller, on_cortex_m0

# The teacher's steps, and the leaves.
TASKS = {
    "CartPole-v1": (25_000, 4),
    "MountainCar-v0": (60_000, 8),
    "Acrobot-v1": (50_000, 8),
    "Pendulum-v1": (5_000, 8),
    "InvertedDoublePendulum-v5": (8_000, 2),
    "LunarLander-v3": (250_000, 16),
}
EPISODES = 200
TIMER = """
#include <stdio.h>
#include <time.h>
static float points[COUNT][SENSORS], action[64];
int main(void) {
    void (*volatile act)(const float *, const unsigned char *, float *) = run;
    if (fread(points, sizeof points, 1, stdin) != 1) return 1;
    clock_t start = clock();
    for (int pass = 0; pass < 20; ++pass)
        for (int row = 0; row < COUNT; ++row) act(points[row], 0, action);
    printf("%f", (double)(clock() - start) / CLOCKS_PER_SEC / (20.0 * COUNT) * 1e9);
    return 0;
}
"""


def nanoseconds(header, points):
    """CPU time for one call, compiled with -O2."""
    command = ["gcc", "-std=c99", "-O2", f"-DCOUNT={len(points)}", f"-DSENSORS={points.shape[1]}"]
    with tempfile.TemporaryDirectory() as folder:
        program = build(header, caller(header) + TIMER, command, Path(folder, "timer"))
        return float(subprocess.check_output(program, input=points.astype(np.float32).tobytes()))


def exported(controller, points):
    """A line about a controller's C, at points that the agent visited."""
    header = dm.export(controller, "c")
    expected = controller.policy.actions_at(points)
    differing = (np.abs(c_actions(controller, header, points) - expected) > 1e-4).any(axis=1).sum()
    shuffled = np.random.default_rng(0).permutation(points)
    return (
        f"{on_cortex_m0(header).flash:,} bytes, "
        f"{nanoseconds(header, points):.0f} ns in order, "
        f"{nanoseconds(header, shuffled):.0f} ns shuffled, "
        f"{differing} of {len(points):,} actions differ"
    )


def run_task(name, seeds, smallest):
    steps, leaves = TASKS[name]
    for seed in seeds:
        agent = dm.learn(name, steps, seed=seed)
        start = time.process_time()
        small = dm.distill(agent, name, None if smallest else leaves, seed=seed)
        seconds = time.process_time() - start
        mean = dm.evaluate(small, name, EPISODES, seed=seed + 1).mean
        print(
            f"{name} seed {seed}: {small.leaves} leaves, return {mean:.1f} "
            f"(agent {small.agent_evidence.mean:.1f}), "
            f"{small.steps:,} steps, {seconds:.1f} CPU s",
            flush=True,
        )
    print("The last seed in C, with flash on a Cortex-M0:")
    print(
        f"  tree: {exported(small, agent.core.visited())}\n  agent: {exported(agent, agent.core.visited())}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1000, 1001, 1002, 1003, 1004])
    parser.add_argument("--smallest", action="store_true", help="let distill choose the number of leaves")
    options = parser.parse_args()
    for name in options.tasks:
        run_task(name, options.seeds, options.smallest)


if __name__ == "__main__":
    main()
