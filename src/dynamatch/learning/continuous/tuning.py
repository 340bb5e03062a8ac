"""Every constant of the learner. None has a unit, so none depends on the task's scales."""

from typing import NamedTuple

import numpy as np


class Tuning(NamedTuple):
    """An update trains the critics on one batch. A rate is a share for each update of what it applies to."""

    # How often to update
    updates: float = 4.0  # For each transition at first,
    update_fade: float = (
        10_000.0  # and then falling with the root of 1 + transitions for each actuator / this,
    )
    least_updates: float = 0.25  # to this.
    most_weights: float = 120_000.0  # Weights of all networks, times updates for each transition.
    actor_period: int = 2  # Updates.
    model_period: int = 2

    # Adam
    critic_rate: float = 3e-3
    actor_rate: float = 1.5e-3
    model_rate: float = 3e-3
    rate_fade: float = 10_000.0  # Rates fall with the root of 1 + updates / this,
    least_rate: float = 0.15  # to this share. So do those of the averages.
    momentum: float = 0.9
    square_momentum: float = 0.995

    # Polyak averages
    critic_averaging: float = 0.03
    actor_averaging: float = 0.02
    model_averaging: float = 0.05

    # Values
    shortest_horizon: float = 25.0  # The least default time constant, in decisions.
    pessimism: float = 0.25  # The share of the critics' gap that is taken off their mean.
    value_scaling: float = 2e-3  # The rate at which values' mean and deviation are followed.

    # Bursts of one action, which is uniform within a multiple of the range and then clipped to it
    first_burst: float = 0.3
    last_burst: float = 3.0
    burst_growth: float = 3000.0  # The transitions after which it is halfway between the two.
    burst_reluctance: float = 4.0  # A burst goes ahead with a chance of the `blindness` to this power.

    # The policy
    entropy: float = -1.0  # In nats for each actuator, whose range counts as 2.
    early_entropy: float = 1.3  # More at first, so that it does not settle on the first thing that works,
    entropy_fade: float = 1000.0  # and half of that after this many transitions for each actuator.
    first_temperature: float = 0.1  # In deviations of the values.
    temperature_rate: float = 5e-3
    smoothness: float = 5.0  # The cost of a change of action, in temperatures.
    small_change: float = 0.25  # Past this it grows only linearly, so that decisive moves stay cheap.
    imitation: float = 30.0  # The cost of straying from a baseline, in deviations of the values.

    # Looking ahead
    huber_width: float = 1.0  # Of the model's loss, in deviations of each outcome.
    longest_rollout: int = 3
    joined: float = 1.5  # Recorded transitions that may stand in for each that a rollout is short of that.
    error_averaging: float = 0.1  # For each batch of held-out transitions.
    trust: float = 1.0  # A rollout's summed squared error may be this share of the critics' own.


TUNING = Tuning()
TUNING_RECORD = np.dtype(list(Tuning.__annotations__.items()))
