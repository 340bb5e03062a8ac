"""Closed-loop error of the default MPC, from a PID's log, over that of PID peers.

python -m benchmarks.control [--plants heater servo] [--seeds 11 12] [--no-dither] [--peers FILE.json]
"""

import argparse
import dataclasses
import json
import time
from pathlib import Path

import numpy as np

import dynamatch as dm
from benchmarks.control_plants import held_out, load_rig


def pid_errors(rig, plant):
    """That of the PID that makes the log, and the lesser of that and one tuned in hindsight."""
    logged, gains = rig.score(plant, lambda: rig.pid(plant))[0], rig.tuned_gains(plant)
    return logged, min(logged, rig.score(plant, lambda: rig.pid(plant, gains))[0])


def altered(plant, gain):
    """With this gain about the inputs at rest, and one more sample of delay."""

    def rates(state, inputs):
        return plant.rates(
            state, [rest + gain * (u - rest) for u, rest in zip(inputs, plant.rest, strict=True)]
        )

    return dataclasses.replace(plant, rates=rates, delay=tuple(delay + 1 for delay in plant.delay))


def measure(rig, plant, seed, dither):
    """Error, chatter, settled error and chatter on altered plants, and CPU seconds. None if refused."""
    try:
        model = dm.identify(dm.Log(*rig.commissioning_log(plant, seed, dither), period=plant.period))
    except dm.InputError:
        return None
    began = time.process_time()
    mpc = dm.MPC(model, plant.limits)
    seconds = time.process_time() - began

    def started():
        mpc.reset(plant.output(plant.start), plant.rest)
        return mpc.step

    error, _, chatter = rig.score(plant, started)
    stressed = np.max([rig.score(altered(plant, gain), started, seeds=(101,)) for gain in (0.7, 1.3)], axis=0)
    return error, chatter, stressed[1], stressed[2], seconds


def main():
    rig = load_rig()
    groups = {"rig": rig.PLANTS, "held out": held_out(rig)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--plants", nargs="+", choices=[name for group in groups.values() for name in group])
    parser.add_argument("--seeds", nargs="+", type=int, default=[11, 12, 13], help="of the logs")
    parser.add_argument("--no-dither", action="store_true", help="logs of the PID alone")
    parser.add_argument("--peers", type=Path, help="a file in which to keep the PIDs' errors")
    options = parser.parse_args()
    peers = json.loads(options.peers.read_text()) if options.peers and options.peers.exists() else {}
    print("plant       seed  /logged  /hindsight  chatter %  altered: settled error %, chatter %  design s")
    for group, plants in groups.items():
        ratios = []
        for name in (name for name in plants if name in (options.plants or plants)):
            peers[name] = peers.get(name) or pid_errors(rig, plants[name])
            if options.peers:
                options.peers.write_text(json.dumps(peers))
            for seed in options.seeds:
                result = measure(rig, plants[name], seed, 0.0 if options.no_dither else 0.02)
                if result is None:
                    print(f"{name:11} {seed:4}  refused", flush=True)
                    continue
                ratios.append(result[0] / np.array(peers[name]))
                figures = zip([*ratios[-1], *result[1:]], (8, 11, 10, 25, 10, 9), strict=True)
                print(f"{name:11} {seed:4}", *(f"{each:{width}.2f}" for each, width in figures), flush=True)
        if ratios:
            means, worst = np.exp(np.log(ratios).mean(axis=0)), np.max(ratios, axis=0)
            print(f"{group}: geometric means {means.round(2)}, worst {worst.round(2)}")


if __name__ == "__main__":
    main()
