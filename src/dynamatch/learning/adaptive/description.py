"""The tree learner's policy as plain data, for export."""

from collections.abc import Sequence

import numpy as np

from dynamatch.description import Description
from dynamatch.learning.adaptive.values import REACH, Values, parts_of
from dynamatch.learning.description import interface_of, ranks
from dynamatch.learning.policy import Policy


def describe(policy: Policy, points: np.ndarray, subject: str | None, summary: Sequence[str]) -> Description:
    """A level's score is the sum, over trees, of `bases + z @ slopes` in the cell that holds the point.

    z = clip((point - means) * scales, -reach, reach). `points` are the states in memory.
    """
    values: Values = policy.data
    trees, inputs = len(values.roots), points.shape[1]
    nodes = values.nodes[: trees + 2 * np.count_nonzero(values.nodes["child"])]
    is_cell = nodes["child"] == 0
    means, scales, coefficients = parts_of(values.table[np.flatnonzero(is_cell)], inputs, len(values.levels))
    bases, slopes = coefficients[:, 0], coefficients[:, 1:]
    tables = {
        "cuts": np.column_stack([nodes["slant"], nodes["threshold"]]),
        # Two sensors, and the first of two children. Cells are numbered on from the last node.
        "nodes": np.column_stack(
            [
                nodes["feature"],
                nodes["partner"],
                np.where(is_cell, len(nodes) + np.cumsum(is_cell) - 1, nodes["child"]),
            ]
        ),
        "bases": bases if trees > 1 or slopes.any() else ranks(bases),
    }
    if slopes.any():
        tables |= {"means": means, "scales": scales, "slopes": slopes}
    return Description(
        "forest",
        subject,
        summary,
        tables,
        {"trees": trees, "reach": REACH},
        code_bytes=500,
        stack_bytes=bases[0].nbytes,
        interface=interface_of(policy, points),
    )
