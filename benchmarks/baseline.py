"""Ten minutes in an own loop on a servo with delay, from its PID. It needs ../shared/rigs."""

import argparse
import sys
from pathlib import Path

import numpy as np

import dynamatch as dm

RIGS = Path(__file__).resolve().parents[2] / "shared" / "rigs"


def settled_error(controller, env, episodes=10):
    """The mean error, in mrad, over the last quarter of new episodes."""
    errors = []
    for seed in range(1000, 1000 + episodes):
        observation, done, episode = env.reset(seed=seed)[0], False, []
        controller.reset()
        while not done:
            observation, _, terminated, truncated, info = env.step(
                getattr(controller, "act", controller)(observation)
            )
            episode.append(abs(info["error"]))
            done = terminated or truncated
        errors += episode[-len(episode) // 4 :]
    return np.mean(errors)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--history", type=int)
    options = parser.parse_args(arguments)
    if not RIGS.is_dir():
        return print(f"Skipped: there is no {RIGS}")
    sys.path.append(str(RIGS))
    from delayed_servo import PID, Rig, commission

    cost, error = dm.evaluate(PID(), Rig(), 20).mean, settled_error(PID(), Rig())
    print("Costs and errors are over the PID's.")
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        agent, _, hits = commission(Rig(), PID(), seed=seed, history=options.history)
        result = dm.evaluate(agent, Rig(), 20)
        print(
            f"seed {seed}: {'the PID' if agent.follows_baseline else 'the agent'} is in charge, "
            f"{hits} end stops, cost {result.mean / cost:.2f}, "
            f"settled error {settled_error(agent, Rig()) / error:.2f}, "
            f"chatter {result.chatter:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
