"""How good a controller is, on new episodes."""

import math
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from dynamatch.errors import InputError, whole_number
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Driver, Episode
from dynamatch.learning.environments import driving
from dynamatch.randomness import random_state

MAX_EPISODES = 10_000_000
_LONGEST_UNDECLARED = 100_000


class Prior(NamedTuple):
    """What other episodes suggest of a policy that has played few of its own. It counts as one more."""

    mean: float
    deviation: float


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The undiscounted sums of some episodes, of which `cut_off` were stopped before the env ended them."""

    returns: np.ndarray
    cut_off: int = 0
    prior: Prior | None = None

    @classmethod
    def of(cls, episodes: list[Episode], prior: Prior | None = None) -> "Evaluation":
        """Sum up played episodes."""
        returns = np.array([each.total for each in episodes])
        return cls(returns, sum(not each.ended for each in episodes), prior)

    @property
    def episodes(self) -> int:
        """How many there were."""
        return len(self.returns)

    @cached_property
    def mean(self) -> float:
        """The mean return."""
        if self.prior:
            return (float(self.returns.sum()) + self.prior.mean) / (self.episodes + 1)
        return float(self.returns.mean())

    @cached_property
    def stderr(self) -> float:
        """The standard error of the mean; infinite for one episode, which says nothing about the spread."""
        count = self.episodes
        if self.prior:
            return math.hypot(math.sqrt(count * self.returns.var()), self.prior.deviation) / count
        return float(self.returns.std(ddof=1)) / math.sqrt(count) if count > 1 else math.inf

    def __repr__(self) -> str:
        episodes = "one episode" if self.episodes == 1 else f"{self.episodes:,} episodes"
        interval = f"{self.mean:.5g} +/- {float(f'{self.stderr:.2g}'):g}"
        if self.prior:
            text = f"{interval}, a rough estimate from {episodes}"
        else:
            text = f"{self.mean:.5g} in {episodes}" if self.episodes == 1 else f"{interval} over {episodes}"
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
