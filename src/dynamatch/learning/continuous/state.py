"""All that the learner's kernels read and change."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dynamatch.jit import rows
from dynamatch.jit.rows import WIDTH
from dynamatch.learning.actions import Actions
from dynamatch.learning.continuous.adam import Network, new_network
from dynamatch.learning.continuous.network import Pass, new_pass
from dynamatch.learning.continuous.tuning import TUNING, TUNING_RECORD
from dynamatch.learning.experience.buffer import Buffer

BATCH = WIDTH  # The samples in a batch.
REWARD, DISCOUNT, TERMINAL, CHANGES = range(4)  # The rows of an outcome. Each sensor has a row of change.
NOISE_ROWS = 128

MOMENTS = np.dtype([("mean", "f8"), ("deviation", "f8"), ("gain", "f8")])  # Gain is 1 / deviation, or else 0.
PROGRESS = np.dtype(
    [
        ("admitted", "i8"),  # Entries from this number on are held out.
        ("measured", "f8"),  # The transitions that the moments rest on.
        ("updates", "i8"),
        ("pending", "f8"),  # Updates that are due.
        ("effort", "f8"),
        ("temperature", "f8"),
        ("blindness", "f8"),  # The error of predicted rewards, over that without the sensors.
        ("model_error", "f8"),  # Mean squares on held-out transitions, in deviations of the values.
        ("critic_error", "f8"),
        ("lookahead", "i8"),  # The transitions in a rollout.
    ]
)


class Scales(NamedTuple):
    """What turns the plant's units into those of the networks."""

    sensors: np.ndarray  # (sensors,) MOMENTS
    outcomes: np.ndarray  # (CHANGES + sensors,) MOMENTS
    value: np.ndarray  # (1,) MOMENTS. Its deviation is 0 until learning starts.
    actions: np.ndarray  # (2, actuators): the least and the greatest.


class Transitions(NamedTuple):
    """A batch, in the networks' units."""

    starts: np.ndarray  # (1 + sensors + actuators, BATCH): ones, a point, and the action there.
    arrivals: np.ndarray  # Like `starts`, with an action that the actor drew.
    rewards: np.ndarray  # (1, BATCH), as are the rest.
    discounts: np.ndarray  # exp(-t/T), or 0 where the arrival is terminal.
    ongoing: np.ndarray  # 0 where the arrival is terminal.
    moved: np.ndarray  # 0 where the arrival starts an episode, and no transition led to it.
    demonstrated: np.ndarray  # 1 where the action was a baseline's.


class Critic(NamedTuple):
    """One of the two estimates of Q."""

    network: Network
    run: Pass


class Actor(NamedTuple):
    """The policy: for each actuator a mean and then, for each, a spread."""

    network: Network
    run: Pass  # At the arrivals.
    earlier: Pass  # At the starts.
    noise: np.ndarray  # (actuators, BATCH): what was drawn.
    pulls: np.ndarray  # (actuators, BATCH): the slope of the value in each action.


class Model(NamedTuple):
    """Predicts an outcome from a start."""

    network: Network
    run: Pass
    outcomes: np.ndarray  # (CHANGES + sensors, BATCH): the true ones, standardised.


class Workspace(NamedTuple):
    """Room to evaluate a network at one point."""

    inputs: np.ndarray  # (1 + sensors + actuators,) float32
    spare: np.ndarray  # A matrix of one row.
    outputs: np.ndarray  # (2 actuators,) float32


class State(NamedTuple):
    """The learner."""

    buffer: Buffer
    scales: Scales
    actor: Actor
    first: Critic
    second: Critic
    model: Model
    mixed: Transitions  # Real and imagined. Rollouts carry on from its arrivals.
    real: Transitions
    targets: np.ndarray  # (1, BATCH)
    normals: np.ndarray  # (NOISE_ROWS, BATCH)
    workspace: Workspace
    progress: np.ndarray  # (1,) PROGRESS
    tuning: np.ndarray  # (1,) TUNING_RECORD
    random: np.ndarray


def new_workspace(sensors: int, actuators: int) -> Workspace:
    """Room for one thread."""
    inputs = np.ones(1 + sensors + actuators, np.float32)
    return Workspace(inputs, rows.zeros(1), np.zeros(2 * actuators, np.float32))


def new_transitions(sensors: int, actuators: int) -> Transitions:
    """A batch whose every rollout has ended."""
    pair = 1 + sensors + actuators
    batch = Transitions(*map(rows.zeros, (pair, pair, 1, 1, 1, 1, 1)))
    batch.starts[0] = batch.arrivals[0] = 1.0
    return batch


def _normals() -> np.ndarray:
    """Each column holds the normal distribution's quantiles, shuffled. A row costs one random number."""
    quantiles = [NormalDist().inv_cdf((row + 0.5) / NOISE_ROWS) for row in range(NOISE_ROWS)]
    table, generator = rows.zeros(NOISE_ROWS), np.random.RandomState(0)  # NumPy keeps this stream as it is.
    table.T[:] = [generator.permutation(quantiles) for _ in range(BATCH)]
    return table


def new_state(buffer: Buffer, actions: Actions, random: np.ndarray) -> State:
    """A learner that knows nothing."""
    sensors, actuators, spare = len(buffer.signals), actions.size, rows.zeros(WIDTH)
    generator = np.random.RandomState(int(random[0]) % 2**32)
    pair, outcomes = sensors + actuators, CHANGES + sensors
    runs = [new_pass(2 * actuators, spare) for _ in range(2)]
    network = new_network(sensors, 2 * actuators, True, generator)
    first, second = (Critic(new_network(pair, 1, False, generator), new_pass(1, spare)) for _ in range(2))
    progress = np.zeros(1, PROGRESS)
    progress["effort"] = progress["blindness"] = 1.0
    progress["temperature"] = TUNING.first_temperature
    limits = np.array([actions.low, actions.high], np.float64)
    return State(
        buffer,
        Scales(np.zeros(sensors, MOMENTS), np.zeros(outcomes, MOMENTS), np.zeros(1, MOMENTS), limits),
        Actor(network, runs[0], runs[1], rows.zeros(actuators), rows.zeros(actuators)),
        first,
        second,
        Model(new_network(pair, outcomes, True, generator), new_pass(outcomes, spare), rows.zeros(outcomes)),
        new_transitions(sensors, actuators),
        new_transitions(sensors, actuators),
        rows.zeros(1),
        _normals(),
        new_workspace(sensors, actuators),
        progress,
        np.array([TUNING], TUNING_RECORD),
        random,
    )
