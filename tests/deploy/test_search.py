import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynamatch.deploy.search.conditions import best_threshold, separations
from dynamatch.deploy.search.evaluation import Evaluator
from dynamatch.deploy.search.evolution import Variations, evolve
from dynamatch.deploy.search.fitting import Fitter
from dynamatch.deploy.search.leaves import LevelCosts
from dynamatch.deploy.search.logistic import directions
from dynamatch.deploy.search.tidying import tidied
from dynamatch.deploy.small_tree import TreePolicy
from dynamatch.deploy.teacher import Teacher
from dynamatch.deploy.tree import MAX_DEPTH, Branch, Condition, Law, count_leaves, flatten, nodes, visits
from dynamatch.learning.environments import driving

POINTS = np.random.default_rng(0).uniform(-1, 1, (3000, 6))


def levels_of(tree, points):
    levels = np.empty(len(points), int)
    for _, node, rows in visits(tree, points):
        if not isinstance(node, Branch):
            levels[rows] = node[0]
    return levels


def fit(points, labels, leaves, terms=4):
    costs = 1.0 - np.eye(labels.max() + 1)[labels]
    objective = LevelCosts(points, costs, np.ones(costs.shape, bool), np.array([0, costs.shape[1]]))
    return Fitter(objective, terms, np.random.default_rng(0)).fit(leaves)


def test_a_threshold_never_falls_between_equal_sums():
    sums, gains = np.array([1.0, 2.0, 2.0, 4.0]), np.array([-1.0, -3.0, 2.0, 1.0])
    assert best_threshold(sums, np.arange(4), gains) == (1.0, 3.0)


def test_a_sum_is_found_in_any_units_among_idle_sensors():
    gains = np.sign(POINTS[:, 1] - 3 * POINTS[:, 4] - 0.5)
    readings = POINTS * [1, 1000, 0, 1, 0.001, 1] + [0, 5000, 7, 0, 0, 0]
    _, condition = max(separations(readings, gains, terms=2))
    assert condition.sensors == (1, 4)
    assert condition.weights[1] / condition.weights[0] == pytest.approx(-3e6, rel=0.1)


def test_one_costly_point_outweighs_many_cheap_ones():
    _, condition = max(separations(np.arange(5.0)[:, None], np.array([-9.0, 1, 1, -5, 9]), terms=1))
    assert condition.holds(np.arange(5.0)[:, None]).tolist() == [False] * 4 + [True]


def test_fitting_sees_past_a_first_test_that_gains_nothing():
    labels = ((POINTS[:, 0] > 0.3) ^ (POINTS[:, 1] + POINTS[:, 2] > 0)).astype(int)
    assert (levels_of(fit(POINTS, labels, 4), POINTS) == labels).mean() > 0.98


@given(st.integers(1, 12), st.integers(1, 3), st.integers(1, 300))
def test_a_fit_keeps_to_its_limits(leaves, terms, count):
    labels = np.random.default_rng(count).integers(3, size=count)
    tree = fit(POINTS[:count], labels, leaves, terms)
    assert count_leaves(tree) <= leaves
    for path, node in nodes(tree):
        assert len(path) <= MAX_DEPTH
        assert not isinstance(node, Branch) or len(node.condition.sensors) <= terms


@given(st.floats(-4, 4), st.floats(-1e3, 1e3), st.floats(-3, 3), st.sampled_from([-1, 1]))
def test_tidying_keeps_the_choices(power, offset, weight, sign):
    points = (POINTS + offset) * 10**power
    condition = Condition((0, 1), (sign * 1.2345678, weight), 0.0)
    tree = Branch(condition._replace(threshold=condition.sums(points).mean()), (0,), (1,))
    tidy = tidied(tree, points)
    assert tidy.condition.weights[0] == 1
    assert (levels_of(tidy, points) != levels_of(tree, points)).mean() <= 0.002


