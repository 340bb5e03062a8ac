"""When to explore: in bursts of one random action.

Burst lengths have a heavy tail, so that some carry the system far whatever its time scale (Dabney, Ostrovski
and Barreto 2021, temporally extended epsilon-greedy).
"""

from typing import Any

import numpy as np

from dynamatch.jit import routine
from dynamatch.learning.experience.buffer import Buffer
from dynamatch.learning.experience.tuning import TUNING
from dynamatch.randomness import uniform

HELD, RANDOM, GREEDY = range(3)  # What a stream is to do next.
_ROUNDING = 1e-5  # Outcomes that differ by less are alike.


@routine
def _relative_difference(first: float, second: float) -> float:
    return min(1.0, abs(first - second) / max(abs(first), abs(second), 1e-300))


@routine
def note_variety(status: Any, outcome: Any) -> None:
    """Note how much outcomes differ. A fixed reward for each step, or for each unit of time, does not."""
    reward, rate = outcome["reward"], outcome["reward"] / outcome["duration"]
    if status["steps"] == 0:
        status["first_reward"], status["first_rate"] = reward, rate
    difference = min(
        _relative_difference(reward, status["first_reward"]), _relative_difference(rate, status["first_rate"])
    )
    status["variety"] = 1.0 if outcome["terminated"] and reward != 0.0 else max(status["variety"], difference)
    status["terminates"] |= outcome["terminated"]


@routine
def count_transition(status: Any) -> None:
    """Let exploration fade. While all outcomes are alike there is nothing to exploit, so it fades slowly."""
    status["age"] += 1.0 if status["variety"] > _ROUNDING else TUNING.uninformed_ageing


@routine
def burst_chance(initial: float, age: float) -> float:
    """The chance that a decision starts a burst, which falls as 1 / age to a floor."""
    return max(initial / (1.0 + age / TUNING.fade), min(initial, TUNING.floor))


@routine
def burst_length(draw: float) -> int:
    """A number of decisions with a zeta(2) tail, from a uniform draw."""
    return int(1.0 - TUNING.burst_tail + TUNING.burst_tail / (1.0 - draw))


@routine
def next_move(buffer: Buffer, stream: int, random: np.ndarray) -> int:
    """Count a step of the action that a stream is trying. Unless that is HELD, the caller picks another."""
    status, span = buffer.status[0], buffer.streams.records[stream]
    move = HELD
    if span["committed"] <= 0:
        move, span["committed"] = GREEDY, status["hold"]
        if uniform(random) < burst_chance(status["exploration"], status["age"]):
            burst = min(status["longest_burst"], burst_length(uniform(random)))
            move, span["committed"] = RANDOM, min(status["max_hold"], burst * status["hold"])
        status["decisions"] += 1
        if status["decisions"] > TUNING.imitated_decisions:
            faded = status["imitation"] * (1.0 - 1.0 / TUNING.imitation_fade)
            status["imitation"] = faded if faded > TUNING.least_imitation else 0.0
    span["committed"] -= 1
    return move
