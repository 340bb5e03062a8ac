"""`dm.distill`: one small decision tree that does an agent's job."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from dynamatch.deploy.agents import acting_policy, experience
from dynamatch.deploy.following import Following
from dynamatch.deploy.search import strategy
from dynamatch.deploy.search.arena import DUEL_EPISODES, Arena
from dynamatch.deploy.search.imitation import Pupil
from dynamatch.deploy.small_tree import SmallTree, checked_names
from dynamatch.deploy.tree import MAX_LEAVES
from dynamatch.deploy.watching import stepwise
from dynamatch.errors import InputError, whole_number
from dynamatch.learning.agent import Agent
from dynamatch.learning.drivers.compiled import CompiledDriver
from dynamatch.learning.drivers.driver import NO_LIMIT_CUTOFF, Driver
from dynamatch.learning.environments import as_name, driving
from dynamatch.learning.evaluation import Evaluation
from dynamatch.learning.learner import Learner
from dynamatch.randomness import random_state

MAX_TERMS = 16
_STEPS, _COMPILED_STEPS = 600_000, 2_000_000
_LEAST_EPISODES = 300  # That a budget should hold, if the env sets no limit to their length.
_TEACHING_SHARE, _REPORTING_SHARE = 0.02, 0.1
_TEACHER_STEPS, _TEACHER_POINTS, _REMEMBERED_POINTS, _OFFLINE_POINTS = 12_000, 3000, 4000, 20_000


def distill(
    agent: Learner,
    env: Any = None,
    leaves: int | None = None,
    *,
    seed: int | None = 0,
    steps: int | None = None,
    terms: int = 4,
    feature_names: Sequence[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SmallTree:
    """Find a tree with `leaves` at most or, without that, the smallest that keeps the agent's return.

    env: an id, an Env, a VectorEnv or a Simulator. With None, it imitates the agent on its stored experience.
    steps: caps every env step taken, the final comparison with the agent included.
    terms: the most sensors in one test. With 1, every test is a plain threshold.
    feature_names: what to call the sensors in rules and exported code.
    progress: called with the steps taken and the most that will be.
    """
    if not isinstance(agent, Learner):
        raise InputError(f"distill needs an Agent or a GridAgent, got {agent!r}")
    leaves = None if leaves is None else whole_number("leaves", leaves, most=MAX_LEAVES)
    steps = None if steps is None else whole_number("steps", steps, most=2**53)
    teacher = acting_policy(agent)
    sensors, following = teacher.sensors, isinstance(teacher, Following)
    names = checked_names(sensors.names if feature_names is None else feature_names, sensors.size)
    rng = np.random.default_rng(random_state(seed))
    pupil = Pupil(teacher, whole_number("terms", terms, most=MAX_TERMS), rng)
    if env is None:
        small = _from_experience(pupil, experience(agent), leaves)
    else:
        with driving(env) as fast, stepwise(fast) if following else nullcontext(fast) as driver:
            driver.check_fits(teacher)
            budget = steps or _default_budget(driver, leaves)
            cutoff = driver.limit or min(NO_LIMIT_CUTOFF, max(100, budget // _LEAST_EPISODES))
            arena = Arena(driver, teacher, cutoff, rng, lambda taken: progress and progress(taken, budget))
            if isinstance(agent, Agent):
                pupil.add(experience(agent), _REMEMBERED_POINTS)
            small = _from_episodes(pupil, arena, leaves, budget)
    small.feature_names, small.env_name = names, agent.env_name if env is None else as_name(env)
    return small


def _default_budget(driver: Driver, leaves: int | None) -> int:
    budget = _COMPILED_STEPS if isinstance(driver, CompiledDriver) else _STEPS
    return budget if leaves else 2 * budget


def _from_experience(pupil: Pupil, points: np.ndarray, leaves: int | None) -> SmallTree:
    if not len(points):
        raise InputError("this agent has no stored experience to imitate: pass an env, or let it learn first")
    pupil.add(points, _OFFLINE_POINTS)
    root = strategy.closest_tree(pupil, leaves) if leaves else strategy.smallest_agreeing(pupil)
    small = SmallTree(root, pupil.teacher.sensors, pupil.teacher.actions)
    small.agreement = pupil.agreement(small.policy, points)
    return small


def _from_episodes(pupil: Pupil, arena: Arena, leaves: int | None, budget: int) -> SmallTree:
    teacher = pupil.teacher
    first = arena.watch_teacher(min(_TEACHER_STEPS, _TEACHING_SHARE * budget), budget / 2)
    pupil.add(first, _TEACHER_POINTS)
    if not len(pupil.points):
        raise InputError(f"{budget:,} steps are too few to see what the agent does: allow more")
    until = budget - min(_REPORTING_SHARE * budget, 2 * arena.cutoff * max(DUEL_EPISODES, arena.driver.width))
    if leaves:
        root = strategy.best_tree(pupil, arena, leaves, until)
    else:
        root = strategy.smallest_keeping_return(pupil, arena, until)
    small = SmallTree(root, teacher.sensors, teacher.actions)
    ours, theirs = arena.duel(root, budget)
    if theirs.episodes:
        small.evidence, small.agent_evidence = Evaluation.of(ours.episodes), Evaluation.of(theirs.episodes)
    small.agreement, small.steps = pupil.agreement(small.policy, pupil.points), arena.steps
    return small