def test_tidying_drops_digits_and_tests_that_do_nothing():
    never = Branch(Condition((2,), (1.0,), 5.0), (1,), (0,))
    tree = Branch(Condition((0, 1), (-1.00001, -2.0), -0.50001), (0,), never)
    assert tidied(tree, POINTS) == Branch(Condition((1, 0), (1.0, 0.5), 0.25), (1,), (0,))


def test_evolution_moves_a_wrong_test_to_the_best_one(line, line_agent):
    start, points = Branch(Condition((0, 1), (1.0, 0.7), -0.1), (0,), (1,)), POINTS[:, :2]
    with driving(line) as driver:
        teacher = Teacher(line_agent)
        evaluator = Evaluator(driver, teacher, 80_000, np.random.default_rng(0))
        evaluator.blank = TreePolicy(start, teacher.sensors, teacher.actions, np.zeros(2))
        best = evaluator.race(evolve(start, points, evaluator, 60_000), 80_000)
    truth = points @ [1, 2] > 0.5
    assert (levels_of(start, points) == truth).mean() < 0.8
    assert (levels_of(best, points) == truth).mean() > 0.96


def test_a_variation_plays_as_the_tree_that_it_stands_for_and_tilts_about_its_points():
    laws = Law(((0.0, 2.0), (0.0, 0.0)), (1.0, 3.0)), Law(((1.0, -1.0), (0.5, 0.0)), (0.0, 0.0))
    tree, points = Branch(Condition((0, 1), (1.0, 0.5), 7.5), *laws), POINTS[:, :2] + 5
    variations = Variations(tree, points)
    assert variations.tree(np.zeros(variations.size)) == tree
    change = np.random.default_rng(0).normal(size=variations.size)
    flat, (weights, constants) = flatten(variations.tree(change), 0), variations.numbers(change)
    assert [*flat.weights, *flat.constants] == pytest.approx([*weights, *constants])
    change[: len(constants)] = 0
    middle = points[~tree.condition.holds(points)].mean(axis=0)
    assert variations.tree(change).below != tree.below
    assert variations.tree(change).below.sums(middle) == pytest.approx(tree.below.sums(middle))


@given(st.integers(1, 5), st.integers(2, 200), st.integers(0, 99))
def test_each_direction_reads_as_many_sensors_as_asked_and_none_that_is_constant(most, count, seed):
    points, gains = POINTS[:count] * [1, 1, 0, 1, 1e-6, 1e6], np.random.default_rng(seed).normal(size=count)
    found = directions(points, gains, range(1, most + 1))
    assert np.count_nonzero(found, axis=1).tolist() == list(range(most, 0, -1))
    assert np.isfinite(found).all()
    assert not found[:, 2].any()


def test_a_direction_is_that_of_the_odds_which_made_the_gains():
    odds = np.exp(POINTS @ [4, 0, -2, 0, 0, 1])
    gains = np.sign(odds / (1 + odds) - np.random.default_rng(1).random(len(POINTS)))
    three, two, one = directions(POINTS, gains, range(1, 4))
    assert three / three[0] == pytest.approx([1, 0, -0.5, 0, 0, 0.25], abs=0.06)
    assert (np.sign(two).tolist(), np.sign(one).tolist()) == ([1, 0, -1, 0, 0, 0], [1, 0, 0, 0, 0, 0])


def test_a_race_ends_as_soon_as_it_is_decided_but_not_before(line, line_agent):
    right, near, wrong = (Branch(Condition((0, 1), (1.0, 2.0), cut), (0,), (1,)) for cut in (0.5, 0.6, -1.0))
    with driving(line) as driver:
        teacher = Teacher(line_agent)
        evaluator = Evaluator(driver, teacher, 10**6, np.random.default_rng(0))
        evaluator.blank = TreePolicy(right, teacher.sensors, teacher.actions, np.zeros(2))
        assert evaluator.race([wrong, right], 10**6, is_final=False) == right
        assert evaluator.steps == 2 * 8 * 20
        assert evaluator.race([near, wrong, right], 10**6, is_final=False) == right
