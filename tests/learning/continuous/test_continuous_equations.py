"""Each routine runs as plain Python here, against values worked by hand or finite differences."""

import math

import numpy as np
import pytest
from gymnasium import spaces

from dynamatch.jit import rows
from dynamatch.learning.actions import Actions
from dynamatch.learning.continuous import actor, adam, batches, critics, model, network, scaling, training
from dynamatch.learning.continuous.state import BATCH, CHANGES, DISCOUNT, REWARD, TERMINAL, new_state
from dynamatch.learning.experience.buffer import Options, new_buffer
from dynamatch.learning.sensors import Sensors
from dynamatch.randomness import random_state

PARTS = ("first", "second", "head", "skip")


def plain(function):
    return getattr(function, "py_func", function)


@pytest.fixture
def state():
    """Three sensors, and two actuators from 0 to 10."""
    buffer = new_buffer(Sensors(spaces.Box(-9, 9, (3,))), 2, 0, Options(guided=True))
    return new_state(buffer, Actions(spaces.Box(0, 10, (2,))), random_state(0))


def shake(layers, rng):
    layers.flat[:] = rng.normal(0, 0.15, layers.flat.shape)


def doubles(layers):
    return {part: getattr(layers, part).astype(float) for part in PARTS}


def outputs(weights, inputs, normalised):
    """The network, written again in float64."""

    def activate(sums):
        return np.maximum(sums, 0) / (np.sqrt((sums**2).mean(axis=0) + 1e-6) if normalised else 1)

    first, second, head, skip = weights.values()
    hidden = activate(first.T @ inputs[: len(first)])
    return head @ activate(second[:-1].T @ hidden + second[-1:].T) + skip @ inputs[: skip.shape[1]]


def check_gradient(gradient, weights, loss, rng):
    for part in PARTS:
        step = 1e-7 * rng.normal(size=weights[part].shape)
        ahead, behind = (loss(weights | {part: weights[part] + sign * step}) for sign in (1, -1))
        assert (getattr(gradient, part) * step).sum() == pytest.approx((ahead - behind) / 2, rel=2e-3), part


def test_a_network_worked_by_hand():
    layers, result = network.new_layers(1, 1, skips=True), np.zeros(1, np.float32)
    layers.first[:, :2] = [[1, 0], [2, -1]]  # At 3, the units are 7 and 0.
    layers.second[[0, 1, -1], 0] = 0.5, 9, 0.5  # So this one is 4.
    layers.head[0, 0], layers.skip[0] = 10, (100, 1000)
    network.evaluate(layers, np.float32([1, 3]), rows.zeros(1), result, False)
    assert result[0] == 40 + 100 + 3000


@pytest.mark.parametrize("normalised", [False, True])
def test_the_passes_agree_with_finite_differences(normalised):
    rng, inputs, run = np.random.default_rng(0), rows.zeros(6), network.new_pass(3, rows.zeros(rows.WIDTH))
    layers, gradient = (network.new_layers(5, 3, skips=not normalised) for _ in range(2))
    shake(layers, rng)
    inputs[:], run.slopes[:] = rng.normal(size=inputs.shape), rng.normal(size=run.slopes.shape)
    network.forward(layers, inputs, run, normalised)
    network.backward(layers, run, normalised)
    network.add_gradient(gradient, inputs, run)
    single = np.zeros(3, np.float32)
    network.evaluate(layers, inputs[:, 7], rows.zeros(1), single, normalised)
    assert run.outputs == pytest.approx(outputs(doubles(layers), inputs, normalised), abs=1e-5)
    assert single == pytest.approx(run.outputs[:, 7], abs=1e-5)
    check_gradient(
        gradient, doubles(layers), lambda w: (outputs(w, inputs, normalised) * run.slopes).sum(), rng
    )


