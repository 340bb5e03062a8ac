"""Descriptions of the controllers that have no `describe` of their own."""

from typing import Any

import numpy as np

from dynamatch.deploy.small_tree import SmallTree
from dynamatch.deploy.tree import flatten
from dynamatch.description import Description
from dynamatch.errors import InputError
from dynamatch.learning.adaptive import description as adaptive
from dynamatch.learning.description import interface_of
from dynamatch.learning.grid import description as grid


def describe(source: Any) -> Description:
    """An agent or a small tree."""
    policy, subject = source.policy, source.env_name and str(source.env_name)
    summary = [f"Return: {source.evidence}."] if source.evidence else []
    if isinstance(source, SmallTree):
        summary.insert(0, f"A decision tree with {source.leaves} leaves.")
        if source.agent_evidence:
            summary.append(f"The agent that it was distilled from: {source.agent_evidence}.")
        flat = flatten(source.root)
        ranks = np.zeros((len(flat.choices), len(policy.actions.levels)), np.int64)
        np.put_along_axis(ranks, flat.choices, 1, axis=1)
        tables = {"weights": flat.weights, "sensors": flat.sensors, "ranks": ranks}
        fields = {"tests": flat.tests, "origin": np.zeros(policy.sensors.size)}
        interface = interface_of(policy, np.empty((0, policy.sensors.size)), source.feature_names)
        return Description("tree", subject, summary, tables, fields, {}, 25 * source.leaves, 0, interface)
    if getattr(source, "follows_baseline", False):
        raise InputError(
            "this agent still acts by its baseline, a function that cannot be exported: distill it and "
            "export the tree, or let it learn until agent.follows_baseline is False"
        )
    summary.insert(0, f"{source.kind} after {source.steps:,} steps of learning.")
    if source.kind == "GridAgent":
        return grid.describe(policy, subject, summary)
    return adaptive.describe(policy, source.core.experience(), subject, summary)
