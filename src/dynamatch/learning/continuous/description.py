"""The actor as plain data, for export."""

from collections.abc import Sequence

import numpy as np

from dynamatch.description import Description
from dynamatch.jit.rows import WIDTH
from dynamatch.learning.continuous.acting import Greedy
from dynamatch.learning.continuous.scaling import REACH
from dynamatch.learning.description import interface_of
from dynamatch.learning.policy import Policy


def describe(policy: Policy, points: np.ndarray, subject: str | None, summary: Sequence[str]) -> Description:
    """A row of `first`, `second` or `last` is a unit's bias, and then its weight on each of its inputs.

    `first` reads z = clip((point - means) * gains, -reach, reach), and `last` reads z and then the second
    layer. Hidden units are ReLUs, and tanh of a last unit places an action between its limits.
    """
    greedy: Greedy = policy.data
    actor, moments, actuators = greedy.actor, greedy.scales.sensors, policy.actions.size
    tables = {
        "means": moments["mean"].copy(),
        "gains": moments["gain"].copy(),
        "first": actor.first.T.copy(),
        "second": np.roll(actor.second, 1, axis=0).T.copy(),
        "last": np.hstack([actor.skip, actor.head])[:actuators],
        "limits": greedy.scales.actions.T.copy(),
    }
    return Description(
        "network",
        subject,
        summary,
        tables,
        {"width": WIDTH, "reach": REACH},
        code_bytes=700,
        stack_bytes=actor.first.itemsize * (len(moments) + 2 * WIDTH),
        interface=interface_of(policy, points),
    )
