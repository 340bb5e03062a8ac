"""CPU seconds to a verified target, through each way in."""

import argparse
import time

import gymnasium
import numpy as np

import dynamatch as dm
from benchmarks.simulators import simulator


def measure(env, compiled, target, seeds):
    """Each seed's time, and how many of the policies meet the target on 100 new episodes."""
    dm.learn(env, 5000)  # Loads the compiled code.
    times, held = [], 0
    for seed in seeds:
        start = time.process_time()
        agent = dm.learn(env, target=target, seed=seed)
        times.append(time.process_time() - start)
        held += dm.evaluate(agent, compiled, 100, seed=1).mean >= target
    return times, held


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(1000, 1000 + parser.parse_args().seeds)
    print(f"{'':26}{'median':>8}{'p90':>8}{'worst':>8}  hold on new episodes")
    for name, target in ("CartPole-v1", 475), ("MountainCar-v0", -110):
        ways = {"Env": name, "Simulator": simulator(name)}
        if name == "CartPole-v1":
            ways["256 envs"] = gymnasium.make_vec(name, 256)
        for label, env in ways.items():
            times, held = measure(env, ways["Simulator"], target, seeds)
            figures = "".join(f"{each:8.3f}" for each in np.percentile(times, [50, 90, 100]))
            print(f"{name:16}{label:10}{figures}  {held} of {len(seeds)}", flush=True)


if __name__ == "__main__":
    main()
