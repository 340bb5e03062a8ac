"""How a budget of env steps is spent: on the best tree of one size, or on the smallest that will do."""

import math
from collections.abc import Callable

import numpy as np

from dynamatch.deploy.search.arena import Arena
from dynamatch.deploy.search.evolution import evolve
from dynamatch.deploy.search.imitation import Pupil
from dynamatch.deploy.search.tidying import tidied
from dynamatch.deploy.tree import Tree, count_leaves
from dynamatch.learning.selection import lead

_ROUNDS = 16
_FRESH_STARTS = (0, 3, 6)  # Rounds that grow a new tree. The others vary the one before.
_FINALISTS = 8
_STEPS_A_ROUND, _POINTS_A_ROUND = 8000, 1000
# Each is a share of the steps that are left when its stage begins.
_IMITATING, _CHOOSING, _EVOLVING, _CHECKING = 0.14, 0.13, 0.87, 0.25
_SIZES = (2, 4, 8, 16, 32, 64)
_SIZE_SHARE = 0.2
_TOLERANCE = 0.02  # Of the agent's lead over the best constant action.
_LARGE, _OFFLINE_TOLERANCE = 32, 0.05  # Of the lead that so many leaves have over the best constant action.


def best_tree(pupil: Pupil, arena: Arena, leaves: int, until: float, start: Tree | None = None) -> Tree:
    """Imitate on the points that the tree itself visits, pick the best by return, and improve on that."""
    trees, end = list[Tree](), arena.share(_IMITATING, until)
    tree = start
    for number in range(_ROUNDS):
        tree = pupil.fit(leaves, None if number in _FRESH_STARTS and (number or not start) else tree)
        trees.insert(0, tree)
        count = min(_STEPS_A_ROUND, (end - arena.steps) / (_ROUNDS - number))
        pupil.add(arena.visit(tree, count, end, _POINTS_A_ROUND), _POINTS_A_ROUND)
    tree = arena.race(trees[:_FINALISTS], arena.share(_CHOOSING, until))
    points = arena.visit(tree, _STEPS_A_ROUND, arena.share(0.02, until), 4 * _POINTS_A_ROUND)
    points = np.vstack([points, pupil.points[::4]])
    improved = evolve(tree, points, arena, arena.share(_EVOLVING, until))
    return arena.race([tree, *(tidied(each, points) for each in improved)], until)


def smallest_keeping_return(pupil: Pupil, arena: Arena, until: float) -> Tree:
    """The smallest tree that earns what the agent does or, if none does, the one that comes nearest."""
    constant = best_tree(pupil, arena, 1, arena.share(_SIZE_SHARE / 8, until))
    gap = lead(*arena.duel(constant, arena.share(_SIZE_SHARE / 8, until)))
    if gap.episodes < 2:  # The steps are too few to compare many trees.
        return best_tree(pupil, arena, count_leaves(smallest_agreeing(pupil)), until)
    if gap.mean >= 0:
        return constant
    tolerance = -_TOLERANCE * gap.mean

    def attempt(leaves: int, start: Tree | None) -> tuple[Tree, float]:
        end = arena.share(_SIZE_SHARE, until)
        tree = best_tree(pupil, arena, leaves, arena.share(1 - _CHECKING, end), start)
        ahead = lead(*arena.duel(tree, end))
        return tree, ahead.mean - ahead.stderr + tolerance if ahead.episodes else -math.inf

    return _smallest(attempt)


def smallest_agreeing(pupil: Pupil) -> Tree:
    """With no env: the smallest tree that imitates nearly as well as a large one does."""
    # Much of an agent's detail is noise that no tree can copy, so the mark is not a cost of zero.
    least, most = pupil.cost(pupil.fit(_LARGE)), pupil.cost(pupil.fit(1))
    allowed = least + _OFFLINE_TOLERANCE * (most - least)

    def attempt(leaves: int, start: Tree | None) -> tuple[Tree, float]:
        tree = closest_tree(pupil, leaves, start)
        return tree, allowed - pupil.cost(tree)

    return _smallest(attempt)


def closest_tree(pupil: Pupil, leaves: int, start: Tree | None = None) -> Tree:
    """With no env: the best of several fits to the points in hand."""
    best = min((pupil.fit(leaves, each) for each in (start, None, None)), key=pupil.cost)
    for _ in range(3):
        best = min(best, pupil.fit(leaves, best), key=pupil.cost)
    return best


def _smallest(attempt: Callable[[int, Tree | None], tuple[Tree, float]]) -> Tree:
    """Double the size until a tree's margin is not negative, and then bisect."""
    failures: list[tuple[Tree, float]] = []
    too_few, tree = 1, None
    for leaves in _SIZES:
        tree, margin = attempt(leaves, tree)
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
