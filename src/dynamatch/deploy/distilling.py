"""`dm.distill`: one small decision tree that does an agent's job."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dynamatch.controller import as_controller
from dynamatch.deploy.search import strategy
from dynamatch.deploy.search.evaluation import Evaluator
from dynamatch.deploy.search.imitation import Student
from dynamatch.deploy.search.tuning import BUDGET, IMITATION
from dynamatch.deploy.small_tree import SmallTree, TreePolicy
from dynamatch.deploy.teacher import Steps, Teacher
from dynamatch.deploy.tree import MAX_LEAVES, Tree, count_leaves
from dynamatch.description import checked_names
from dynamatch.errors import InputError, whole_number
from dynamatch.learning.drivers.compiled import runs_compiled
from dynamatch.learning.drivers.driver import Driver
from dynamatch.learning.env_names import as_name
from dynamatch.learning.environments import driving
from dynamatch.learning.returns import Evaluation
from dynamatch.randomness import random_state

MAX_TERMS = 16


def distill(
    agent: Any,
    env: Any = None,
    leaves: int | None = None,
    *,
    seed: int | None = 0,
    steps: int | None = None,
    terms: int = 4,
    feature_names: Sequence[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SmallTree:
    """Find a small decision tree that does an agent's job.

    The search plays bad controllers on purpose, so `env` must not be real hardware.

    Args:
        agent: An agent or, if there is an env, any function from an observation to an action. A function, or
            a baseline that the agent still follows, may hold an integrator, so is only watched as it drives.
        env: An id, an Env, a VectorEnv or a Simulator. With None, the tree imitates the agent on the states
            in its memory, and its return is not measured.
        leaves: The most leaves, up to 256. By default, the fewest that keep the agent's return.
        seed: The same seed gives the same tree. None draws one.
        steps: The most env steps, the final comparison with the agent included. By default 600,000, or
            2,000,000 where a Simulator runs compiled, and twice that without `leaves`. It takes fewer once
            nothing is left to gain.
        terms: The most sensors in one test, up to 16. With 1, every test is a plain threshold. A leaf's
            state feedback may read them all.
        feature_names: What to call each sensor in rules and exported code. By default, a Dict's keys, or
            `x[0]`, `x[1]` and so on.
        progress: A function that is given the env steps taken, and the most that will be.

    Returns:
        The tree, with its return and the agent's on the same new episodes.

    Raises:
        InputError: If an argument is out of range, the env does not fit the agent, or a reading is past 1e30.
    """
    source = as_controller(agent, "what is distilled")
    leaves = None if leaves is None else whole_number("leaves", leaves, most=MAX_LEAVES)
    steps = None if steps is None else whole_number("steps", steps, most=2**53)
    terms, rng = whole_number("terms", terms, most=MAX_TERMS), np.random.default_rng(random_state(seed))
    with contextlib.nullcontext() if env is None else driving(env) as driver:
        teacher = Teacher(source, driver)
        names = None if feature_names is None else checked_names(feature_names, teacher.sensors.readings)
        if driver is None:
            student = Student(teacher, teacher.experience(IMITATION.offline_states, rng), terms, rng)
            root = (
                strategy.closest_tree(student, leaves)[0] if leaves else strategy.smallest_agreeing(student)
            )
            small = _small_tree(root, student)
        else:
            budget = steps or _default_budget(teacher, driver) * (1 if leaves else 2)
            evaluator = Evaluator(driver, teacher, budget, rng, progress)
            student = Student(teacher, _first_steps(evaluator, budget), terms, rng)
            small = _from_episodes(student, evaluator, leaves, budget)
    small.reset()  # Its memory started as a copy of the agent's.
    small.feature_names = names or small.feature_names
    small.env_name = getattr(agent, "env_name", None) if env is None else as_name(env)
    small.agreement = student.agreement(small.policy)
    small.examples = student.steps.sample(IMITATION.examples, rng).points
    return small


def _default_budget(teacher: Teacher, driver: Driver) -> int:
    is_compiled = runs_compiled(driver.env) and teacher.policy and not teacher.sensors.remembers
    return BUDGET.compiled_steps if is_compiled else BUDGET.steps


def _first_steps(evaluator: Evaluator, budget: int) -> Steps:
    remembered = None
    with contextlib.suppress(InputError):  # It can do without.
        remembered = evaluator.teacher.experience(IMITATION.remembered_states, evaluator.rng)
    # With a memory to start from, DAgger soon finds the states that are missing.
    steps = IMITATION.states_a_round if remembered else IMITATION.demonstrated_steps
    first = evaluator.demonstrate(
        min(steps, BUDGET.demonstration * budget), budget / 2, IMITATION.demonstrated_states
    )
    if remembered and (first.masks.all() or not remembered.masks.all()):  # Or else they lost their masks.
        first = Steps.joined([first, remembered])
    if not len(first.points):
        raise InputError(f"{budget:,} steps are too few to see what the agent does: allow more")
    return first


def _from_episodes(student: Student, evaluator: Evaluator, leaves: int | None, budget: int) -> SmallTree:
    teacher, constants = student.teacher, student.constants()
    evaluator.blank = TreePolicy(constants[0], teacher.sensors, teacher.actions, student.origin)
    episodes = max(BUDGET.comparison_episodes, evaluator.driver.width)
    reserve = min(BUDGET.comparison * budget, 2 * evaluator.cutoff * episodes)
    until = budget - reserve
    root, at_stake = strategy.best_constant(constants, evaluator, until)
    if leaves or at_stake is None:  # The steps may be too few to compare many sizes.
        leaves = leaves or count_leaves(strategy.smallest_agreeing(student))
        root = strategy.best_tree(student, evaluator, leaves, until)
    elif at_stake > 0:
        root = strategy.smallest_keeping_return(student, evaluator, until, at_stake)
    until = evaluator.steps + max(reserve, 2 * evaluator.cutoff * BUDGET.sure_episodes)
    small, (ours, theirs) = _small_tree(root, student), evaluator.compare(root, min(until, budget))
    if theirs.episodes:
        small.evidence, small.agent_evidence = Evaluation.of(ours.episodes), Evaluation.of(theirs.episodes)
        small.falls_short = strategy.falls_short(ours, theirs, at_stake)
    small.steps = evaluator.steps
    return small


def _small_tree(root: Tree, student: Student) -> SmallTree:
    return SmallTree(root, student.teacher.sensors, student.teacher.actions, origin=student.origin)
