"""One action at a time: the greedy one, and one to try."""

import math
from typing import Any, NamedTuple

import numpy as np

from dynamatch.jit import inlined, routine
from dynamatch.learning.continuous.actor import spread_of
from dynamatch.learning.continuous.network import Layers, evaluate
from dynamatch.learning.continuous.scaling import REACH, from_signed_share, standardised
from dynamatch.learning.continuous.state import Scales, State, Workspace
from dynamatch.learning.drivers.loops import Batch, copy
from dynamatch.learning.experience.exploration import HELD, RANDOM, next_move
from dynamatch.randomness import normal, uniform


class Greedy(NamedTuple):
    """What a policy needs to act and to give a value."""

    actor: Layers
    critic: Layers
    scales: Scales
    workspace: Workspace


@routine
def _run_actor(actor: Layers, scales: Scales, point: np.ndarray, workspace: Workspace) -> None:
    for sensor in range(len(point)):
        reading = standardised(scales.sensors[sensor], point[sensor])
        workspace.inputs[1 + sensor] = min(REACH, max(-REACH, reading))
    evaluate(actor, workspace.inputs, workspace.spare, workspace.outputs, False)


@routine
def greedy(policy: Greedy, point: np.ndarray, mask: np.ndarray, action: np.ndarray) -> float:
    """Fill `action` with the policy's, free of noise, and return its value."""
    workspace, value = policy.workspace, policy.scales.value[0]
    _run_actor(policy.actor, policy.scales, point, workspace)
    for actuator in range(len(action)):
        share = math.tanh(workspace.outputs[actuator])
        workspace.inputs[1 + len(point) + actuator] = share
        action[actuator] = from_signed_share(policy.scales.actions, actuator, share)
    evaluate(policy.critic, workspace.inputs, workspace.spare, workspace.outputs, True)
    return value["mean"] + value["deviation"] * workspace.outputs[0]


@routine
def burst_reach(tuning: Any, transitions: int) -> float:
    """Bursts start gently. Later most lie at a limit, which is what carries a plant furthest."""
    grown = transitions / (transitions + tuning["burst_growth"])
    return tuning["first_burst"] + grown * (tuning["last_burst"] - tuning["first_burst"])


@inlined
def decide(state: State, batch: Batch, stream: int) -> None:
    """Fill in the action for a stream to try: the one that it holds, a burst's, or a draw from the policy.

    Bursts are for finding rewards, so they give way as far as the sensors already predict those.
    With no exploration, the action is the greedy one.
    """
    proposed, outputs = state.buffer.streams.proposed[stream], state.workspace.outputs
    status, tuning = state.buffer.status[0], state.tuning[0]
    move = next_move(state.buffer, stream, state.random)
    wanted = state.progress[0]["blindness"] ** tuning["burst_reluctance"]
    if move == RANDOM and uniform(state.random) < wanted:
        reach = burst_reach(tuning, status["entries"])
        for actuator in range(len(proposed)):
            share = reach * (2.0 * uniform(state.random) - 1.0)
            proposed[actuator] = from_signed_share(state.scales.actions, actuator, share)
    elif move != HELD:
        span = state.buffer.streams.records[stream]
        span["committed"] = min(span["committed"], status["hold"] - 1)
        network, noisy = state.actor.network, status["exploration"] > 0.0
        layers = network.weights if noisy else network.average
        _run_actor(layers, state.scales, batch.points[stream], state.workspace)
        for actuator in range(len(proposed)):
            spread = spread_of(math.tanh(outputs[len(proposed) + actuator])) if noisy else 0.0
            share = math.tanh(outputs[actuator] + spread * normal(state.random))
            proposed[actuator] = from_signed_share(state.scales.actions, actuator, share)
    copy(proposed, batch.actions[stream])
