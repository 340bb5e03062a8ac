"""The policy of a soft actor-critic (Haarnoja et al. 2018): tanh of a mean plus Gaussian noise.

It is trained at the arrivals of a batch, against the averaged critics. Finding the targets has already run
all three networks there, so only the backward passes are left to pay for.
"""

import math

import numpy as np

from dynamatch.jit import inlined, routine, rows
from dynamatch.jit.rows import Row, load, store
from dynamatch.learning.continuous.adam import descend
from dynamatch.learning.continuous.batches import clip
from dynamatch.learning.continuous.network import add_gradient, backward, forward
from dynamatch.learning.continuous.state import BATCH, NOISE_ROWS, Critic, State, Transitions
from dynamatch.randomness import below

_LEAST_SPREAD = 1e-3
_SATURATED = 4.9  # A little further out, the fraction below would pass 1.
_GAUSSIAN_ENTROPY = 0.5 * math.log(2.0 * math.pi * math.e)
_ENTROPY_SAMPLES = 8  # A logarithm is slow, and the temperature averages over many batches anyway.
TEMPERATURES = (1e-6, 1e2)  # The least and the greatest.


@routine
def tanh(row: Row) -> Row:
    """Lambert's continued fraction, cut after seven terms. It is good to 1e-4."""
    x = clip(row, _SATURATED)
    square = x * x
    above = 135135.0 + square * (17325.0 + square * (378.0 + square))
    return x * above / (135135.0 + square * (62370.0 + square * (3150.0 + square * 28.0)))


@routine
def spread_of(squashed: Row) -> Row:
    """The deviation of the noise, from tanh of the network's output for it."""
    return 0.5 * squashed + (0.5 + _LEAST_SPREAD)


@routine(inline=False)
def draw_actions(state: State, batch: Transitions, noisiness: float) -> None:
    """Fill in the actions at the arrivals, with this share of the policy's noise."""
    actor, actuators = state.actor, len(state.actor.noise)
    forward(actor.network.weights, batch.arrivals, actor.run, False)
    for actuator in range(actuators):
        noise = load(state.normals, below(state.random, NOISE_ROWS)) * noisiness
        spread = spread_of(tanh(load(actor.run.outputs, actuators + actuator)))
        action = tanh(load(actor.run.outputs, actuator) + spread * noise)
        store(actor.noise, actuator, noise)
        store(batch.arrivals, len(batch.arrivals) - actuators + actuator, action)


@routine(inline=False)
def _add_pull(state: State, critic: Critic, other: Critic) -> None:
    """Add one critic's part in the slope of `cautious_value` in the actions."""
    pulls, layers = state.actor.pulls, critic.network.average
    pessimism = state.tuning[0]["pessimism"]
    gap = load(critic.run.outputs, 0) - load(other.run.outputs, 0)
    store(critic.run.slopes, 0, 0.5 + pessimism - rows.where_positive(gap, 2.0 * pessimism))
    backward(layers, critic.run, True)
    rows.add_product(pulls, layers.first[len(layers.first) - len(pulls) :], critic.run.first.sums)


@routine
def _entropy(spreads: Row, spare: np.ndarray) -> float:
    """That of Gaussians with these deviations, on average over the first few."""
    store(spare, 0, spreads)
    product = 1.0
    for column in range(_ENTROPY_SAMPLES):
        product *= float(spare[0, column])
    return _GAUSSIAN_ENTROPY + math.log(product) / _ENTROPY_SAMPLES


@routine
def experience(state: State) -> float:
    """Transitions for each actuator, since more actuators leave more to find out."""
    return state.progress[0]["admitted"] / len(state.actor.noise)


@routine
def _youth(state: State) -> float:
    """1 at first, and then falling as 1 over the experience."""
    return 1.0 / (1.0 + experience(state) / state.tuning[0]["entropy_fade"])


@routine
def _set_slopes(state: State, actuator: int) -> float:
    """One actuator's slopes of the loss, at both ends of each transition. Return its entropy.

    The loss is -Q - temperature (entropy - smoothness Huber(change)) + imitation (action - baseline's)^2 / 2,
    where the change is that of the greedy action over the transition (CAPS: Mysore et al. 2021).
    """
    actor, batch, tuning = state.actor, state.mixed, state.tuning[0]
    actuators, temperature = len(actor.noise), state.progress[0]["temperature"]
    row, ongoing = len(batch.starts) - actuators + actuator, load(batch.ongoing, 0) * (1.0 / BATCH)
    action, squashed = load(batch.arrivals, row), tanh(load(actor.run.outputs, actuators + actuator))
    room, spread = 1.0 - action * action, spread_of(squashed)
    by_sum = 2.0 * temperature * action - load(actor.pulls, actuator) * room
    by_spread = by_sum * load(actor.noise, actuator) - temperature / spread
    before, after = tanh(load(actor.earlier.outputs, actuator)), tanh(load(actor.run.outputs, actuator))
    change = clip(after - before, tuning["small_change"]) * load(batch.moved, 0)
    change = change * (temperature * tuning["smoothness"])
    imitation = tuning["imitation"] * state.buffer.status[0]["imitation"] / BATCH
    straying = (before - load(batch.starts, row)) * load(batch.demonstrated, 0) * imitation
    store(actor.run.slopes, actuator, (by_sum + change * (1.0 - after * after)) * ongoing)
    store(actor.run.slopes, actuators + actuator, by_spread * 0.5 * (1.0 - squashed * squashed) * ongoing)
    store(actor.earlier.slopes, actuator, (straying - change * ongoing) * (1.0 - before * before))
    store(actor.pulls, actuator, 0.0)
    # An action that must be at its limit has no entropy to give. Raising the temperature to make up for
    # that would slacken a young policy elsewhere, until the plant drifts to where it needs the limit again.
    return _entropy(spread * rows.maximum(room, _youth(state)), actor.run.spare)


@inlined
def add_actor_gradient(state: State) -> float:
    """After `find_targets` on the mixed batch. Return the policy's entropy for each actuator."""
    actor, network, batch, entropy = state.actor, state.actor.network, state.mixed, 0.0
    _add_pull(state, state.first, state.second)
    _add_pull(state, state.second, state.first)
    forward(network.weights, batch.starts, actor.earlier, False)
    for actuator in range(len(actor.noise)):
        entropy += _set_slopes(state, actuator)
    backward(network.weights, actor.run, False)
    add_gradient(network.gradient, batch.arrivals, actor.run)
    backward(network.weights, actor.earlier, False)
    add_gradient(network.gradient, batch.starts, actor.earlier)
    return entropy / len(actor.noise)


@inlined
def train_actor(state: State, rate: float) -> None:
    """One step of the policy, and of the temperature that holds its entropy."""
    progress, tuning = state.progress[0], state.tuning[0]
    surplus = tuning["early_entropy"] * _youth(state)
    shortfall = tuning["entropy"] + surplus - add_actor_gradient(state)
    descend(state.actor.network, rate * tuning["actor_rate"], rate * tuning["actor_averaging"], tuning)
    temperature = progress["temperature"] * math.exp(tuning["temperature_rate"] * shortfall)
    progress["temperature"] = min(TEMPERATURES[1], max(TEMPERATURES[0], temperature))
