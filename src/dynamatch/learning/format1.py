"""The migration of agents from format 1, which held the records of release 0.2's kernels, to format 2."""

from typing import Any

import numpy as np

from dynamatch.learning.actions import Actions
from dynamatch.learning.sensors import Sensors
from dynamatch.learning.spaces import rebuild
from dynamatch.storage import Saved, split_contents

# Each maps format 2's names to format 1's.
_SPAN = {
    "discounted_reward": "reward",
    "summed_reward": "payment",
    "discount": "discount",
    "duration": "duration",
    "steps": "steps",
}
_NODES = {
    "thresholds": "threshold",
    "slants": "slant",
    "sensors": "feature",
    "partners": "partner",
    "children": "child",
}
_REPLAY = {
    "exploration_age": "age",
    "first_reward_rate": "first_rate",
    "reward_variety": "variety",
    "longest_cut_off": "cutoff",
    "imitation": "guidance",
    "decisions": "entries",
    "derives_time_constant": "derived",
    "probes_left": "probes",
}
_STREAM = _SPAN | {
    "latest_entry": "latest",
    "episode_steps": "elapsed",
    "steps_to_hold": "committed",
    "in_episode": "ongoing",
    "demonstrated": "advised",
}
_ENTRIES = _SPAN | {
    "previous": "previous",
    "terminated": "terminated",
    "demonstrated": "advised",
    "fresh": "fresh",
}
_LANES = 4  # Rows of cells were padded to a multiple of this.
_DRIVING_GUIDANCE = 0.02  # With this much, and no best policy, the baseline gave the actions.


def migrate(old: Saved) -> Saved:
    """The same agent in format 2. What does not fit fails here or, as for any file, when it is restored."""
    fields, arrays, best = old.fields, old.arrays, old.fields["best"]
    sensors, levels = Sensors(rebuild(fields["sensors"])).size, Actions.restore(fields["actions"]).levels
    new: dict[str, Any] = {name: fields[name] for name in ("sensors", "actions", "env")} | {
        "random": arrays["random"],
        "loop": None,
    }
    status, policies = arrays["status"], ["latest", "best"] if best else ["latest"]
    new["supervisor"] = {
        "best_judged_at": best and best["judged_at"],
        "baseline": None,
        "exploration": status["exploration"].item(),
    }
    if best:
        prior = arrays["evidence_prior"].tolist() if "evidence_prior" in arrays else None
        new |= {
            "evidence": {"cut_off": best["cut_off"], "prior": prior},
            "evidence_returns": arrays["evidence"],
        }
    if old.kind == "GridAgent":
        return split_contents(old.kind, new | _grid(old, policies, levels))
    if "baseline_points" in arrays:
        in_charge = not best and status["guidance"].item() >= _DRIVING_GUIDANCE
        new["supervisor"]["baseline"] = {
            "rounds": not arrays["baseline_any_level"].item(),
            "in_charge": in_charge,
        }
    for name in policies:
        new |= _values(old, name, sensors, len(levels))
    return split_contents(old.kind, new | _buffer(old, levels) | _survey(old))


def _columns(prefix: str, records: np.ndarray, names: dict[str, str]) -> dict[str, np.ndarray]:
    columns = {f"{prefix}_{name}": records[field] for name, field in names.items()}
    return {
        name: each.astype(np.int64) if each.dtype.kind in "iu" else each for name, each in columns.items()
    }


def _record(record: np.ndarray, renamed: dict[str, str]) -> dict[str, Any]:
    names = {name: name for name in record.dtype.names or ()} | renamed
    return {name: record[field].item() for name, field in names.items()}


def _values(old: Saved, name: str, sensors: int, levels: int) -> dict[str, Any]:
    rows, width = old.arrays[f"{name}_cells"], -(-sensors // _LANES) * _LANES
    return _columns(name, old.arrays[f"{name}_nodes"], _NODES) | {
        f"{name}_means": rows[:, :sensors],
        f"{name}_scales": rows[:, width : width + sensors],
        f"{name}_coefficients": rows[:, 2 * width :].reshape(len(rows), 1 + sensors, -1)[:, :, :levels],
        f"{name}_offset": old.arrays[f"{name}_offset"].item(),
    }


def _buffer(old: Saved, levels: np.ndarray) -> dict[str, Any]:
    arrays = old.arrays
    entries, points, (applied, proposed) = (
        arrays["entries"],
        arrays["points"],
        levels[arrays["stream_choices"][0]],
    )
    second, largest = np.sort(np.append(np.abs(entries["reward"]), [0, 0]))[-2:].tolist()
    spanned = points if len(points) else np.zeros((1, points.shape[1]))
    return {
        "replay": _record(arrays["status"], _REPLAY)
        | {"largest_reward": largest, "second_largest_reward": second},
        "stream": _record(arrays["stream"], _STREAM),
        **_columns("replay", entries, _ENTRIES),
        **_columns("sensor", arrays["senses"], {name: name for name in ("mean", "deviation", "muted")}),
        **dict.fromkeys(["replay_masked", "replay_clipped"], np.zeros(len(entries), bool)),
        "replay_points": points,
        "replay_actions": levels[arrays["choices"]],
        "replay_masks": np.zeros((0, len(levels)), bool),
        "sensor_low": spanned.min(axis=0),
        "sensor_high": spanned.max(axis=0),
        "stream_point": arrays["stream_point"][0],
        "stream_applied": applied,
        "stream_proposed": proposed,
    }


def _survey(old: Saved) -> dict[str, Any]:
    arrays = old.arrays
    return {
        "learner": "table" if old.fields["tabular"] else "forest",
        "survey": _record(arrays["status"], {"pending_updates": "owed"}),
        "node_steps": arrays["steps"],
        "node_tallies": arrays["tallies"],
        **_columns("muted", arrays["senses"], {name: name for name in ("counts", "sums", "squares")}),
        **_columns(
            "contender", arrays["contenders"], {"scores": "score", "cells": "cell", "sensors": "sensor"}
        ),
    }


def _grid(old: Saved, policies: list[str], levels: np.ndarray) -> dict[str, Any]:
    arrays, parts = old.arrays, ("regions", "inherits", "keys", "values")
    applied, proposed = levels[arrays["choices"][0]]
    return {
        "learner": "grid",
        "method": _record(arrays["status"], {"derives_time_constant": "derived", "fixes_discount": "fixed"}),
        "stream": _record(arrays["stream"], _SPAN),
        "stream_applied": applied,
        "stream_proposed": proposed,
        **_columns("axis", arrays["axes"], {"lows": "low", "scales": "scale", "tops": "top"}),
        **{f"{name}_{part}": arrays[f"{name}_{part}"] for name in policies for part in parts},
    }
