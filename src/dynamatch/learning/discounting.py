"""Discounting by elapsed time (Kawamura et al.), which makes values independent of the resolution."""

import math
from typing import Any

from dynamatch.jit import routine
from dynamatch.learning.schema import Column, count

# The fields of a record that follows one held action, from its start to now.
SPAN_FIELDS = [
    ("reward", "f8"),  # Discounted to the start.
    ("payment", "f8"),  # Undiscounted.
    ("discount", "f8"),
    ("duration", "f8"),
    ("steps", "i8"),
    ("step_exponent", "f8"),  # Most steps last as long as the one before, so its discount is kept.
    ("step_discount", "f8"),
]
SPAN_SCHEMA = {
    "discounted_reward": Column("reward", -1e300, 1e300),
    "summed_reward": Column("payment", -1e300, 1e300),
    "discount": Column("discount", 0, 1),
    "duration": Column("duration", 0, 1e300),
    "steps": count("steps"),
}


@routine
def discount(duration: float, time_constant: float) -> float:
    """exp(-t/T): what a reward is worth now if it arrives after `duration`."""
    return math.exp(-duration / time_constant)


@routine
def begin_span(span: Any) -> None:
    """Start to follow a new held action."""
    span["reward"] = span["payment"] = span["duration"] = 0.0
    span["discount"] = 1.0
    span["steps"] = 0


@routine
def extend_span(span: Any, reward: float, duration: float, time_constant: float) -> None:
    """Add one step, whose reward arrives as it ends."""
    if duration / time_constant != span["step_exponent"] or span["step_discount"] == 0.0:
        span["step_exponent"] = duration / time_constant
        span["step_discount"] = discount(duration, time_constant)
    span["discount"] *= span["step_discount"]
    span["reward"] += span["discount"] * reward
    span["payment"] += reward
    span["duration"] += duration
    span["steps"] += 1


@routine
def backup(reward: float, discount: float, terminated: bool, next_value: float) -> float:
    """The Q-learning target for a span. Only a terminal state stops the bootstrap; a time limit does not."""
    return reward if terminated else reward + discount * next_value
