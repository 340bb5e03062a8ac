"""What distilling and reports ask of an agent, whichever way it holds its values."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dynamatch.deploy import forest, grid
from dynamatch.deploy.following import Following
from dynamatch.deploy.small_tree import SmallTree
from dynamatch.learning.adaptive.core import AdaptiveCore
from dynamatch.learning.agent import Agent
from dynamatch.learning.grid.table import Table
from dynamatch.learning.learner import Learner
from dynamatch.learning.policy import Policy


def acting_policy(agent: Learner | SmallTree) -> Policy:
    """What `act` does."""
    if isinstance(agent, Agent) and agent.follows_baseline and agent.core.baseline:
        return Following(agent.policy, agent.core.baseline)
    return agent.policy


def scorer(policy: Policy) -> Callable[[np.ndarray], np.ndarray]:
    """A function from (n, sensors) points to the (n, levels) scores among which the policy chooses."""
    if isinstance(policy, Following):
        return policy.scores
    if isinstance(policy.data, Table):
        return partial(grid.scores, policy.data)
    return partial(forest.scores, forest.forest_of(policy))


def gaps(scores: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """(n, levels): how far each level's score is below the best of its head."""
    return np.maximum.reduceat(scores, heads[:-1], axis=1).repeat(np.diff(heads), axis=1) - scores


def cells_at(policy: Policy, points: np.ndarray) -> np.ndarray:
    """(n,) numbers that differ from cell to cell. Of several trees, this takes the first."""
    if isinstance(policy.data, Table):
        return grid.look_up(policy.data, points)[0]
    return forest.cells_at(policy.data.nodes, points)


def experience(agent: Learner) -> np.ndarray:
    """(n, sensors): where it has been. A table stores no points, so it gives the middles of its cells."""
    if isinstance(agent.core, AdaptiveCore):
        return agent.core.experience()
    cells = grid.known_cells(agent.policy.data)
    return (cells.low + cells.high) / 2