@pytest.mark.filterwarnings("ignore:overflow")  # Random bits wrap round.
def test_the_actors_gradient_agrees_with_finite_differences(state):
    rng, batch, tuning, temperature = np.random.default_rng(1), state.mixed, state.tuning[0], 0.3
    twins = state.first.network.average, state.second.network.average
    for layers in state.actor.network.weights, *twins:
        shake(layers, rng)
    batch.starts[1:], batch.arrivals[1:] = rng.uniform(-1, 1, (2, 5, BATCH))
    batch.ongoing[0], batch.moved[0], batch.demonstrated[0] = rng.random((3, BATCH)) < 0.7
    state.progress["temperature"], tuning["imitation"], tuning["smoothness"] = temperature, 0.5, 2.0
    tuning["small_change"] = 0.25
    actor.draw_actions(state, batch, 1.0)
    critics.find_targets(state, batch)

    def policy(weights):
        means, raw = np.split(outputs(weights, batch.arrivals, False), 2)
        spreads = (1 + np.tanh(raw)) / 2 + 1e-3
        actions = np.tanh(means + spreads * state.actor.noise)
        return np.tanh(means), actions, np.log(spreads * (1 - actions**2) * math.sqrt(2 * math.pi * math.e))

    def loss(weights):
        after, actions, entropy = policy(weights)
        before = np.tanh(outputs(weights, batch.starts, False)[:2])
        first, second = (
            outputs(doubles(each), np.vstack([batch.arrivals[:4], actions]), True) for each in twins
        )
        value = (first + second) / 2 - tuning["pessimism"] * abs(first - second)
        change = abs(after - before)
        huber = np.where(change < 0.25, change**2 / 2, 0.25 * (change - 0.125))
        soft = value + temperature * (entropy - 2 * batch.moved * huber).sum(axis=0)
        straying = 0.25 * ((before - batch.starts[4:]) ** 2).sum(axis=0)
        return (batch.demonstrated * straying - batch.ongoing * soft).mean()

    state.progress["admitted"] = 2 * tuning["entropy_fade"]  # So a slope of tanh counts as a half at least.
    entropy, weights = plain(actor.add_actor_gradient)(state), doubles(state.actor.network.weights)
    _, actions, entropies = policy(weights)
    overlooked = np.log(np.maximum(1, 0.5 / (1 - actions**2)))
    assert 0 < np.count_nonzero(overlooked[:, :8]) < 16
    assert entropy == pytest.approx((entropies + overlooked)[:, :8].mean(), abs=1e-3)
    check_gradient(state.actor.network.gradient, weights, loss, rng)


def test_tanh_is_close_and_never_reaches_its_limits():
    x = np.float32([*np.linspace(-8, 8, 4001), 1e30])
    assert actor.tanh(x) == pytest.approx(np.tanh(x), abs=1e-4)
    assert (abs(actor.tanh(x)) < 1).all()


def test_two_steps_of_adam_worked_by_hand(state):
    net, tuning = (
        adam.new_network(1, 1, False, np.random.RandomState(0)),
        {"momentum": 0.5, "square_momentum": 0.5},
    )
    net.gradient.head[0, 0] = 4.0
    adam.descend(net, 0.1, 0.5, tuning)
    assert (net.weights.head[0, 0], net.average.head[0, 0]) == pytest.approx((-0.1, -0.05))
    adam.descend(net, 0.1, 0.5, tuning)  # With no gradient: a mean of 1 and a square of 4, each over 0.75.
    assert net.weights.head[0, 0] == pytest.approx(-0.1 - 0.1 * (4 / 3) / math.sqrt(16 / 3))


def test_the_cautious_value_lies_between_the_mean_and_the_minimum():
    assert [critics.cautious_value(1.0, 5.0, share) for share in (0, 0.25, 0.5)] == [3, 2, 1]


def test_rescaling_the_values_leaves_the_critics_answers_alone(state):
    rng, value, layers = np.random.default_rng(2), state.scales.value[0], state.first.network.average
    shake(layers, rng)
    scaling.set_moments(value, 100.0, 4.0)
    state.mixed.starts[1:], state.mixed.moved[:], state.targets[:] = rng.normal(size=(5, BATCH)), 1, 3
    before = 100 + 2 * outputs(doubles(layers), state.mixed.starts, True)
    state.tuning["value_scaling"] = 0.5
    plain(critics.train_critics)(state, 0.0)
    # An even mix of N(100, 4) and the targets, which are all 106.
    assert (value["mean"], value["deviation"]) == pytest.approx((103, math.sqrt(2 + 9)))
    assert 103 + math.sqrt(11) * outputs(doubles(layers), state.mixed.starts, True) == pytest.approx(before)


