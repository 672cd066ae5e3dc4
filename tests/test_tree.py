"""Evidence trees."""

import pickle

import networkx as nx
import numpy as np
import pytest
from helpers import random_batch, random_mass

import dstheory as ds


@pytest.fixture
def sources():
    rng = np.random.default_rng(0)
    return [random_mass(rng, ["x", "y", "z"], 4) for _ in range(3)]


@pytest.mark.parametrize("rule", ["dempster", "conjunctive", "disjunctive"])
def test_a_node_combines_its_children_and_then_discounts(sources, rule):
    a, b, c = sources
    sensors = ds.EvidenceTree({"radar": a, "lidar": b}, name="sensors", rule=rule, discount=0.1)
    tree, inner = ds.EvidenceTree([sensors, c]), ds.combine([a, b], rule).discount(rate=0.1)
    assert tree.mass == inner & c
    assert tree.conflict == ds.conflict(inner, c)
    assert tree["sensors"].mass == inner
    assert tree["sensors"].conflict == ds.conflict(a, b)
    assert tree["sensors"]["lidar"].mass == b
    assert [node.name for node in tree] == [None, "sensors", "radar", "lidar", None]


def test_a_dict_names_a_subtree_without_changing_it(sources):
    leaf = ds.EvidenceTree(sources[0], name="old", discount=0.5)
    assert ds.EvidenceTree({"new": leaf})["new"].mass == sources[0].discount(rate=0.5)
    assert leaf.name == "old"


def test_batches_are_combined_row_by_row(sources):
    batch = random_batch(np.random.default_rng(0), ["z", "y", "x"], ["x", "y", ...], 4)
    tree = ds.EvidenceTree([sources[0], ds.EvidenceTree([batch, batch], discount=0.2)])
    row = ds.EvidenceTree([sources[0], ds.EvidenceTree([batch[2], batch[2]], discount=0.2)])
    assert tree.mass[2].isclose(row.mass)
    assert tree.conflict[2] == pytest.approx(row.conflict)
    assert tree.frame == tree.mass.frame
    assert "4 rows" in str(tree)


def test_the_graph_has_every_node_even_where_names_repeat(sources):
    group = ds.EvidenceTree({"radar": sources[0], "lidar": sources[1]}, name="group", rule="disjunctive")
    tree = ds.EvidenceTree([group, group, sources[2]])
    graph = tree.to_networkx()
    assert nx.is_arborescence(graph)
    assert list(graph) == ["root", "group", "radar", "lidar", "group (2)", "radar (2)", "lidar (2)", "#2"]
    assert list(graph["group (2)"]) == ["radar (2)", "lidar (2)"]
    assert graph.nodes["group"] == {
        "name": "group",
        "mass": group.mass,
        "conflict": group.conflict,
        "discount": 0,
        "rule": "disjunctive",
    }


def test_a_deep_tree_is_computed_printed_and_pickled(sources):
    tree = ds.EvidenceTree(sources)
    for _ in range(3000):
        tree = ds.EvidenceTree([tree, sources[0]], discount=0.01)
    assert pickle.loads(pickle.dumps(tree)).mass == tree.mass
    assert str(tree).endswith("5,804 more nodes")
    assert len(tree.to_networkx()) == 6004


def test_total_conflict_names_its_node_and_the_tree_still_prints():
    a, b = (ds.MassFunction(["a", "b"], {label: 1}) for label in "ab")
    tree = ds.EvidenceTree({"witnesses": ds.EvidenceTree([a, b]), "other": a})
    with pytest.raises(ds.TotalConflictError, match="at the node 'witnesses'"):
        tree.mass  # noqa: B018
    assert tree["witnesses"].conflict == 1
    assert "witnesses [dempster, conflict 1]  total conflict" in str(tree)


def test_bad_trees_are_refused_when_built(sources):
    for children, options, shown in [
        ([], {}, "at least one child"),
        (sources, {"rule": "average"}, "'average'"),
        (sources, {"discount": 2}, "discount must lie between 0 and 1, got 2"),
    ]:
        with pytest.raises(ValueError, match=shown):
            ds.EvidenceTree(children, **options)
    with pytest.raises(TypeError, match="got a float"):
        ds.EvidenceTree({"a": 0.5})
    with pytest.raises(KeyError, match="no children are named 'sonar'"):
        ds.EvidenceTree({"radar": sources[0]})["sonar"]


def test_membership_is_by_a_childs_name():
    tree = ds.EvidenceTree({"radar": ds.MassFunction(["a", "b"], {"a": 1.0})})
    assert "radar" in tree
    assert "lidar" not in tree
