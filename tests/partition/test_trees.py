import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynamatch import InputError
from dynamatch.partition.trees import (
    inherit,
    locate,
    new_partition,
    node_arrays,
    read_nodes,
    split,
)
from dynamatch.storage import Saved


def leaves(partition):
    return np.flatnonzero(partition.nodes[: partition.size[0]]["child"] == 0)


def quadrants():
    partition = new_partition(7)
    left = split(partition, 0, 0, 0.5)
    split(partition, left, 1, 2.0)
    return partition


def test_a_point_on_a_threshold_goes_to_the_lower_side():
    nodes = quadrants().nodes
    assert [locate(nodes, 0, np.array(point)) for point in ([0.5, 2.0], [0.5, 2.1], [0.6, 9.0])] == [3, 4, 2]
    assert leaves(quadrants()).tolist() == [2, 3, 4]


@given(st.integers(0, 1000))
def test_children_that_inherit_leave_every_value_as_it_was(seed):
    rng, partition, values = np.random.default_rng(seed), new_partition(21), np.zeros((21, 1))
    points = rng.normal(size=(20, 3))
    for _ in range(10):
        values[:] = rng.normal(size=values.shape)
        before = [values[locate(partition.nodes, 0, point), 0] for point in points]
        cell = rng.choice(leaves(partition))
        inherit(values, cell, split(partition, cell, rng.integers(3), rng.normal()))
        assert [values[locate(partition.nodes, 0, point), 0] for point in points] == before


@pytest.mark.parametrize(
    ("field", "value"), [("child", 1), ("child", 4), ("child", -1), ("feature", 2), ("partner", 2)]
)
def test_a_saved_tree_with_a_loop_or_a_stray_index_is_refused(field, value):
    nodes = quadrants().nodes[:5]
    assert np.array_equal(read_nodes(Saved("", {}, node_arrays("tree", nodes)), "tree", 2), nodes)
    nodes[field][1] = value
    with pytest.raises(InputError):
        read_nodes(Saved("", {}, node_arrays("tree", nodes)), "tree", 2)
