"""The learner in a saved file. No number here is used as an index, but each must be finite."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dynamatch.learning import schema
from dynamatch.learning.continuous.acting import Greedy
from dynamatch.learning.continuous.actor import TEMPERATURES
from dynamatch.learning.continuous.adam import Network
from dynamatch.learning.continuous.network import Layers
from dynamatch.learning.continuous.state import BATCH, Scales, State
from dynamatch.learning.continuous.tuning import TUNING
from dynamatch.learning.experience.buffer import CAPACITY
from dynamatch.learning.experience.files import buffer_contents, restore_buffer
from dynamatch.learning.schema import Column, count, within
from dynamatch.storage import Saved, require

_LARGEST_WEIGHT = 1e9  # Far above any that training gives, and low enough that no pass overflows.
_LARGEST = np.finfo(np.float64).max
_PROGRESS = {
    "admitted_entries": count("admitted"),
    "measured_transitions": Column("measured", 0, CAPACITY),
    "updates": count("updates"),
    "pending_updates": Column("pending", 0, 1),
    "temperature": Column("temperature", *TEMPERATURES),
    "model_error": Column("model_error", 0, _LARGEST),
    "critic_error": Column("critic_error", 0, _LARGEST),
    "reward_blindness": Column("blindness", 0, 1),
    "lookahead": Column("lookahead", 0, TUNING.longest_rollout),
}
_MOMENTS = {"mean": (-_LARGEST, _LARGEST), "deviation": (0, _LARGEST), "gain": (0, _LARGEST)}
View = tuple[np.ndarray, float, float]  # Of the state, with the least and the greatest that it may hold.


def _layer_views(name: str, layers: Layers, least: float = -_LARGEST_WEIGHT) -> dict[str, View]:
    parts = {"first": layers.first, "second": layers.second, "head": layers.head, "skip": layers.skip}
    return {f"{name}_{part}": (view, least, -least or _LARGEST) for part, view in parts.items()}


def _network_views(name: str, network: Network) -> dict[str, View]:
    return {
        **_layer_views(name, network.weights),
        **_layer_views(f"{name}_average", network.average),
        **_layer_views(f"{name}_mean_gradient", network.mean, -_LARGEST),
        **_layer_views(f"{name}_mean_square_gradient", network.square, 0),
        f"{name}_steps": (network.steps, 0, schema.MAX_COUNT),
    }


def _scale_views(prefix: str, scales: Scales) -> dict[str, View]:
    signals = {"input": scales.sensors, "outcome": scales.outcomes, "value": scales.value}
    return {
        f"{prefix}{name}_{field}": (moments[field], *limits)
        for name, moments in signals.items()
        for field, limits in _MOMENTS.items()
    }


def _state_views(state: State) -> dict[str, View]:
    return {
        **_network_views("actor", state.actor.network),
        **_network_views("first_critic", state.first.network),
        **_network_views("second_critic", state.second.network),
        **_network_views("model", state.model.network),
        **_scale_views("", state.scales),
        "rollout_inputs": (state.mixed.arrivals[1:], -_LARGEST_WEIGHT, _LARGEST_WEIGHT),
        "rollout_ongoing": (state.mixed.ongoing[0], 0, 1),
        "random": (state.random, 0, np.inf),
    }


def _policy_views(policy: Greedy) -> dict[str, View]:
    networks = _layer_views("best_actor", policy.actor) | _layer_views("best_critic", policy.critic)
    return networks | _scale_views("best_", policy.scales)


def _read(saved: Saved, views: Mapping[str, View]) -> None:
    for name, (view, least, greatest) in views.items():
        view[:] = saved.array(name, view.dtype, view.shape)
        require(within(view.astype(np.float64), least, greatest), f"its {name} is impossible")


def _written(views: Mapping[str, View]) -> dict[str, Any]:
    return {name: view.copy() for name, (view, _, _) in views.items()}


def state_contents(state: State) -> dict[str, Any]:
    """All that is needed to carry on exactly."""
    progress = {"progress": schema.write_record(state.progress, _PROGRESS)}
    return buffer_contents(state.buffer) | progress | _written(_state_views(state))


def restore_state(saved: Saved, state: State) -> None:
    """Fill a new state from a file."""
    restore_buffer(saved, state.buffer, *state.scales.actions)
    schema.read_record(saved.fields["progress"], state.progress, _PROGRESS)
    _read(saved, _state_views(state))
    held_out = state.buffer.status[0]["entries"] - state.progress[0]["admitted"]
    require(0 <= held_out <= CAPACITY - BATCH, "its admitted_entries is impossible")


def policy_contents(policy: Greedy) -> dict[str, Any]:
    """A frozen policy."""
    return _written(_policy_views(policy))


def restore_policy(saved: Saved, policy: Greedy) -> None:
    """Overwrite a frozen policy with a file's."""
    _read(saved, _policy_views(policy))
