"""The paper's three arms, two controls and the default agent, each run trial by trial over many seeds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dynamatch.envs.soccer import MAX_STEPS, SPREAD, SoccerEnv
from dynamatch.errors import finite_number, positive_number, whole_number
from dynamatch.learning.agent import Agent
from dynamatch.learning.drivers.compiled import CompiledDriver
from dynamatch.learning.grid.agent import GridAgent
from dynamatch.learning.learner import Learner
from dynamatch.papers.seeds import run_seeds

ARMS = ("coarse", "fine", "refined", "refined_per_transition", "refined_from_zero", "adaptive")
MAX_RECORDS = 2_000_000  # Seeds times trials, which sets the memory.


@dataclass(frozen=True)
class Setup:
    """The parameters. The paper gives the first four."""

    trials: int = 2000
    refine_at: int = 200
    divisions: int = 4
    halvings: int = 2  # From the coarse grid to the fine one.
    time_constant: float = 10.0
    discount: float = 0.9
    learning_rate: float = 0.85
    exploration: float = 0.05
    max_hold: int = 30
    spread: float = SPREAD

    def __post_init__(self) -> None:
        whole_number("trials", self.trials, 2, MAX_RECORDS // 10)
        whole_number(
            "refine_at, the trial after which the grid is refined,", self.refine_at, 1, self.trials - 1
        )
        whole_number("divisions", self.divisions, most=256)
        whole_number("halvings", self.halvings, most=8)
        whole_number("max_hold", self.max_hold, most=MAX_STEPS)
        positive_number("time_constant", self.time_constant)
        for name in "discount", "learning_rate", "exploration", "spread":
            finite_number(name, getattr(self, name), 0, 1)

    @property
    def fine_divisions(self) -> int:
        """The parts of each axis in the fine grid."""
        return self.divisions * 2**self.halvings

    def windows(self) -> dict[str, slice]:
        """The trials that claims compare. By default they are 150-200, 200-250, 400-600 and 1800-2000."""
        start, near, rest = self.refine_at, max(1, self.refine_at // 4), self.trials - self.refine_at
        return {
            "before": slice(start - near, start),
            "after": slice(start, min(start + near, self.trials)),
            "middle": slice(start + rest // 9, start + max(1, 2 * rest // 9)),
            "end": slice(self.trials - max(1, rest // 9), self.trials),
        }


class Outcome(NamedTuple):
    """One run of an arm or, with a row for each seed, all of them."""

    scored: np.ndarray  # (trials,) bool
    steps: np.ndarray
    cells: np.ndarray  # Those that hold values at the end.


class Experiment(NamedTuple):
    """The outcome of each arm, and the seeds that all of them ran with."""

    setup: Setup
    seeds: range
    outcomes: dict[str, Outcome]

    def rates(self, arm: str, window: str) -> np.ndarray:
        """For each seed, the share of a window's trials that scored."""
        return self.outcomes[arm].scored[:, self.setup.windows()[window]].mean(axis=1)


def choose_seeds(setup: Setup, seeds: int, seed: int) -> range:
    """Check the size of the job."""
    first = whole_number("seed", seed, least=0)
    return range(first, first + whole_number("seeds", seeds, most=MAX_RECORDS // max(setup.trials, 200)))


def run_experiment(setup: Setup, seeds: range, finished: Callable[[], object] = lambda: None) -> Experiment:
    """Run every arm with every seed, calling `finished` after each run."""
    outcomes = {}
    for arm in ARMS:
        runs = run_seeds(partial(run, setup, arm), seeds, finished)
        outcomes[arm] = Outcome(*map(np.stack, zip(*runs, strict=True)))
    return Experiment(setup, seeds, outcomes)


def compile_arms() -> None:
    """Compile the env and both learners, before several threads each try to."""
    for arm in "coarse", "adaptive":
        run(Setup(trials=2, refine_at=1), arm, 0)


def run(setup: Setup, arm: str, seed: int) -> Outcome:
    """One agent, which explores and learns in every trial. A seed gives all arms the same starts."""
    driver = CompiledDriver(SoccerEnv(setup.spread))
    agent = _new_agent(setup, arm, driver, seed)
    agent.core.arrange(driver.width, driver.effort(None))
    driver.restart(seed)
    scored = _train(agent, driver, setup.refine_at)
    if isinstance(agent, GridAgent) and arm.startswith("refined"):
        for _ in range(setup.halvings):
            agent.refine(inherit=arm != "refined_from_zero")
    scored += _train(agent, driver, setup.trials - setup.refine_at)
    return Outcome(np.array(scored, bool), np.array(agent.steps), np.array(agent.cells))


def _new_agent(setup: Setup, arm: str, driver: CompiledDriver, seed: int) -> Learner:
    if arm == "adaptive":
        return Agent(driver.observation_space, driver.action_space, seed=seed)
    fixed = arm == "refined_per_transition"
    return GridAgent(
        driver.observation_space,
        driver.action_space,
        setup.fine_divisions if arm == "fine" else setup.divisions,
        time_constant=None if fixed else setup.time_constant,
        discount=setup.discount if fixed else None,
        learning_rate=setup.learning_rate,
        exploration=setup.exploration,
        max_hold=setup.max_hold,
        seed=seed,
    )


def _train(agent: Learner, driver: CompiledDriver, trials: int) -> list[float]:
    returns: list[float] = []
    while len(returns) < trials:
        agent.core.reserve(driver.chunk)
        returns += driver.train(agent.core, driver.chunk, episodes=trials - len(returns))
    return returns
