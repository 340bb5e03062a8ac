"""How good a controller is, on new episodes."""

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from dynamatch.errors import InputError, whole_number
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Driver, Episode
from dynamatch.learning.environments import driving
from dynamatch.randomness import random_state

MAX_EPISODES = 10_000_000
_LONGEST_UNDECLARED = 100_000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The undiscounted sums of some episodes, of which `cut_off` were stopped before the env ended them."""

    returns: np.ndarray
    cut_off: int = 0

    @classmethod
    def of(cls, episodes: list[Episode]) -> "Evaluation":
        """Sum up played episodes."""
        return cls(np.array([each.total for each in episodes]), sum(not each.ended for each in episodes))

    @property
    def episodes(self) -> int:
        """How many there were."""
        return len(self.returns)

    @property
    def mean(self) -> float:
        """The mean return."""
        return float(self.returns.mean())

    @property
    def stderr(self) -> float:
        """The standard error of the mean; infinite for one episode, which says nothing about the spread."""
        return float(self.returns.std(ddof=1)) / math.sqrt(self.episodes) if self.episodes > 1 else math.inf

    def __repr__(self) -> str:
        if self.episodes == 1:
            text = f"{self.mean:.5g} in one episode"
        else:
            text = f"{self.mean:.5g} +/- {self.stderr:.2g} over {self.episodes:,} episodes"
        return text + (f" ({self.cut_off:,} cut off)" if self.cut_off else "")


def evaluate(
    agent: Any, env: Any, episodes: int = 100, seed: int | None = 0, *, max_steps: int | None = None
) -> Evaluation:
    """Play episodes without exploring or learning. `agent` may also be a small tree, or a plain function.

    An episode is cut off after `max_steps`. By default that is the env's own limit or, if it has none and
    an episode proves endless, 10,000 steps.
    """
    count = whole_number("episodes", episodes, most=MAX_EPISODES)
    cutoff = None if max_steps is None else whole_number("max_steps", max_steps)
    first_seed = episode_seed(seed)
    compiled = hasattr(agent, "policy") and not getattr(agent, "follows_baseline", False)
    policy = agent.policy if compiled else SimpleNamespace(act=getattr(agent, "act", agent))
    if not callable(policy.act):
        raise InputError(f"expected an agent, a small tree or a function to evaluate, got {agent!r}")
    with driving(env) as driver:
        if hasattr(agent, "policy"):
            driver.check_fits(agent.policy)
        return Evaluation.of(_play(driver, policy, first_seed, count, cutoff or driver.limit))


def episode_seed(seed: int | None) -> int:
    """The env seed of an evaluation's first episode. It is mixed, so that seeds 1 and 2 share no episodes."""
    return int(random_state(seed)[0]) % 2**30


def _play(driver: Driver, policy: Any, seed: int, count: int, cutoff: int | None) -> list[Episode]:
    played: list[Episode] = []
    while len(played) < count:
        latest = driver.play(policy, seed + len(played), cutoff or _LONGEST_UNDECLARED, math.inf)
        played += latest
        if cutoff is None and not all(each.ended for each in latest):
            return _play(driver, policy, seed, count, NO_LIMIT_CUTOFF)
    return played[:count]
