"""How a budget of env steps is spent: on the best tree of one size, or on the smallest that will do."""

import math
from collections.abc import Callable

import numpy as np

from dynamatch.deploy.search.evaluation import Evaluator
from dynamatch.deploy.search.evolution import evolve
from dynamatch.deploy.search.imitation import Student
from dynamatch.deploy.search.tuning import ACCEPTANCE, BUDGET, EVOLUTION, IMITATION
from dynamatch.deploy.tree import Tree, count_leaves
from dynamatch.learning.evaluation import Candidate
from dynamatch.learning.returns import Evaluation
from dynamatch.learning.selection import lead


def best_tree(
    student: Student, evaluator: Evaluator, leaves: int, until: float, start: Tree | None = None
) -> Tree:
    """Imitate, pick the best tree by its return, and improve on that."""
    trees = _imitations(student, evaluator, leaves, evaluator.share(BUDGET.imitation, until), start)
    tree = evaluator.race(
        trees[: IMITATION.finalists], evaluator.share(BUDGET.selection, until), is_final=False
    )
    end = evaluator.share(BUDGET.survey, until)
    own, _ = evaluator.visit(tree, IMITATION.steps_a_round, end, EVOLUTION.states)
    taught = student.steps.sample(EVOLUTION.states, evaluator.rng)
    points = np.asfortranarray(np.vstack([own.points, taught.points]) - student.origin)
    return evaluator.race(evolve(tree, points, evaluator, evaluator.share(BUDGET.evolution, until)), until)


def _imitations(
    student: Student, evaluator: Evaluator, leaves: int, until: float, tree: Tree | None
) -> list[Tree]:
    """The tree of each round of DAgger, latest first."""
    trees, equals = list[Tree](), 0
    for number in range(IMITATION.rounds):
        tree = student.fit(leaves, None if number in IMITATION.fresh_starts else tree)
        trees.insert(0, tree)
        steps = min(IMITATION.steps_a_round, (until - evaluator.steps) / (IMITATION.rounds - number))
        if student.teacher.policy:
            visited, is_equal = evaluator.visit(tree, steps, until, IMITATION.states_a_round)
            equals += is_equal
        else:
            visited = evaluator.demonstrate(steps, until, IMITATION.states_a_round)
        student.add(visited)
        if equals == IMITATION.enough_equals:
            break
    return trees


def best_constant(constants: list[Tree], evaluator: Evaluator, until: float) -> tuple[Tree, float | None]:
    """The best of these trees, and what is at stake: the teacher's lead over it, if the steps can tell.

    Where doing nothing is ruinous, any tree wins nearly all that lead, so the teacher's return caps it.
    """
    end = evaluator.share(BUDGET.constants, until)
    constant = evaluator.race(constants, (evaluator.steps + end) / 2, is_final=False)
    ours, theirs = evaluator.compare(constant, end, _is_stake_known)
    if len(theirs.episodes) < 2:
        return constant, None
    size = max(abs(theirs.returns().mean()), theirs.returns().std()) or math.inf
    at_stake = float(min(lead(theirs, ours).mean, ACCEPTANCE.greatest_stake * size))
    evaluator.indifference = ACCEPTANCE.indifference * max(at_stake, 0.0)
    evaluator.teacher_return = theirs.returns().mean()
    return constant, at_stake


def _is_stake_known(constant: Candidate, teacher: Candidate) -> bool:
    """Whether the teacher's lead is clear, and its return known to within a small share of that."""
    ahead, error = lead(teacher, constant), Evaluation(teacher.returns()).stderr
    return ahead.stderr < ACCEPTANCE.stake_error * ahead.mean and error < ACCEPTANCE.indifference * ahead.mean


def falls_short(tree: Candidate, teacher: Candidate, at_stake: float | None) -> bool:
    """Whether a tree is far below its teacher. If the stake is not known, the teacher's return stands in."""
    loss = lead(teacher, tree)
    scale = at_stake if at_stake and at_stake > 0 else abs(teacher.returns().mean())
    return bool(loss.mean - (loss.stderr if loss.episodes > 1 else 0.0) > ACCEPTANCE.large_loss * scale)


def smallest_keeping_return(student: Student, evaluator: Evaluator, until: float, at_stake: float) -> Tree:
    """The smallest tree that earns what the teacher does or, if none does, the one that comes nearest."""

    def attempt(leaves: int, start: Tree | None) -> tuple[Tree, float]:
        end = evaluator.share(BUDGET.one_size, until)
        tree = best_tree(student, evaluator, leaves, evaluator.share(1 - BUDGET.size_check, end), start)
        ahead = lead(*evaluator.compare(tree, end))
        tolerance = ACCEPTANCE.tolerated_loss * at_stake
        return tree, ahead.mean - ahead.stderr + tolerance if ahead.episodes else -math.inf

    return _smallest(attempt, student)


def smallest_agreeing(student: Student) -> Tree:
    """With no env: the smallest tree that imitates nearly as well as a large one does."""
    # Much of an agent's detail is noise that no tree can copy, so the mark is not a cost of zero.
    least, most = student.cost(student.fit(ACCEPTANCE.offline_leaves)), student.cost(student.constants()[0])
    allowed = least + ACCEPTANCE.offline_loss * (most - least)

    def attempt(leaves: int, start: Tree | None) -> tuple[Tree, float]:
        tree, cost = closest_tree(student, leaves, start)
        return tree, allowed - cost

    return _smallest(attempt, student)


def closest_tree(student: Student, leaves: int, start: Tree | None = None) -> tuple[Tree, float]:
    """With no env: the best of several fits, and its cost. It is then varied, for as long as that helps."""
    best = student.fit(leaves, start)
    least = student.cost(best)
    for number in range(1, 2 * ACCEPTANCE.offline_fits):
        is_fresh = number < ACCEPTANCE.offline_fits
        tree = student.fit(leaves, None if is_fresh else best)
        if (cost := student.cost(tree)) < least:
            best, least = tree, cost
        elif not is_fresh:
            break
    return best, least


def _smallest(attempt: Callable[[int, Tree | None], tuple[Tree, float]], student: Student) -> Tree:
    """Double the size until a tree's margin is not negative, and then bisect."""
    failures: list[tuple[Tree, float]] = []
    too_few, tree = 1 if student.teacher.levels else 0, None  # One leaf that is no law is a constant.
    for leaves in BUDGET.sizes[too_few:]:
        tree, margin = attempt(leaves, tree if too_few > 1 else None)
        if margin >= 0:
            break
        failures.insert(0, (tree, margin))
        too_few = leaves
    else:
        return max(failures, key=lambda failure: failure[1])[0]
    while count_leaves(tree) - too_few > 1:
        leaves = (count_leaves(tree) + too_few) // 2
        smaller, margin = attempt(leaves, tree)
        tree, too_few = (smaller, too_few) if margin >= 0 else (tree, leaves)
    return tree
