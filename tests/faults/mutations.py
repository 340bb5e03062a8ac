"""Saved objects of every kind, ways to spoil what their files hold, and the use that each must survive."""

import contextlib
import copy
import json
import math
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path
from unittest import mock

import numpy as np
from gymnasium import spaces

import dynamatch as dm
from dynamatch import storage
from dynamatch.learning.spaces import bounds
from tests.control.plants import tuned
from tests.learning.tasks import Corridor, Homing, run_loop

RELEASED = Path(__file__).parents[1] / "released" / "format-2"
MISSING = "missing"
FLOATS = (0.0, -1.0, 5e-324, 1e-200, 0.5, 1e9, 1e200, 1.7e308, -1.7e308, math.inf, -math.inf, math.nan)
INTEGERS = (0, 1, -1, -2, 1000, 2**15, 2**31 - 1, 2**31, 2**53, 2**63 - 1, -(2**63))
OTHERS = (MISSING, None, True, False, "", "O", [], [0], {})
RESHAPINGS = {
    "no rows": lambda array: array[:0],
    "a row less": lambda array: array[1:],
    "a row more": lambda array: np.concatenate([array, array[-1:]]),
    "a column less": lambda array: array[..., 1:],
    "reversed": np.flip,
    "one more axis": lambda array: array[None],
    "column-major": np.asfortranarray,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder()),
    "bytes": lambda array: np.ones(array.shape, np.uint8),
    "true as 255": lambda array: np.full(array.shape, 255, np.uint8).view(bool),
}


def _remembering():
    return dm.learn(Homing(2), steps=700, levels=3, history=2, rate_limits=0.5)


def _guided():
    env = Homing()
    agent = dm.Agent(env.observation_space, env.action_space, levels=3, baseline=lambda seen: -np.sign(seen))
    run_loop(agent, env, 200)
    agent.explore([0.1], mask=[True, False, True])
    return agent


def _refined_grid():
    env = Homing()
    agent = dm.GridAgent(spaces.Box(-2, 2, (1,)), env.action_space, divisions=4).learn(env, steps=300)
    agent.refine()
    return agent


def _used(subject):
    use(subject)
    return subject


FRESH = {
    "table": lambda: dm.learn(Corridor(), steps=300),
    "history": lambda: _used(_remembering()),
    "baseline": _guided,
    "network": lambda: dm.learn(Homing(), steps=400),
    "grid": _refined_grid,
    "tree": lambda: dm.distill(_remembering(), None, leaves=3),
    "matcher": lambda: _used(dm.Matcher({"depth": [1, 2, 3], "gain": dm.Range(1, 9)}, deadline=0.01, seed=0)),
    "paper's matcher": lambda: _used(dm.Matcher({"depth": [1, 2, 3]}, strategy="paper", seed=0)),
    "mpc": lambda: _used(tuned("disturbed")),
    "tracker": lambda: _used(dm.Tracker(dm.Camera(view=(60, 34), speed=300), 1 / 30, seed=0)),
}
NAMES = [*FRESH, *sorted(file.name for file in RELEASED.glob("*.npz"))]


def original(name):
    """What the file of one of NAMES holds."""
    saved = FRESH[name]().snapshot() if name in FRESH else storage.read(RELEASED / name)
    return replace(saved, fields=json.loads(json.dumps(saved.fields)))


def mutations(saved):
    """Each change that is tried, as arguments for `mutated`."""
    for path, value in _members(saved.fields):
        numbers = (*INTEGERS, value + 1) if type(value) is int else FLOATS if type(value) is float else (7,)
        lists = (value[1:], value + value[-1:]) if type(value) is list else ()
        yield from (("field", path, each) for each in (*numbers, *lists, *OTHERS))
    for name, array in saved.arrays.items():
        yield from (("shape", name, each) for each in (MISSING, *RESHAPINGS))
        for number in {"f": FLOATS, "b": (0, 1)}.get(array.dtype.kind, INTEGERS) if array.size else ():
            yield from ((where, name, number) for where in ("first", "last", "all"))


def mutated(saved, where, name, change):
    fields, arrays = copy.deepcopy((saved.fields, dict(saved.arrays)))
    holder, key = (reduce(getitem, name[:-1], fields), name[-1]) if where == "field" else (arrays, name)
    if change == MISSING:
        del holder[key]
    elif where == "field":
        holder[key] = change
    elif where == "shape":
        holder[key] = RESHAPINGS[change](np.atleast_1d(holder[key]))
    else:
        place = {"first": 0, "last": -1, "all": slice(None)}[where]
        holder[key].flat[place] = np.array(change).astype(holder[key].dtype)
    return replace(saved, fields=fields, arrays=arrays)


def loaded(saved):
    """What `dm.load` makes of a file that holds this and matches its checksum, or None if it refuses."""
    with mock.patch.object(storage, "read", return_value=saved), contextlib.suppress(dm.InputError):
        return dm.load("mutant")


def _members(data, path=()):
    """Of a long list, only the two ends."""
    keys = data if isinstance(data, dict) else sorted({0, len(data) - 1}) if data else ()
    for key in keys:
        yield (*path, key), data[key]
        if isinstance(data[key], dict | list):
            yield from _members(data[key], (*path, key))


def use(subject):
    """Act, and learn on. Whatever it tells a plant to do must be within its limits."""
    uses = {"Matcher": _match, "Model": _simulate, "MPC": _control, "Tracker": _track}
    uses.get(type(subject).__name__, _act)(subject)
    assert repr(subject)
    subject.snapshot()


def _act(controller):
    rng, (low, high) = np.random.default_rng(0), bounds(controller.observation_space).clip(-20, 20)
    shape, dtype = controller.observation_space.shape, controller.observation_space.dtype
    seen = rng.uniform(low, high, (60, len(low))).astype(dtype).reshape(-1, *shape)
    least, most = bounds(controller.action_space)
    if getattr(controller, "follows_baseline", False):
        controller.baseline = lambda _: np.clip(0, least, most)
    for step in range(len(seen) - 1):
        actions = [controller.act(seen[step])] if step % 20 == 0 else []
        if hasattr(controller, "explore"):
            actions.append(controller.explore(seen[step]))
            controller.observe(seen[step], actions[-1], rng.normal(), seen[step + 1], False, step % 25 == 24)
        assert all(np.all((least <= action) & (action <= most)) for action in actions), actions


def _match(matcher):
    context, rng = matcher.snapshot().arrays["context"].clip(-1, 1), np.random.default_rng(0)
    for _ in range(12):
        trial = matcher.ask(context if len(context) else None)
        assert not any(isinstance(each, float) and math.isnan(each) for each in trial.settings.values())
        matcher.tell(trial, rng.uniform(1, 2), elapsed=rng.uniform(0, 0.011, 3))
    matcher.best()


def _simulate(model):
    model.simulate(np.ones((10, len(model.input_names))))
    model.linear()


def _control(mpc):
    (least, most), middle = mpc.survey.limits.inputs.T, np.zeros(len(mpc.model.output_names))
    for step in range(12):
        inputs = mpc.step(middle + 0.01 * step, middle + 0.3)
        assert np.all((least <= inputs) & (inputs <= most)), inputs


def _track(tracker):
    position, start = np.zeros(2), tracker.snapshot().fields["time"] or 0.0
    for frame in range(1, 16):
        offset = None if 8 <= frame < 10 else np.array([frame, 1.0]) - position
        position = np.array(tracker.step(start + frame / 30, offset, position).position)
        assert np.isfinite(position).all(), position
