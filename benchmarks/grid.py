"""Steps per CPU second of `GridAgent` on a Simulator, against gymnax with grid Q-learning inside `lax.scan`.

Both sides run one env, with the same physics, grid, step size and exploration. gymnax updates at every step,
as `GridAgent` does with `max_hold=1`. The time for `GridAgent` is all of `learn`, with its evaluations.
"""

import argparse
import importlib.util
import os
import statistics
import time
from functools import partial

import dynamatch as dm
from benchmarks.simulators import TASKS, simulator

LEARNING_RATE, EXPLORATION, DISCOUNT = 0.2, 0.05, 0.99
# Without this, XLA runs the loop seven times slower.
XLA_FLAGS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=10000000"


def run_ours(env, divisions, steps, seed, **options):
    """Learn, and return the steps taken and the mean return of the latest practice."""
    options |= {"learning_rate": LEARNING_RATE, "exploration": EXPLORATION, "seed": seed}
    run = dm.GridAgent(env.observation_space, env.action_space, divisions, **options).learn(env, steps).run
    return run.steps, run.history[-1].practice_return


def peer(name, divisions, steps):
    """A function like `run_ours`, of the seed."""
    import gymnax
    import jax
    import jax.numpy as jnp

    _, _, bounds, actions, _ = TASKS[name]
    env, params = gymnax.make(name)
    low, high = jnp.array(bounds)
    strides = divisions ** jnp.arange(len(low))

    def cell_of(observation):
        indices = ((observation - low) / (high - low) * divisions).astype(int)
        return jnp.clip(indices, 0, divisions - 1) @ strides

    def step(carry, draws):
        (q, cell, state, total, recent), (key, chance, random_action) = carry, draws
        action = jnp.where(chance < EXPLORATION, random_action, q[cell].argmax())
        observation, state, reward, terminated, truncated, _ = env.step(key, state, action, params)
        arrival, ended = cell_of(observation), terminated | truncated
        target = reward + DISCOUNT * jnp.where(terminated, 0.0, q[arrival].max())
        q = q.at[cell, action].add(LEARNING_RATE * (target - q[cell, action]))
        recent = jnp.where(ended, 0.95 * recent + 0.05 * (total + reward), recent)
        return (q, arrival, state, jnp.where(ended, 0.0, total + reward), recent), None

    @jax.jit
    def learn(seed):
        first, *keys = jax.random.split(jax.random.key(seed), 4)
        observation, state = env.reset(first, params)
        draws = (
            jax.random.split(keys[0], steps),
            jax.random.uniform(keys[1], (steps,)),
            jax.random.randint(keys[2], (steps,), 0, actions),
        )
        start = jnp.zeros((divisions ** len(low), actions)), cell_of(observation), state, 0.0, 0.0
        return jax.lax.scan(step, start, draws)[0][-1]

    return lambda seed: (steps, float(learn(seed)))


def timed(run, seed):
    start = time.process_time()
    steps, practice_return = run(seed)
    return steps / (time.process_time() - start), practice_return


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000_000)
    parser.add_argument("--divisions", type=int, default=16)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["XLA_FLAGS"] = XLA_FLAGS
    if not (has_peer := importlib.util.find_spec("gymnax")):
        print("gymnax is not installed, so there is no ratio. It needs an environment of its own.")
    print(f"{'task':16}{'learner':24}{'M steps/s':>10}{'x gymnax':>10}{'practice return':>17}")
    for name in TASKS:
        ours = partial(run_ours, simulator(name), arguments.divisions, arguments.steps)
        runs = {"gymnax": peer(name, arguments.divisions, arguments.steps)} if has_peer else {}
        runs |= {"GridAgent": ours, "GridAgent, max_hold=1": partial(ours, max_hold=1)}
        # The learners take turns, so that they meet the same load. The first round compiles, and is dropped.
        rounds = [
            {label: timed(run, seed) for label, run in runs.items()} for seed in range(1 + arguments.seeds)
        ]
        for label in runs:
            rate, practice_return = map(
                statistics.median, zip(*(each[label] for each in rounds[1:]), strict=True)
            )
            ratios = [each[label][0] / each["gymnax"][0] for each in rounds[1:] if has_peer]
            ratio = f"{statistics.median(ratios):.1f}" if ratios else ""
            print(f"{name:16}{label:24}{rate / 1e6:10.1f}{ratio:>10}{practice_return:17.0f}")


if __name__ == "__main__":
    main()
