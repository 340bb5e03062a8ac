"""How good a controller is, on new episodes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dynamatch.controller import Controller, as_controller
from dynamatch.errors import whole_number
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Driver, Episode
from dynamatch.learning.environments import driving
from dynamatch.learning.returns import Evaluation
from dynamatch.randomness import random_state

MAX_EPISODES = 10_000_000
LONGEST_UNDECLARED = 100_000  # Steps after which an episode counts as endless.


@dataclass(eq=False)
class Candidate:
    """A fixed controller and its episodes. A `proven` one is kept unless another is clearly better."""

    policy: Any
    proven: bool = False
    episodes: list[Episode] = field(default_factory=list)
    deviation: float = 0.0  # Of its returns when it was proven.

    def returns(self, count: int | None = None) -> np.ndarray:
        """The sums of its first episodes."""
        return np.array([each.total for each in self.episodes[:count]])


@dataclass
class Player:
    """Plays episodes of up to `cutoff` steps, never taking the driver past `deadline` steps.

    With no cutoff, the env ends them. If one proves endless, they start again, cut off at `NO_LIMIT_CUTOFF`.
    """

    driver: Driver
    deadline: float
    cutoff: int | None
    time_constant: float
    seed: int
    report: Callable[[], None] = lambda: None

    def play(self, candidate: Candidate) -> bool:
        """Add the next episodes, on seeds that all candidates share. Return False if the steps ran out."""
        whole = self.cutoff or LONGEST_UNDECLARED
        steps = int(min(whole, (self.deadline - self.driver.steps) / self.driver.width))
        if steps < 1:
            return False
        played = self.driver.play(
            candidate.policy, self.seed + len(candidate.episodes), steps, self.time_constant
        )
        self.report()
        if not all(each.ended for each in played):
            if steps < whole:
                return False
            if self.cutoff is None:
                self.cutoff, candidate.episodes = NO_LIMIT_CUTOFF, []
                return self.play(candidate)
        candidate.episodes += played
        return True


def evaluate(
    agent: Any, env: Any, episodes: int = 100, seed: int | None = 0, *, max_steps: int | None = None
) -> Evaluation:
    """Play episodes without exploring or learning.

    Args:
        agent: An agent, a small tree, or any function from an observation to an action.
        env: A Gymnasium id, an Env, a VectorEnv or a Simulator.
        episodes: How many to play.
        seed: The same seed gives the same episodes, so that controllers can be compared. None draws one.
        max_steps: The env steps after which an episode is cut off. By default the env's own limit or, if it
            has none and an episode runs to 100,000 steps, 10,000.

    Returns:
        The episodes' returns, with their mean and its standard error.
    """
    count = whole_number("episodes", episodes, most=MAX_EPISODES)
    cutoff = None if max_steps is None else whole_number("max_steps", max_steps)
    first_seed = episode_seed(seed)
    controller: Controller = as_controller(agent, "what is evaluated").delegate
    with driving(env) as driver:
        driver.check_fits(controller)
        player, candidate = (
            Player(driver, math.inf, cutoff or driver.limit, math.inf, first_seed),
            Candidate(controller),
        )
        while len(candidate.episodes) < count:
            player.play(candidate)
    return Evaluation.of(candidate.episodes[:count])


def episode_seed(seed: int | None) -> int:
    """The env seed of an evaluation's first episode. It is mixed, so that seeds 1 and 2 share no episodes."""
    return int(random_state(seed)[0]) % 2**30