def test_moments_match_numpys_and_ignore_a_dead_sensor(state):
    live, dead, _ = state.scales.sensors
    numbers = 1e6 + np.random.default_rng(3).normal(size=50)
    for count, number in enumerate(numbers, 1):
        scaling.include(live, number, 1 / count)
        scaling.include(dead, 7.0, 1 / count)
    assert (live["mean"], 1 / live["gain"]) == pytest.approx((numbers.mean(), numbers.std()))
    assert scaling.standardised(dead, 8.0) == 0


def test_the_first_value_meets_the_bellman_equation(state):
    for row, mean, variance in (REWARD, 2.0, 9.0), (DISCOUNT, 0.8, 0.0), (TERMINAL, 0.25, 0.64):
        scaling.set_moments(state.scales.outcomes[row], mean, variance)
    scaling.guess_value(state.scales)
    assert state.scales.value[0].tolist() == pytest.approx((5, 5, 0.2))  # 5 = 2 + 0.8 * 0.75 * 5.


@pytest.mark.parametrize(
    ("end", "transitions", "start", "reward", "discount"),
    [(0, 3, 0, 0, 1), (2, 1, 1, 4, 0.25), (2, 2, 0, 2 + 0.5 * 4, 0.125), (3, 9, 0, 2 + 2 + 0.125 * 8, 0)],
)
def test_joined_transitions_are_discounted_by_their_times(state, end, transitions, start, reward, discount):
    buffer, batch = state.buffer, state.real
    entries, buffer.status["entries"] = buffer.entries[:4], 4
    entries["steps"], entries["previous"], entries["terminated"] = (0, 1, 1, 1), (-1, 0, 1, 2), (0, 0, 0, 1)
    entries["reward"], entries["discount"] = (0, 2, 4, 8), (1, 0.5, 0.25, 0.9)
    buffer.points[:4, 0], buffer.actions[:4, 0] = (10, 12, 14, 16), (5, 0, 10, 5)
    scaling.set_moments(state.scales.sensors[0], 10.0, 4.0)
    scaling.set_moments(state.scales.value[0], 20.0, 4.0)
    assert batches.place(state, batch, 5, end, transitions) == start
    assert (batch.starts[1, 5], batch.arrivals[1, 5], batch.moved[0, 5]) == (start, end, end > 0)
    assert batch.starts[4, 5] == (0 if end == 0 else (-1, 1)[start])
    assert 20 + 2 * (batch.rewards[0, 5] + batch.discounts[0, 5] * 3) == reward + discount * (20 + 2 * 3)


@pytest.mark.parametrize(("terminal", "target"), [(0.4, 7 + 0.7 * 26), (0.6, 7)])
def test_an_imagined_transition_is_in_the_units_of_a_real_one(state, terminal, target):
    scales, batch = state.scales, state.real
    for row, mean, variance in (REWARD, 1.0, 9.0), (DISCOUNT, 0.8, 0.01), (CHANGES, 1.0, 16.0):
        scaling.set_moments(scales.outcomes[row], mean, variance)
    scaling.set_moments(scales.sensors[0], 10.0, 4.0)
    scaling.set_moments(scales.value[0], 20.0, 4.0)
    state.model.network.average.skip[[REWARD, DISCOUNT, TERMINAL, CHANGES], 0] = 2, -1, terminal, 0.5
    model.imagine(state, batch)
    assert batch.arrivals[1] == pytest.approx(np.full(BATCH, (1 + 4 * 0.5) / 2))
    assert 20 + 2 * (batch.rewards[0, 0] + batch.discounts[0, 0] * 3) == pytest.approx(target, rel=1e-5)


def test_a_rollout_is_as_long_as_its_summed_error_allows():
    assert [model.lookahead(error, 1.0, 3) for error in (0.0, 0.3, 0.4, 0.9, 1.1)] == [3, 3, 2, 1, 0]
    assert model.lookahead(0.0, 0.0, 3) == 0


def test_updates_thin_out_with_experience_cheap_steps_and_large_networks():
    tuning = {"updates": 4.0, "update_fade": 100.0, "least_updates": 0.25, "most_weights": 1000.0}
    cases = (0, 1.0, 10), (300, 1.0, 10), (300, 0.5, 10), (10**9, 1.0, 10), (0, 1.0, 2000)
    assert [training.updates_a_transition(tuning, *case) for case in cases] == [4, 2, 1, 0.25, 0.5]
