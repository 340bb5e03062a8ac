"""Distilling, exporting and the Matcher at each stated limit and just past it, under a memory cap."""

import multiprocessing
import resource
import sys
import time
from pathlib import Path

import numpy as np
from gymnasium import spaces

import dynamatch as dm
from benchmarks.sizes import Drift

CAP = 2**30  # Bytes of address space, beyond what the process has when the job starts.


def agent(sensors=2, actions=2, steps=2000):
    return dm.learn(Drift(sensors, actions, continuous=False), steps)


def far_agent(reading):
    taught = dm.Agent(spaces.Box(-np.inf, np.inf, (1,), np.float64), spaces.Discrete(2))
    for sign in (1, -1) * 50:
        taught.observe([sign * reading], int(sign > 0), 1.0, [0.0], terminated=True)
    return taught


def grid(across):
    env = Drift(2, 2, continuous=False)
    taught = dm.GridAgent(env.observation_space, env.action_space, [across, 4096], bounds=(-3, 3))
    return taught.learn(env, 2000)


def search(knobs, trials=1000, features=0, **options):
    matcher, rng = dm.Matcher(knobs, seed=0, **options), np.random.default_rng(0)
    for noise, *context in rng.random((trials, 1 + features)).tolist():
        trial = matcher.ask(context or None)
        numbers = [float(value) for value in trial.settings.values()]
        matcher.tell(trial, 1 + noise / 10 + np.abs(np.subtract(numbers, 0.3)).mean(), 1e-3 * (1 + noise))
    return repr(matcher)


def search_after_past_trials(knobs, trials=4096):
    """Every past trial has other settings, which is the most that a fit can be asked to hold."""
    matcher, rng = dm.Matcher(knobs, seed=0), np.random.default_rng(0)
    for shares in rng.random((trials, len(knobs))).tolist():
        pairs = zip(knobs.values(), shares, strict=True)
        values = [
            share if isinstance(knob, dm.Range) else knob[int(share * len(knob))] for knob, share in pairs
        ]
        matcher.add(dict(zip(knobs, values, strict=True)), sum(shares))
    return matcher.ask()


def each_knob(count, knob):
    return dict.fromkeys(map(str, range(count)), knob)


def choices(count):
    return [str(each / count) for each in range(count)]


# For each limit: its size, the least size past it, what makes the input, and the job for that input.
LIMITS = {
    "leaves": (256, 257, lambda size: (agent(16, 8, 20_000), None, size), dm.distill),
    "leaves, on an env": (
        256,
        257,
        lambda size: (agent(16, 8, 20_000), Drift(16, 8, continuous=False).simulator(), size),
        dm.distill,
    ),
    "terms, of 256 sensors": (
        16,
        17,
        lambda size: (agent(256, 2, 5000), size),
        lambda taught, size: dm.distill(taught, None, 8, terms=size),
    ),
    "actions to distil": (
        1024,
        1025,
        lambda size: (size,),
        lambda size: dm.distill(agent(2, size, 20_000), None, 8),
    ),
    "a reading to distil": (1e30, 1.1e30, lambda size: (far_agent(size), None, 2), dm.distill),
    "4,096-cell rows, as rules": (4096, 4097, lambda size: (grid(size), "rules"), dm.export),
    "4,096-cell rows, to distil": (4096, 4097, lambda size: (grid(size), None, 4), dm.distill),
    "sensors to export": (256, 257, lambda size: (size,), lambda size: dm.export(agent(size, 2, 5000), "c")),
    "letters of a C name": (200, 201, lambda size: (agent(), "c", "a" * size), dm.export),
    "ranges": (16, 17, lambda size: (each_knob(size, dm.Range(0, 1)),), search_after_past_trials),
    "settings": (65_536, 65_537, lambda size: ({"a": np.linspace(0, 1, size)},), search),
    "settings, timed, in context": (
        65_536,
        65_537,
        lambda size: ({"a": np.linspace(0, 1, size)},),
        lambda knobs: search(knobs, features=16, deadline=0.01),
    ),
    "choices of 15 knobs": (
        128,
        129,
        lambda size: (each_knob(15, choices(size)) | {"a": dm.Range(0, 1)},),
        search_after_past_trials,
    ),
    "features": (16, 17, lambda size: ({"a": dm.Range(0, 1)}, 1000, size), search),
    "settings of the paper's": (
        1024,
        1025,
        lambda size: ({"a": np.linspace(0, 1, size)},),
        lambda knobs: search(knobs, strategy="paper"),
    ),
}


def attempt(name, size, cap=CAP):
    """What came of a job, its CPU seconds, and the megabytes that it added to the peak. Needs Linux."""
    _, _, prepare, job = LIMITS[name]
    arguments = prepare(size)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + cap, resource.RLIM_INFINITY))
    before, outcome = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, "done"
    start = time.process_time()
    try:
        job(*arguments)
    except (dm.InputError, MemoryError) as error:
        outcome = f"{type(error).__name__}: {error}"
    seconds = time.process_time() - start
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
    return outcome, seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main(names):
    dm.export(dm.distill(agent(), None, 2), "c")  # Loads the compiled code, which each job then inherits.
    search({"a": dm.Range(0, 1)}, 50, 1, deadline=1.0)
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name in names or LIMITS:
            for size in LIMITS[name][:2]:
                outcome, seconds, megabytes = pool.apply(attempt, (name, size))
                print(f"{name:28}{size:8g}{seconds:7.2f} s{megabytes:6.0f} MB  {outcome[:110]}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
