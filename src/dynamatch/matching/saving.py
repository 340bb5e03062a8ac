"""A Matcher's knobs and state as a file holds them, and the checks that make them safe to hand to kernels."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from dynamatch.errors import InputError, finite_number, whole_number
from dynamatch.matching.checks import checked_context
from dynamatch.matching.knobs import Knob, Range
from dynamatch.matching.space import Space
from dynamatch.matching.state import (
    BOUND,
    CANDIDATE,
    CANDIDATES,
    COST,
    MAX_CELLS,
    MEAN,
    MEMORY,
    PENALTY,
    PENDING,
    SURCHARGE,
    TIME,
    VARIANCE,
    State,
)
from dynamatch.partition.trees import node_arrays, read_nodes
from dynamatch.storage import Saved, require

_LARGEST_COUNT = 2**60

# A file's name for each field of the status, of a surface, and of a trial.
_COUNTS = {
    "trials": "trials",
    "ticks": "ticks",
    "misses": "misses",
    "open_trials": "open",
    "started": "started",
}
_SURFACE = {
    "surface_trials": "trials",
    "surface_levels": "level",
    "surface_anchors": "anchor",
    "surface_scales": "scale",
    "fit_failure_waits": "failure_wait",
    "surface_failure_rates": "failure_rate",
    "exploring_costs": "spent",
    "surface_changes": "changes",
    "fit_backlogs": "unfitted",
    "fit_patience": "patience",
    "fit_news": "news",
    "fit_credits": "credit",
    "cusum_errors": "last_error",
    "cusum_scores": "last_score",
    "cusum_odds": "alarm",
    "cusum_onsets": "onset",
    "next_reviews": "review_at",
    "first_candidates": "candidates",
}
_TRIAL = {
    "trial_settings": "setting",
    "trial_ticks": "ticks",
    "trial_misses": "misses",
    "trial_tails": "tail",
}
_READING = {"values": "value", "levels": "level", "changes": "changes", "surfaces": "surface"}
_BELIEF = {
    "means": MEAN,
    "variances": VARIANCE,
    "penalties": PENALTY,
    "surcharges": SURCHARGE,
    "pending": PENDING,
    "bounds": BOUND,
}
_MAY_BE_INFINITE = {"cost_values", "surcharges", "bounds"}
_NOT_NEGATIVE = {
    "variances",
    "pending",
    "penalties",
    "weights",
    "surface_scales",
    "trial_ticks",
}


def require_plain(knobs: Mapping[str, Knob]) -> None:
    """Refuse values that JSON would not give back as they are."""
    for name, knob in knobs.items():
        for value in [] if isinstance(knob, Range) else knob:
            if not _is_plain(value):
                raise InputError(
                    f"cannot save knob {name!r}: files hold only numbers, strings, None and tuples of them, "
                    f"and it holds {value!r}; make the knob a list of names, and look the objects up by name"
                )


def contents(space: Space, state: State) -> dict[str, Any]:
    """The JSON fields, and copies of the arrays."""
    status = state.status[0]
    knobs = [
        {"name": name, **(dataclasses.asdict(knob) if isinstance(knob, Range) else {"values": tuple(knob)})}
        for name, knob in space.knobs.items()
    ]
    fields = {name: int(status[field]) for name, field in _COUNTS.items()}
    fields |= {"knobs": knobs, "start": int(status["start"]), "slack": float(status["slack"])}  # type: ignore[dict-item]
    arrays = _views(state) | node_arrays("cell", state.partition.nodes[: state.partition.size[0]])
    arrays |= {"settings": state.values[: status["settings"]]} if space.ranged else {"allowed": space.mask}
    return fields | {name: array.copy() for name, array in arrays.items()}


def restore_space(saved: Saved) -> Space:
    """The knobs. A grid has the verdicts of `allowed` in place of the function."""
    knobs = {each["name"]: _restore_knob(each) for each in saved.fields["knobs"]}
    if any(isinstance(knob, Range) for knob in knobs.values()):
        return Space(knobs)
    verdicts = iter(saved.array("allowed", bool, (None,)))
    space = Space(knobs, lambda _: next(verdicts, False))
    require(np.array_equal(space.mask, saved.arrays["allowed"]), "allowed does not match the knobs")
    return space


def restore_settings(saved: Saved, state: State) -> None:
    """Fill in the settings that a search of ranges had come to."""
    values, axes = saved.array("settings", np.float64, (None, len(state.axes))), state.axes
    require(0 < len(values) <= len(state.values), "the count of settings is impossible")
    inside = (axes["low"] <= values) & (values <= axes["high"])
    require(inside.all() and not (values % 1 * axes["integer"]).any(), "a setting lies outside its knobs")
    state.values[: len(values)], state.status[0]["settings"] = values, len(values)


def restore_state(saved: Saved, state: State) -> None:
    """Fill a new state, which has the same settings and features."""
    status, nodes = state.status[0], read_nodes(saved, "cell", max(state.contexts.shape[1], 1), trees=2)
    require(len(nodes) <= len(state.beliefs), "it has too many cells")
    for threshold in nodes["threshold"]:
        checked_context([threshold])
    require(nodes[TIME]["child"] == 0, "the time surface is split")
    state.partition.nodes[: len(nodes)], state.partition.size[0] = nodes, len(nodes)
    for name, field in _COUNTS.items():
        status[field] = whole_number(name, saved.fields[name], 0, _LARGEST_COUNT)
    last_start = 0 if status["ranged"] else status["settings"] - 1
    status["start"] = whole_number("start", saved.fields["start"], -1, last_start)
    status["slack"] = finite_number("slack", saved.fields["slack"])
    views = _views(state)
    for name, view in views.items():
        view[...] = saved.array(name, view.dtype, view.shape)
        sound = np.isfinite(view) | (view == np.inf) & (name in _MAY_BE_INFINITE) | (name == "cusum_errors")
        require(sound.all(), f"{name} holds an infinite number")
        require(name not in _NOT_NEGATIVE or (view >= 0).all(), f"{name} holds a negative number")
    require(_within(views["trial_settings"], 0, status["settings"]), "a trial names an unknown setting")
    require(_within(views["cost_surfaces"], COST, len(nodes)), "a trial names an unknown cell")
    timed = np.where(views["trial_ticks"] > 0, TIME, -1)
    require(np.array_equal(views["time_surfaces"], timed), "a time does not match its ticks")
    _require_room(state, views["last_told"], views["first_candidates"][nodes["child"] == 0])


def _views(state: State) -> dict[str, np.ndarray]:
    """The parts of the state that are in use, by their names in a file."""
    nodes, settings = state.partition.size[0], state.status[0]["settings"]
    trials = min(state.status[0]["trials"], MEMORY)
    return {
        "random": state.random,
        "tie_breaks": state.tie_breaks[:settings],
        "last_told": state.told[:settings],
        "time_tails": state.tails[:settings],
        "weights": state.weights[:nodes],
        "context_slopes": state.slopes[:nodes],
        "trial_contexts": state.contexts[:trials],
        **{name: state.beliefs[:nodes, row, :settings] for name, row in _BELIEF.items()},
        **{name: state.surfaces[field][:nodes] for name, field in _SURFACE.items()},
        **{name: state.trials[field][:trials] for name, field in _TRIAL.items()},
        **{f"time_{name}": state.readings[field][TIME, :trials] for name, field in _READING.items()},
        **{f"cost_{name}": state.readings[field][COST, :trials] for name, field in _READING.items()},
    }


def _require_room(state: State, told: np.ndarray, firsts: np.ndarray) -> None:
    """Each cell's candidates must lie among the settings, and leave room for those yet to come."""
    firsts, candidates = firsts[firsts != 0], told == CANDIDATE
    require(_within(firsts, 1, len(told) - CANDIDATES + 1), "a cell names unknown candidates")
    sound = all(candidates[first : first + CANDIDATES].all() for first in firsts) and not candidates[0]
    require(sound and candidates.sum() == CANDIDATES * len(firsts), "the candidates do not match the cells")
    if state.status[0]["ranged"]:
        require((~candidates).sum() <= len(state.told) - MAX_CELLS * CANDIDATES, "it has too many settings")


def _restore_knob(fields: Mapping[str, Any]) -> Knob:
    if "values" not in fields:
        return Range(fields["low"], fields["high"], log=fields["log"], integer=fields["integer"])
    return list(_with_tuples(fields["values"]))


def _within(values: np.ndarray, least: int, limit: int) -> bool:
    return bool(((values >= least) & (values < limit)).all())


def _is_plain(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _with_tuples(value: Any) -> Any:
    """Undo what JSON does to tuples. A snapshot that has not been through it is a tuple already."""
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
