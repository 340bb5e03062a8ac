"""What happens at each step: record it, and make the updates that are due."""

import math
from typing import Any

from dynamatch.jit import inlined, routine
from dynamatch.jit.rows import WIDTH
from dynamatch.learning.continuous.actor import draw_actions, experience, train_actor
from dynamatch.learning.continuous.critics import find_targets, train_critics
from dynamatch.learning.continuous.model import assess, assess_rewards, roll_on, train_model
from dynamatch.learning.continuous.scaling import guess_value, measure, set_moments
from dynamatch.learning.continuous.state import BATCH, State
from dynamatch.learning.drivers.loops import Batch
from dynamatch.learning.experience.holding import probe
from dynamatch.learning.experience.recording import record
from dynamatch.learning.experience.tuning import TUNING as SHARED

_PROBES = SHARED.probes


@routine
def faded(count: float, fade: float) -> float:
    """1 at first, and later falling as 1 over the root of the count."""
    return 1.0 / math.sqrt(1.0 + count / fade)


@routine
def updates_a_transition(tuning: Any, transitions: float, effort: float, weights: int) -> float:
    """Fewer as experience grows, where steps are cheap, and where the networks would make a step slow."""
    wanted = effort * tuning["updates"] * faded(transitions, tuning["update_fade"])
    return min(max(wanted, tuning["least_updates"]), tuning["most_weights"] / weights)


@inlined
def _update_networks(state: State) -> None:
    progress, tuning = state.progress[0], state.tuning[0]
    rate = max(tuning["least_rate"], faded(progress["updates"], tuning["rate_fade"]))
    roll_on(state)
    draw_actions(state, state.mixed, 1.0)
    find_targets(state, state.mixed)
    if progress["updates"] % tuning["actor_period"] == 0:
        train_actor(state, rate)
    train_critics(state, rate)
    progress["updates"] += 1
    if progress["updates"] % tuning["model_period"] == 0:
        train_model(state, rate)


@inlined
def _admit(state: State) -> None:
    """Let the oldest held-out batch be trained on, once it has tested the model."""
    progress = state.progress[0]
    if progress["updates"] > 0:
        assess(state)
        assess_rewards(state)
    for number in range(progress["admitted"], progress["admitted"] + BATCH):
        measure(state, number)
    progress["admitted"] += BATCH
    if progress["updates"] == 0:
        guess_value(state.scales)


@inlined
def update(state: State, batch: Batch, stream: int) -> None:
    """Learn from a stream's step."""
    buffer, progress = state.buffer, state.progress[0]
    if not record(buffer, batch, stream):
        return
    value, stretch = state.scales.value[0], probe(buffer, state.tuning[0]["shortest_horizon"])
    if stretch != 1.0:
        set_moments(value, stretch * value["mean"], (stretch * value["deviation"]) ** 2)
    status = buffer.status[0]
    if status["probes"] == _PROBES:  # The first probe finds any outliers among the first readings.
        return
    if status["entries"] >= progress["admitted"] + BATCH:
        _admit(state)
    elif value["gain"] > 0.0:  # Until outcomes differ, there is nothing to learn.
        matrices = len(state.actor.network.weights.flat) + len(state.model.network.weights.flat)
        weights = WIDTH * (matrices + 2 * len(state.first.network.weights.flat))
        due = updates_a_transition(state.tuning[0], experience(state), progress["effort"], weights)
        progress["pending"] += due
        while progress["pending"] >= 1.0:
            progress["pending"] -= 1.0
            _update_networks(state)
