"""Two estimates of Q, trained towards one target from their Polyak averages (Fujimoto et al. 2018).

They work in deviations of the targets, and are rescaled as those drift (Pop-Art: van Hasselt et al. 2016).
"""

from dynamatch.jit import inlined, routine, rows
from dynamatch.jit.rows import Row, load, store
from dynamatch.learning.continuous.adam import descend
from dynamatch.learning.continuous.network import Layers, add_gradient, backward, forward
from dynamatch.learning.continuous.scaling import set_moments
from dynamatch.learning.continuous.state import BATCH, REWARD, Critic, State, Transitions

_FINEST = 1e-9  # The least deviation of the values, over their mean.


@routine
def cautious_value(first: Row, second: Row, pessimism: float) -> Row:
    """The mean less a share of the gap (Moskovitz et al. 2021). A share of a half gives the minimum."""
    return 0.5 * (first + second) - pessimism * rows.maximum(first - second, second - first)


@routine(inline=False)
def find_targets(state: State, batch: Transitions) -> None:
    """Fill `state.targets` with r + exp(-t/T) Q', leaving the averaged critics' passes at the arrivals."""
    first, second = state.first, state.second
    forward(first.network.average, batch.arrivals, first.run, True)
    forward(second.network.average, batch.arrivals, second.run, True)
    pessimism = state.tuning[0]["pessimism"]
    next_value = cautious_value(load(first.run.outputs, 0), load(second.run.outputs, 0), pessimism)
    store(state.targets, 0, load(batch.rewards, 0) + load(batch.discounts, 0) * next_value)


@routine
def _rescale(layers: Layers, shift: float, shrink: float) -> None:
    store(layers.head, 0, load(layers.head, 0) * shrink)
    layers.skip[0, 0] = (layers.skip[0, 0] - shift) * shrink


@routine(inline=False)
def _train(state: State, critic: Critic, shift: float, shrink: float, rate: float) -> None:
    network, run, batch, tuning = critic.network, critic.run, state.mixed, state.tuning[0]
    _rescale(network.weights, shift, shrink)
    _rescale(network.average, shift, shrink)
    forward(network.weights, batch.starts, run, True)
    errors = load(run.outputs, 0) - (load(state.targets, 0) - shift) * shrink
    store(run.slopes, 0, errors * load(batch.moved, 0) * (1.0 / BATCH))
    backward(network.weights, run, True)
    add_gradient(network.gradient, batch.starts, run)
    descend(network, rate * tuning["critic_rate"], rate * tuning["critic_averaging"], tuning)


@inlined
def train_critics(state: State, rate: float) -> None:
    """One step on the mixed batch, after `find_targets`."""
    value, share = state.scales.value[0], state.tuning[0]["value_scaling"] / BATCH
    moved = load(state.mixed.moved, 0)
    targets, old = load(state.targets, 0) * moved, value["deviation"]
    shift = share * rows.total(targets)
    variance = 1.0 + share * rows.total(targets * targets - moved) - shift * shift
    # Values that all agree must not shrink the scale until the next reward overflows it.
    least = max(state.scales.outcomes[REWARD]["deviation"], _FINEST * abs(value["mean"]))
    set_moments(value, value["mean"] + shift * old, max(variance * old * old, least * least))
    _train(state, state.first, shift, old * value["gain"], rate)
    _train(state, state.second, shift, old * value["gain"], rate)
